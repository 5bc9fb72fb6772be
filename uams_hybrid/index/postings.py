"""What the BM25 index holds for a memory, and how it is asked."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import tantivy
from tantivy import FieldType, Occur, Order, Query

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index import traits
from uams_hybrid.index.analysis import index_terms
from uams_hybrid.index.faults import faults_as_bm25_errors
from uams_hybrid.index.passages import Span, passages
from uams_hybrid.index.query import Terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.store.places import Place

ROW = "row"
_TEXT = "text"
_LEAD = "lead"
_NAME = "name"
_SHELF = "shelf"
_SPAN = "span"
_CREATED = "created"
_WEEK = "week"
_TRAITS = "traits"
_EVERY_SHELF = "*"
_CHATTER = "*chatter"
_WEEK_SECONDS = 7 * 86400

# The lead is a passage's title and opening, which tend to say what it is about.
_LEAD_BYTES = 100
_LEAD_WEIGHT = 0.3
# A small store is scored as if it had this many more passages, since in three notes no word is common.
_UNSEEN_PASSAGES = 50
# Terms that are not anchors are used, rarest first, only while a search reads fewer postings than this.
_POSTINGS_BUDGET = 60_000
_COMMON = 1000  # passages
_FEW_HIDDEN = 1000
_FEW_VALUES = 200
_MAX_TIES = 5000
_REMEMBERED_TERMS = 10_000

# Scores are 32-bit floats, which hold whole numbers of up to 24 bits exactly.
MAX_MASK_TERMS = 24

Interval = tuple[float, float]
_Clause = tuple[Occur, Query]


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(_TEXT, tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(_LEAD, tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(_NAME, tokenizer_name="raw", index_option="basic")
    builder.add_text_field(_SHELF, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field(ROW, indexed=True, fast=True)
    builder.add_unsigned_field(_SPAN, fast=True)
    builder.add_unsigned_field(_TRAITS, fast=True)
    builder.add_float_field(_CREATED, fast=True)
    builder.add_integer_field(_WEEK, indexed=True)
    return builder.build()


SCHEMA = _schema()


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


def documents(row: int, entry: Entry) -> list[tantivy.Document]:
    """Return one document for each passage of `entry`."""
    title = entry.title if has_own_title(entry) else ""
    labels = [title, entry.subject or "", *entry.tags, *entry.aliases]
    if entry.memory_type != "note":
        labels.append(entry.memory_type)
    label_terms = index_terms("\n".join(labels))
    made = []
    for start, end in passages(entry.body):
        text = entry.body[start:end]
        opening = text.encode()[: max(_LEAD_BYTES - len(title.encode()), 0)].decode(errors="ignore")
        terms = label_terms + index_terms(text)
        document = tantivy.Document()
        document.add_text(_TEXT, " ".join(terms))
        document.add_text(_LEAD, " ".join(terms if opening == text else label_terms + index_terms(opening)))
        document.add_text(_SHELF, Place(entry.layer, entry.project_id).shelf)
        document.add_text(_SHELF, _EVERY_SHELF)
        if entry.is_chatter:
            document.add_text(_SHELF, _CHATTER)
        document.add_unsigned(ROW, row)
        document.add_unsigned(_SPAN, start << 32 | end)
        document.add_unsigned(_TRAITS, traits.pack(entry, terms))
        document.add_float(_CREATED, entry.created_at.timestamp())
        document.add_integer(_WEEK, _week(entry.created_at.timestamp()))
        made.append(document)
    if not entry.session:
        for name in filter(
            None, (entry.title.lstrip("# "), entry.subject, entry.entry_id, entry.external_id, *entry.aliases)
        ):
            made[0].add_text(_NAME, traits.link_name(name))
    return made


class Searcher:
    """One generation of the index. It is also the `Vocabulary` that query analysis consults."""

    @faults_as_bm25_errors()
    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._count = lru_cache(_REMEMBERED_TERMS)(faults_as_bm25_errors()(searcher.doc_freq))
        # Unlike `num_docs`, this counts deleted passages, as the frequencies of terms do.
        self.size = searcher.doc_freq(_SHELF, _EVERY_SHELF)

    def frequency(self, term: str) -> int:
        return self._count(_TEXT, term)

    @faults_as_bm25_errors()
    def rows(self) -> set[int]:
        """Return every row that has a passage."""
        hits = self._searcher.search(Query.all_query(), self._searcher.num_docs or 1, count=False).hits
        return set(self._matches(hits, frozenset()))

    @faults_as_bm25_errors()
    def completions(self, prefix: str) -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(_TEXT, prefix, limit=5)]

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
        times = [
            cast(float, created)
            for order in (Order.Asc, Order.Desc)
            for created, _ in self._searcher.search(Query.all_query(), 1, False, _CREATED, order=order).hits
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
        filters = _filters(selection)
        if not chatter:
            filters.append((Occur.MustNot, _any_of(_SHELF, [_CHATTER])))
        if during:
            filters.append(_required(_about(during)))
        # This filter doubles the cost, and where anchors abound the best hits hold them anyway.
        if has_other_terms and max(map(self.frequency, anchors)) * self._share(selection) < _COMMON:
            filters.append(_required(_any_of(_TEXT, anchors)))
        query = Query.boolean_query([(Occur.Must, scored), *filters]) if filters else scored
        return self._best(query, limit, selection.hidden)

    def scores(self, terms: Terms, rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories, whether or not they match."""
        return self._among(rows, [(Occur.Should, self._scored(terms)[0])])

    def masks(self, terms: Sequence[str], rows: Sequence[int]) -> dict[int, Match]:
        """Return these memories with, for a score, a number whose bit n says that it holds `terms[n]`."""
        bits = [Query.const_score_query(_term(_TEXT, term), 1 << bit) for bit, term in enumerate(terms)]
        return self._among(rows, [(Occur.Should, bit) for bit in bits])

    @faults_as_bm25_errors()
    def made_during(self, during: Sequence[Interval], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the newest selected memories of these times, with no score."""
        query = Query.boolean_query([_required(_within(during)), *_filters(selection)])
        hits = self._searcher.search(query, limit + _FEW_HIDDEN, False, _CREATED).hits
        return self._matches([(0.0, address) for _, address in hits], selection.hidden)

    def holding(self, terms: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the best selected memories that hold all of `terms`."""
        if not all(map(self.frequency, terms)):
            return {}
        query = Query.boolean_query(
            [*((Occur.Must, _term(_TEXT, term)) for term in terms), *_filters(selection)]
        )
        return self._best(query, limit, selection.hidden)

    def named(self, names: Sequence[str], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the selected memories that links with these names lead to, with no score."""
        query = Query.boolean_query([_required(_any_of(_NAME, names)), *_filters(selection)])
        return self._best(query, limit, selection.hidden)

    def _rarity_of(self, count: int) -> float:
        # A word that recurs in a tiny store would recur in the unseen passages too, if less often.
        unseen_count = max(_UNSEEN_PASSAGES - self.size, 0) * max(count - 1, 0) // (2 * self.size or 1)
        return _idf(count + unseen_count, self.size + _UNSEEN_PASSAGES)

    def _scored(self, terms: Terms) -> tuple[Query, bool]:
        """Return the query that scores `terms`, and whether it uses any that are not anchors."""
        present = sorted((count, term) for term in terms if (count := self.frequency(term)))
        budget = _POSTINGS_BUDGET - sum(count for count, term in present if terms[term].is_anchor)
        clauses, has_other_terms = [], False
        for count, term in present:
            role = terms[term]
            if not role.is_anchor:
                if (budget := budget - count) < 0:
                    continue
                has_other_terms = True
            # tantivy multiplies by its own rarity, which the boost exchanges for ours.
            boost = role.weight * self._rarity_of(count) / _idf(count, self.size)
            clauses += _clauses(term, boost, in_lead=role.is_anchor or count < _COMMON)
        return Query.boolean_query(clauses), has_other_terms

    def _share(self, selection: Selection) -> float:
        """Return roughly how much of the index is selected."""
        if selection.only is not None:
            return len(selection.only) / self.size
        return (
            sum(self._count(_SHELF, shelf) for shelf in selection.shelves) - len(selection.hidden)
        ) / self.size

    def _among(self, rows: Sequence[int], scoring: list[_Clause]) -> dict[int, Match]:
        if not rows:
            return {}
        query = Query.boolean_query([_required(_any_of(ROW, rows)), *scoring])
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
            for field in (ROW, _SPAN, _CREATED, _TRAITS)
        )
        scores = [score for score, _ in hits]
        matches = {}
        for row, match in zip(rows, map(Match, scores, *columns), strict=True):
            if row not in matches and row not in hidden:
                matches[row] = match
        return matches


def _idf(count: int, size: int) -> float:
    """The inverse document frequency, as tantivy's BM25 has it."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def _term(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, index_option="freq")


@lru_cache(_REMEMBERED_TERMS)
def _clauses(term: str, boost: float, in_lead: bool) -> list[_Clause]:
    fields = [(_TEXT, boost), (_LEAD, boost * _LEAD_WEIGHT)] if in_lead else [(_TEXT, boost)]
    return [(Occur.Should, Query.boost_query(_term(field, term), weight)) for field, weight in fields]


def _any_of(field: str, values: Sequence[str] | Sequence[int]) -> Query:
    # A term set takes over a millisecond to build, however small it is.
    if len(values) > _FEW_VALUES:
        return Query.term_set_query(SCHEMA, field, list(values))
    return _union(Query.term_query(SCHEMA, field, value, index_option="basic") for value in values)


def _union(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _required(query: Query) -> _Clause:
    return Occur.Must, Query.const_score_query(query, 0.0)


def _week(moment: float) -> int:
    return int(moment // _WEEK_SECONDS)


def _within(intervals: Sequence[Interval]) -> Query:
    ranges = (Query.range_query(SCHEMA, _CREATED, FieldType.Float, a, b, True, False) for a, b in intervals)
    return _union(ranges)


def _about(intervals: Sequence[Interval]) -> Query:
    """Like `_within`, but it may round up to whole weeks, which spares reading every memory's time."""
    spans = [range(_week(start), _week(end) + 1) for start, end in intervals]
    if sum(map(len, spans)) > _FEW_VALUES:
        return _within(intervals)
    return _any_of(_WEEK, list(set().union(*spans)))


def _filters(selection: Selection) -> list[_Clause]:
    """Return the clauses that apply `selection`. If it hides only a few rows, that is left to the caller."""
    filters = []
    if selection.only is not None:
        filters.append(_required(_any_of(ROW, list(selection.only))))
    elif not selection.is_every_shelf:
        filters.append(_required(_any_of(_SHELF, selection.shelves)))
    if len(selection.hidden) > _FEW_HIDDEN:
        filters.append((Occur.MustNot, _any_of(ROW, list(selection.hidden))))
    return filters
