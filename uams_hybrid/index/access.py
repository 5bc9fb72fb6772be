"""The index as a server's token sees it: without other projects and other people's private records.

Temporary views stand in front of the catalog's tables under the same names. So every query, whoever wrote
it, runs as if the hidden rows did not exist, and finds other people's personal preferences marked as theirs.
Making views has SQLite compile every query anew. So they stay until the catalog is next changed, take the
token's limits from a table, and hide nothing while that is empty.

tantivy scores by the statistics of the whole index, which would tell of hidden text. So here it only lists
the passages that can be among the best, and their BM25 is worked out from the statistics of the visible ones.
"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary, proxy

import tantivy
from tantivy import DocAddress, Occur, Query

from uams_hybrid.grants import Grant
from uams_hybrid.index import postings
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.index import Index
from uams_hybrid.index.postings import LEAD, LENGTH, PARTITION, ROW, TEXT
from uams_hybrid.index.query import MAX_COMPLETIONS, Terms
from uams_hybrid.index.searcher import (
    LEAD_WEIGHT,
    Clause,
    Match,
    Searcher,
    Weighted,
    any_of,
    faults_as_bm25_errors,
    idf,
    required,
    term_query,
)
from uams_hybrid.index.view import View
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import DELETED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE

T = TypeVar("T")

_K1, _B = 1.2, 0.75  # tantivy's
_ROUNDING = 1.0001  # more than its 32-bit floats can be off by
_MOST_READ, _MOST_TERMS = 50_000, 300_000  # passages, and different terms in them
_MOST_SHARES, _MOST_COUNTS = 100, 2000  # whose statistics are kept, and of how many terms

_UNLIMITED = "NOT EXISTS (SELECT 1 FROM temp.limits)"
_AMONG = "IN (SELECT value FROM temp.limits, json_each(limits.{}))"
# "+" keeps the planner on the indexes that it would use anyway.
_IS_VISIBLE = f"""
(+private_to IS NULL OR +private_to {_AMONG.format("owners")} OR +row {_AMONG.format("revisions")})
AND ((SELECT projects IS NULL FROM temp.limits) OR +project {_AMONG.format("projects")})
"""
_USER = "(SELECT user FROM temp.limits)"
_IS_ANOTHERS = f"(personal_to IS NOT NULL AND ifnull(personal_to != {_USER}, 0) AND user_id IS NOT {_USER})"
_VISIBLE = "EXISTS (SELECT 1 FROM temp.memories m WHERE m.{0} = t.{0})"
# One person's preference takes the place of what someone else saved only for that person.
_REPLACES_ONLY_FOR_ANOTHER = """EXISTS (
    SELECT 1 FROM temp.memories new CROSS JOIN main.memories old WHERE new.row = t.row AND new.is_anothers
    AND old.entry_id = t.old_id AND substr(old.author, instr(old.author, '@') + 1) IS NOT new.personal_to
)"""
# The condition on each table's rows. In this order, since each may use those before it.
SHADOWS = {
    **dict.fromkeys(("memories", "live", "searchable"), _IS_VISIBLE),
    **dict.fromkeys(("records", "annotations"), _VISIBLE.format("row")),
    "supersessions": f"{_VISIBLE.format('row')} AND NOT {_REPLACES_ONLY_FOR_ANOTHER}",
    "digest_lines": _VISIBLE.format("entry_id"),
    "files": f"{_VISIBLE.format('file')} "
    "OR EXISTS (SELECT 1 FROM temp.digest_lines line WHERE line.file = t.file) "
    "OR EXISTS (SELECT 1 FROM main.documents document WHERE document.file = t.file)",
    **dict.fromkeys(("changes", "folders", "local_times", "path_ids", "problems"), "0"),
}
_PRIVATE_REVISIONS = f"""
SELECT new.row, old.row, old.private_to FROM memories new CROSS JOIN memories old
WHERE new.revision_of IS NOT NULL AND old.entry_id = new.revision_of AND +old.project = new.project
AND +old.partition_key != '{DELETED}' ORDER BY new.created
"""


class LimitedIndex:
    """A proxy of an `Index` that limits its reads. Keeping the index fresh still sees every file."""

    def __init__(self, index: Index, grant: Grant) -> None:
        self._whole = index
        self._grant = grant

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(self, request: Callable[[View], T], **options: Any) -> T:
        def limited(view: View) -> T:
            revisions = _revisions_of_visible(view.catalog, self._grant)
            view.grant = self._grant
            view.keywords = _shares.setdefault(view.catalog, _Shares()).searcher(
                view.keywords, self._grant, revisions
            )
            view.warnings[:] = [warning for warning in view.warnings if str(view.root) not in warning]
            with _shadowed(view.catalog, self._grant, revisions):
                return request(view)

        return self._whole.read(limited, **options)


class _TermsRead(dict[str, str]):
    """Gives each term a character, since in a string of those it is far quicker to count than in a list."""

    def __init__(self) -> None:
        self._passages: dict[int, list[str]] = {}  # in one build, a passage never changes

    def __missing__(self, term: str) -> str:
        return self.setdefault(term, chr(len(self)))

    def of(self, passage: int, searcher: tantivy.Searcher, address: DocAddress) -> list[str]:
        """Return the characters for a passage's text, and those for its lead."""
        if len(self._passages) > _MOST_READ or len(self) > _MOST_TERMS:
            self._passages.clear()
            self.clear()
        if passage not in self._passages:
            stored = searcher.doc(address)
            fields = (str(stored.get_first(field)).split() for field in (TEXT, LEAD))
            self._passages[passage] = ["".join(map(self.__getitem__, terms)) for terms in fields]
        return self._passages[passage]


