"""JOINED"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uams_hybrid.entry import Entry
from uams_hybrid.result import Result
from uams_hybrid.search.snippets import best_snippet
from uams_hybrid.text.sentences import Span

if TYPE_CHECKING:
    from uams_hybrid.search.snippets import Highlights

# JOINED: What a search returns.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hit(Entry):
    """An entry that was found, and why."""

    score: float  # orders the hits of one search
    relevance: float  # from 0 to 1, comparable between searches
    snippet: str
    line: int  # of the file at `path`, where the snippet starts
    via: str | None = None  # the id of the superseded entry that matched and led here
    disputed_by: tuple[str, ...] = ()  # the ids of current memories that seem to contradict this one
    signals: tuple[tuple[str, float], ...] = ()  # each signal's part of the score, if asked for
    highlights: Highlights | None = None  # where the query's words stand, likewise

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        del fields["signals"]
        if self.highlights is None:
            del fields["highlights"]
        return fields | {"signals": dict(self.signals)} if self.signals else fields


@dataclass(frozen=True)
class SearchResult(Result):
    """The hits, best first. It can be iterated and indexed like `entries`."""

    query: str
    scope: str
    mode: str  # the one really used: "keyword" or "hybrid"
    reranked: bool
    count: int
    entries: tuple[Hit, ...]
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.entries)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, position: int) -> Hit:
        return self.entries[position]


@dataclass(frozen=True)
class Reminder(Result):
    """What a search found for a prompt, as a block for a model's context."""

    text: str = ""  # empty if nothing is relevant
    entry_ids: tuple[str, ...] = ()


# JOINED: What a search of a knowledge base returns. Other searches are spared the cost of making this class.


_EXCERPT_LENGTH = 400
_TABLE = r"(?m)^(?P<head>\|.*)\n\|[-:| ]+(?P<rows>(?:\n\|.*)+)"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DocumentHit(Hit):
    """A section of a document, and where it stands."""

    kb: str
    file: str  # the document's name in its knowledge base
    heading: str | None  # with those above it, as in "Setup › Ports"
    page: int | None  # counted from 1, if the document has pages


def best_excerpt(body: str, span: Span, terms: dict[str, float]) -> tuple[str, int]:
    """Like `best_snippet`, but with the lines around it; a row of a table comes with the table's head."""
    snippet, start = best_snippet(body, span, terms)
    table = next((found for found in re.finditer(_TABLE, body) if found.start() <= start < found.end()), None)
    if table is None:
        return _widened(body, start, start + len(snippet))
    in_row = start if start > table.start("rows") else best_snippet(body, table.span("rows"), terms)[1]
    row_start = body.rfind("\n", 0, in_row) + 1
    excerpt = table["head"] + "\n" + body[row_start:].partition("\n")[0]
    return (excerpt, row_start) if len(excerpt) <= 2 * _EXCERPT_LENGTH else (snippet, start)


def _widened(body: str, start: int, end: int) -> tuple[str, int]:
    """Take in the paragraph's lines that fit: prose is often wrapped, and a line of code says little."""
    for line in body[end : end + _EXCERPT_LENGTH].splitlines(keepends=True):
        is_blank = not line.strip() and body[end - 1] == "\n"
        if is_blank or end + len(line) - start >= _EXCERPT_LENGTH:
            break
        end += len(line)
    for line in reversed(body[max(start - _EXCERPT_LENGTH, 0) : start].splitlines(keepends=True)):
        is_blank = not line.strip() and line.endswith("\n")
        if is_blank or end + len(line) - start >= _EXCERPT_LENGTH:
            break
        start -= len(line)
    return body[start:end].rstrip(), start
