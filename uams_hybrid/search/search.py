"""Run one search: rank the selected memories, adjust the best of them, and build the hits."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.conflicts.disputes import disputes
from uams_hybrid.context import Context
from uams_hybrid.entry import has_own_title, text_of
from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.index.queries.search import newest_successor, previous_turns
from uams_hybrid.index.selection import Criteria, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import replace
from uams_hybrid.search import ranker
from uams_hybrid.search.hits import DocumentHit, Highlights, Hit, SearchResult
from uams_hybrid.search.last_word import best_sentence, last_word
from uams_hybrid.search.question import Question, read_question
from uams_hybrid.search.ranker import Ranked
from uams_hybrid.search.signals import retention
from uams_hybrid.search.snippets import SNIPPET_LENGTH, best_excerpt, best_snippet, highlighted_spans
from uams_hybrid.store import usage
from uams_hybrid.store.places import KB
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.text.sentences import passages
from uams_hybrid.text.tokens import WORD_MARK, matched_terms

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

MAX_QUERY_LENGTH = 100_000
MAX_LIMIT = 100_000
NEAR_TIE = 0.01  # the share of its score that full retention adds to a hit
RERANK_DEPTH = 20
RERANK_WEIGHT = 0.06

_OPERATOR_MARKS = (*'"＂“”「『－', " -", "\u3000-")  # a query without one is spared `syntax.py`
_RUNNERS_UP = 3  # hits just past the limit may win a near-tie, or dispute one that is shown
_CHECKED_FOR_UPDATES = 3  # hits, since each costs a search
_LONG_MEMORY = 600  # characters; one that is longer is checked only as the first hit
_SHARE_OF_BEST = 0.7  # of the best score, below which a hit is not checked
_PREVIOUS_TURN_LENGTH = 150
_RERANK_TEXT_BYTES = 1500  # about as much as the model reads
_RERANK_TOTAL_BYTES = 6 * _RERANK_TEXT_BYTES


class SearchRequest(NamedTuple):
    query: str
    criteria: Criteria
    now: datetime  # aware, and in the zone of the query's dates
    half_lives: Mapping[str, float]
    limit: int = 8
    semantic: bool | None = False  # None leaves it to the context
    rerank: bool = False
    explain: bool = False
    min_relevance: float = 0.0


def request_for(context: Context, query: str, criteria: Criteria) -> SearchRequest:
    now = criteria.as_of or context.clock().astimezone()
    return SearchRequest(query, criteria, now, context.root.decay.half_lives)


def find(context: Context, request: SearchRequest) -> SearchResult:
    """Run a caller's search, and note which memories it listed."""
    request, scope = checked(request), request.criteria.scope
    if not context.exists:
        return SearchResult(request.query, scope, "keyword", False, 0, ())
    unasked = context.unasked_semantic() if request.semantic is None else None
    if request.semantic is None and not unasked:
        request = request._replace(semantic=False)
    models = context.semantic() if request.semantic or request.rerank else unasked
    result = context.read(lambda view: search(view, request, models))
    context.note_use(usage.LISTED, [] if scope == KB else [hit.entry_id for hit in result])
    return result


def checked(request: SearchRequest) -> SearchRequest:
    """Refuse a request with a bad query or minimum, and return it with a clean query and a sane limit."""
    if not request.query.strip():
        raise InvalidInputError("the query is blank; give a few words or a question")
    if len(request.query) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"the query is over {MAX_QUERY_LENGTH:,} characters; shorten it")
    if not 0 <= request.min_relevance <= 1:
        raise InvalidInputError("the minimum relevance must be between 0 and 1")
    return request._replace(query=clean_text(request.query), limit=min(max(request.limit, 1), MAX_LIMIT))


def search(view: View, request: SearchRequest, semantic: Semantic | None) -> SearchResult:
    """Answer a checked request. If it asks for a model that is not to be had, go on without and warn."""
    criteria, limit = request.criteria, request.limit
    view.warnings += criteria.warnings
    if criteria.scope == KB:
        view.keywords = view.keywords.of_documents()
    selection = select(view.catalog, criteria, request.now)
    question, excluded, (ranked, mode, reranked) = _ask(view, selection, request, semantic)
    ranked = [item for item in ranked if item.relevance >= request.min_relevance]
    ranked = _break_near_ties(view, ranked[: limit + _RUNNERS_UP], request)
    runners_up = [item.row for item in ranked[limit:]]
    ranked = _with_successor(view, question, selection, ranked[:limit], request)
    replaced_by: dict[int, str] = {}
    if ranked and question.is_dated and not (question.asks_only_dates or criteria.include_superseded):
        ranked, replaced_by = _updates_first(view, question, selection, ranked)
    # Only now, so that a hit is still marked as outdated by a memory that the query leaves out.
    ranked = [item for item in ranked if item.row not in excluded]
    runners_up += (item.row for item in ranked[limit:])
    hits = _hits(view, question, selection, ranked[:limit], runners_up, replaced_by, request)
    return SearchResult(request.query, criteria.scope, mode, reranked, len(hits), hits, tuple(view.warnings))


