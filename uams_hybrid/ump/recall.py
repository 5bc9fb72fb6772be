"""Recall and subscribe.

Recall is the ordinary ranking over the memories that a request's scope and filters leave. A subscription
finds changes by comparing the index with its earlier state, whichever process made them.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.queries import ump as queries
from uams_hybrid.index.queries.imports import rows_in_partitions
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search import ranker
from uams_hybrid.search.question import read_question
from uams_hybrid.search.search import MAX_QUERY_LENGTH
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.ump import protocol
from uams_hybrid.ump.protocol import Json
from uams_hybrid.ump.read import Header, Reader
from uams_hybrid.vocabulary import DELETED

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

_DEFAULT_LIMIT = 8
_DEFAULT_SALIENCE = 0.5
_RECENCY_HALF_LIFE_DAYS = 30
_PREFERRED_WEIGHT = 0.25  # where the best keyword match scores about 1
_EPOCH = datetime.fromtimestamp(0, UTC)


class ScopeFilter(NamedTuple):
    """The scope that a request names, and the registered project that its `project` stands for, if any."""

    scope: Json
    project_id: str | None

    def matches(self, header: Header) -> bool:
        return all(
            header.scope.get(key) == value
            or (key == "project" and self.project_id is not None and header.project_id == self.project_id)
            for key, value in self.scope.items()
        )


def recall(
    view: View,
    reader: Reader,
    request: Json,
    wanted: ScopeFilter,
    partitions: Sequence[str],
    semantic: Semantic | None,
) -> dict[str, Json]:
    """Return the results, best first, by the ids of their entries."""
    if len(request["query"]) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"the query is over {MAX_QUERY_LENGTH:,} characters; shorten it")
    limit = min(request.get("limit") or _DEFAULT_LIMIT, protocol.MAX_RECALL)
    preferred = set((request.get("ranking_hints") or {}).get("prefer", ())) & set(protocol.SIGNALS)
    share = view.grant and (view.grant.projects, view.grant.owners)
    groups = _row_groups(view.catalog.path, reader.key.did, share)
    with groups.lock:
        groups.catch_up(view, reader)
        selection = _selection(view, groups, reader, wanted, request.get("filter") or {}, tuple(partitions))
    if selection.only == frozenset():
        return {}
    question = read_question(clean_text(request["query"]), view.keywords, reader.now.astimezone())
    depth = protocol.MAX_RECALL if preferred else limit
    try:
        ranked = ranker.rank(view, question, selection, depth, semantic)
    except ModelError:
        ranked = ranker.rank(view, question, selection, depth, None)

    entries = view.entries([item.row for item in ranked if selection.allows(item.row)])
    results: dict[str, Json] = {}
    for item in ranked:
        if entry := entries.get(item.row):
            record = reader.shown(view, item.row, entry)
            signals = _signals(record, item.relevance, wanted, reader.now)
            score = item.score + _PREFERRED_WEIGHT * sum(signals[name] for name in preferred)
            results.setdefault(
                entry.entry_id, {"record": record, "signals": signals, "score": round(score, 4)}
            )
    return dict(sorted(results.items(), key=lambda pair: -pair[1]["score"])[:limit])


class Subscription:
    """Remembers what one subscriber has been told so far."""

    def __init__(self, wanted: ScopeFilter) -> None:
        self._wanted = wanted
        self._state: object = None
        self._live: dict[str, Header] = {}  # by entry id
        self._gone: set[str] = set()
        self._next_expiry: datetime | None = None

    def begin_empty(self) -> None:
        """Note that there is no root yet, so that all that is found later is new."""
        self._state = ()

    def changes(self, view: View, reader: Reader, partitions: Sequence[str]) -> list[Json]:
        """Return the events since the last call. The first call only notes the present state."""
        state = (view.catalog.path, queries.last_row_and_count(view.catalog))
        if state == self._state and not (self._next_expiry and self._next_expiry <= reader.now):
            return []
        headers = reader.headers(view, rows_in_partitions(view.catalog, [*partitions, DELETED]))
        gone = {header.entry_id: header for header in headers.values() if header.is_forgotten(reader.now)}
        rows = {
            header.entry_id: row
            for row, header in headers.items()
            if self._wanted.matches(header) and not header.is_forgotten(reader.now)
        }
        live = {entry_id: headers[row] for entry_id, row in rows.items()}
        events = []
        if self._state is not None:
            changed = [row for row in rows.values() if self._is_news(headers[row])]
            entries = view.entries(changed)
            if len(entries) < len(changed):
                return []  # a file is being changed; the next call sees the outcome
            for row, entry in entries.items():
                events.append((headers[row], self._event_type(headers[row]), reader.shown(view, row, entry)))
            events += self._removals(reader, live, gone)
            events.sort(key=lambda it: (it[1] == protocol.TOMBSTONED, datetime.fromisoformat(it[0].created)))
        # Last of all, since a request is run again if it meets a changed file.
        self._state, self._live, self._gone = state, live, set(gone)
        self._next_expiry = min((it.kept_until for it in live.values() if it.kept_until), default=None)
        return [{"type": kind, "id": header.id, "record": record} for header, kind, record in events]

    def _is_news(self, header: Header) -> bool:
        told = self._live.get(header.entry_id)
        return told is None or told.fingerprint != header.fingerprint

    def _event_type(self, header: Header) -> str:
        if header.status == protocol.TOMBSTONED:
            return protocol.TOMBSTONED
        return "revised" if header.is_successor or header.entry_id in self._live else "created"

    def _removals(
        self, reader: Reader, live: dict[str, Header], gone: dict[str, Header]
    ) -> Iterator[tuple[Header, str, Json]]:
        for entry_id, header in self._live.items():
            if entry_id not in live:
                yield header, protocol.TOMBSTONED, reader.forgotten(header)
        for entry_id in gone.keys() - self._gone - self._live.keys() - live.keys():
            # It came and went between two calls.
            if self._wanted.matches(header := gone[entry_id]):
                yield header, self._event_type(header), reader.forgotten(header)
                yield header, protocol.TOMBSTONED, reader.forgotten(header)


class _RowGroups:
    """Groups rows by their filter fields, so that a recall tests each group once.

    Times are microseconds. A row that has left the catalog may stay, since no search engine returns it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.members: dict[str, tuple[Header, list[int]]] = {}  # for each group: one header, and all rows
        self.start: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._retentions: dict[int, int] = {}
        self._last_row = 0

    def catch_up(self, view: View, reader: Reader) -> None:
        found = queries.live_rows_after(view.catalog, self._last_row)
        # Most memories are plain. Of those with the same filter fields, only the first needs a header.
        firsts: dict[tuple[str, ...], int] = {}
        representative = {
            row: firsts.setdefault(tuple(fields), row) if is_plain else row
            for row, _, is_plain, *fields in found
        }
        headers = reader.headers(view, set(representative.values()))
        for row, created, *_ in found:
            header = headers[representative[row]]
            self.members.setdefault(header.group, (header, []))[1].append(row)
            # A derived record starts at the millisecond in which its memory was made.
            is_own = representative[row] == row
            self.start[row] = _micros(header.start) if is_own else round(created * 1e6) // 1000 * 1000
            if header.end:
                self._ends[row] = _micros(header.end)
            if header.kept_until:
                self._retentions[row] = _micros(header.kept_until)
        self._last_row = max(representative, default=self._last_row)

    def out_of_time(self, start_by: int, end_from: int, now: int) -> set[int]:
        """Return the rows that start after `start_by`, end before `end_from`, or are kept only till `now`."""
        late = {row for row, start in self.start.items() if start > start_by}
        over = {row for row, end in self._ends.items() if end < end_from}
        return late | over | {row for row, until in self._retentions.items() if until <= now}


