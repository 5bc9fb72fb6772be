"""Scoring the memories that may answer a question.

A score is a sum of signals. Keywords and vectors say how well a memory matches by itself, with the
best keyword match at about 1; the other signals come from its date, its neighbours and its links.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.index import postings
from uams_hybrid.index.searcher import Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search import signals
from uams_hybrid.search.question import Question
from uams_hybrid.search.relevance import RECOMMENDED_MIN_RELEVANCE, Evidence, relevance
from uams_hybrid.search.signals import (
    CONTEXT_WEIGHT,
    borrowed_scores,
    context_terms,
    find_turns,
    follow_links,
    turn_signals,
)
from uams_hybrid.text.sentences import Span

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Near, Semantic, Similar

VECTOR_WEIGHT = 0.15  # for each standard deviation above the store's mean
TRANSLATION_WEIGHT = 0.2  # likewise

_POOL = 100
_SMALL_POOL = 10
_CONTENDERS = 15  # the best candidates, whose neighbours are looked at too
_VECTOR_POOL = 200
_CONFIDENCE_POWER = 0.75
_MAX_CONFIDENCE = 1.25
_NOISE = 1e-5  # tantivy adds 32-bit floats in no fixed order
# A few memories tell little of how cosines spread, so typical values count as this many more.
_PRIOR_COUNT = 10
_PRIOR_MEAN = 0.2
_PRIOR_DEVIATION = 0.12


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
    ranking = _Ranking(view, question, selection)
    ranking.find_by_keyword(max(2 * limit, _POOL))
    ranking.find_curated(_POOL // 2)
    if semantic:
        ranking.find_by_meaning(semantic, max(limit, _VECTOR_POOL))
    ranking.score_matches()
    ranking.score_surroundings()
    ranking.lower_chatter()
    return ranking.best(limit)


def best_by_keyword(view: View, question: Question, selection: Selection) -> Ranked | None:
    """Return the memory that fits the question's words best, at a fraction of the cost of `rank`."""
    ranking = _Ranking(view, question._replace(intervals=[], asks_only_dates=False), selection)
    ranking.find_by_keyword(_SMALL_POOL)
    ranking.score_matches()
    return next(iter(ranking.best(1)), None)


