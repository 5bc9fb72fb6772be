"""Search one generation of the BM25 index, which tantivy holds."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import tantivy
from tantivy import FieldType, Occur, Order, Query

from uams_hybrid.index import postings
from uams_hybrid.index.postings import CREATED, LEAD, PARTITION, ROW, SCHEMA, TEXT
from uams_hybrid.index.query import MAX_COMPLETIONS, Terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.text.sentences import Span

LEAD_WEIGHT = 0.3
MAX_MASK_TERMS = 24  # scores are 32-bit floats, which hold whole numbers of up to 24 bits exactly

# A small store is scored as if it had this many more passages, since in three notes no word is common.
_UNSEEN_PASSAGES = 50
# Terms that are not anchors are used, rarest first, only while a search reads fewer postings than this.
_POSTINGS_BUDGET = 60_000
_COMMON = 1000  # passages
_MAX_TIES = 5000
_FEW_HIDDEN = 1000
_FEW_VALUES = 200
_CACHED_TERMS = 10_000

Interval = tuple[float, float]
Clause = tuple[Occur, Query]


class Bm25Error(Exception):
    """The BM25 index is damaged or gone. It never reaches a caller: the answer is a rebuild."""


@contextmanager
def faults_as_bm25_errors() -> Iterator[None]:
    """Wrap calls into tantivy, which reports faults as a plain ValueError or as a panic."""
    try:
        yield
    except BaseException as error:
        # A panic arrives as a BaseException whose class cannot be imported.
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise Bm25Error(str(error)) from error
        raise


class Match(NamedTuple):
    """A memory's best passage."""

    score: float
    packed_span: int
    created: float  # seconds since 1970
    features: int

    @property
    def span(self) -> Span:
        return divmod(self.packed_span, 1 << 32)

    @property
    def tiebreak(self) -> tuple[float, int]:
        """Orders equal scores, the newest first. Rows would not do: a rebuild numbers them anew."""
        return self.created, self.features


class Weighted(NamedTuple):
    term: str
    boost: float  # of its BM25 score
    in_lead: bool  # whether it scores in the lead as well