def _ask(
    view: View, selection: Selection, request: SearchRequest, semantic: Semantic | None
) -> tuple[Question, frozenset[int], tuple[list[Ranked], str, bool]]:
    """Return the question, the rows that it leaves out, and the ranking with its quoted phrases first."""
    read = partial(
        read_question, keywords=view.keywords, now=request.now, is_dated=request.criteria.scope != KB
    )
    if not any(mark in f" {request.query}" for mark in _OPERATOR_MARKS):
        question = read(request.query)
        return question, frozenset(), _rank(view, question, selection, request, semantic)
    from uams_hybrid.search import syntax

    text, phrases, excluded = syntax.read_syntax(view, request.query, selection)
    question, selection = read(text), selection._replace(hidden=selection.hidden | excluded)
    ranked, mode, reranked = _rank(view, question, selection, request, semantic)
    if holders := syntax.phrase_holders(view, phrases, selection):
        model = semantic if mode == "hybrid" or reranked else None
        first = _rank(view, question, selection._replace(only=holders), request, model)[0]
        ranked = syntax.phrases_first(view, phrases, first, ranked)
    if excluded and not ranked:
        view.warnings.append("a dash left out all that matched; to search for that word, put it in quotes")
    return question, excluded, (ranked, mode, reranked)


def _rank(
    view: View, question: Question, selection: Selection, request: SearchRequest, semantic: Semantic | None
) -> tuple[list[Ranked], str, bool]:
    """Return the candidates, the mode that was really used, and whether they were reranked."""
    depth = max(request.limit, RERANK_DEPTH) if request.rerank else request.limit + _RUNNERS_UP
    mode = "keyword"
    if semantic and request.semantic is not False:
        try:
            ranked = ranker.rank(view, question, selection, depth, semantic)
            mode = "hybrid"
        except ModelError as error:
            if request.semantic or request.rerank:
                view.warnings.append("answered by keyword only: " + error.message)
            semantic = None
    if mode == "keyword":
        ranked = ranker.rank(view, question, selection, depth, None)
    if semantic and request.rerank and ranked:
        try:
            return _rerank(view, question, selection, ranked, semantic), mode, True
        except ModelError as error:
            view.warnings.append("not reranked: " + error.message)
    return ranked, mode, False


def _rerank(
    view: View, question: Question, selection: Selection, ranked: list[Ranked], semantic: Semantic
) -> list[Ranked]:
    """Reorder the best hits with a cross-encoder, which reads the question and a memory together."""
    texts = _texts_to_rerank(view, ranked[:RERANK_DEPTH], selection)
    # Fewer texts when they are long, so that reranking always takes about the same time.
    totals = accumulate(min(len(text.encode()), _RERANK_TEXT_BYTES) for text in texts)
    count = sum(total <= _RERANK_TOTAL_BYTES for total in totals)
    logits = semantic.rerank(question.text, texts[:count])
    # Counted from the lowest, so that the reranked hits stay above the others.
    head = [
        item.with_signal("rerank", RERANK_WEIGHT * (logit - min(logits)))
        for item, logit in zip(ranked[:count], logits, strict=True)
    ]
    return sorted(head, key=lambda item: -item.score) + ranked[count:]


def _texts_to_rerank(view: View, ranked: list[Ranked], selection: Selection) -> list[str]:
    """Return each hit's passage, after its title or, for a turn, the end of the turn before.

    Without the turn before, reranking a conversation gained only half as much.
    """
    rows = [item.row for item in ranked]
    previous = previous_turns(view.catalog, rows, selection)
    entries = view.catalog.entries({*rows, *previous.values()})
    texts = []
    for item in ranked:
        entry = entries[item.row]
        lines = [entry.title] if has_own_title(entry) else []
        if item.row in previous:
            lines.append(entries[previous[item.row]].body[-_PREVIOUS_TURN_LENGTH:])
        is_long = len(entry.body.encode()) > _RERANK_TEXT_BYTES
        lines.append(entry.body[slice(*item.span)] if item.span and is_long else entry.body)
        texts.append("\n".join(lines))
    return texts


def _break_near_ties(view: View, ranked: list[Ranked], request: SearchRequest) -> list[Ranked]:
    """Among hits of almost the same score, put first those that were changed or used lately."""
    if not any(better.score - worse.score <= NEAR_TIE * worse.score for better, worse in pairwise(ranked)):
        return ranked
    entries = view.catalog.entries([item.row for item in ranked])
    uses = usage.read(view.root, [entry.entry_id for entry in entries.values()])
    raised = []
    for item in ranked:
        entry = entries.get(item.row)
        kept = retention(entry, uses[entry.entry_id], request.now, request.half_lives) if entry else 0.0
        # Rounded as the ranker rounds its noise, so that its order of equals stands.
        gain = round(NEAR_TIE * kept * max(item.score, 0.0), 4)
        raised.append(item.with_signal("retention", gain) if gain else item)
    return sorted(raised, key=lambda item: -round(item.score, 4))


