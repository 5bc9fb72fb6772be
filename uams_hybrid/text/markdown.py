"""Split Markdown into sections at its headings, pages and blocks. Code and tables are never cut."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

# About as much as the reranker reads.
SECTION_BYTES = 1500

_HEADING_LENGTH = 120
PAGE_MARK = r"<!-- page ([0-9]{1,9}) -->"
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_TEXT = MarkdownIt("commonmark")


class Section(NamedTuple):
    headings: tuple[str, ...]  # those above it, the outermost first
    page: int | None
    line: int  # where `text` starts, counted from 0
    text: str


class _Start(NamedTuple):
    """A line before which a document may be cut. It starts a heading, a page, or any other block."""

    line: int
    level: int = 0
    heading: str = ""
    page: int | None = None
    length: int = 0  # in lines, of the heading or the page's mark


def page_mark(number: int) -> str:
    return f"<!-- page {number} -->"


def split(body: str) -> list[Section]:
    """Return the sections of `body`, each of up to about `SECTION_BYTES` unless one block is longer."""
    lines = body.split("\n")
    sections: list[Section] = []
    above: list[_Start] = []
    page = None
    first = size = 0
    bare: Section | None = None  # the latest heading, while it has no text; it then is a section by itself

    def close(end: int) -> None:
        nonlocal bare
        if filled := [at for at in range(first, end) if lines[at].strip()]:
            text = "\n".join(lines[filled[0] : filled[-1] + 1])
            sections.append(Section(_path(above), page, filled[0], text))
            bare = None

    for start, following in pairwise([_Start(0), *_starts(body, lines), _Start(len(lines))]):
        added = sum(len(line.encode()) + 1 for line in lines[start.line + start.length : following.line])
        # A line or two that lead to a long block stay with it.
        if start.length or (size + added > SECTION_BYTES and size > SECTION_BYTES / 5):
            close(start.line)
            first, size = start.line + start.length, 0
        size += added
        if start.page is not None:
            page = start.page
        if start.level:
            if bare and above[-1].level >= start.level:
                sections.append(bare)
            above = [*(outer for outer in above if outer.level < start.level), start]
            bare = Section(_path(above), page, start.line, lines[start.line])
    close(len(lines))
    return [*sections, bare] if bare else sections


def _path(above: list[_Start]) -> tuple[str, ...]:
    return tuple(start.heading for start in above)


def _starts(body: str, lines: list[str]) -> Iterator[_Start]:
    tokens = _BLOCKS.parse(body)
    for at, token in enumerate(tokens):
        if not token.map or token.level > (token.type == "list_item_open"):
            continue
        line, end = token.map
        if (
            token.type == "heading_open"
            and 0 < len(words := _plain(tokens[at + 1].content)) <= _HEADING_LENGTH
        ):
            yield _Start(line, int(token.tag[1]), words, length=end - line)
        elif token.type == "html_block" and (mark := re.fullmatch(PAGE_MARK, lines[line].strip())):
            yield _Start(line, page=int(mark[1]), length=1)
        elif token.type == "paragraph_open" and len(tokens[at + 1].content.encode()) > SECTION_BYTES:
            # Plain text often has a paragraph on each line, and no blank lines.
            yield from map(_Start, range(line, end))
        else:
            yield _Start(line)


def _plain(heading: str) -> str:
    """Return the words of a heading without their markup."""
    parts = _TEXT.parseInline(heading[: 10 * _HEADING_LENGTH])[0].children or []
    kinds = ("text", "code_inline", "softbreak")
    return " ".join(
        "".join(
            part.content or " " * (part.type == "softbreak") for part in parts if part.type in kinds
        ).split()
    )
