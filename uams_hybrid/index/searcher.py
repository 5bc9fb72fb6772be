"""JOINED"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import tantivy
from tantivy import FieldType, Occur, Order, Query

from uams_hybrid.index.database import faults_as_bm25_errors
from uams_hybrid.index.postings import (
    CHATTER,
    CREATED,
    EVERY_SHELF,
    LEAD,
    NAME,
    ROW,
    SCHEMA,
    SHELF,
    SPAN,
    TEXT,
    TRAITS,
    WEEK,
    week_of,
)
from uams_hybrid.index.query import Terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.text.sentences import Span

# JOINED: The parts from which a query to the BM25 index is put together.


FEW_HIDDEN = 1000
REMEMBERED_TERMS = 10_000
_FEW_VALUES = 200
LEAD_WEIGHT = 0.3

Interval = tuple[float, float]
Clause = tuple[Occur, Query]


def term_query(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, index_option="freq")


@lru_cache(REMEMBERED_TERMS)
def scoring(term: str, boost: float, in_lead: bool) -> list[Clause]:
    fields = [(TEXT, boost), (LEAD, boost * LEAD_WEIGHT)] if in_lead else [(TEXT, boost)]
    return [(Occur.Should, Query.boost_query(term_query(field, term), weight)) for field, weight in fields]


def any_of(field: str, values: Sequence[str] | Sequence[int]) -> Query:
    # A term set takes over a millisecond to build, however small it is.
    if len(values) > _FEW_VALUES:
        return Query.term_set_query(SCHEMA, field, list(values))
    return _union(Query.term_query(SCHEMA, field, value, index_option="basic") for value in values)


def _union(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def required(query: Query) -> Clause:
    return Occur.Must, Query.const_score_query(query, 0.0)


def made_within(intervals: Sequence[Interval]) -> Query:
    ranges = (Query.range_query(SCHEMA, CREATED, FieldType.Float, a, b, True, False) for a, b in intervals)
    return _union(ranges)


def made_about(intervals: Sequence[Interval]) -> Query:
    """Like `made_within`, but it may round up to whole weeks, which spares reading every memory's time."""
    spans = [range(week_of(start), week_of(end) + 1) for start, end in intervals]
    if sum(map(len, spans)) > _FEW_VALUES:
        return made_within(intervals)
    return any_of(WEEK, list(set().union(*spans)))


def filters_of(selection: Selection) -> list[Clause]:
    """Return the clauses that apply `selection`. If it hides only a few rows, that is left to the caller."""
    filters = []
    if selection.only is not None:
        filters.append(required(any_of(ROW, list(selection.only))))
    elif not selection.is_every_shelf:
        filters.append(required(any_of(SHELF, selection.shelves)))
    if len(selection.hidden) > FEW_HIDDEN:
        filters.append((Occur.MustNot, any_of(ROW, list(selection.hidden))))
    return filters


# JOINED: Asking the BM25 index.


# A small store is scored as if it had this many more passages, since in three notes no word is common.
_UNSEEN_PASSAGES = 50
# Terms that are not anchors are used, rarest first, only while a search reads fewer postings than this.
_POSTINGS_BUDGET = 60_000
_COMMON = 1000  # passages
_MAX_TIES = 5000

# Scores are 32-bit floats, which hold whole numbers of up to 24 bits exactly.
MAX_MASK_TERMS = 24


class Match(NamedTuple):
    """A memory's best passage."""

    score: float
    packed_span: int
    created: float  # seconds since 1970
    traits: int

    @property
    def span(self) -> Span:
        return divmod(self.packed_span, 1 << 32)

    @property
    def tiebreak(self) -> tuple[float, int]:
        """Among equals the newest comes first. Rows would not do: a rebuild numbers them anew."""
        return self.created, self.traits


class Weighted(NamedTuple):
    term: str
    boost: float  # of its BM25 score
    in_lead: bool  # whether it scores in the lead as well


