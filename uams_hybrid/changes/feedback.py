"""Saying what came of a memory. That it was wrong or useless goes into its file, and steers the hooks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from uams_hybrid.changes import echoes
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.plan import Effect, Plan
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import ForbiddenError, InvalidInputError, ReadOnlyError
from uams_hybrid.result import Result
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.places import KB
from uams_hybrid.vocabulary import FEEDBACK_OUTCOMES, PLAIN_OUTCOMES, USELESS, WRONG

# What each outcome makes of a memory's `feedback`. To override a memory once says nothing of next time.
_MARKS = {"contradicted": WRONG, "ignored": USELESS, "followed": None}


@dataclass(frozen=True)
class FeedbackResult(Result):
    outcome: str
    entry_id: str
    feedback: str | None  # how the memory is marked now: "wrong", "useless" or not at all
    warnings: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()


def feedback(context: Context, entry_id: str, outcome: str, plan: Plan | None = None) -> FeedbackResult:
    outcome = PLAIN_OUTCOMES.get(outcome, outcome)
    if outcome not in FEEDBACK_OUTCOMES:
        raise InvalidInputError(
            f"the outcome must be one of {', '.join([*PLAIN_OUTCOMES, *FEEDBACK_OUTCOMES])}"
        )
    plan = plan or Plan()
    if plan.seen:
        with (editor := editor_for(context)).attempt("feedback"):
            plan.require_unchanged(editor, [entry_id])
    entry = context.entry(entry_id)
    editor, mark = editor_for(context), _MARKS.get(outcome, entry.feedback)
    if not (plan.dry_run or context.note_use(outcome, entry.covers or [entry.entry_id])):
        folder = context.root.path / "usage"
        raise ReadOnlyError(f"cannot write to {folder}; check its permissions and the free space")
    # An agent that ignores a wrong memory must not make it a merely useless one.
    if mark != entry.feedback and (mark, entry.feedback) != (USELESS, WRONG):
        if entry.covers or entry.path.startswith(str(editor.root.path / KB)):
            editor.warnings.append(
                "hooks never hand over a digest or a document, so this changes only its use"
            )
        else:
            _mark(editor, entry.entry_id, mark, plan)
            entry = editor.find(entry.entry_id)
    warnings = tuple(editor.warnings)
    return FeedbackResult(plan.outcome(outcome), entry.entry_id, entry.feedback, warnings, plan.effects)


def _mark(editor: Editor, entry_id: str, mark: str | None, plan: Plan) -> None:
    try:
        with editor.changing("feedback"):
            plan.require_unchanged(editor, [entry_id])
            entry = editor.find(entry_id)
            editor.require_change(entry.project_id)
            others = [one for one in echoes.saying_only(editor, entry) if _follows(one, entry, mark)]
            plan.note("marked", others)
            if plan.dry_run:
                return
            # The memory itself comes last, so that after an interruption the same call does the rest.
            for one in others:
                with suppress(InvalidInputError):
                    _edit(editor, one, mark)
            _edit(editor, entry, mark)
    except ForbiddenError:
        editor.warnings.append("your token may not change this memory, so agents are told of it as before")
        return
    if others:
        ids = ", ".join(one.entry_id[:8] for one in others)
        editor.warnings.append(f"this also holds for what says just the same: {ids}")


def _follows(other: Entry, entry: Entry, mark: str | None) -> bool:
    return other.feedback != mark and other.feedback in (None, entry.feedback)


def _edit(editor: Editor, entry: Entry, mark: str | None) -> None:
    file = OpenFile.read(editor.root.path, entry.path)
    if entry.entry_id not in file.turns and entry.feedback is None and file.field("feedback"):
        raise InvalidInputError(
            f"{entry.path} has a `feedback` of its own; rename that key, or add `inject: never`"
        )
    editor.edit("feedback", entry, {"feedback": mark})
