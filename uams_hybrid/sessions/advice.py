"""Advice at the moment of action: the fix for an error that is back, or the rule on a file."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from uams_hybrid.agent_format import SHORT_ID, heading_line, quoted
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.index.memos import remembered, state_of
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.code import PATIENCE_OF_A_PROMPT, CodeCheck
from uams_hybrid.search.hits import Reminder
from uams_hybrid.sessions import caller, reasons
from uams_hybrid.sessions.rules import rules_in
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store import usage
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

_MOST_TRIGGERS = 2000  # of each kind; every hook of a session reads them all


class Triggers(Result):
    """Hashes of the errors and paths on which there is advice; see `sessions/triggers.py`."""

    triggers: tuple[str, ...] = ()


def known_triggers(context: Context, name: ProjectName) -> Triggers:
    criteria = _criteria(context, name)

    def read(view: View) -> Triggers:
        selection = select(view.catalog, criteria, context.clock())

        def keys() -> list[str]:
            kinds = (
                queries.triggers(view.catalog, selection, kind) for kind in (queries.FIX, queries.FILE_NOTE)
            )
            return [key for keys in kinds for key in keys[:_MOST_TRIGGERS]]

        name = ["triggers", sorted(selection.partitions)]
        return Triggers(tuple(remembered(view, name, state_of(view, selection), keys)))

    return context.read(read, Triggers())


def advise(context: Context, name: ProjectName, triggers: Sequence[str], seen: Collection[str]) -> Reminder:
    # A session's start asks only for the triggers, and is spared these.
    from uams_hybrid.search.last_word import last_word
    from uams_hybrid.sessions.file_notes import notes_on
    from uams_hybrid.sessions.fixes import fix_by_triggers

    criteria, code = _criteria(context, name), CodeCheck(context, name, PATIENCE_OF_A_PROMPT)

    def read(view: View) -> Reminder:
        selection = select(view.catalog, criteria, context.clock())
        if fix := fix_by_triggers(view, selection, triggers):
            texts, remark, reason = dict([fix]), "the fix when this error was met before", reasons.FIX
        else:
            selection = selection._replace(hidden=selection.hidden | rules_in(view, selection).outdated)
            notes = notes_on(view, selection, triggers, seen)
            # What withdraws or changes a rule need not name the file again.
            texts = dict(last_word(view, selection, *note) or note for note in notes.items())
            remark, reason = "on this file", reasons.FILE
        # A trigger matches or does not, so what was called useless never has a better match.
        shown = {
            row: one
            for row, one in view.entries(texts).items()
            if one.entry_id not in seen and not one.feedback
        }
        items = [
            _item(entry, texts[row], remark, code.remark(entry.project_id, texts[row]))
            for row, entry in shown.items()
        ]
        text = "\n".join([BLOCK_OPENING, *items, BLOCK_CLOSING]) if items else ""
        ids = tuple(entry.entry_id for entry in shown.values())
        return Reminder(text, ids, (reason,) * len(ids))

    if not context.exists:
        return Reminder()
    # The caller's own session has just changed, and the agent would wait for it to be indexed.
    with context.index.ignoring_changes_in(SESSIONS):
        advice = context.read(read)
    context.note_use(usage.REMINDED, advice.entry_ids)
    return advice


def _criteria(context: Context, name: ProjectName) -> Criteria:
    return caller.injectable(context, context.scope(None, name, allow_unregistered=True))


def _item(entry: Entry, text: str, *remarks: str | None) -> str:
    is_users = entry.is_chatter and role_and_text(entry.body)[0] == USER
    author = USER if is_users else entry.ai_identity or "unknown"
    facts = [entry.entry_id[:SHORT_ID], f"{local(entry.created_at):%Y-%m-%d}", f"by {author}", *remarks]
    return f"{heading_line([*facts, entry.user_id and f'about {entry.user_id}'])}\n{quoted(text)}"