class Searcher:
    """One generation of the index. It is also the `Vocabulary` that query analysis consults."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._count: Callable[[str, str], int] = lru_cache(REMEMBERED_TERMS)(
            faults_as_bm25_errors()(searcher.doc_freq)
        )
        self._only: list[Clause] = []  # what every query is confined to

    @cached_property
    def size(self) -> int:
        # Unlike `num_docs`, this counts deleted passages, as the frequencies of terms do.
        return self._count(SHELF, EVERY_SHELF)

    def frequency(self, term: str) -> int:
        return self._count(TEXT, term)

    @faults_as_bm25_errors()
    def rows(self) -> set[int]:
        """Return every row that has a passage."""
        hits = self._searcher.search(Query.all_query(), self._searcher.num_docs or 1, count=False).hits
        return set(self._matches(hits, frozenset()))

    @faults_as_bm25_errors()
    def completions(self, prefix: str) -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(TEXT, prefix, limit=5)]

    def rarity(self, term: str) -> float:
        """Return what `term` scores when a passage of average length holds it once."""
        return self._rarity_of(self.frequency(term))

    @cached_property
    def highest_rarity(self) -> float:
        return self._rarity_of(0)

    @cached_property
    @faults_as_bm25_errors()
    def lifetime(self) -> Interval:
        """When the oldest and the newest memory were made."""
        every = Query.boolean_query(self._only) if self._only else Query.all_query()
        times = [
            cast(float, created)
            for order in (Order.Asc, Order.Desc)
            for created, _ in self._searcher.search(every, 1, False, CREATED, order=order).hits
        ]
        return min(times, default=0), max(times, default=0)

    def search(
        self,
        terms: Terms,
        selection: Selection,
        limit: int,
        during: Sequence[Interval] = (),
        *,
        chatter: bool = True,
    ) -> dict[int, Match]:
        """Return about `limit` of the best selected memories that hold an anchor, by row, best first.

        `during` keeps to memories made in about those times.
        """
        anchors = [term for term, role in terms.items() if role.is_anchor and self.frequency(term)]
        if not anchors:
            return {}
        scored, has_other_terms = self._scored(terms)
        filters = filters_of(selection)
        if not chatter:
            filters.append((Occur.MustNot, any_of(SHELF, [CHATTER])))
        if during:
            filters.append(required(made_about(during)))
        # This filter doubles the cost, and where anchors abound the best hits hold them anyway.
        if has_other_terms and max(map(self.frequency, anchors)) * self._share(selection) < _COMMON:
            filters.append(required(any_of(TEXT, anchors)))
        return self._best_by(scored, filters, limit, selection.hidden)

    def scores(self, terms: Terms, rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories, whether or not they match."""
        return self._among(rows, [(Occur.Should, _scoring(self._scored(terms)[0]))])

    def masks(self, terms: Sequence[str], rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories with, for a score, a number whose bit n says that it holds `terms[n]`."""
        bits = [Query.const_score_query(term_query(TEXT, term), 1 << bit) for bit, term in enumerate(terms)]
        return self._among(rows, [(Occur.Should, bit) for bit in bits])

    @faults_as_bm25_errors()
    def made_during(self, during: Sequence[Interval], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the newest selected memories of these times, with no score."""
        query = Query.boolean_query([required(made_within(during)), *filters_of(selection), *self._only])
        hits = self._searcher.search(query, limit + FEW_HIDDEN, False, CREATED).hits
        return self._matches([(0.0, address) for _, address in hits], selection.hidden)

    def holding(self, terms: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the best selected memories that hold all of `terms`."""
        if not all(map(self.frequency, terms)):
            return {}
        filters = [*(required(any_of(TEXT, [term])) for term in terms), *filters_of(selection)]
        scored = [Weighted(term, 1.0, in_lead=False) for term in terms]
        return self._best_by(scored, filters, limit, selection.hidden)

    def named(self, names: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the selected memories that links with these names lead to, with no score."""
        query = Query.boolean_query([required(any_of(NAME, names)), *filters_of(selection), *self._only])
        return self._best(query, limit, selection.hidden)

    def _rarity_of(self, count: int) -> float:
        # A word that recurs in a tiny store would recur in the unseen passages too, if less often.
        unseen_count = max(_UNSEEN_PASSAGES - self.size, 0) * max(count - 1, 0) // (2 * self.size or 1)
        return idf(count + unseen_count, self.size + _UNSEEN_PASSAGES)

    def _scored(self, terms: Terms) -> tuple[list[Weighted], bool]:
        """Return those of `terms` that score, and whether any of them is no anchor."""
        present = sorted((count, term) for term in terms if (count := self.frequency(term)))
        budget = _POSTINGS_BUDGET - sum(count for count, term in present if terms[term].is_anchor)
        scored, has_other_terms = [], False
        for count, term in present:
            role = terms[term]
            if not role.is_anchor:
                if (budget := budget - count) < 0:
                    continue
                has_other_terms = True
            # tantivy multiplies by its own rarity, which the boost exchanges for ours.
            boost = role.weight * self._rarity_of(count) / idf(count, self.size)
            scored.append(Weighted(term, boost, in_lead=role.is_anchor or count < _COMMON))
        return scored, has_other_terms

    def _share(self, selection: Selection) -> float:
        """Return roughly how much of the index is selected."""
        if selection.only is not None:
            return len(selection.only) / self.size
        return (
            sum(self._count(SHELF, shelf) for shelf in selection.shelves) - len(selection.hidden)
        ) / self.size

    def _best_by(
        self, terms: Sequence[Weighted], filters: list[Clause], limit: int, hidden: frozenset[int]
    ) -> dict[int, Match]:
        query = Query.boolean_query([(Occur.Must, _scoring(terms)), *filters]) if filters else _scoring(terms)
        return self._best(query, limit, hidden)

    def _among(self, rows: Sequence[int], clauses: list[Clause]) -> dict[int, Match]:
        if not rows:
            return {}
        query = Query.boolean_query([required(any_of(ROW, rows)), *clauses])
        return self._best(query, len(rows) + 1, frozenset(), enough=len(rows))

    @faults_as_bm25_errors()
    def _best(self, query: Query, limit: int, hidden: frozenset[int], enough: int = 0) -> dict[int, Match]:
        passage_limit = limit
        while True:
            hits = self._searcher.search(query, passage_limit, count=False).hits
            matches = self._matches(hits, hidden)
            if len(hits) < passage_limit:
                return matches
            # A cut through equal scores would depend on the order in which memories were indexed.
            is_tied = hits[-1][0] == hits[limit // 4][0] > 0 and not enough and passage_limit < _MAX_TIES
            # Neither hidden memories nor the passages of a few long documents may crowd out the rest.
            if len(matches) >= (enough or limit / 2) and not is_tied:
                return matches
            passage_limit *= 4

    def _matches(
        self, hits: list[tuple[float, tantivy.DocAddress]], hidden: frozenset[int]
    ) -> dict[int, Match]:
        addresses = [address for _, address in hits]
        rows, *columns = (
            cast("list[int]", self._searcher.fast_field_values(field, addresses))
            for field in (ROW, SPAN, CREATED, TRAITS)
        )
        scores = [score for score, _ in hits]
        matches = {}
        for row, match in zip(rows, map(Match, scores, *columns), strict=True):
            if row not in matches and row not in hidden:
                matches[row] = match
        return matches


def _scoring(terms: Sequence[Weighted]) -> Query:
    return Query.boolean_query([clause for term in terms for clause in scoring(*term)])


def idf(count: int, size: int) -> float:
    """The inverse document frequency, as tantivy's BM25 has it."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))
