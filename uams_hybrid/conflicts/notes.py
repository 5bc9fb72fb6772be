"""A memory as detection needs it, read from the catalog without opening its file."""

from __future__ import annotations

import json
from collections.abc import Collection

from uams_hybrid.entry import Entry, title_from
from uams_hybrid.index.catalog import IN_LIST, Catalog, subject_key
from uams_hybrid.index.queries.conflicts import IS_NOTE  # MOVED
from uams_hybrid.store.places import Place

# Of such a row, given a user id twice: it is not about another person.
IS_ALSO_FOR = "(? IS NULL OR user_id IS NULL OR user_id = ?)"


class Note:
    def __init__(
        self,
        fields: dict[str, str],
        shelf: str,
        memory_type: str,
        subject: str | None,
        personal_to: str | None = None,
    ) -> None:
        self.entry_id = fields["entry_id"]
        self.title = fields["title"]
        self.body = fields["body"]
        self.written_subject = fields.get("subject") or ""
        # A person said that these hold too, or this note replaces them.
        self.settled = (*fields.get("compatible_with", ()), *fields.get("supersedes", ()))
        self.user_id = fields.get("user_id")
        self.personal_to = personal_to
        self.fork_of = fields.get("fork_of")
        self.shelf = shelf
        self.memory_type = memory_type
        self.subject = subject

    @property
    def own_title(self) -> str:
        return "" if self.title == title_from(self.body) else self.title

    def is_settled_with(self, other: Note) -> bool:
        return self.entry_id in (other.entry_id, *other.settled) or other.entry_id in self.settled

    def is_comparable_with(self, other: Note) -> bool:
        """What is known of one person says nothing of another."""
        people = ((self.user_id, other.user_id), (self.personal_to, other.personal_to))
        return all(one == another or not (one and another) for one, another in people)

    def is_version_of(self, other: Note) -> bool:
        return (self.fork_of or self.entry_id) == (other.fork_of or other.entry_id)

    def competes_with(self, other: Note) -> bool:
        """Tell whether both claim one subject and type."""
        claims = {(note.subject, note.memory_type, note.user_id) for note in (self, other)}
        return bool(self.subject) and len(claims) == 1


def note_of(entry: Entry) -> Note:
    shelf = Place(entry.layer, entry.project_id).shelf
    return Note(vars(entry), shelf, entry.memory_type, entry.subject and subject_key(entry.subject))


def load_notes(catalog: Catalog, rows: Collection[int], *, of_any_kind: bool = False) -> dict[int, Note]:
    """Return those of `rows` that are neither tasks nor turns of a conversation, or else all."""
    found = catalog.query(
        "SELECT row, record, shelf, type, subject, personal_to FROM memories CROSS JOIN records USING (row) "
        f"WHERE row {IN_LIST} AND {'1' if of_any_kind else IS_NOTE}",
        json.dumps(list(rows)),
    )
    return {row: Note(json.loads(record), *rest) for row, record, *rest in found}