class _Shares:
    """The searchers of one open build, for each share of its present generation that tokens see."""

    def __init__(self) -> None:
        self._whole: Searcher | None = None
        self._searchers: dict[object, _LimitedSearcher] = {}
        self._terms_read = _TermsRead()

    def searcher(self, whole: Searcher, grant: Grant, revisions: list[int]) -> Searcher:
        if whole is not self._whole or len(self._searchers) >= _MOST_SHARES:
            self._whole, self._searchers = whole, {}
        share = grant.projects, whole._count(PARTITION, postings.PRIVATE) and (grant.owners, *revisions)
        if share not in self._searchers:
            self._searchers[share] = _LimitedSearcher(
                whole, _restriction(whole, grant, revisions), self._terms_read
            )
        return self._searchers[share]


_shares: WeakKeyDictionary[Catalog, _Shares] = WeakKeyDictionary()


class _LimitedSearcher(Searcher):
    """Scores by the visible passages. Deleted ones count for nothing either."""

    def __init__(self, whole: Searcher, restriction: list[Clause], terms_read: _TermsRead) -> None:
        super().__init__(whole._searcher, whole._documents)
        self._whole = whole
        self._terms_read = terms_read
        self._restriction = restriction
        self._visible = Query.boolean_query(restriction) if restriction else Query.all_query()
        # Through a proxy, since a cycle would keep this generation's files mapped.
        self._count = lru_cache(_MOST_COUNTS)(partial(_LimitedSearcher._count_visible, proxy(self)))
        self._averages: dict[str, float] = {}

    @faults_as_bm25_errors()
    def completions(self, prefix: str) -> list[str]:
        found = self._searcher.terms_with_prefix(TEXT, prefix, self._visible, MAX_COMPLETIONS)
        return [term for term, _ in found]

    def scores(self, terms: Terms, rows: Sequence[int]) -> dict[int, Match]:
        if not rows:
            return {}
        among = [required(any_of(ROW, rows))]
        return self._among(rows, []) | self._best_by(self._weighted(terms)[0], among, len(rows), frozenset())

    def _count_visible(self, field: str, term: str) -> int:
        count = self._whole._count(field, term)
        if not count or (term != postings.EVERY_PASSAGE and self.size == self._whole.size):
            return count
        query = Query.term_query(postings.SCHEMA, field, term, index_option="basic")
        if self._restriction:
            query = Query.boolean_query([(Occur.Must, query), *self._restriction])
        with faults_as_bm25_errors():
            return cast(int, self._searcher.search(query, 1).count)  # type: ignore[attr-defined]

    @faults_as_bm25_errors()
    def _best_by(
        self, terms: Sequence[Weighted], filters: list[Clause], limit: int, hidden: frozenset[int]
    ) -> dict[int, Match]:
        worths: dict[str, dict[str, float]] = {TEXT: {}, LEAD: {}}
        for term, weight, in_lead in terms:
            for field, share in ((TEXT, 1.0), (LEAD, LEAD_WEIGHT))[: 1 + in_lead]:
                if count := self._count(field, term):
                    worths[field][term] = weight * share * idf(count, self.size)
        best: dict[int, tuple[float, int, DocAddress]] = {}  # of each row; of equal passages, the first
        leading: list[float] = []  # a heap of the `limit` best first scores of rows
        for most, passage, address in self._candidates(worths, filters, limit):
            if len(leading) == limit and most < leading[0]:
                break
            if (row := postings.row_of(passage)) not in hidden:
                scored = self._score(worths, passage, address), -passage, address
                if row not in best:
                    (heapq.heappush if len(leading) < limit else heapq.heappushpop)(leading, scored[0])
                if row not in best or scored[:2] > best[row][:2]:
                    best[row] = scored
        matches = self._matches([(score, address) for score, _, address in best.values()], hidden)
        return dict(heapq.nlargest(limit, matches.items(), key=lambda it: (it[1].score, it[1].tiebreak)))

    def _candidates(
        self, worths: dict[str, dict[str, float]], filters: list[Clause], limit: int
    ) -> Iterator[tuple[float, int, DocAddress]]:
        """Yield the matching passages, each after a score that neither it nor any later one can exceed.

        Boosts exchange tantivy's rarities for ours. Only its average length remains, which changes a score
        by no more than its ratio to ours.
        """
        whole, scoring = self._whole, []
        for field, terms in worths.items():
            for term, worth in terms.items():
                ratio = max(self._visible_averages[field] / self._whole_average(field, term), 1.0)
                boost = worth * ratio * _ROUNDING / idf(whole._count(field, term), whole.size)
                scoring.append((Occur.Should, Query.boost_query(term_query(field, term), boost)))
        query = Query.boolean_query(
            [(Occur.Must, Query.boolean_query(scoring)), *filters, *self._restriction]
        )
        seen: set[int] = set()
        most_hits = 2 * limit + 20
        while scoring:
            hits = self._searcher.search(query, most_hits, count=False).hits
            passages = self._searcher.fast_field_values(postings.PASSAGE, [address for _, address in hits])
            for (score, address), passage in zip(hits, cast("list[int]", passages), strict=True):
                if passage not in seen:
                    seen.add(passage)
                    yield score, passage, address
            if len(hits) < most_hits:
                return
            most_hits *= 4

    def _score(self, worths: dict[str, dict[str, float]], passage: int, address: DocAddress) -> float:
        read, parts = self._terms_read, []
        for (field, terms), own in zip(
            worths.items(), read.of(passage, self._searcher, address), strict=True
        ):
            if terms:
                length = postings.length_of(passage >> postings.LENGTH_SHIFT[field] & 0xFF)
                norm = _K1 * (1 - _B + _B * length / self._visible_averages[field])
                parts += [
                    worth * n / (n + norm) for term, worth in terms.items() if (n := own.count(read[term]))
                ]
        return (_K1 + 1) * math.fsum(parts)

    @cached_property
    def _visible_averages(self) -> dict[str, float]:
        sums = {field: {"sum": {"field": name}} for field, name in LENGTH.items()}
        found = self._searcher.aggregate(self._visible, sums)
        return {field: found[field]["value"] / self.size for field in LENGTH}

    def _whole_average(self, field: str, term: str) -> float:
        """Return the average length that tantivy scores by, which it tells only when it explains a score."""
        if field not in self._averages:
            ((_, holder),) = self._searcher.search(term_query(field, term), 1, count=False).hits
            explained = json.loads(term_query(field, term).explain(self._searcher, holder).to_json())
            parts = (part for factor in explained["details"] for part in factor.get("details", ()))
            self._averages[field] = next(p["value"] for p in parts if p["description"].startswith("avgdl"))
        return self._averages[field]


