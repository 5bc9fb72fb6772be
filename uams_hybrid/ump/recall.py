"""JOINED"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.catalog import SUPERSESSIONS
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search import ranker
from uams_hybrid.search.question import read_question
from uams_hybrid.search.search import MAX_QUERY_LENGTH
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.ump import protocol
from uams_hybrid.ump.read import Reader
from uams_hybrid.ump.recall_cache import Card, Stock, Wanted, cards_on, micros, stock_of
from uams_hybrid.ump.signing import Json
from uams_hybrid.vocabulary import DELETED

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

# JOINED: Recall: the ordinary ranking, over the memories that a request's scope and filters leave.


_DEFAULT_LIMIT = 8
_DEFAULT_SALIENCE = 0.5
_RECENCY_HALF_LIFE_DAYS = 30
_PREFERRED_WEIGHT = 0.25  # where the best keyword match scores about 1


def recall(
    view: View,
    reader: Reader,
    request: Json,
    wanted: Wanted,
    shelves: Sequence[str],
    semantic: Semantic | None,
) -> dict[str, Json]:
    """Return the results, best first, by the ids of their entries."""
    if len(request["query"]) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"the query is over {MAX_QUERY_LENGTH:,} characters; shorten it")
    limit = min(request.get("limit") or _DEFAULT_LIMIT, protocol.MAX_RECALL)
    preferred = set((request.get("ranking_hints") or {}).get("prefer", ())) & set(protocol.SIGNALS)
    with stock_of(view, reader.key.did) as stock:
        selection = _selection(view, stock, reader, wanted, request.get("filter") or {}, tuple(shelves))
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


def _selection(
    view: View, stock: Stock, reader: Reader, wanted: Wanted, filters: Json, shelves: tuple[str, ...]
) -> Selection:
    kinds = filters.get("kind") or protocol.KINDS
    statuses = filters.get("status") or ("active", "candidate")
    owner = wanted.scope.get("owner", reader.key.did)

    def is_wanted(card: Card) -> bool:
        is_visible = card.scope["owner"] == owner or card.scope["visibility"] == "public"
        return is_visible and card.kind in kinds and card.status in statuses and wanted.matches(card)

    now = micros(reader.now)
    if filters.get("valid_at"):
        start_by = end_from = micros(datetime.fromisoformat(filters["valid_at"]))
    else:
        start_by, end_from = now, now + 1  # what was replaced this very moment is not current either
    hidden = stock.out_of_time(start_by, end_from, now)
    for old, new in view.catalog.query(f"SELECT old.row, new.row FROM {SUPERSESSIONS}"):
        if old in stock.start and max(stock.start[old], _start(view, stock, reader, new)) < end_from:
            hidden.add(old)
    chosen, others = stock.parted(is_wanted)
    # The engines take a list of rows either way, so they get the shorter one.
    if sum(map(len, chosen)) <= sum(map(len, others)):
        return Selection(shelves, only=frozenset(chain(*chosen)) - hidden)
    return Selection(shelves, hidden=frozenset(hidden.union(*others)))


def _start(view: View, stock: Stock, reader: Reader, row: int) -> int:
    """A successor that was deleted is not in stock, and still closes what it replaced."""
    return stock.start[row] if row in stock.start else micros(reader.card(view, row).start)


def _signals(record: Json, relevance: float, wanted: Wanted, now: datetime) -> dict[str, float]:
    learned = datetime.fromisoformat(record["time"].get("observed") or record["time"]["created"])
    narrowing = record["scope"].keys() - {"owner", "visibility"}
    signals = {
        "similarity": relevance,
        "recency": 0.5 ** (max((now - learned).days, 0) / _RECENCY_HALF_LIFE_DAYS),
        "salience": record.get("lifecycle", {}).get("salience", _DEFAULT_SALIENCE),
        "scope_match": (1 + len(narrowing & wanted.scope.keys())) / (1 + len(narrowing)),
    }
    return {name: round(value, 4) for name, value in signals.items()}


# JOINED: Subscribe: changes are found by comparing the index with itself, so it does not matter who made them.


class Watch:
    """What one subscriber has been told so far."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._state: object = None
        self._live: dict[str, Card] = {}  # by entry id
        self._gone: set[str] = set()
        self._next_expiry: datetime | None = None

    def begin_empty(self) -> None:
        self._state = ()

    def changes(self, view: View, reader: Reader, shelves: Sequence[str]) -> list[Json]:
        """Return the events since the last call. The first call only takes stock."""
        state = (view.catalog.path, *view.catalog.query("SELECT max(row), count(*) FROM memories"))
        if state == self._state and not (self._next_expiry and self._next_expiry <= reader.now):
            return []
        cards = cards_on(view, [*shelves, DELETED], reader.key.did)
        rows = {
            card.entry_id: row
            for row, card in cards.items()
            if self._wanted.matches(card) and not card.is_forgotten(reader.now)
        }
        live = {entry_id: cards[row] for entry_id, row in rows.items()}
        gone = {card.entry_id: card for card in cards.values() if card.is_forgotten(reader.now)}
        events = []
        if self._state is not None:
            changed = [row for entry_id, row in rows.items() if self._is_news(cards[row])]
            entries = view.entries(changed)
            if len(entries) < len(changed):
                return []  # a file is being changed; the next call sees the outcome
            told = [(cards[r], self._type(cards[r]), reader.shown(view, r, e)) for r, e in entries.items()]
            told += self._departures(reader, live, gone)
            told.sort(
                key=lambda event: (event[1] == protocol.TOMBSTONED, datetime.fromisoformat(event[0].created))
            )
            events = [{"type": kind, "id": card.id, "record": record} for card, kind, record in told]
        # Last of all, since a request is run again if it meets a changed file.
        self._state, self._live, self._gone = state, live, set(gone)
        self._next_expiry = min((card.kept_until for card in live.values() if card.kept_until), default=None)
        return events

    def _is_news(self, card: Card) -> bool:
        return card.entry_id not in self._live or self._live[card.entry_id].mark != card.mark

    def _type(self, card: Card) -> str:
        if card.status == protocol.TOMBSTONED:
            return protocol.TOMBSTONED
        return "revised" if card.is_successor or card.entry_id in self._live else "created"

    def _departures(
        self, reader: Reader, live: dict[str, Card], gone: dict[str, Card]
    ) -> Iterator[tuple[Card, str, Json]]:
        for entry_id, card in self._live.items():
            if entry_id not in live:
                yield card, protocol.TOMBSTONED, reader.forgotten(card)
        for entry_id in gone.keys() - self._gone - self._live.keys() - live.keys():
            # It came and went between two calls.
            if self._wanted.matches(card := gone[entry_id]):
                yield card, self._type(card), reader.forgotten(card)
                yield card, protocol.TOMBSTONED, reader.forgotten(card)
