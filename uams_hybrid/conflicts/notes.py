"""A memory as conflict detection needs it, read from the catalog without opening its file."""

from __future__ import annotations

import json
from collections.abc import Collection

from uams_hybrid.entry import Entry, title_from
from uams_hybrid.index.catalog import Catalog, subject_key
from uams_hybrid.index.queries import conflicts as queries
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import GLOBAL


class Note:
    def __init__(
        self,
        fields: dict[str, str],
        partition_key: str,
        memory_type: str,
        subject: str | None,
        personal_to: str | None = None,
    ) -> None:
        self.entry_id = fields["entry_id"]
        self.title = fields["title"]
        self.body = fields["body"]
        self.written_subject = fields.get("subject") or ""
        # The ids that cannot conflict with this note: it replaces them, or a person said that both hold.
        self.settled = (*fields.get("compatible_with", ()), *fields.get("supersedes", ()))
        self.is_pinned = bool(fields.get("pinned"))
        self.user_id = fields.get("user_id")
        self.project_id = fields.get("project_id")
        self.personal_to = personal_to
        self.is_turn = fields.get("session") is not None
        self.is_unattended = bool(fields.get("unattended"))
        self.fork_of = fields.get("fork_of")
        self.is_global = partition_key == GLOBAL
        self.memory_type = memory_type
        self.subject = subject  # as `subject_key` gives it

    @property
    def own_title(self) -> str:
        """The title, unless it was only derived from the body."""
        return "" if self.title == title_from(self.body) else self.title

    def is_settled_with(self, other: Note) -> bool:
        return self.entry_id in (other.entry_id, *other.settled) or other.entry_id in self.settled

    def is_comparable_with(self, other: Note) -> bool:
        """Tell whether the two are not about different people, or of different projects."""
        people = ((self.user_id, other.user_id), (self.personal_to, other.personal_to))
        owners = (*people, (self.project_id, other.project_id))
        return all(one == another or not (one and another) for one, another in owners)

    def is_version_of(self, other: Note) -> bool:
        """Tell whether both stem from one memory that a sync has forked."""
        return (self.fork_of or self.entry_id) == (other.fork_of or other.entry_id)

    def competes_with(self, other: Note) -> bool:
        """Tell whether both claim one subject and type."""
        claims = {(note.subject, note.memory_type, note.user_id) for note in (self, other)}
        return bool(self.subject) and len(claims) == 1


def note_of(entry: Entry) -> Note:
    partition_key = Place(entry.layer, entry.project_id).partition_key
    return Note(vars(entry), partition_key, entry.memory_type, entry.subject and subject_key(entry.subject))


def load_notes(catalog: Catalog, rows: Collection[int], *, of_any_kind: bool = False) -> dict[int, Note]:
    """Load `rows`. Tasks and turns of a conversation are left out, unless `of_any_kind`."""
    found = queries.note_records(catalog, rows, of_any_kind=of_any_kind)
    return {row: Note(json.loads(record), *rest) for row, record, *rest in found}
