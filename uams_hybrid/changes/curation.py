"""A person's decisions about memories: pins, the archive, conflicts and feedback. The files record them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from uams_hybrid.changes import echoes
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.plan import Effect, Plan
from uams_hybrid.changes.rules import Draft, inject_after, source_after
from uams_hybrid.changes.write import write, write_ids_into_notes
from uams_hybrid.conflicts.judge import contradict
from uams_hybrid.conflicts.notes import note_of
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, has_own_title, match_key, title_from
from uams_hybrid.errors import ForbiddenError, InvalidInputError, NotFoundError, ReadOnlyError, RuleError
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.privacy.spans import without_private
from uams_hybrid.result import Result, replace
from uams_hybrid.store import files
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.places import KB, TASKS, archived_path
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import (
    ARCHIVED,
    FEEDBACK_OUTCOMES,
    GLOBAL,
    PLAIN_OUTCOMES,
    PROJECT_ACTIVE,
    PROJECT_ARCHIVE,
    USELESS,
    WRONG,
)

# Any other layer or status is a person's own, such as "waiting for legal", and archiving leaves it.
_OUR_STATES = (None, "active", ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE)
# What each outcome makes of a memory's `feedback`. To override a memory once says nothing of next time.
_MARKS = {"contradicted": WRONG, "ignored": USELESS, "followed": None}


class EntryChange(Result):
    outcome: str
    entry_id: str
    warnings: tuple[str, ...] = ()


class ArchiveResult(Result):
    outcome: str
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


class Resolution(Result):
    outcome: str  # "kept", "merged", "both" or "preview"
    entry_id: str | None  # the one that is current now; None if both are
    entry_ids: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()


def set_pinned(editor: Editor, entry_id: str, plan: Plan, *, pinned: bool) -> EntryChange:
    operation = "pin" if pinned else "unpin"
    with editor.changing(operation):
        plan.require_unchanged(editor, [entry_id])
        entry = editor.find(entry_id)
        if entry.pinned != pinned:
            editor.edit(operation, entry, {"pinned": pinned or None})
    return EntryChange(f"{operation}ned", entry.entry_id, tuple(editor.warnings))


def archive(editor: Editor, entry_id: str, name: ProjectName, plan: Plan) -> ArchiveResult:
    with editor.changing("archive"):
        plan.require_unchanged(editor, [entry_id])
        project = editor.registry().resolve(name)
        entry = editor.find(entry_id)
        entry_id, project_id = entry.entry_id, entry.project_id
        if project_id is None:
            raise RuleError(f"{entry_id} is global and only projects have an archive; supersede it instead")
        if project and project.project_id != project_id:
            raise NotFoundError(f"{entry_id} is not in that project; use " + option("project_id", project_id))
        if entry.status == ARCHIVED:
            raise RuleError(f"{entry_id} is archived already; " + command("get") + " still shows it")
        set_archived(editor, entry, archived=True)
    return ArchiveResult("accepted", entry_id, PROJECT_ARCHIVE, project_id, tuple(editor.warnings))


def set_archived(editor: Editor, entry: Entry, *, archived: bool) -> None:
    """Move a project's entry into its archive, or back. The caller holds the lock."""
    root = editor.root.path
    editor.require_change(entry.project_id)
    write_ids_into_notes(editor, [entry])
    file = OpenFile.read(root, entry.path)
    if file.turns:
        raise RuleError(
            f"{entry.entry_id} is part of a conversation; supersede or delete it instead", case="turn"
        )
    layer, status = (PROJECT_ARCHIVE, ARCHIVED) if archived else (PROJECT_ACTIVE, "active")
    target = archived_path(file.path, "archive" if archived else "active")
    if os.path.lexists(root / target):
        raise RuleError(f"{target} is in the way; rename it, or run `uams health --repair` if it is a copy")
    editor.root.require_unlinked([root / target])
    state = {
        key: new for key, new in (("layer", layer), ("status", status)) if file.field(key) in _OUR_STATES
    }
    content = file.with_fields(entry, {"updatedAt": editor.now.isoformat(), **state})
    # The folder alone says whether it is archived, so a crash before the fields follow loses nothing.
    files.move(root / file.path, root / target)
    files.write_file(root / target, content)
    editor.log(editor.event("archive" if archived else "unarchive", "accepted", replace(entry, layer=layer)))
    editor.index.record([file.path, target])


