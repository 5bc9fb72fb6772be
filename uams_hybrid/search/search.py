"""JOINED"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.conflicts.disputes import disputes
from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.selection import Criteria, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.search import ranker
from uams_hybrid.search.question import Question, read_question
from uams_hybrid.search.ranker import Ranked
from uams_hybrid.search.results import Hit, SearchResult
from uams_hybrid.search.signals import break_near_ties
from uams_hybrid.search.snippets import best_snippet
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.sentences import passages

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

# JOINED: A second opinion on the best hits, from a model that reads the question and the memory together.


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


# JOINED: One search, from the question to the hits that are shown.


__all__ = ["Request", "SearchResult", "checked", "search"]

MAX_QUERY_LENGTH = 100_000
MAX_LIMIT = 100_000
# Hits just past the limit may win a near-tie, or dispute one that is shown.
_RUNNERS_UP = 3


class Request(NamedTuple):
    query: str
    scope: str
    criteria: Criteria
    limit: int
    semantic: bool
    rerank: bool
    explain: bool
    min_relevance: float
    now: datetime
    half_lives: Mapping[str, float]
    in_documents: bool = False  # the criteria's layers are knowledge bases


def checked(request: Request) -> Request:
    if not request.query.strip():
        raise InvalidInputError("the query is blank; give a few words or a question")
    if len(request.query) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"the query is over {MAX_QUERY_LENGTH:,} characters; shorten it")
    if not 0 <= request.min_relevance <= 1:
        raise InvalidInputError("the minimum relevance must be between 0 and 1")
    return request._replace(query=clean_text(request.query), limit=min(max(request.limit, 1), MAX_LIMIT))


def search(view: View, request: Request, semantic: Semantic | None) -> SearchResult:
    """Answer `request`. `semantic` is given if it asks for a model; without one we go on and say why."""
    if request.in_documents:
        view.keywords = view.keywords.of_documents()
    selection = select(view.catalog, request.criteria, request.now)
    question = read_question(request.query, view.keywords, request.now, is_dated=not request.in_documents)
    ranked, mode, reranked = _ranked(view, question, selection, request, semantic)
    ranked = [item for item in ranked if item.relevance >= request.min_relevance]
    ranked = break_near_ties(view, ranked[: request.limit + _RUNNERS_UP], request.now, request.half_lives)
    ranked, runners_up = ranked[: request.limit], [item.row for item in ranked[request.limit :]]
    ranked, via = _with_successor(view, question, selection, ranked, request)
    loaded = view.load([item.row for item in ranked])
    kind: type[Hit] = Hit
    choose_snippet = best_snippet
    if request.in_documents:
        from uams_hybrid.index.catalog import citations
        from uams_hybrid.search.results import DocumentHit, best_excerpt

        kind, choose_snippet = DocumentHit, best_excerpt
        for row, citation in citations(view.catalog, loaded).items():
            loaded[row].fields.update(citation)
    else:
        for row, rivals in disputes(view, list(loaded), runners_up, selection).items():
            loaded[row].fields["disputed_by"] = rivals
    hits = []
    for item in ranked:
        if item.row not in loaded:
            continue
        fields, line = loaded[item.row]
        body = fields["body"]
        snippet, offset = choose_snippet(body, item.span or passages(body)[0], question.weights)
        hit = kind(
            **fields,
            score=round(item.score, 4),
            relevance=round(item.relevance, 4),
            snippet=snippet,
            line=line + body.count("\n", 0, offset),
            via=via.get(item.row),
        )
        hits.append(_explained(hit, item, question) if request.explain else hit)
    return SearchResult(
        request.query, request.scope, mode, reranked, len(hits), tuple(hits), tuple(view.warnings)
    )


def _ranked(
    view: View, question: Question, selection: Selection, request: Request, semantic: Semantic | None
) -> tuple[list[Ranked], str, bool]:
    """Return the candidates, the mode that was really used, and whether they were reranked."""
    depth = max(request.limit, RERANK_DEPTH) if request.rerank else request.limit + _RUNNERS_UP
    mode, reranked = "keyword", False
    if semantic and request.semantic:
        try:
            ranked = ranker.rank(view, question, selection, depth, semantic)
            mode = "hybrid"
        except ModelError as error:
            view.warnings.append(f"answered by keyword only: {error}")
            semantic = None
    if mode == "keyword":
        ranked = ranker.rank(view, question, selection, depth, None)
    if semantic and request.rerank and ranked:
        try:
            ranked = rerank(view, question, selection, ranked, semantic)
            reranked = True
        except ModelError as error:
            view.warnings.append(f"not reranked: {error}")
    return ranked, mode, reranked


def _with_successor(
    view: View, question: Question, selection: Selection, ranked: list[Ranked], request: Request
) -> tuple[list[Ranked], dict[int, str]]:
    """If the question's words fit a superseded memory best of all, show what replaced it, in second place.

    One place only, so that a long history cannot crowd out current memories that match by themselves.
    """
    if not selection.superseded:
        return ranked, {}
    everything = selection._replace(hidden=selection.hidden - selection.superseded, superseded=frozenset())
    best = ranker.best_by_keyword(view, question, everything)
    if not best or best.row not in selection.superseded or best.relevance < request.min_relevance:
        return ranked, {}
    current = view.catalog.query(
        f"SELECT row, (SELECT entry_id FROM memories WHERE row = ?) FROM memories WHERE row {IN_LIST} "
        f"AND shelf {IN_LIST} ORDER BY created DESC",
        best.row,
        json.dumps([row for row in view.catalog.heads(best.row) if selection.allows(row)]),
        json.dumps(selection.shelves),
    )
    if not current or any(item.row == current[0][0] for item in ranked[:2]):
        return ranked, {}
    row, old_id = current[0]
    score = ranked[:2][-1].score if ranked else best.score
    successor = Ranked(row, score, best.relevance, None, {"successor": score})
    others = [item for item in ranked if item.row != row]
    return [*others[:1], successor, *others[1:]][: request.limit], {row: old_id}


def _explained(hit: Hit, item: Ranked, question: Question) -> Hit:
    from uams_hybrid.search.snippets import highlights

    signals = tuple((name, round(part, 6)) for name, part in item.signals.items())
    return replace(hit, signals=signals, highlights=highlights(hit.title, hit.snippet, question.terms))
