"""A memory as detection needs it, read from the catalog without opening its file."""

from __future__ import annotations

import json
from collections.abc import Collection

from uams_hybrid.entry import Entry, title_from
from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.subjects import subject_key
from uams_hybrid.store.places import Place


class Note:
    def __init__(self, fields: dict[str, str], shelf: str, memory_type: str, subject: str | None) -> None:
        self.entry_id = fields["entry_id"]
        self.title = fields["title"]
        self.body = fields["body"]
        self.written_subject = fields.get("subject") or ""
        # A person said that these hold too, or this note replaces them.
        self.settled = (*fields.get("compatible_with", ()), *fields.get("supersedes", ()))
        self.shelf = shelf
        self.memory_type = memory_type
        self.subject = subject

    @property
    def own_title(self) -> str:
        return "" if self.title == title_from(self.body) else self.title

    def is_settled_with(self, other: Note) -> bool:
        return self.entry_id in (other.entry_id, *other.settled) or other.entry_id in self.settled

    def competes_with(self, other: Note) -> bool:
        """Tell whether both claim one subject and type."""
        return bool(self.subject) and (self.subject, self.memory_type) == (other.subject, other.memory_type)


def note_of(entry: Entry) -> Note:
    shelf = Place(entry.layer, entry.project_id).shelf
    return Note(vars(entry), shelf, entry.memory_type, entry.subject and subject_key(entry.subject))


def load_notes(catalog: Catalog, rows: Collection[int]) -> dict[int, Note]:
    """Return those of `rows` that are not turns of a conversation."""
    found = catalog.query(
        "SELECT row, record, shelf, type, subject FROM memories CROSS JOIN records USING (row) "
        f"WHERE row {IN_LIST} AND position IS NULL",
        json.dumps(list(rows)),
    )
    return {row: Note(json.loads(record), *rest) for row, record, *rest in found}