def resolve(
    editor: Editor,
    entry_ids: Sequence[str],
    plan: Plan,
    *,
    keep: str | None,
    merge: str | None,
    title: str | None,
    both: bool,
) -> Resolution:
    """Settle a conflict: keep one entry, replace all by the text `merge`, or record that `both` hold."""
    with editor.changing("resolve" if merge is None else "merge"):
        if [keep is not None, merge is not None, both].count(True) != 1:
            ways = option("keep", "ID") + ", " + option("merge", "TEXT") + " and " + option("both")
            raise InvalidInputError("say how to resolve it, with one of " + ways)
        named = [*([keep] if keep is not None else []), *entry_ids]
        plan.require_unchanged(editor, named)
        entries = editor.index.read(lambda view: _current(view, named, editor))
        editor.aim_at(entries[0])
        ids = tuple(sorted(entry.entry_id for entry in entries))
        if merge is not None and any(Path(e.path).is_relative_to(editor.root.path / TASKS) for e in entries):
            raise RuleError(
                "tasks cannot be merged; say whose claim stands with " + option("keep", "ID"), case="task"
            )
        current: str | None = None
        if merge is not None:
            outcome, current = "merged", _merge(editor, entries, merge, title, plan)
        elif both:
            outcome = "both"
            _record_that_all_hold(editor, [] if plan.dry_run else entries)
        else:
            outcome, current = "kept", entries[0].entry_id
            let_win(editor, entries[0], entries[1:], plan)
    return Resolution(plan.outcome(outcome), current, ids, tuple(editor.warnings), plan.effects)


def _current(view: View, named: list[str], editor: Editor) -> list[Entry]:
    entries = list(dict(view.find(entry_id) for entry_id in named).values())
    if len(entries) < 2:
        raise InvalidInputError("name at least two entries; " + command("conflicts") + " lists their ids")
    for entry in entries:
        if not entry.is_current(editor.now):
            raise RuleError(
                f"{entry.entry_id} is no longer current; "
                + command("conflicts")
                + " shows what is left to do"
            )
    return entries


def _record_that_all_hold(editor: Editor, entries: list[Entry]) -> None:
    write_ids_into_notes(editor, entries)
    oldest_first = sorted(entries, key=lambda entry: entry.created_at)
    for at, entry in enumerate(oldest_first):
        if new := {older.entry_id for older in oldest_first[:at]}.difference(entry.compatible_with):
            compatible = sorted(new.union(entry.compatible_with))
            editor.edit("resolve", entry, {"compatibleWith": compatible}, sorted(new))


def let_win(editor: Editor, kept: Entry, others: list[Entry], plan: Plan, operation: str = "resolve") -> None:
    """Let `kept` supersede the others of its scope, and override or archive those of another."""
    beside = [other for other in others if other.project_id == kept.project_id]
    elsewhere = [other for other in others if other.project_id != kept.project_id]
    if kept.project_id and any(other.project_id for other in elsewhere):
        raise RuleError("entries of different projects never meet, so there is nothing to resolve")
    editor.require_change(kept.project_id if beside or kept.project_id else elsewhere[0].project_id)
    changes: dict[str, object] = {}
    if beside:
        changes["supersedes"] = sorted({*kept.supersedes, *(one.entry_id for one in beside)})
    if not kept.pinned and any(other.pinned for other in beside):
        changes["pinned"] = True
        plan.note("pinned", [kept])
    plan.note("superseded", beside)
    plan.note("overridden" if kept.project_id else "archived", elsewhere)
    if plan.dry_run:
        return
    if named := {one.entry_id for one in beside}.intersection(write_ids_into_notes(editor, others)):
        changes["supersedesNotes"] = sorted(named.union(kept.supersedes_notes))
    if kept.project_id and elsewhere:
        # Other projects still need the global entry.
        changes["compatibleWith"] = sorted({*kept.compatible_with, *(one.entry_id for one in elsewhere)})
        editor.warnings.append("the global entry stays, and is overridden in this project only")
    if changes:
        editor.edit(operation, kept, changes, [other.entry_id for other in others])
    if not kept.project_id:
        for override in elsewhere:
            set_archived(editor, override, archived=True)
            editor.warnings.append(f"the project's entry {override.entry_id} was archived")


