"""Score the memories that may answer a question.

A score is a sum of signals, and orders the hits of one search. Keywords and vectors say how well a memory
matches by itself, with the best match at about 1 (`fusion.py`).
The other signals are in `signals.py`. A relevance is on one scale for all questions and stores.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.index import postings
from uams_hybrid.index.queries.search import turn_positions, turns_around
from uams_hybrid.index.queries.threads import REQUEST, places_of, unanswered_prompts
from uams_hybrid.index.searcher import MAX_MASK_TERMS, Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search import fusion, signals, threads
from uams_hybrid.search.question import Question
from uams_hybrid.search.signals import Scores
from uams_hybrid.text.folding import is_han
from uams_hybrid.text.sentences import Span

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Near, Semantic
    from uams_hybrid.search.translation import Translation

RECOMMENDED_MIN_RELEVANCE = 0.5

_POOL = 100
_SMALL_POOL = 10
_VECTOR_POOL = 200
_CONTENDERS = 15  # the best candidates, whose neighbours are looked at too
_LEAST_MATCH = 0.25  # of the best
# A query is a prompt again if it has this share of words in it, and the prompt is not this much longer.
_SAME_WORDS = 0.8
_SAME_LENGTH = 1.5
_STILL_WORKING_SECONDS = 3600
_WELL_ANSWERED = 0.95  # a relevance at which the other language is not searched
_LEAST_GLOSS = 0.5  # of the best score in the question's own language; below that a gloss is only noise
_GLOSS_SHARE = 0.9
_GLOSS_DOUBT = 2.5  # taken off the log-odds of relevance, since among many glosses some fit by chance
_GLOSS_GAPS = 0.7  # a word that is nowhere may only have been translated badly
_NOISE = 1e-5  # tantivy adds 32-bit floats in no fixed order

_BARELY_RELEVANT = 0.12  # as a share of the relevance of the best turns
_CONTEXT_SHARE = 0.8  # of the words that only a turn's neighbours have


class Ranked(NamedTuple):
    row: int
    score: float
    relevance: float
    span: Span | None  # of the passage that matched, if one did
    signals: dict[str, float]  # they add up to the score
    via: str | None = None  # the id of the superseded memory that matched and led here
    is_captured: bool = False
    glosses: dict[str, str] | None = None  # if it was found by translation: the question's word for each term

    @property
    def is_match(self) -> bool:
        """Whether it fits by its own words or meaning, and not just by its surroundings."""
        return self.signals.get("keyword", 0.0) + self.signals.get("vector", 0.0) >= _LEAST_MATCH

    def with_signal(self, name: str, part: float) -> Ranked:
        return self._replace(score=self.score + part, signals=self.signals | {name: part})


def rank(
    view: View, question: Question, selection: Selection, limit: int, semantic: Semantic | None
) -> list[Ranked]:
    """Return the `limit` best selected memories, best first."""
    return scored(view, question, selection, limit, semantic, fusion.fitted_weights()).best(limit)


def scored(
    view: View,
    question: Question,
    selection: Selection,
    limit: int,
    semantic: Semantic | None,
    tables: fusion.Tables,
) -> Ranking:
    """Find and score enough candidates for `limit` hits.

    The query is not expanded from its first hits. By keyword that takes a second search, for small gains on
    some sets and a loss on others; by vector it adds nothing to these signals.
    """
    ranking = Ranking(view, question, selection, tables)
    ranking.find_by_keyword(max(2 * limit, _POOL))
    ranking.find_saved(_POOL // 2)
    ranking.find_by_translation(max(limit, _POOL // 2))
    if semantic:
        ranking.find_by_meaning(semantic, max(limit, _VECTOR_POOL))
    ranking.drop_own_prompt()
    ranking.score_matches()
    ranking.score_surroundings()
    ranking.score_other_script()
    ranking.lower_captured()
    return ranking


def rank_saved(view: View, question: Question, selection: Selection, limit: int) -> list[Ranked]:
    """Return the best memories that are no captured turns, by their own words alone."""
    ranking = Ranking(view, question, selection, fusion.fitted_weights())
    ranking.find_saved(_SMALL_POOL, always=True)
    ranking.find_by_translation(_SMALL_POOL, chatter=False)
    ranking.score_matches()
    return ranking.best(limit)


def best_by_keyword(view: View, question: Question, selection: Selection) -> Ranked | None:
    """Return the memory that fits the question's words best, at a fraction of the cost of `rank`."""
    undated = question._replace(intervals=[], asks_only_dates=False)
    ranking = Ranking(view, undated, selection, fusion.fitted_weights())
    ranking.find_by_keyword(_SMALL_POOL)
    ranking.score_matches()
    return next(iter(ranking.best(1)), None)


