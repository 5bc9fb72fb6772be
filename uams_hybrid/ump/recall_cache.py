"""JOINED"""

from __future__ import annotations

import json
import sys
import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.grants import user_in
from uams_hybrid.index.catalog import IN_LIST, before_deletion
from uams_hybrid.index.view import View
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.ump import consent, mapping, protocol
from uams_hybrid.ump.signing import Json
from uams_hybrid.vocabulary import DELETED

# JOINED: What filters need to know of each memory, worked out once for each row of the catalog.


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
        "ump": protocol.VERSION,
        "id": card.id,
        "kind": card.kind,
        "body": {"text": "[forgotten]"},
        "scope": dict(card.scope),
        "time": {"created": card.created},
        "lifecycle": {"status": protocol.TOMBSTONED},
        "provenance": {"actor": owner, "actor_kind": "user", "method": "forget"},
    } | ({"consent": {"redact": list(card.redact)}} if card.redact else {})


# JOINED: The catalog's rows, arranged so that a recall need not look at each to know which its filters leave.


_EPOCH = datetime.fromtimestamp(0, UTC)
_TIME = itemgetter(0)
# Most memories have a derived record with no end. Those that are alike in these columns share one card.
_NEW_ROWS = """
SELECT row, created, valid_until IS NULL AND archived IS NULL AND json_extract(record, '$.ump') IS NULL,
    shelf, type, user_id, json_extract(record, '$.session')
FROM live CROSS JOIN records USING (row) WHERE row > ? ORDER BY created
"""


class Stock:
    """Times are microseconds. A row that has left the catalog may stay, since no engine returns it."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[Card, list[int]]] = {}  # a card for each, and its rows
        self.start: dict[int, int] = {}
        self._starts: list[tuple[int, int]] = []  # each of these is sorted: a time and a row
        self._ends: list[tuple[int, int]] = []
        self._retentions: list[tuple[int, int]] = []
        self._last_row = 0
        self.lock = threading.Lock()

    def catch_up(self, view: View, owner: str) -> None:
        found = view.catalog.query(_NEW_ROWS, self._last_row)
        models: dict[tuple[str, ...], int] = {}
        model_of = {
            row: models.setdefault(tuple(likeness), row) if is_plain else row
            for row, _, is_plain, *likeness in found
        }
        cards = cards_of(view, set(model_of.values()), owner)
        for row, created, *_ in found:
            card = cards[model_of[row]]
            self.groups.setdefault(card.group, (card, []))[1].append(row)
            # A derived record starts at the millisecond in which its memory was made.
            start = micros(card.start) if model_of[row] == row else round(created * 1e6) // 1000 * 1000
            self.start[row] = start
            insort(self._starts, (start, row))
            for times, moment in ((self._ends, card.end), (self._retentions, card.kept_until)):
                if moment:
                    insort(times, (micros(moment), row))
        self._last_row = max(model_of, default=self._last_row)

    def out_of_time(self, start_by: int, end_from: int, now: int) -> set[int]:
        """Return the rows that start after `start_by`, end before `end_from`, or are kept only till `now`."""
        late = self._starts[bisect_right(self._starts, start_by, key=_TIME) :]
        over = self._ends[: bisect_left(self._ends, end_from, key=_TIME)]
        lapsed = self._retentions[: bisect_right(self._retentions, now, key=_TIME)]
        return {row for _, row in (*late, *over, *lapsed)}

    def parted(self, is_wanted: Callable[[Card], bool]) -> tuple[list[list[int]], list[list[int]]]:
        """Return the rows of each group that is wanted, and of each that is not."""
        wanted: list[list[int]] = []
        others: list[list[int]] = []
        for card, rows in self.groups.values():
            (wanted if is_wanted(card) else others).append(rows)
        return wanted, others


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


# For each root, those of one build and owner: one for each share of it that tokens see.
_stocks: dict[Path, tuple[tuple[Path, str], dict[object, Stock]]] = {}


@contextmanager
def stock_of(view: View, owner: str) -> Iterator[Stock]:
    made_for, stocks = _stocks.get(view.root, (None, {}))
    if made_for != (view.catalog.path, owner):
        stocks = {}
        _stocks[view.root] = ((view.catalog.path, owner), stocks)
    stock = stocks.setdefault(view.grant and (view.grant.projects, view.grant.owners), Stock())
    with stock.lock:
        stock.catch_up(view, owner)
        yield stock