def _merge(editor: Editor, entries: list[Entry], body: str, title: str | None, plan: Plan) -> str | None:
    if len({entry.user_id for entry in entries}) > 1:
        raise RuleError(
            "these are about different people, and cannot become one; use " + option("both"), case="people"
        )
    if _only_joins_rivals(entries, body):
        raise RuleError(
            "that text makes both claims; write what is true, or use " + option("both"), case="both-claims"
        )
    newest_first = sorted(entries, key=lambda entry: entry.created_at, reverse=True)
    newest = newest_first[0]
    model = next((entry for entry in newest_first if entry.subject), newest)
    confirmed = [entry for entry in newest_first if entry.confidence == "confirmed"]
    expiries = [entry.valid_until for entry in entries if entry.valid_until]
    # A title that only one side has may well be the claim that was wrong.
    is_shared = has_own_title(newest) and len({match_key(entry.title) for entry in entries}) == 1
    draft = Draft(
        title=title or (newest.title if is_shared else title_from(without_private(body))),
        body=body,
        memory_type=model.memory_type if model.subject else None,
        subject=model.subject,
        tags=[tag for entry in entries for tag in entry.tags],
        source=next(filter(None, map(source_after, (*confirmed, *newest_first))), None),
        confidence="confirmed" if confirmed else "tentative",
        valid_until=max(expiries) if len(expiries) == len(entries) else None,
        supersedes=[entry.entry_id for entry in entries],
        user_id=newest.user_id,
        aliases=[alias for entry in entries for alias in entry.aliases],
        inject=inject_after(entries),
    )
    plan.note("superseded", entries)
    if plan.dry_run:
        return None
    written = write(editor, draft, ProjectName(newest.project_id), operation="merge")
    if written.outcome == "duplicate":
        advice = "use " + option("keep", written.entry_id)
        raise RuleError(f"{written.entry_id} says that already; " + advice, case="said-already")
    return written.entry_id


def _only_joins_rivals(entries: list[Entry], body: str) -> bool:
    """Tell a text that is nothing but the bodies of entries that contradict each other."""
    rest = body
    for text in sorted((entry.body.strip() for entry in entries), key=len, reverse=True):
        if text not in rest:
            return False
        rest = rest.replace(text, "", 1)
    pairs = combinations(map(note_of, entries), 2)
    return not any(map(str.isalnum, rest)) and any(contradict(*pair) for pair in pairs)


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
                    _set_mark(editor, one, mark)
            _set_mark(editor, entry, mark)
    except ForbiddenError:
        editor.warnings.append("your token may not change this memory, so agents are told of it as before")
        return
    if others:
        ids = ", ".join(one.entry_id[:8] for one in others)
        editor.warnings.append(f"this also holds for what says just the same: {ids}")


def _follows(other: Entry, entry: Entry, mark: str | None) -> bool:
    return other.feedback != mark and other.feedback in (None, entry.feedback)


def _set_mark(editor: Editor, entry: Entry, mark: str | None) -> None:
    file = OpenFile.read(editor.root.path, entry.path)
    if entry.entry_id not in file.turns and entry.feedback is None and file.field("feedback"):
        raise InvalidInputError(
            f"{entry.path} has a `feedback` of its own; rename that key, or add `inject: never`"
        )
    editor.edit("feedback", entry, {"feedback": mark})
