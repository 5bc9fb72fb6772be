"""The rules that depend on what is stored already. They are checked under the write lock."""

from __future__ import annotations

import json
from dataclasses import replace

from uams_hybrid.entry import Entry, body_key
from uams_hybrid.errors import RuleError, SubjectTakenError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.subjects import subject_key
from uams_hybrid.index.view import View
from uams_hybrid.store.places import Place

# Current memories on one shelf. What was merely said in a conversation stands in nobody's way.
_CURRENT = """
SELECT row FROM memories old WHERE +shelf = ? AND position IS NULL
AND (valid_until IS NULL OR valid_until > ? OR valid_until = ?)
AND NOT EXISTS (
    SELECT 1 FROM supersessions s JOIN memories new ON new.row = s.row
    WHERE s.old_id = old.entry_id AND new.project = old.project AND new.entry_id != old.entry_id
)
"""


def settle(view: View, entry: Entry) -> tuple[str, Entry]:
    """Return "accepted" and the entry to save, or "duplicate" and the one that says the same already."""
    replaced = dict(_replaceable(view, entry, old_id) for old_id in entry.supersedes)
    replaced_ids = {old.entry_id for old in replaced.values()}

    def current(condition: str, *values: object, expiry: float | None = None) -> list[Entry]:
        shelf = Place(entry.layer, entry.project_id).shelf
        rows = view.catalog.column(
            f"{_CURRENT} AND {condition}", shelf, entry.created_at.timestamp(), expiry, *values
        )
        return [other for other in view.entries(rows).values() if other.entry_id not in replaced_ids]

    # An entry that was written already expired is still a duplicate of itself.
    expiry = entry.valid_until.timestamp() if entry.valid_until else None
    if same := current("body_key = ?", body_key(entry.body), expiry=expiry):
        return "duplicate", same[0]
    if entry.subject and (
        rivals := current("subject = ? AND type = ?", subject_key(entry.subject), entry.memory_type)
    ):
        raise _must_supersede(f"the current {entry.memory_type} on this subject is", rivals)
    heads = [head for row in replaced for head in view.catalog.heads(row)]
    if heads and (newer := current(f"row {IN_LIST}", json.dumps(heads))):
        raise _must_supersede("what you supersede was already replaced by", newer)
    return "accepted", replace(entry, supersedes=tuple(sorted(replaced_ids)))


def _replaceable(view: View, entry: Entry, old_id: str) -> tuple[int, Entry]:
    row, old = view.find(old_id)
    if old.project_id != entry.project_id:
        where = f"with --project-id {old.project_id}" if old.project_id else "with no project"
        raise RuleError(f"{old.entry_id} is in another scope; to supersede it, write {where}")
    if old.status == "archived":
        raise RuleError(f"{old.entry_id} is archived and needs no successor; leave it out of --supersedes")
    return row, old


def _must_supersede(situation: str, others: list[Entry]) -> SubjectTakenError:
    ids = tuple(sorted({other.entry_id for other in others}))
    flags = " ".join(f"--supersedes {entry_id}" for entry_id in ids)
    return SubjectTakenError(f"{situation} {' and '.join(ids)}; read it, and to replace it add: {flags}", ids)