def _with_successor(
    view: View, question: Question, selection: Selection, ranked: list[Ranked], request: SearchRequest
) -> list[Ranked]:
    """If the question's words fit a superseded memory best of all, show what replaced it, in second place.

    One place only, so that a long history cannot crowd out current memories that match by themselves.
    """
    if not selection.superseded:
        return ranked
    with_history = selection._replace(hidden=selection.hidden - selection.superseded, superseded=frozenset())
    best = ranker.best_by_keyword(view, question, with_history)
    if not best or best.row not in selection.superseded or best.relevance < request.min_relevance:
        return ranked
    found = newest_successor(view.catalog, best.row, selection)
    if not found or any(item.row == found[0] for item in ranked[:2]):
        return ranked
    row, old_id = found
    score = ranked[:2][-1].score if ranked else best.score
    successor = Ranked(row, score, best.relevance, None, {"successor": score}, via=old_id)
    others = [item for item in ranked if item.row != row]
    return [*others[:1], successor, *others[1:]][: request.limit]


def _updates_first(
    view: View, question: Question, selection: Selection, ranked: list[Ranked]
) -> tuple[list[Ranked], dict[int, str]]:
    """Put before each of the best hits what has updated it. Also return the id of that, by the hit's row."""
    best = [item for item in ranked[:_CHECKED_FOR_UPDATES] if item.score >= _SHARE_OF_BEST * ranked[0].score]
    entries = view.catalog.entries([item.row for item in best])
    replaced_by = {}
    for old in best:
        entry = entries[old.row]
        if old is not best[0] and len(entry.body) > _LONG_MEMORY:
            continue
        sentence = best_sentence(entry.body, old.span or passages(entry.body)[0], question.asked)
        if not (found := last_word(view, selection, old.row, sentence, question.words, can_wait=True)):
            continue
        row, update = found
        newer = view.catalog.entries([row])[row]
        replaced_by[old.row] = newer.entry_id
        # Who asks about a time wants what held then.
        if not question.intervals:
            at = newer.body.find(update)
            span = (at, at + len(update)) if at >= 0 and len(newer.body) > SNIPPET_LENGTH else None
            ranked = _placed_before(ranked, old, Ranked(row, 0.0, 0.0, span, {}, via=entry.entry_id))
    return ranked, replaced_by


def _placed_before(ranked: list[Ranked], old: Ranked, new: Ranked) -> list[Ranked]:
    """Give `new` the place and score of `old`, unless it already stands higher."""
    rows = [item.row for item in ranked]
    at = rows.index(old.row)
    if new.row in rows[:at]:
        return [
            item._replace(via=item.via or new.via, relevance=max(item.relevance, old.relevance))
            if item.row == new.row
            else item
            for item in ranked
        ]
    own = next((item for item in ranked if item.row == new.row), new)
    raised = own.with_signal("update", old.score - own.score)
    raised = raised._replace(relevance=max(own.relevance, old.relevance), span=new.span, via=new.via)
    return [*ranked[:at], raised, *(item for item in ranked[at:] if item.row != new.row)]


def _hits(
    view: View,
    question: Question,
    selection: Selection,
    ranked: list[Ranked],
    runners_up: list[int],
    replaced_by: dict[int, str],
    request: SearchRequest,
) -> tuple[Hit, ...]:
    """Load the ranked memories, and give each its snippet and its citation or its disputes."""
    loaded = view.load([item.row for item in ranked])
    hit_class: type[Hit] = Hit
    choose_snippet = best_snippet
    if request.criteria.scope == KB:
        hit_class, choose_snippet = DocumentHit, best_excerpt
        extra_fields = view.catalog.citations(loaded)
    else:
        rivals = disputes(view, list(loaded), runners_up, selection)
        extra_fields = {row: {"disputed_by": entry_ids} for row, entry_ids in rivals.items()}
    hits = []
    for item in ranked:
        if item.row not in loaded:
            continue
        fields, line = loaded[item.row]
        body = fields["body"]
        snippet, offset = choose_snippet(
            body, item.span or passages(body)[0], question.weights | dict.fromkeys(item.glosses or (), 1.0)
        )
        hit = hit_class(
            **fields,
            **extra_fields.get(item.row, {}),
            score=round(item.score, 4),
            relevance=round(item.relevance, 4),
            snippet=snippet,
            line=line + body.count("\n", 0, offset),
            via=item.via,
            replaced_by=replaced_by.get(item.row),
        )
        hits.append(_explained(hit, item, question) if request.explain else hit)
    return tuple(hits)


def _explained(hit: Hit, item: Ranked, question: Question) -> Hit:
    signals = tuple((name, round(part, 6)) for name, part in item.signals.items())
    # Stop words and lone characters of a longer word would light up half of any text.
    anchors = {term for term, role in question.terms.items() if role.is_anchor}
    glosses = item.glosses or {}
    anchors.update(glosses)
    highlights = Highlights(highlighted_spans(hit.title, anchors), highlighted_spans(hit.snippet, anchors))
    matched = matched_terms(text_of(hit), dict.fromkeys(glosses, 1.0)) if glosses else []
    shown = tuple(f"{glosses[term]} = {term.lstrip(WORD_MARK)}" for term in matched)
    return replace(hit, signals=signals, highlights=highlights, glosses=shown)
