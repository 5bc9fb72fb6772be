"""The parts from which a query to the BM25 index is put together."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from tantivy import FieldType, Occur, Query

from uams_hybrid.index.postings import CREATED, LEAD, ROW, SCHEMA, SHELF, TEXT, WEEK, week_of
from uams_hybrid.index.selection import Selection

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