@lru_cache(64)
def _row_groups(catalog: Path, owner: str, share: object) -> _RowGroups:
    """Return the groups of one build, for the tokens that see this share of it."""
    return _RowGroups()


def _selection(
    view: View,
    groups: _RowGroups,
    reader: Reader,
    wanted: ScopeFilter,
    filters: Json,
    partitions: tuple[str, ...],
) -> Selection:
    kinds = filters.get("kind") or protocol.KINDS
    statuses = filters.get("status") or ("active", "candidate")
    owner = wanted.scope.get("owner", reader.key.did)

    def is_wanted(header: Header) -> bool:
        is_visible = header.scope["owner"] == owner or header.scope["visibility"] == "public"
        return is_visible and header.kind in kinds and header.status in statuses and wanted.matches(header)

    now = _micros(reader.now)
    if filters.get("valid_at"):
        start_by = end_from = _micros(datetime.fromisoformat(filters["valid_at"]))
    else:
        start_by, end_from = now, now + 1  # what was replaced this very moment is not current either
    hidden = groups.out_of_time(start_by, end_from, now)

    def start_of(row: int) -> int:
        # A deleted successor is in no group, and still ends what it replaced.
        return groups.start[row] if row in groups.start else _micros(reader.header(view, row).start)

    for old, new in queries.superseding_pairs(view.catalog):
        if old in groups.start and max(start_of(old), start_of(new)) < end_from:
            hidden.add(old)
    chosen: list[list[int]] = []
    others: list[list[int]] = []
    for header, rows in groups.members.values():
        (chosen if is_wanted(header) else others).append(rows)
    # The engines take a list of rows either way, so they get the shorter one.
    if sum(map(len, chosen)) <= sum(map(len, others)):
        return Selection(partitions, only=frozenset(chain(*chosen)) - hidden)
    return Selection(partitions, hidden=frozenset(hidden.union(*others)))


def _signals(record: Json, relevance: float, wanted: ScopeFilter, now: datetime) -> dict[str, float]:
    learned = datetime.fromisoformat(record["time"].get("observed") or record["time"]["created"])
    narrowing = record["scope"].keys() - {"owner", "visibility"}
    signals = {
        "similarity": relevance,
        "recency": 0.5 ** (max((now - learned).days, 0) / _RECENCY_HALF_LIFE_DAYS),
        "salience": record.get("lifecycle", {}).get("salience", _DEFAULT_SALIENCE),
        "scope_match": (1 + len(narrowing & wanted.scope.keys())) / (1 + len(narrowing)),
    }
    return {name: round(value, 4) for name, value in signals.items()}


def _micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