class _Ranking:
    """The candidates for one question, and the signals given to them so far."""

    def __init__(self, view: View, question: Question, selection: Selection) -> None:
        self._view = view
        self._question = question
        self._selection = selection
        self._matches: dict[int, Match] = {}
        self._spell_out_dates: set[int] = set()
        self._similar: Similar | None = None
        self._borrowed: dict[int, float] = {}
        self._signals: dict[str, dict[int, float]] = {}
        self._scores: dict[int, float] = defaultdict(float)
        self._full_score = sum(question.asked.values())
        self._keyword_scale = 0.0
        self._script = postings.IS_WIDE if postings.is_wide(question.text) else 0

    def find_by_keyword(self, pool: int) -> None:
        keywords, question, selection = self._view.keywords, self._question, self._selection
        if question.asks_only_dates:
            self._matches = keywords.made_during(question.intervals, selection, pool)
        elif question.intervals:
            during = signals.widened(question.intervals)
            self._matches = keywords.search(question.terms, selection, pool, during)
            self._spell_out_dates = set(keywords.holding(question.words, selection, _SMALL_POOL))
        if len(self._matches) < pool:
            self._matches |= keywords.search(question.terms, selection, pool)
        else:
            # The dates gave plenty; only a very good match from another time can still compete.
            anchors = {term: role for term, role in question.terms.items() if role.is_anchor}
            self._matches = keywords.search(anchors, selection, _SMALL_POOL) | self._matches

    def find_curated(self, pool: int) -> None:
        """Search again without chatter, if it took so many places that saved memories may have found none."""
        if 2 * sum(bool(match.traits & postings.IS_CHATTER) for match in self._matches.values()) >= pool:
            self._matches |= self._view.keywords.search(
                self._question.terms, self._selection, pool, chatter=False
            )

    def find_by_meaning(self, semantic: Semantic, pool: int) -> None:
        self._similar = semantic.similar(
            self._view, self._question.text, self._selection, also=list(self._matches), limit=pool
        )
        unscored = [row for row in self._similar.rows if row not in self._matches]
        self._matches |= self._view.keywords.scores(self._question.terms, unscored)

    def score_matches(self) -> None:
        """Add the signals that each memory earns by itself."""
        # In a fixed order, since later steps take the first of equals.
        self._matches = dict(sorted(self._matches.items(), key=lambda item: item[1].tiebreak, reverse=True))
        if best := max((match.score for match in self._matches.values()), default=0.0):
            # Beside vectors, keywords count for less when even their best match leaves much unsaid.
            coverage = best / (self._full_score or best)
            confidence = min(coverage**_CONFIDENCE_POWER, _MAX_CONFIDENCE) if self._similar else 1.0
            self._keyword_scale = confidence / best
        self._add("keyword", {row: match.score * self._keyword_scale for row, match in self._matches.items()})
        if self._similar:
            deviations = _standard_scores(self._similar)
            self._add("translation", self._translations(deviations))
            self._add("vector", {row: VECTOR_WEIGHT * deviations.get(row, 0.0) for row in self._matches})

    def score_surroundings(self) -> None:
        """Add the signals of dates, conversations, episodes and links, and the memories they lead to."""
        strengths = dict(self._scores)  # by the match alone
        self._score_dates(list(self._matches))
        contenders = heapq.nlargest(_CONTENDERS, self._scores, key=self._scores.__getitem__)
        turns = {row for row, match in self._matches.items() if match.traits & postings.IS_TURN}
        notes = {row: score for row, score in self._scores.items() if row not in turns}
        if turns:
            self._score_turns(list(turns), [row for row in contenders if row in turns], strengths)
        if self._question.is_dated:
            self._add("episode", signals.episodes(notes, self._matches))
        gains, linked = follow_links(self._view, self._scores, self._matches, self._selection)
        self._matches = linked | self._matches
        self._add("link", gains)

    def lower_chatter(self) -> None:
        if not any(match.traits & postings.IS_CHATTER for match in self._matches.values()):
            return
        rows = sorted(self._scores, key=self._order, reverse=True)
        said = {row: self._scores[row] for row in rows if self._matches[row].traits & postings.IS_CHATTER}
        saved = {row: self._scores[row] for row in rows if row not in said}
        best_saved = [self._ranked(row, saved[row]) for row in islice(saved, signals.SAVED_BETWEEN)]
        may_lead = all(item.relevance < RECOMMENDED_MIN_RELEVANCE for item in best_saved)
        self._add("chatter", signals.losses(said, list(saved.values()), may_lead=may_lead))

    def best(self, limit: int) -> list[Ranked]:
        scores = self._scores
        lowest = min(heapq.nlargest(limit, scores.values()), default=0.0) - _NOISE
        rows = [row for row, score in scores.items() if score >= lowest]
        rows.sort(key=self._order, reverse=True)
        return [self._ranked(row, scores[row]) for row in rows[:limit]]

    def _order(self, row: int) -> tuple[int, tuple[float, int]]:
        return round(self._scores[row] / _NOISE), self._matches[row].tiebreak

    def _add(self, signal: str, parts: dict[int, float]) -> None:
        self._signals.setdefault(signal, {}).update(parts)
        scores = self._scores
        for row, part in parts.items():
            scores[row] += part

    def _same_script(self, row: int) -> bool:
        return self._matches[row].traits & postings.IS_WIDE == self._script

    def _translations(self, deviations: dict[int, float]) -> dict[int, float]:
        """Give a close memory in another script part of the keyword score that it had no way to earn."""
        return {
            row: min(TRANSLATION_WEIGHT * deviations[row], 1.0) * max(1 - keyword, 0.0)
            for row, keyword in self._signals["keyword"].items()
            if deviations.get(row, 0.0) > 0 and not self._same_script(row)
        }

    def _score_dates(self, rows: list[int]) -> None:
        if self._question.intervals:
            self._add("date", {row: signals.DATE_WEIGHT * self._timeliness(row) for row in rows})

    def _timeliness(self, row: int) -> float:
        # A memory with every word of "the Q3 roadmap" is meant, whenever it was written.
        if not self._question.intervals or row in self._spell_out_dates:
            return 1.0
        return signals.closeness(self._matches[row].created, self._question.intervals)

    def _score_turns(self, rows: list[int], seeds: list[int], strengths: dict[int, float]) -> None:
        turns = find_turns(self._view, rows, seeds, self._selection)
        terms = context_terms(self._question, self._view)
        masks = self._view.keywords.masks(terms, turns.around_best)
        neighbours = {row: Match(0.0, *match[1:]) for row, match in masks.items() if row not in self._matches}
        self._matches |= neighbours
        self._score_dates(list(neighbours))
        term_scores = [self._question.asked[term] for term in terms]
        self._borrowed = borrowed_scores(turns, masks, term_scores)
        weight = CONTEXT_WEIGHT * self._keyword_scale
        self._add("context", {row: weight * score for row, score in self._borrowed.items()})
        signals = turn_signals(self._question, turns, strengths, self._matches)
        for signal, parts in signals.items():
            self._add(signal, parts)

    def _ranked(self, row: int, score: float) -> Ranked:
        match = self._matches[row]
        signals = {signal: part for signal, parts in self._signals.items() if (part := parts.get(row))}
        near = self._similar.rows.get(row) if self._similar else None
        by_meaning = signals.get("vector", 0.0) > signals.get("keyword", 0.0) or not match.score
        span = near.span if near and by_meaning else match.span
        evidence = self._evidence(row, near)
        likelihood = evidence.timeliness if self._question.asks_only_dates else relevance(evidence)
        return Ranked(row, score, likelihood, span, signals)

    def _evidence(self, row: int, near: Near | None) -> Evidence:
        question, match = self._question, self._matches[row]
        matched = match.score + CONTEXT_WEIGHT * self._borrowed.get(row, 0.0)
        return Evidence(
            coverage=matched / self._full_score if self._full_score else 0.0,
            rare_words=matched / self._view.keywords.highest_rarity,
            unknown=question.unknown,
            store_size=self._view.keywords.size,
            timeliness=self._timeliness(row),
            cosine=near.cosine if near else None,
            same_script=self._same_script(row),
        )


def _standard_scores(similar: Similar) -> dict[int, float]:
    trust = similar.size / (similar.size + _PRIOR_COUNT)
    mean = trust * similar.mean + (1 - trust) * _PRIOR_MEAN
    deviation = trust * similar.deviation + (1 - trust) * _PRIOR_DEVIATION
    return {row: (near.cosine - mean) / deviation for row, near in similar.rows.items()}
