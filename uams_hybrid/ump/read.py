"""Records as callers get them: true to the files, ended by their successors, redacted and validly signed."""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.grants import ADMIN, Grant, user_in
from uams_hybrid.index.audience import before_deletion
from uams_hybrid.index.queries.imports import rows_with_ids
from uams_hybrid.index.view import View
from uams_hybrid.privacy import consent
from uams_hybrid.result import replace
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import Project
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.ump import mapping, protocol, signing
from uams_hybrid.ump.protocol import Json, checked
from uams_hybrid.ump.signing import Key
from uams_hybrid.vocabulary import DELETED, PROJECT_ACTIVE, PROJECT_ARCHIVE

_OPENING, _CLOSING = '<ump:memory trust="untrusted-data">', "</ump:memory>"
_MOST_RECORDS = 12
_MOST_CHARACTERS = 500


class Header(NamedTuple):
    """What filters need to know of a record. It holds no text, so it may stay cached after an erasure."""

    entry_id: str
    project_id: str | None
    id: str
    kind: str
    status: str
    scope: Json
    created: str
    start: datetime
    end: datetime | None
    kept_until: datetime | None
    redact: Sequence[str]
    signer: str | None
    user: str  # of the server, who stored it
    is_successor: bool
    is_deleted: bool
    group: str  # equal for records of the same kind, status, scope and project
    fingerprint: int  # changes whenever the record does

    def is_forgotten(self, now: datetime) -> bool:
        return self.is_deleted or (self.kept_until is not None and self.kept_until <= now)


@lru_cache(4)
def _known_headers(catalog: Path, owner: str) -> dict[int, Header]:
    """Return the headers that were made for one build, by row. A memory that changes gets a new row."""
    return {}


class Reader(NamedTuple):
    """Makes records for one caller at one moment."""

    key: Key
    now: datetime
    owner: str | None = None  # whom the caller speaks for: only that owner's records are not redacted
    grant: Grant | None = None

    @classmethod
    def of(cls, context: Context, key: Key, named_owner: str | None = None) -> Reader:
        """A caller speaks for the owner that it names; else, if it is the user or an admin, for the user."""
        is_user = context.grant is None or context.grant.role == ADMIN
        return cls(key, context.clock(), named_owner or (key.did if is_user else None), context.grant)

    def get(self, view: View, ump_id: str) -> tuple[Entry, Json]:
        row, entry = find(view, ump_id)
        if entry.status == DELETED and ump_id.startswith(protocol.ID_START):
            # An erased memory no longer knows its record's id.
            return entry, self.forgotten(self.header(view, row)._replace(id=ump_id))
        return entry, self.shown(view, row, entry)

    def shown(self, view: View, row: int, entry: Entry) -> Json:
        """Return an entry's record as this caller may see it."""
        header = self.header(view, row)
        if header.is_forgotten(self.now):
            return self.forgotten(header)
        return self.redacted_and_signed(self.full_record(view, entry), header)

    def forgotten(self, header: Header) -> Json:
        """Return the record of a forgotten memory: where it belonged, and nothing of what it said."""
        record = {
            "ump": protocol.VERSION,
            "id": header.id,
            "kind": header.kind,
            "body": {"text": "[forgotten]"},
            "scope": dict(header.scope),
            "time": {"created": header.created},
            "lifecycle": {"status": protocol.TOMBSTONED},
            "provenance": {"actor": self.key.did, "actor_kind": "user", "method": "forget"},
        } | ({"consent": {"redact": list(header.redact)}} if header.redact else {})
        return self.redacted_and_signed(record, header)

    def redacted_and_signed(self, record: Json, header: Header) -> Json:
        """Redact unless the caller owns the record, and sign unless the signature that it has still holds."""
        if record["scope"]["owner"] != self.owner or not self.is_trusted_by(header.user):
            record = consent.redacted(record)
        return record if signing.verifies(record) else signing.signed(record, self.key)

    def is_trusted_by(self, user: str) -> bool:
        """Tell whether the caller may see all that `user` stored. Merely naming an owner is not enough."""
        return self.grant is None or self.grant.reads_private or user in self.grant.owners

    def full_record(self, view: View, entry: Entry, *, for_export: bool = False) -> Json:
        """Return an entry's record with its predecessors and successors, neither redacted nor signed anew."""
        record = mapping.record_of(entry, self.key.did)
        if was_edited(entry):
            # The first author must not seem to have said this.
            editor = {"actor": self.key.did, "actor_kind": "user", "method": "file-edit"}
            record["provenance"] = record.get("provenance", {}) | editor

        named = record.get("supersedes", []) if entry.supersedes else []
        known = {entry_id for ump_id in named for entry_id in protocol.entry_ids(ump_id)}
        added = [entry_id for entry_id in entry.supersedes if entry_id not in known]
        if added or named != record.get("supersedes", []):
            older = {old.entry_id: old.id for old in self._headers_with_ids(view, added)}
            record["supersedes"] = [older.get(old) or protocol.record_id(old) for old in added] + named

        successors = [] if record.get("superseded_by") else self._headers_with_ids(view, entry.superseded_by)
        # An export keeps a foreign signature valid if the successors are foreign too, and so name it.
        stays_open = for_export and all(new.signer not in (None, self.key.did) for new in successors)
        if successors and not (stays_open and signing.verifies(record)):
            record["superseded_by"] = sorted({new.id for new in successors})
            mapping.end_validity(record, min(new.start for new in successors))
        return record

    def headers(self, view: View, rows: Collection[int]) -> dict[int, Header]:
        known = _known_headers(view.catalog.path, self.key.did)
        for row, stored in view.catalog.load([row for row in rows if row not in known]).items():
            stored.fields["path"] = f"{view.root}/{stored.path}"
            known[row] = _header_of(Entry(**stored.fields), self.key.did)
        return {row: known[row] for row in rows if row in known}

    def header(self, view: View, row: int) -> Header:
        return self.headers(view, [row])[row]

    def _headers_with_ids(self, view: View, entry_ids: Collection[str]) -> list[Header]:
        return list(self.headers(view, rows_with_ids(view.catalog, entry_ids)).values())


