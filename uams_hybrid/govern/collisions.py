"""The rules that depend on what is stored already. They are checked under the write lock."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import datetime

from uams_hybrid.conflicts.notes import IS_NOTE
from uams_hybrid.entry import Entry, body_key, has_own_title, match_key
from uams_hybrid.errors import RuleError, SubjectTakenError
from uams_hybrid.index.audience import private_to
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.subjects import subject_key
from uams_hybrid.index.view import View
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import DELETED

# Current memories on one shelf. A task, or what was merely said in a conversation, stands in nobody's way.
_CURRENT = f"""
SELECT row FROM memories WHERE +shelf = ? AND {IS_NOTE}
AND (valid_until IS NULL OR valid_until > ? OR valid_until = ?)
AND NOT EXISTS (
    SELECT 1 FROM supersessions s JOIN memories new ON new.row = s.row
    WHERE s.old_id = memories.entry_id AND new.project = memories.project
    AND new.entry_id != memories.entry_id
)
"""
# The agent, JSON and text formats.
_OWN_OUTPUT = (
    r"\[uams memory:[^\n]*\n(?:\|[^\n]*\n)*+- ([0-9a-f-]{8,36}), \d{4}-.*\[end of uams memory\]",
    r'\{\s*"query": "[^\n]{0,2000}?",\s*"scope":[^\[]*\[\s*\{[^\[]{0,40}?"entryId": "([0-9a-f-]{36})".*\}',
    r"[^\n]{1,2000}?  ([0-9a-f]{8}) · \w+ · \d{4}-.*\.md:\d+",
)


def settle(view: View, entry: Entry) -> tuple[str, Entry]:
    """Return "accepted" and the entry to save, or "duplicate" and the one that says the same already."""
    replaced = dict(_replaceable(view, entry, old_id) for old_id in entry.supersedes)
    entry = replace(entry, supersedes=tuple(sorted({old.entry_id for old in replaced.values()})))
    now = entry.created_at
    if recalled := _recalled(view, entry.body):
        return "duplicate", recalled
    # An entry that was written already expired is still a duplicate of itself.
    for same in _current(view, entry, now, "body_key = ?", body_key(entry.body), expiry=entry.valid_until):
        # What a user kept private, and now tells the team, is news.
        if _adds_nothing(entry, same) and not private_to(same):
            return "duplicate", same
    if rivals := _on_subject(view, entry, now):
        raise _must_supersede(f"the current {entry.memory_type} on this subject is", rivals)
    heads = [head for row in replaced for head in view.catalog.heads(row)]
    if heads and (newer := _current(view, entry, now, f"row {IN_LIST}", json.dumps(heads))):
        raise _must_supersede("what you supersede was already replaced by", newer)
    return "accepted", entry


def require_free_subject(view: View, entry: Entry, now: datetime) -> None:
    """Refuse to bring `entry` back if that would make two current entries on its subject."""
    if entry.is_current(now) and (rivals := _on_subject(view, entry, now)):
        ids = tuple(rival.entry_id for rival in rivals)
        raise SubjectTakenError(f"its subject now belongs to {' and '.join(ids)}; delete that first", ids)


def _adds_nothing(entry: Entry, same_body: Entry) -> bool:
    """A body such as "Not allowed." says something else under each title or subject."""
    if not has_own_title(entry):
        return True
    subjects = {subject_key(one.subject) for one in (entry, same_body) if one.subject}
    return len(subjects) < 2 and match_key(entry.title) == match_key(same_body.title)


def _recalled(view: View, body: str) -> Entry | None:
    """If `body` is nothing but our own output of a search, return the first memory that it shows."""
    for shape in _OWN_OUTPUT:
        if shown := re.fullmatch(shape, body.strip(), re.DOTALL):
            rows = view.catalog.rows_with_id(shown[1])
            return next((entry for entry in view.entries(rows).values() if entry.status != DELETED), None)
    return None


def _on_subject(view: View, entry: Entry, now: datetime) -> list[Entry]:
    if entry.subject is None:
        return []
    rivals = _current(
        view, entry, now, "subject = ? AND type = ?", subject_key(entry.subject), entry.memory_type
    )
    return [
        rival
        for rival in rivals
        if rival.entry_id not in entry.compatible_with and entry.entry_id not in rival.compatible_with
    ]


def _current(
    view: View, entry: Entry, now: datetime, condition: str, *values: object, expiry: datetime | None = None
) -> list[Entry]:
    """Return the current memories beside `entry` that meet `condition`, but for those that it supersedes."""
    shelf = Place.active(entry.project_id).shelf
    times = (now.timestamp(), expiry and expiry.timestamp())
    rows = view.catalog.column(f"{_CURRENT} AND {condition}", shelf, *times, *values)
    left_out = (entry.entry_id, *entry.supersedes)
    # What is known of one person says nothing of another.
    return [
        o for o in view.entries(rows).values() if o.entry_id not in left_out and o.user_id == entry.user_id
    ]


def _replaceable(view: View, entry: Entry, old_id: str) -> tuple[int, Entry]:
    row, old = view.find(old_id)
    if old.project_id != entry.project_id:
        where = f"with --project-id {old.project_id}" if old.project_id else "it as global"
        raise RuleError(f"{old.entry_id} is in another scope; to supersede it, write {where}")
    if old.status == "archived":
        raise RuleError(f"{old.entry_id} is archived and needs no successor; leave it out of --supersedes")
    return row, old


def _must_supersede(situation: str, others: list[Entry]) -> SubjectTakenError:
    ids = tuple(sorted({other.entry_id for other in others}))
    flags = " ".join(f"--supersedes {entry_id}" for entry_id in ids)
    return SubjectTakenError(f"{situation} {' and '.join(ids)}; read it, and to replace it add: {flags}", ids)
