"""What filters need to know of each memory, worked out once for each row of the catalog."""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.entry import Entry
from uams_hybrid.grants import user_in
from uams_hybrid.index.audience import before_deletion
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.ump import consent, mapping, names
from uams_hybrid.ump.signing import Json
from uams_hybrid.vocabulary import DELETED


class Card(NamedTuple):
    """It holds no text, so it may outlive its memory."""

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
    group: str  # equal for cards of the same kind, status, scope and place
    mark: int  # differs when anything about the memory does

    def is_forgotten(self, now: datetime) -> bool:
        return self.is_deleted or (self.kept_until is not None and self.kept_until <= now)


class Wanted(NamedTuple):
    """The scope that a request names, and the registered project that its `project` stands for, if any."""

    scope: Json
    project_id: str | None

    def matches(self, card: Card) -> bool:
        return all(
            card.scope.get(key) == value
            or (key == "project" and self.project_id is not None and card.project_id == self.project_id)
            for key, value in self.scope.items()
        )


# For each root, the cards of one build and owner. A row stands for one text for ever, so none goes stale.
_known: dict[Path, tuple[tuple[Path, str], dict[int, Card]]] = {}


def cards_of(view: View, rows: Collection[int], owner: str) -> dict[int, Card]:
    made_for, known = _known.get(view.root, (None, {}))
    if made_for != (view.catalog.path, owner):
        known = {}
        _known[view.root] = ((view.catalog.path, owner), known)
    for row, stored in view.catalog.load([row for row in rows if row not in known]).items():
        stored.fields["path"] = f"{view.root}/{stored.path}"
        known[row] = _card(Entry(**stored.fields), owner)
    return {row: known[row] for row in rows if row in known}


def cards_on(view: View, shelves: Collection[str], owner: str) -> dict[int, Card]:
    query = f"SELECT row FROM memories WHERE shelf {IN_LIST}"
    return cards_of(view, view.catalog.column(query, json.dumps(list(shelves))), owner)


def _card(entry: Entry, owner: str) -> Card:
    is_deleted = entry.status == DELETED
    record = mapping.record_of(_with_record(entry) if is_deleted else entry, owner)
    return Card(
        entry.entry_id,
        entry.project_id,
        record["id"],
        record["kind"],
        mapping.status_of(record),
        record["scope"],
        record["time"]["created"],
        mapping.start_of(record),
        mapping.end_of(record),
        consent.kept_until(record),
        record.get("consent", {}).get("redact", ()),
        record.get("integrity", {}).get("signer"),
        user_in(entry.ai_identity),
        bool(entry.supersedes),
        is_deleted,
        sys.intern(repr((record["kind"], mapping.status_of(record), record["scope"], entry.project_id))),
        hash(json.dumps([record, entry.supersedes])),
    )


def _with_record(tombstone: Entry) -> Entry:
    """A tombstone lacks the record's id and scope. Unless the memory was erased, its remains have them."""
    entry = before_deletion(Path(tombstone.path))
    if not (entry and entry.ump):
        return tombstone
    return replace(entry, entry_id=tombstone.entry_id, ump=mask_credentials(entry.ump))


def stub(card: Card, owner: str) -> Json:
    """Return the record of a forgotten memory: where it belonged, and nothing of what it said."""
    return {
        "ump": names.VERSION,
        "id": card.id,
        "kind": card.kind,
        "body": {"text": "[forgotten]"},
        "scope": dict(card.scope),
        "time": {"created": card.created},
        "lifecycle": {"status": names.TOMBSTONED},
        "provenance": {"actor": owner, "actor_kind": "user", "method": "forget"},
    } | ({"consent": {"redact": list(card.redact)}} if card.redact else {})