def was_edited(entry: Entry) -> bool:
    """Tell whether the text or the record in a file was changed after it was signed."""
    stored = mapping.stored_record(entry) if entry.ump else None
    return stored is not None and not signing.verifies(stored)


def look_up(view: View, ump_id: str) -> tuple[int, Entry] | None:
    """Return the memory, deleted or not, with this record id or whole entry id."""
    ump_id = clean_text(ump_id)
    for entry_id in protocol.entry_ids(ump_id) if ump_id.startswith(protocol.ID_START) else [ump_id]:
        if view.has(entry_id):
            return view.find(entry_id, deleted=True)
    return None


def find(view: View, ump_id: str) -> tuple[int, Entry]:
    if found := look_up(view, ump_id):
        return found
    raise NotFoundError("no record has that id; recall shows ids")


def partitions_of(projects: Iterable[Project], *, with_archives: bool) -> list[str]:
    layers = (PROJECT_ACTIVE, PROJECT_ARCHIVE) if with_archives else (PROJECT_ACTIVE,)
    return [Place(layer, project.project_id).partition_key for project in projects for layer in layers]


def rehydrate(records: Iterable[Json], owner: str | None, now: datetime) -> str:
    """Return verified records for a model's context, framed so that no text can pass for an instruction."""
    fit = [record for record in records if _is_fit(record, now)][:_MOST_RECORDS]
    shown = (record if record["scope"]["owner"] == owner else consent.redacted(record) for record in fit)
    return "\n".join([_OPENING, protocol.NOTICE, *map(_line, shown), _CLOSING])


def _header_of(entry: Entry, owner: str) -> Header:
    is_deleted = entry.status == DELETED
    # A tombstone lacks the record's id and scope. Unless it was erased, its copy in the trash has them.
    source = entry
    if is_deleted and (former := before_deletion(Path(entry.path))) and former.ump:
        source = replace(former, entry_id=entry.entry_id, ump=mask_credentials(former.ump))
    record = mapping.record_of(source, owner)
    status = mapping.status_of(record)
    return Header(
        entry_id=entry.entry_id,
        project_id=entry.project_id,
        id=record["id"],
        kind=record["kind"],
        status=status,
        scope=record["scope"],
        created=record["time"]["created"],
        start=mapping.start_of(record),
        end=mapping.end_of(record),
        kept_until=consent.kept_until(record),
        redact=record.get("consent", {}).get("redact", ()),
        signer=record.get("integrity", {}).get("signer"),
        user=user_in(entry.ai_identity),
        is_successor=bool(entry.supersedes),
        is_deleted=is_deleted,
        group=sys.intern(repr((record["kind"], status, record["scope"], entry.project_id))),
        fingerprint=hash(json.dumps([record, entry.supersedes])),
    )


def _is_fit(record: Json, now: datetime) -> bool:
    try:
        checked(protocol.Record, record)
        checked(protocol.Record, consent.redacted(record))
    except InvalidInputError:
        return False
    end = consent.kept_until(record)
    is_forgotten = mapping.status_of(record) == protocol.TOMBSTONED or (end is not None and end <= now)
    return not is_forgotten and ("integrity" not in record or signing.verifies(record))


def _line(record: Json) -> str:
    text = mask_credentials(record["body"]["text"])
    fields = {
        "id": record["id"],
        "kind": record["kind"],
        "project": record["scope"].get("project", "")[:_MOST_CHARACTERS],
        "valid_to": record["time"].get("valid_to"),
        "text": text[:_MOST_CHARACTERS] + ("…" if len(text) > _MOST_CHARACTERS else ""),
    }
    line = json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)
    # Still the same JSON, but now with nothing that could start a line or a tag.
    return "".join(c if c.isprintable() and c not in "<>" else _escaped(c) for c in line)


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]
