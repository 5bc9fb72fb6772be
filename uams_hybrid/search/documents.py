"""The hits of a search in knowledge bases. Other searches are spared the cost of making their class."""

from __future__ import annotations

import re

from uams_hybrid.search.hits import Hit
from uams_hybrid.search.snippets import best_snippet
from uams_hybrid.text.sentences import Span

_EXCERPT_LENGTH = 400
_TABLE = r"(?m)^(?P<head>\|.*)\n\|[-:| ]+(?P<rows>(?:\n\|.*)+)"


class DocumentHit(Hit, kw_only=True):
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
    """Add the lines of the paragraph that fit: prose is often wrapped, and a line of code says little."""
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
