"""Scoring the memories that may answer a question."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.index.passages import Span
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.session import Semantic

_POOL = 100


class Question(NamedTuple):
    text: str
    terms: dict[str, float]
    now: datetime  # aware, in the local zone


class Ranked(NamedTuple):
    row: int
    score: float
    relevance: float
    span: Span | None  # of the passage that matched, if one did
    signals: dict[str, float]  # they add up to the score


def rank(
    view: View, question: Question, selection: Selection, limit: int, semantic: Semantic | None
) -> list[Ranked]:
    """Return the `limit` best selected memories, best first."""
    matches = view.keywords.search(question.terms, selection, max(limit, _POOL))
    best = max((match.score for match in matches.values()), default=1.0)
    signals = {row: {"keyword": match.score / best} for row, match in matches.items()}
    spans = {row: match.span for row, match in matches.items()}
    if semantic:
        similar = semantic.similar(
            view, question.text, selection, also=list(matches), limit=max(limit, _POOL)
        )
        for row, near in similar.rows.items():
            signals.setdefault(row, {})["vector"] = near.cosine
            spans.setdefault(row, near.span)
    ranked = [Ranked(row, sum(parts.values()), 1.0, spans[row], parts) for row, parts in signals.items()]
    return sorted(ranked, key=lambda item: (-item.score, item.row))[:limit]


def rerank(view: View, question: Question, ranked: list[Ranked], semantic: Semantic) -> list[Ranked]:
    """Return `ranked` in the order that the cross-encoder, mixed with the first scores, gives."""
    stored = view.catalog.load([item.row for item in ranked])
    scores = semantic.rerank(question.text, [stored[item.row].fields["body"] for item in ranked])
    mixed = [
        item._replace(score=item.score + 0.1 * score, signals=item.signals | {"rerank": 0.1 * score})
        for item, score in zip(ranked, scores, strict=True)
    ]
    return sorted(mixed, key=lambda item: -item.score)


RERANK_DEPTH = 30
