"""Recall: the ordinary ranking, over the memories that a request's scope and filters leave."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.catalog import SUPERSESSIONS
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.rank import ranker
from uams_hybrid.rank.question import read_question
from uams_hybrid.rank.search import MAX_QUERY_LENGTH
from uams_hybrid.ump import names
from uams_hybrid.ump.cards import Card, Wanted, cards_of, cards_on
from uams_hybrid.ump.reading import Reader
from uams_hybrid.ump.signing import Json

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.session import Semantic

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
    limit = min(request.get("limit") or _DEFAULT_LIMIT, names.MAX_RECALL)
    preferred = set((request.get("ranking_hints") or {}).get("prefer", ())) & set(names.SIGNALS)
    cards = cards_on(view, shelves, reader.key.did)
    allowed = _allowed(view, reader, cards, wanted, request.get("filter") or {})
    if not allowed:
        return {}
    # The engines take a list of rows either way, so they get the shorter one.
    if 2 * len(allowed) < len(cards):
        selection = Selection(tuple(shelves), only=allowed)
    else:
        selection = Selection(tuple(shelves), hidden=frozenset(cards.keys() - allowed))
    question = read_question(clean_text(request["query"]), view.keywords, reader.now.astimezone())
    depth = names.MAX_RECALL if preferred else limit
    try:
        ranked = ranker.rank(view, question, selection, depth, semantic)
    except ModelError:
        ranked = ranker.rank(view, question, selection, depth, None)

    entries = view.entries([item.row for item in ranked if item.row in allowed])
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


def _allowed(
    view: View, reader: Reader, cards: dict[int, Card], wanted: Wanted, filters: Json
) -> frozenset[int]:
    kinds = filters.get("kind") or names.KINDS
    statuses = filters.get("status") or ("active", "candidate")
    owner = wanted.scope.get("owner", reader.key.did)
    asked = datetime.fromisoformat(filters["valid_at"]) if filters.get("valid_at") else None
    closed = _closing_times(view, cards, reader.key.did)

    def is_wanted(card: Card) -> bool:
        is_visible = card.scope["owner"] == owner or card.scope["visibility"] == "public"
        return is_visible and card.kind in kinds and card.status in statuses and wanted.matches(card)

    def has_ended(end: datetime) -> bool:
        # What was replaced within this very millisecond is not current either.
        return end < asked if asked else end <= reader.now

    samples = {card.group: card for card in cards.values()}
    groups = {group for group, card in samples.items() if is_wanted(card)}
    moment = asked or reader.now
    return frozenset(
        row
        for row, card in cards.items()
        if card.group in groups
        and card.start <= moment
        and not (card.end and has_ended(card.end))
        and not (card.kept_until and card.kept_until <= reader.now)
    ).difference(row for row, end in closed.items() if has_ended(end))


def _closing_times(view: View, cards: dict[int, Card], owner: str) -> dict[int, datetime]:
    """Return for each superseded row when its first successor began to hold."""
    pairs = [
        pair
        for pair in view.catalog.query(f"SELECT old.row, new.row FROM {SUPERSESSIONS}")
        if pair[0] in cards
    ]
    successors = cards_of(view, [new for _, new in pairs], owner)
    closed: dict[int, datetime] = {}
    for old, new in pairs:
        start = max(successors[new].start, cards[old].start)
        closed[old] = min(start, closed.get(old, start))
    return closed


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
