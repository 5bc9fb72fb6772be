"""A second opinion on the best hits, from a model that reads the question and the memory together."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import TYPE_CHECKING

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.rank.question import Question
from uams_hybrid.rank.ranker import Ranked

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.session import Semantic

RERANK_DEPTH = 30
RERANK_WEIGHT = 0.1

_CONTEXT_LENGTH = 150
_READABLE_BYTES = 1500  # about as much as the model reads
_BUDGET_BYTES = 12 * _READABLE_BYTES


def rerank(
    view: View, question: Question, selection: Selection, ranked: list[Ranked], semantic: Semantic
) -> list[Ranked]:
    """Return `ranked` with its head in the order that the cross-encoder and the first scores give."""
    texts = _affordable(_texts(view, ranked[:RERANK_DEPTH], selection))
    head, tail = ranked[: len(texts)], ranked[len(texts) :]
    logits = semantic.rerank(question.text, texts)
    # Counted from the lowest, so that the head stays above the tail.
    parts = [RERANK_WEIGHT * (logit - min(logits)) for logit in logits]
    mixed = [
        item._replace(score=item.score + part, signals=item.signals | {"rerank": part})
        for item, part in zip(head, parts, strict=True)
    ]
    return sorted(mixed, key=lambda item: -item.score) + tail


def _affordable(texts: list[str]) -> list[str]:
    """Return the first texts: fewer when they are long, so that reranking takes about the same time."""
    totals = accumulate(min(len(text.encode()), _READABLE_BYTES) for text in texts)
    return [text for text, total in zip(texts, totals, strict=True) if total <= _BUDGET_BYTES]


def _texts(view: View, ranked: list[Ranked], selection: Selection) -> list[str]:
    """Return each hit's passage, after its title or, for a turn, the end of the turn before."""
    rows = [item.row for item in ranked]
    pairs = view.catalog.query(
        "SELECT turn.row, earlier.row FROM memories turn CROSS JOIN memories earlier "
        f"WHERE turn.row {IN_LIST} AND earlier.file = turn.file AND earlier.position = turn.position - 1",
        json.dumps(rows),
    )
    previous = {row: earlier for row, earlier in pairs if selection.allows(earlier)}
    stored = view.catalog.load({*rows, *previous.values()})
    texts = []
    for item in ranked:
        entry = Entry(**stored[item.row].fields)
        lines = [entry.title] if has_own_title(entry) else []
        if item.row in previous:
            lines.append(stored[previous[item.row]].fields["body"][-_CONTEXT_LENGTH:])
        is_long = len(entry.body.encode()) > _READABLE_BYTES
        lines.append(entry.body[slice(*item.span)] if item.span and is_long else entry.body)
        texts.append("\n".join(lines))
    return texts