class Searcher:
    """One generation of an index. It is also the `Vocabulary` that query analysis consults."""

    def __init__(self, searcher: tantivy.Searcher, documents: "Callable[[], Searcher] | None" = None) -> None:
        self._searcher = searcher
        self._documents = documents
        self._count: Callable[[str, str], int] = lru_cache(_CACHED_TERMS)(
            faults_as_bm25_errors()(searcher.doc_freq)
        )
        self._restriction: list[Clause] = []  # what every query is confined to

    def of_documents(self) -> "Searcher":
        """Return the same generation of the knowledge bases' index."""
        return self._documents() if self._documents else self

    @cached_property
    def size(self) -> int:
        # Unlike `num_docs`, this counts deleted passages, as the frequencies of terms do.
        return self._count(PARTITION, postings.EVERY_PASSAGE)

    def has_script(self, *, wide: bool) -> bool:
        """Tell whether some passage is mostly in a script other than Latin or, if not `wide`, in Latin."""
        count = self._count(PARTITION, postings.WIDE)
        return count > 0 if wide else count < self.size

    def frequency(self, term: str) -> int:
        return self._count(TEXT, term)

    @faults_as_bm25_errors()
    def rows(self) -> set[int]:
        """Return every row that has a passage, here or among the documents."""
        hits = self._searcher.search(Query.all_query(), self._searcher.num_docs or 1, count=False).hits
        return set(self._matches(hits, frozenset())) | (
            self._documents().rows() if self._documents else set()
        )

    @faults_as_bm25_errors()
    def completions(self, prefix: str) -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(TEXT, prefix, limit=MAX_COMPLETIONS)]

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
        every = Query.boolean_query(self._restriction) if self._restriction else Query.all_query()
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

        `during` keeps to memories made in about those times. `chatter` includes captured turns.
        """
        anchors = [term for term, role in terms.items() if role.is_anchor and self.frequency(term)]
        if not anchors:
            return {}
        scored, has_other_terms = self._weighted(terms)
        filters = _filters(selection)
        if not chatter:
            filters.append((Occur.MustNot, any_of(PARTITION, [postings.CAPTURED])))
        if during:
            filters.append(required(_made_about(during)))
        # This filter doubles the cost, and where anchors abound the best hits hold them anyway.
        if has_other_terms and max(map(self.frequency, anchors)) * self._share(selection) < _COMMON:
            filters.append(required(any_of(TEXT, anchors)))
        return self._best_by(scored, filters, limit, selection.hidden)

    def scores(self, terms: Terms, rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories, whether or not they match."""
        return self._among(rows, [(Occur.Should, _scoring_query(self._weighted(terms)[0]))])

    def masks(self, terms: Sequence[str], rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories with a bit mask for a score. Bit n says that the passage holds `terms[n]`."""
        bits = [Query.const_score_query(term_query(TEXT, term), 1 << bit) for bit, term in enumerate(terms)]
        return self._among(rows, [(Occur.Should, bit) for bit in bits])

    @faults_as_bm25_errors()
    def made_during(self, during: Sequence[Interval], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the newest selected memories of these times, with no score."""
        query = Query.boolean_query(
            [required(_made_within(during)), *_filters(selection), *self._restriction]
        )
        hits = self._searcher.search(query, limit + _FEW_HIDDEN, False, CREATED).hits
        return self._matches([(0.0, address) for _, address in hits], selection.hidden)

    def holding(self, terms: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the best selected memories that hold all of `terms`."""
        if not all(map(self.frequency, terms)):
            return {}
        filters = [*(required(any_of(TEXT, [term])) for term in terms), *_filters(selection)]
        scored = [Weighted(term, 1.0, in_lead=False) for term in terms]
        return self._best_by(scored, filters, limit, selection.hidden)

    def named(self, names: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the selected memories that links with these names lead to, with no score."""
        query = Query.boolean_query(
            [required(any_of(postings.NAME, names)), *_filters(selection), *self._restriction]
        )
        return self._best(query, limit, selection.hidden)

    def _rarity_of(self, count: int) -> float:
        if (size := self.size) < _UNSEEN_PASSAGES and count:
            # A word that recurs in a tiny store would recur in the unseen passages too, if less often.
            count += (_UNSEEN_PASSAGES - size) * (count - 1) // (2 * size or 1)
        return idf(count, size + _UNSEEN_PASSAGES)

    def _weighted(self, terms: Terms) -> tuple[list[Weighted], bool]:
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
        in_partitions = sum(self._count(PARTITION, key) for key in selection.partitions)
        return (in_partitions - len(selection.hidden)) / self.size

    def _best_by(
        self, terms: Sequence[Weighted], filters: list[Clause], limit: int, hidden: frozenset[int]
    ) -> dict[int, Match]:
        query = _scoring_query(terms)
        return self._best(
            Query.boolean_query([(Occur.Must, query), *filters]) if filters else query, limit, hidden
        )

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
            for field in (ROW, postings.SPAN, CREATED, postings.FEATURES)
        )
        scores = [score for score, _ in hits]
        matches = {}
        for row, match in zip(rows, map(Match, scores, *columns), strict=True):
            if row not in matches and row not in hidden:
                matches[row] = match
        return matches


def idf(count: int, size: int) -> float:
    """Return the inverse document frequency, as tantivy's BM25 has it."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def term_query(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, index_option="freq")


def any_of(field: str, values: Sequence[str] | Sequence[int]) -> Query:
    # A term set takes over a millisecond to build, however small it is.
    if len(values) > _FEW_VALUES:
        return Query.term_set_query(SCHEMA, field, list(values))
    return _union(Query.term_query(SCHEMA, field, value, index_option="basic") for value in values)


def required(query: Query) -> Clause:
    """Return a clause that filters, and adds nothing to the score."""
    return Occur.Must, Query.const_score_query(query, 0.0)


def _union(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _scoring_query(terms: Sequence[Weighted]) -> Query:
    return _union(query for term in terms for query in _boosted(*term))


@lru_cache(_CACHED_TERMS)
def _boosted(term: str, boost: float, in_lead: bool) -> list[Query]:
    fields = [(TEXT, boost), (LEAD, boost * LEAD_WEIGHT)] if in_lead else [(TEXT, boost)]
    return [Query.boost_query(term_query(field, term), weight) for field, weight in fields]


def _made_within(intervals: Sequence[Interval]) -> Query:
    ranges = (Query.range_query(SCHEMA, CREATED, FieldType.Float, a, b, True, False) for a, b in intervals)
    return _union(ranges)


def _made_about(intervals: Sequence[Interval]) -> Query:
    """Like `_made_within`, but it may round up to whole weeks, which spares reading every memory's time."""
    spans = [range(postings.week_of(start), postings.week_of(end) + 1) for start, end in intervals]
    if sum(map(len, spans)) > _FEW_VALUES:
        return _made_within(intervals)
    return any_of(postings.WEEK, list(set().union(*spans)))


def _filters(selection: Selection) -> list[Clause]:
    """Return the clauses that apply `selection`. If it hides only a few rows, that is left to the caller."""
    filters = []
    if selection.only is not None:
        filters.append(required(any_of(ROW, list(selection.only))))
    elif not selection.has_every_partition:
        filters.append(required(any_of(PARTITION, selection.partitions)))
    if len(selection.hidden) > _FEW_HIDDEN:
        filters.append((Occur.MustNot, any_of(ROW, list(selection.hidden))))
    return filters
