"""One search, from the question to the hits that are shown."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.conflicts.disputes import disputes
from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.passages import passages
from uams_hybrid.index.selection import Criteria, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.rank import ranker, reranking
from uams_hybrid.rank.question import Question, read_question
from uams_hybrid.rank.ranker import Ranked
from uams_hybrid.rank.results import Hit, SearchResult
from uams_hybrid.rank.retention import break_near_ties
from uams_hybrid.rank.snippets import best_snippet

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.session import Semantic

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
        from uams_hybrid.index.shelving import citations
        from uams_hybrid.rank.documents import DocumentHit, best_excerpt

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
    depth = max(request.limit, reranking.RERANK_DEPTH) if request.rerank else request.limit + _RUNNERS_UP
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
            ranked = reranking.rerank(view, question, selection, ranked, semantic)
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
    from uams_hybrid.rank.highlights import highlights

    signals = tuple((name, round(part, 6)) for name, part in item.signals.items())
    return replace(hit, signals=signals, highlights=highlights(hit.title, hit.snippet, question.terms))
