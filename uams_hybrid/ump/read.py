"""JOINED"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.grants import Grant
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.ump import consent, mapping, protocol, recall_cache, schema, signing
from uams_hybrid.ump.recall_cache import Card
from uams_hybrid.ump.signing import Json, Key

# JOINED: Records as they go out: true to the files, closed by their successors, redacted, and validly signed.


class Reader(NamedTuple):
    key: Key
    now: datetime
    owner: str | None = None  # whom the caller speaks for: only that owner's records are not redacted
    grant: Grant | None = None

    def is_trusted_by(self, user: str) -> bool:
        """Anyone can name an owner, so on a server only the user who stored a record sees all of it."""
        return self.grant is None or self.grant.reads_private or user in self.grant.owners

    def card(self, view: View, row: int) -> Card:
        return recall_cache.cards_of(view, [row], self.key.did)[row]

    def shown(self, view: View, row: int, entry: Entry) -> Json:
        card = self.card(view, row)
        if card.is_forgotten(self.now):
            return self.forgotten(card)
        return self.sealed(self.whole(view, entry), card)

    def forgotten(self, card: Card) -> Json:
        return self.sealed(recall_cache.stub(card, self.key.did), card)

    def sealed(self, record: Json, card: Card) -> Json:
        """Redact, and sign unless the signature that it came with still holds."""
        if record["scope"]["owner"] != self.owner or not self.is_trusted_by(card.user):
            record = consent.redacted(record)
        return record if signing.verifies(record) else signing.signed(record, self.key)

    def whole(self, view: View, entry: Entry, *, for_export: bool = False) -> Json:
        """Return the entry's record, neither redacted nor sealed."""
        record = mapping.record_of(entry, self.key.did)
        if was_edited(entry):
            # The first author must not seem to have said this.
            editor = {"actor": self.key.did, "actor_kind": "user", "method": "file-edit"}
            record["provenance"] = record.get("provenance", {}) | editor

        named = record.get("supersedes", []) if entry.supersedes else []
        known = {entry_id for ump_id in named for entry_id in protocol.entry_ids(ump_id)}
        added = [entry_id for entry_id in entry.supersedes if entry_id not in known]
        if added or named != record.get("supersedes", []):
            older = {card.entry_id: card.id for card in self._cards(view, added)}
            record["supersedes"] = [older.get(old) or protocol.record_id(old) for old in added] + named

        successors = [] if record.get("superseded_by") else self._cards(view, entry.superseded_by)
        # What others signed goes back as it came, if their own successors tell the rest.
        stays_open = for_export and all(card.signer not in (None, self.key.did) for card in successors)
        if successors and not (stays_open and signing.verifies(record)):
            record["superseded_by"] = sorted({card.id for card in successors})
            mapping.close(record, min(card.start for card in successors))
        return record

    def _cards(self, view: View, entry_ids: Collection[str]) -> list[Card]:
        query = f"SELECT row FROM memories WHERE entry_id {IN_LIST}"
        rows = view.catalog.column(query, json.dumps(list(entry_ids))) if entry_ids else []
        return list(recall_cache.cards_of(view, rows, self.key.did).values())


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


# JOINED: Records for a model's context: verified, and framed so that no text in them can pass for an instruction.


_OPENING, _CLOSING = '<ump:memory trust="untrusted-data">', "</ump:memory>"
_MOST_RECORDS = 12
_MOST_CHARACTERS = 500


def rehydrate(records: Iterable[Json], owner: str | None, now: datetime) -> str:
    fit = [record for record in records if _is_fit(record, now)][:_MOST_RECORDS]
    shown = (record if record["scope"]["owner"] == owner else consent.redacted(record) for record in fit)
    return "\n".join([_OPENING, protocol.NOTICE, *map(_line, shown), _CLOSING])


def _is_fit(record: Json, now: datetime) -> bool:
    try:
        schema.checked(schema.Record, record)
        schema.checked(schema.Record, consent.redacted(record))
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