class Ranking:
    """The candidates for one question, and the signals given to them so far."""

    def __init__(self, view: View, question: Question, selection: Selection, tables: fusion.Tables) -> None:
        self.trust_features: fusion.Features = {}
        self._tables = tables
        self._weights = tables[fusion.KEYWORD]
        self._view = view
        self._keywords = view.keywords
        self._question = question
        self._selection = selection
        self._matches: dict[int, Match] = {}
        self._with_every_word: set[int] = set()
        self._near: dict[int, Near] = {}
        self._translation: Translation | None = None
        self._translated: set[int] = set()  # the rows that matched better by translation
        self._gloss_scale = 1.0
        self._from_context: Scores = {}
        self._signals: dict[str, Scores] = {}
        self._scores: Scores = defaultdict(float)
        self._full_score = sum(question.asked.values())
        self._keyword_scale = 0.0
        self._script = postings.IS_WIDE if postings.is_wide(question.text) else 0

    def find_by_keyword(self, pool: int) -> None:
        keywords, question, selection = self._keywords, self._question, self._selection
        if question.asks_only_dates:
            self._matches = keywords.made_during(question.intervals, selection, pool)
            if question.figures:
                self._matches |= (spelled := keywords.holding(question.figures, selection, _SMALL_POOL))
                self._with_every_word = set(spelled)
            if self._matches:
                return  # "last" and "week" are no words to look for then
        elif question.intervals:
            during = signals.widened(question.intervals)
            self._matches = keywords.search(question.terms, selection, pool, during)
            self._with_every_word = set(keywords.holding(question.words, selection, _SMALL_POOL))
        if len(self._matches) < pool:
            self._matches |= keywords.search(question.terms, selection, pool)
        else:
            # The dates gave plenty; only a very good match from another time can still compete.
            anchors = {term: role for term, role in question.terms.items() if role.is_anchor}
            self._matches = keywords.search(anchors, selection, _SMALL_POOL) | self._matches

    def find_saved(self, pool: int, *, always: bool = False) -> None:
        """Search again without captured turns, if they took so many places that saved memories got none."""
        if always or 2 * len(self._rows_with(postings.IS_CAPTURED)) >= pool:
            self._matches |= self._keywords.search(self._question.terms, self._selection, pool, chatter=False)

    def find_by_translation(self, pool: int, *, chatter: bool = True) -> None:
        """Search the memories in the other language too, unless one in the question's own fits well."""
        question, keywords = self._question, self._keywords
        is_chinese = any(map(is_han, question.text))
        if question.asks_only_dates or not self._full_score or not keywords.has_script(wide=not is_chinese):
            return
        own = (
            row
            for row, match in self._matches.items()
            if chatter or not match.features & postings.IS_CAPTURED
        )
        best = max(own, key=lambda row: self._matches[row].score, default=None)
        if best is not None and (self._relevance(best) >= _WELL_ANSWERED or self._with_all_words([best])):
            if self._matches[best].features & postings.IS_CAPTURED:
                self.find_by_translation(pool, chatter=False)  # a turn must not hide what was saved
            return
        from uams_hybrid.index import dictionary
        from uams_hybrid.search.translation import translate

        if question.is_hurried and not dictionary.table_path().exists():
            dictionary.prepare_soon()
            return
        self._translation = translation = translate(question, keywords, from_chinese=is_chinese)
        if not translation.words:
            return
        # On the scale of the question's own words, and somewhat less, since a gloss is a guess.
        self._gloss_scale = _GLOSS_SHARE * self._full_score / translation.full_score
        least = 0.0 if best is None else _LEAST_GLOSS * self._matches[best].score
        for row, match in keywords.search(translation.terms, self._selection, pool, chatter=chatter).items():
            score = match.score * self._gloss_scale
            before = self._matches[row].score if row in self._matches else 0.0
            if bool(match.features & postings.IS_WIDE) != is_chinese and score > max(before, least):
                self._matches[row] = match._replace(score=score)
                self._translated.add(row)

    def _with_all_words(self, rows: list[int]) -> list[int]:
        words = self._question.words[:MAX_MASK_TERMS]
        masks = self._keywords.masks(words, rows) if rows else {}
        return [row for row, match in masks.items() if int(match.score).bit_count() == len(words)]

    def find_by_meaning(self, semantic: Semantic, pool: int) -> None:
        self._near = semantic.similar(
            self._view, self._question.text, self._selection, also=list(self._matches), limit=pool
        )
        self._weights = self._tables[fusion.HYBRID]
        unscored = [row for row in self._near if row not in self._matches]
        self._matches |= self._keywords.scores(self._question.terms, unscored)

    def drop_own_prompt(self) -> None:
        """Leave out the prompt that an agent is working on, if that is what it searches for."""
        question, keywords = self._question, self._keywords
        longest, since = _SAME_LENGTH * len(question.terms) + 2, question.time - _STILL_WORKING_SECONDS
        rows = [
            row
            for row in self._rows_with(postings.IS_CAPTURED)
            if self._matches[row].created > since
            and postings.turn_length(self._matches[row].features) <= longest
        ]
        if not (prompts := unanswered_prompts(self._view.catalog, rows) if rows else {}):
            return
        words = question.words[:MAX_MASK_TERMS]
        for row, match in keywords.masks(words, list(prompts)).items():
            # A statement that nothing else matches is more likely looked for by the person who made it.
            is_alone = len(self._matches) == 1 and prompts[row] != REQUEST
            if int(match.score).bit_count() >= _SAME_WORDS * len(words) and not is_alone:
                del self._matches[row]
                self._selection = self._selection._replace(hidden=self._selection.hidden | {row})

    def score_matches(self) -> None:
        """Add the signals that each memory earns by itself."""
        # In a fixed order, since later steps take the first of equals.
        self._matches = dict(sorted(self._matches.items(), key=lambda item: item[1].tiebreak, reverse=True))
        if best := max((match.score for match in self._matches.values()), default=0.0):
            self._keyword_scale = 1 / best
        keyword = {row: match.score * self._keyword_scale for row, match in self._matches.items()}
        if self._near:
            scores = [match.score for match in self._matches.values()]
            self.trust_features = features = fusion.trust_features(self._question, scores, self._near)
            trust = [
                fusion.probability(features | {"turn": is_turn}, self._tables[fusion.TRUST])
                for is_turn in (0, 1)
            ]
            vector = fusion.vector_scores(self._near)
            # A memory that has no vector yet goes by its words alone.
            for row in vector.keys() & keyword:
                share = trust[self._matches[row].features & postings.IS_TURN]
                keyword[row] *= 1 - share
                vector[row] *= share
            self._add("vector", {row: vector[row] for row in keyword if row in vector})
        self._add("keyword", keyword)

    def score_surroundings(self) -> None:
        """Add the signals of dates, conversations, episodes and links, and the memories they lead to."""
        match_scores = dict(self._scores)
        self._score_dates(list(self._matches))
        turns = self._rows_with(postings.IS_TURN)
        notes = {row: score for row, score in self._scores.items() if row not in turns}
        if turns:
            self._score_turns(turns, match_scores)
        if self._question.is_dated:
            self._add_weighted("episode", signals.episode_scores(notes, self._matches))
        gains, linked = signals.follow_links(self._view, self._scores, self._matches, self._selection)
        self._matches = linked | self._matches
        self._add("link", gains)

    def score_other_script(self) -> None:
        """A note in another script can earn few keywords, so it stands or falls by its closeness."""
        if not self._near:
            return
        slope, offset = self._weights["translation"], self._weights["other script"]
        notes = (row for row, match in self._matches.items() if not match.features & postings.IS_TURN)
        others = (row for row in notes if row in self._near and not self._same_script(row))
        self._add("translation", {row: slope * self._near[row].closeness + offset for row in others})

    def lower_captured(self) -> None:
        if not (turns := self._rows_with(postings.IS_CAPTURED)):
            return
        rows = sorted(self._scores, key=self._order, reverse=True)
        captured = {row: self._scores[row] for row in rows if row in turns}
        # A note that barely touches the question holds back no turn that answers it.
        floor = _BARELY_RELEVANT * max(map(self._relevance, islice(captured, _SMALL_POOL)))
        others = [row for row in rows if row not in turns]
        counted = {row for row in others if row in self._translated or self._relevance(row) >= floor}
        # In a long note even every word of the question scores little.
        counted.update(self._with_all_words([row for row in others[:_SMALL_POOL] if row not in counted]))
        saved = {row: self._scores[row] for row in others if row in counted}
        best_saved = islice(saved, signals.SAVED_BETWEEN)
        may_lead = all(self._relevance(row) < RECOMMENDED_MIN_RELEVANCE for row in best_saved)
        self._add("chatter", signals.captured_losses(captured, list(saved.values()), may_lead=may_lead))

    def best(self, limit: int) -> list[Ranked]:
        lowest = min(heapq.nlargest(limit, self._scores.values()), default=0.0) - _NOISE
        rows = [row for row, score in self._scores.items() if score >= lowest]
        rows.sort(key=self._order, reverse=True)
        return [self._ranked(row) for row in rows[:limit]]

    def _order(self, row: int) -> tuple[int, tuple[float, int]]:
        return round(self._scores[row] / _NOISE), self._matches[row].tiebreak

    def _rows_with(self, feature: int) -> set[int]:
        return {row for row, match in self._matches.items() if match.features & feature}

    def _add(self, signal: str, parts: Scores) -> None:
        self._signals.setdefault(signal, {}).update(parts)
        scores = self._scores
        for row, part in parts.items():
            scores[row] += part

    def _add_weighted(self, signal: str, parts: Scores) -> None:
        weight = self._weights[signal]
        self._add(signal, {row: weight * part for row, part in parts.items()})

    def _same_script(self, row: int) -> bool:
        return self._matches[row].features & postings.IS_WIDE == self._script

    def _score_dates(self, rows: list[int]) -> None:
        if self._question.intervals:
            self._add_weighted("date", {row: self._timeliness(row) for row in rows})

    def _timeliness(self, row: int) -> float:
        # A memory with every word of "the Q3 roadmap" is meant, whenever it was written.
        if not self._question.intervals or row in self._with_every_word:
            return 1.0
        return signals.closeness(self._matches[row].created, self._question.intervals)

    def _score_turns(self, turns: set[int], match_scores: Scores) -> None:
        """Add the neighbours of the best turns, and the signals of conversations."""
        catalog, asked = self._view.catalog, self._question.asked
        seeds = [row for row in signals.best_rows(self._scores, _CONTENDERS) if row in turns]
        places = places_of(catalog, turns)
        matched = dict(self._scores)
        following = threads.following(
            catalog, [places[row] for row in seeds if row in places], self._selection
        )
        around = turns_around(catalog, seeds, self._selection)
        if places:
            places |= places_of(catalog, around) | following
            around |= {row: (place.file, place.position) for row, place in following.items()}
        positions = around | turn_positions(catalog, [row for row in turns if row not in around])
        terms = heapq.nlargest(MAX_MASK_TERMS, filter(self._keywords.frequency, asked), key=asked.__getitem__)
        masks = self._keywords.masks(terms, list(around))
        neighbours = {row: Match(0.0, *match[1:]) for row, match in masks.items() if row not in self._matches}
        self._matches |= neighbours
        self._score_dates(list(neighbours))
        worth = signals.worth_of([asked[term] for term in terms])
        self._from_context = signals.context_scores(positions, masks, worth)
        scale = self._keyword_scale
        self._add_weighted("context", {row: scale * score for row, score in self._from_context.items()})
        found = signals.turn_signals(self._question, positions, match_scores, self._matches)
        # "user", "plan" and "failed" are roles here, not names.
        found["speaker"] = {row: part for row, part in found["speaker"].items() if row not in places}
        for signal, parts in found.items():
            self._add_weighted(signal, parts)
        if places := {row: place for row, place in places.items() if row in self._matches}:
            advice = self._question.asks_for_advice
            found = threads.thread_signals(
                places, matched, self._scores, masks, worth, self._weights, asks_for_advice=advice
            )
            for signal, parts in found.items():
                self._add(signal, parts)

    def _ranked(self, row: int) -> Ranked:
        match = self._matches[row]
        parts = {name: part for name, scores in self._signals.items() if (part := scores.get(row))}
        near = self._near.get(row)
        by_meaning = parts.get("vector", 0.0) > parts.get("keyword", 0.0) or not match.score
        span = near.span if near and by_meaning else match.span
        is_captured = bool(match.features & postings.IS_CAPTURED)
        glosses = self._translation.words if self._translation and row in self._translated else None
        return Ranked(row, self._scores[row], self._relevance(row), span, parts, None, is_captured, glosses)

    def relevance_features(self, row: int) -> fusion.Features:
        """Return none for a memory that has no vector."""
        if row not in self._near or self._question.asks_only_dates:
            return {}
        return fusion.relevance_features(
            self._keyword_relevance(row),
            self._near[row],
            is_other_script=not self._same_script(row),
            is_turn=bool(self._matches[row].features & postings.IS_TURN),
        )

    def _relevance(self, row: int) -> float:
        """Return how likely a memory is to bear on the question, from 0 to 1."""
        if features := self.relevance_features(row):
            return fusion.probability(features, self._tables[fusion.RELEVANCE])
        return self._keyword_relevance(row)

    def _keyword_relevance(self, row: int) -> float:
        if self._question.asks_only_dates:
            return self._timeliness(row)
        matched = self._matches[row].score + _CONTEXT_SHARE * self._from_context.get(row, 0.0)
        coverage = matched / self._full_score if self._full_score else 0.0
        unknown, doubt = self._question.unknown, 0.0
        if self._translation and row in self._translated:
            matched, unknown = matched / self._gloss_scale, self._translation.unknown * _GLOSS_GAPS
            coverage, doubt = min(coverage, 1.0), _GLOSS_DOUBT
        doubt += 2 * (1 - self._timeliness(row))
        rare_words = matched / self._keywords.highest_rarity
        return fusion.keyword_relevance(coverage, rare_words, unknown, self._keywords.size, doubt)
