"""From lines on pages to Markdown. A PDF has no headings or paragraphs, so sizes and gaps must tell."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.index.traits import is_wide
from uams_hybrid.knowledge import markup
from uams_hybrid.store.sections import page_mark

_LARGER = 1.12  # than the body, for a heading
_HEADING_LENGTH = 120
_NEARBY = 8  # lines, which show how wide a column is
_CHARACTER_WIDTH = 0.6  # of a monospaced font's size
_BULLET = re.compile(r"[•●○◦▪■‣\x7f\uf0a7\uf0b7\uf06c]\s*")
_NUMBERED = re.compile(r"[-*–] |\d{1,3}[.)] |\d{1,3}、|[(（]\d{1,3}[)）]")
_SENTENCE_ENDS = tuple(".,;。，；")


class Line(NamedTuple):
    text: str
    size: float = 0
    left: float = 0
    right: float = 0
    bottom: float = 0
    is_bold: bool = False
    is_code: bool = False
    is_marginal: bool = False
    is_table: bool = False  # then `text` is all of it, as Markdown


class _Style(NamedTuple):
    """What is usual in one document."""

    size: float
    pitches: list[float]  # from one line of a paragraph to the next: in Latin script, and in Chinese
    heading_sizes: list[float]
    broken_words: set[tuple[str, str]]


def to_markdown(pages: list[list[Line]]) -> str:
    style = _style(pages)
    if all(line.is_code or line.is_table for lines in pages for line in lines):
        pages = [[line._replace(is_code=False) for line in lines] for lines in pages]  # a typewritten text
    blocks = []
    for number, lines in enumerate(_without_running_heads(pages, style), 1):
        blocks += [page_mark(number), *(_block(group, style) for group in _groups(lines, style))]
    return "\n\n".join(blocks)


def unwrapped(lines: Sequence[str], broken: Collection[tuple[str, str]] = ()) -> str:
    """Join the lines of a paragraph. Chinese takes no space there, and a broken word loses its hyphen."""
    pieces: list[str] = []
    for line in filter(None, lines):
        last = pieces[-1] if pieces else ""
        if _halves(last, line) in broken:
            pieces[-1] = last[:-1]
        elif last and not re.search(r"\w-$", last) and min(last[-1], line[0]) < "\u2e80":
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def _halves(upper: str, lower: str) -> tuple[str, str] | None:
    head, tail = re.search("([a-z]{2,40})-$", upper.lower()), re.match("[a-z]+", lower)
    return (head[1], tail[0]) if head and tail else None


def broken_words(lines: Sequence[str]) -> set[tuple[str, str]]:
    """Tell "deploy-/ment" from "read-/only" by the document's other words. Most writers never break one."""
    found = [halves for pair in pairwise(lines) if (halves := _halves(*pair))]
    words = Counter(re.findall("[a-z]+", " ".join(lines).lower())) - Counter(tail for _, tail in found)
    sure = {(head, tail) for head, tail in found if head + tail in words}
    is_hyphenated = 4 * len(sure) >= len(set(found))
    return sure | {(head, tail) for head, tail in found if is_hyphenated and tail not in words}


def _style(pages: list[list[Line]]) -> _Style:
    lines = [line for lines in pages for line in lines if not line.is_table]
    sizes: Counter[float] = Counter()
    for line in [line for line in lines if not line.is_code] or lines:
        sizes[line.size] += len(line.text)
    size = max(sizes, key=sizes.__getitem__, default=0)
    pitches: tuple[Counter[int], Counter[int]] = (Counter(), Counter())
    for upper, lower in pairwise(lines):
        if upper.size == lower.size == size and size < (pitch := lower.bottom - upper.bottom) < 3 * size:
            pitches[is_wide(upper.text)][round(pitch)] += len(upper.text)
    usual = [max(counts, key=counts.__getitem__, default=1.5 * size) for counts in pitches]
    larger = sorted((other for other in sizes if other >= _LARGER * size > 0), reverse=True)
    return _Style(size, usual, larger, broken_words([line.text for line in lines]))


def _without_running_heads(pages: list[list[Line]], style: _Style) -> list[list[Line]]:
    """Drop the page numbers, and what stands in the margin of most pages."""

    def shape(line: Line) -> str | None:
        is_small = line.size < _LARGER * style.size
        return re.sub(r"\d+", "0", line.text) if line.is_marginal and is_small else None

    counts = Counter(found for lines in pages for found in set(map(shape, lines)) if found)
    running = {"0", *(found for found, count in counts.items() if count > max(len(pages) / 2, 1))}
    return [[line for line in lines if shape(line) not in running] for lines in pages]


def _groups(lines: list[Line], style: _Style) -> Iterator[list[Line]]:
    """Yield the lines of each paragraph, heading, code block or table."""
    group: list[Line] = []
    for at, line in enumerate(lines):
        if group and not _goes_on(group[-1], line, lines[max(at - _NEARBY, 0) : at + _NEARBY], style):
            yield group
            group = []
        group.append(line)
    if group:
        yield group


def _goes_on(last: Line, line: Line, nearby: list[Line], style: _Style) -> bool:
    pitch = line.bottom - last.bottom
    if last.is_table or line.is_table or last.is_code != line.is_code:
        return False
    if line.is_code:
        return 0 < pitch < 5 * line.size
    if (last.size, last.is_bold) != (line.size, line.is_bold):
        return False
    if line.size in style.heading_sizes:
        return 0 < pitch < 1.6 * line.size
    usual = style.pitches[is_wide(last.text)]
    if not 0 < pitch <= 1.2 * usual or _BULLET.match(line.text) or _NUMBERED.match(line.text):
        return False
    # A line that had room for the next word ended on purpose.
    edge = max(other.right for other in nearby if abs(other.left - last.left) <= 3 * line.size)
    word = re.match(r"[!-~]*.?", line.text)
    width = (line.right - line.left) * (word.end() if word else 1) / len(line.text)
    return last.right + 1.3 * width + 2 * line.size > edge


def _block(group: list[Line], style: _Style) -> str:
    first = group[0]
    if first.is_table:
        return first.text
    if first.is_code:
        return markup.fenced("\n".join(_code_lines(group)))
    text = unwrapped([line.text for line in group], style.broken_words)
    if len(text) <= _HEADING_LENGTH and not text.endswith(_SENTENCE_ENDS) and re.search(r"[^\W\d]", text):
        if first.size in style.heading_sizes:
            return f"{'#' * min(style.heading_sizes.index(first.size) + 1, 5)} {text}"
        if first.is_bold and len(group) == 1 and first.size >= style.size:
            return f"{'#' * min(len(style.heading_sizes) + 1, 6)} {text}"
    bullet = _BULLET.match(text)
    return f"- {markup.escaped(text[bullet.end() :])}" if bullet else markup.escaped(text)


def _code_lines(group: list[Line]) -> Iterator[str]:
    left = min(line.left for line in group)
    pitch = min((lower.bottom - upper.bottom for upper, lower in pairwise(group)), default=0)
    for last, line in pairwise([group[0], *group]):
        if line.bottom - last.bottom > 1.7 * pitch:
            yield ""
        yield " " * round((line.left - left) / (_CHARACTER_WIDTH * line.size or 1)) + line.text