def _revisions_of_visible(catalog: Catalog, grant: Grant) -> list[int]:
    """Return the revisions of visible memories. Even a `private` one is for all who read the memory."""
    found: set[int] = set()
    for new, old, owner in catalog.query(_PRIVATE_REVISIONS):
        if owner is None or owner in grant.owners or old in found:
            found.add(new)
    return sorted(found)


@contextmanager
def _shadowed(catalog: Catalog, grant: Grant, revisions: list[int]) -> Iterator[None]:
    """Have the views of `SHADOWS` keep to the grant's limits meanwhile."""
    if not catalog.query("SELECT 1 FROM temp.sqlite_master WHERE type = 'view'"):
        _make_views(catalog)
    projects = None if grant.projects is None else ["", *grant.projects]
    catalog.query(
        "INSERT INTO temp.limits VALUES (?, ?, ?, ?)", grant.name, [*grant.owners], revisions, projects
    )
    try:
        yield
    finally:
        catalog.query("DELETE FROM temp.limits")


def _make_views(catalog: Catalog) -> None:
    changed = {"is_anothers": _IS_ANOTHERS, "injectable": f"(injectable AND NOT {_IS_ANOTHERS})"}
    names = catalog.column("SELECT name FROM pragma_table_info('memories')")
    of_memories = ", ".join(f"{changed.get(name, name)} AS {name}" for name in names)
    catalog.query("CREATE TEMP TABLE IF NOT EXISTS limits (user TEXT, owners, revisions, projects)")
    for table, condition in SHADOWS.items():
        rest = "rowid AS rowid, *" if table == "digest_lines" else "*"
        catalog.query(
            f"CREATE TEMP VIEW {table} AS SELECT {of_memories if condition == _IS_VISIBLE else rest} "
            f"FROM main.{table} t WHERE {_UNLIMITED} OR ({condition})"
        )


def _restriction(whole: Searcher, grant: Grant, revisions: Sequence[int]) -> list[Clause]:
    """Return the clauses that keep to the passages of the rows that the catalog's views show."""
    clauses = []
    if grant.projects is not None:
        layers = (PROJECT_ACTIVE, PROJECT_ARCHIVE)
        keys = (Place(layer, project).partition_key for project in grant.projects for layer in layers)
        in_use = [key for key in keys if whole._count(PARTITION, key)]
        clauses.append(required(any_of(PARTITION, [GLOBAL, *in_use])))
    if whole._count(PARTITION, postings.PRIVATE):
        own = any_of(PARTITION, [postings.PRIVATE_TO + owner for owner in grant.owners])
        hidden = [required(any_of(PARTITION, [postings.PRIVATE])), (Occur.MustNot, own)]
        hidden += [(Occur.MustNot, any_of(ROW, revisions))] if revisions else []
        clauses = [*(clauses or [required(Query.all_query())]), (Occur.MustNot, Query.boolean_query(hidden))]
    return clauses
