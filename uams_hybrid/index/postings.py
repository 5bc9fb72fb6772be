"""What the BM25 index holds for a memory, and how it is asked."""

from __future__ import annotations

from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.index.analysis import anchor_terms, index_terms
from uams_hybrid.index.faults import faults_as_bm25_errors
from uams_hybrid.index.passages import Span, passages
from uams_hybrid.index.selection import Selection
from uams_hybrid.store.places import Place

ROW = "row"
_TEXT = "text"
_SHELF = "shelf"
_SPAN = "span"


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(_TEXT, tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field(_SHELF, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field(ROW, indexed=True, fast=True)
    builder.add_unsigned_field(_SPAN, fast=True)
    return builder.build()


SCHEMA = _schema()


class Match(NamedTuple):
    score: float
    span: Span


def documents(row: int, entry: Entry) -> list[tantivy.Document]:
    """Return one document for each passage of `entry`."""
    labels = [entry.title if has_own_title(entry) else "", entry.subject or "", *entry.tags]
    if entry.memory_type != "note":
        labels.append(entry.memory_type)
    label_terms = index_terms("\n".join(labels))
    made = []
    for start, end in passages(entry.body):
        document = tantivy.Document()
        document.add_text(_TEXT, " ".join(label_terms + index_terms(entry.body[start:end])))
        document.add_text(_SHELF, Place(entry.layer, entry.project_id).shelf)
        document.add_unsigned(ROW, row)
        document.add_unsigned(_SPAN, start << 32 | end)
        made.append(document)
    return made


class Searcher:
    """One generation of the index. It is also the `Vocabulary` that query analysis consults."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher

    @faults_as_bm25_errors()
    def frequency(self, term: str) -> int:
        return self._searcher.doc_freq(_TEXT, term)

    @faults_as_bm25_errors()
    def completions(self, prefix: str) -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(_TEXT, prefix, limit=5)]

    @faults_as_bm25_errors()
    def rows(self) -> set[int]:
        """Return every row that has a passage."""
        hits = self._searcher.search(Query.all_query(), self._searcher.num_docs or 1, count=False).hits
        return {
            int(row or 0) for row in self._searcher.fast_field_values(ROW, [address for _, address in hits])
        }

    @faults_as_bm25_errors()
    def search(self, terms: dict[str, float], selection: Selection, limit: int) -> dict[int, Match]:
        """Return the best passage of each of the `limit` best selected memories, by row, best first."""
        if not terms:
            return {}
        scored = Query.boolean_query(
            [(Occur.Should, Query.boost_query(_term(term), weight)) for term, weight in terms.items()]
        )
        filters = _filters(selection)
        if len(anchors := anchor_terms(terms)) < len(terms):
            filters.append(_required(Query.term_set_query(SCHEMA, _TEXT, anchors)))
        query = Query.boolean_query([(Occur.Must, scored), *filters]) if filters else scored
        passage_limit = limit
        while True:
            hits = self._searcher.search(query, passage_limit, count=False).hits
            addresses = [address for _, address in hits]
            rows = self._searcher.fast_field_values(ROW, addresses)
            spans = self._searcher.fast_field_values(_SPAN, addresses)
            matches: dict[int, Match] = {}
            for (score, _), row, span in zip(hits, rows, spans, strict=True):
                matches.setdefault(int(row or 0), Match(score, divmod(int(span or 0), 1 << 32)))
            # The passages of a few long documents must not crowd out all other memories.
            if len(hits) < passage_limit or len(matches) * 2 >= limit:
                return matches
            passage_limit *= 4


def _term(term: str) -> Query:
    return Query.term_query(SCHEMA, _TEXT, term, index_option="freq")


def _required(query: Query) -> tuple[Occur, Query]:
    return Occur.Must, Query.const_score_query(query, 0.0)


def _filters(selection: Selection) -> list[tuple[Occur, Query]]:
    if selection.only is not None:
        return [_required(Query.term_set_query(SCHEMA, ROW, list(selection.only - selection.hidden)))]
    filters = []
    if not selection.is_every_shelf:
        filters.append(_required(Query.term_set_query(SCHEMA, _SHELF, list(selection.shelves))))
    if selection.hidden:
        filters.append((Occur.MustNot, Query.term_set_query(SCHEMA, ROW, list(selection.hidden))))
    return filters
