"""From a PDF to Markdown. Sizes and gaps show which lines form headings, paragraphs and code."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdftypes import resolve1
from pdfplumber.page import Page
from pdfplumber.pdf import PDF
from pdfplumber.utils.exceptions import PdfminerException

from uams_hybrid.documents import convert, pdf_forms
from uams_hybrid.documents.convert import Converted
from uams_hybrid.documents.pdf_lines import Line, lines_of
from uams_hybrid.documents.pdf_text import BULLET, NO_MEANING, NUMBERED, broken_words, unwrapped
from uams_hybrid.documents.symbols import as_drawn
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.postings import is_wide
from uams_hybrid.text.markdown import page_mark

_LARGER = 1.12  # than the body, for a heading
_HEADING_LENGTH = 120
_NEARBY = 8  # lines, which show how wide a column is
_CHARACTER_WIDTH = 0.6  # of a monospaced font's size
_SENTENCE_ENDS = tuple(".,;。，；")
_STAMP_LENGTH = 40  # so few characters on a picture of a page are a scanner's stamp, or a page number
_OCR = "run OCR on it (ocrmypdf does that), and add the result"
_SCANNED, _GARBLED = "are scanned and cannot be searched", "have odd fonts and cannot be searched"
_MATH_FONT = re.compile("cmex|mathex|cambria.?math|mt.?extra", re.IGNORECASE)


class _Style(NamedTuple):
    """The usual font size and line spacing of one document, and what else holds for all its pages."""

    size: float
    pitches: list[float]  # from one line of a paragraph to the next: in Latin script, and in Chinese
    heading_sizes: list[float]
    broken_words: set[tuple[str, str]]


def read_pdf(data: bytes) -> Converted:
    pages: list[list[Line]] = []
    losses: dict[str, list[int]] = defaultdict(list)  # the pages that each is true of
    with _opened(data) as pdf:
        remarks = list(_losses_of_file(pdf))
        for number, page in enumerate(pdf.pages, 1):
            for character in (it for it in page.chars if not BULLET.match(it["text"])):
                character["text"] = as_drawn(character["text"], str(character["fontname"]), is_decoded=True)
            lost = list(_losses(page))
            for loss in lost:
                losses[loss].append(number)
            lines = [] if _GARBLED in lost else lines_of(page, list(pdf_forms.values(page)))
            pages.append([*lines, *map(Line, pdf_forms.comments(page))])
            page.close()
    if not any(lines for number, lines in enumerate(pages, 1) if number not in losses.get(_SCANNED, ())):
        if _SCANNED in losses:
            raise InvalidInputError(f"it is scanned: its pages are pictures with no text; {_OCR}")
        if _GARBLED in losses:
            raise InvalidInputError(f"its fonts do not say which characters they draw; {_OCR}")
        raise InvalidInputError(f"it holds no text; if it shows any, {_OCR}")
    remarks += [f"these pages {loss}: {convert.listed(numbers)}" for loss, numbers in losses.items()]
    return Converted(_to_markdown(pages), None, len(pages), tuple(remarks))


def _opened(data: bytes) -> PDF:
    try:
        return pdfplumber.open(io.BytesIO(data))
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InvalidInputError(convert.ENCRYPTED) from error
        raise


def _losses_of_file(pdf: PDF) -> Iterator[str]:
    if resolve1(pdf.doc.catalog.get("NeedsRendering")) is True:
        yield "it is a dynamic (XFA) form, whose content was left out; print it to a PDF, and add that"
    if isinstance(names := resolve1(pdf.doc.catalog.get("Names")), dict) and "EmbeddedFiles" in names:
        yield "its attached files were left out"


def _losses(page: Page) -> Iterator[str]:
    """Say what a page shows that its text will lack."""
    characters = [character["text"] for character in page.chars if character["text"].strip()]
    text = "".join(characters)
    covered = sum(image["width"] * image["height"] for image in page.images) / (page.width * page.height or 1)
    if len(characters) < _STAMP_LENGTH and covered > (0.4 if characters else 0.1):
        yield _SCANNED
    elif covered > 0.03:  # more than a logo
        yield "have pictures, which were left out"
    if unknown := len(NO_MEANING.findall(text)):
        yield (
            _GARBLED
            if 2 * unknown > len(characters)
            else "have a few unknown characters, which were left out"
        )
    if re.search("[∑∏∫]|√[(a-z]", text) or any(
        map(_MATH_FONT.search, {str(it["fontname"]) for it in page.chars})
    ):
        yield "have formulas, which may have lost their layout"
    if _has_drawn_boxes(page):
        yield "have drawn boxes, which were left out with any ticks"
    if pdf_forms.has_attachments(page):
        yield "have attached files, which were left out"


def _has_drawn_boxes(page: Page) -> bool:
    """Tell a square of a letter's size before a text, which is how a browser prints a checkbox."""
    squares = [
        it
        for it in (*page.rects, *page.curves)
        if 7 < it["width"] < 16 and abs(it["width"] - it["height"]) < 1
    ]
    return not any(pdf_forms.values(page)) and any(
        0 <= it["x0"] - square["x1"] < 12 and abs(it["bottom"] - square["bottom"]) < 5
        for square in squares[:100]
        for it in page.chars
    )


def _to_markdown(pages: list[list[Line]]) -> str:
    style = _style(pages)
    if all(line.is_code or line.is_table for lines in pages for line in lines):
        pages = [[line._replace(is_code=False) for line in lines] for lines in pages]  # a typewritten text
    blocks = []
    for number, lines in enumerate(_without_running_heads(pages, style), 1):
        blocks += [page_mark(number), *(_block_as_markdown(group, style) for group in _blocks(lines, style))]
    return "\n\n".join(blocks)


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


def _blocks(lines: list[Line], style: _Style) -> Iterator[list[Line]]:
    """Yield the lines of each paragraph, heading, code block or table."""
    group: list[Line] = []
    for at, line in enumerate(lines):
        if group and not _continues_block(group[-1], line, lines[max(at - _NEARBY, 0) : at + _NEARBY], style):
            yield group
            group = []
        group.append(line)
    if group:
        yield group


def _continues_block(last: Line, line: Line, nearby: list[Line], style: _Style) -> bool:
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
    if not 0 < pitch <= 1.2 * usual or BULLET.match(line.text) or NUMBERED.match(line.text):
        return False
    # A line that had room for the next word ended on purpose.
    edge = max(other.right for other in nearby if abs(other.left - last.left) <= 3 * line.size)
    word = re.match(r"[!-~]*.?", line.text)
    width = (line.right - line.left) * (word.end() if word else 1) / len(line.text)
    return last.right + 1.3 * width + 2 * line.size > edge


def _block_as_markdown(group: list[Line], style: _Style) -> str:
    first = group[0]
    if first.is_table:
        return first.text
    if first.is_code:
        return convert.fenced("\n".join(_code_lines(group)))
    text = unwrapped([line.text for line in group], style.broken_words)
    if len(text) <= _HEADING_LENGTH and not text.endswith(_SENTENCE_ENDS) and re.search(r"[^\W\d]", text):
        if first.size in style.heading_sizes:
            return f"{'#' * min(style.heading_sizes.index(first.size) + 1, 5)} {text}"
        if first.is_bold and len(group) == 1 and first.size >= style.size:
            return f"{'#' * min(len(style.heading_sizes) + 1, 6)} {text}"
    bullet = BULLET.match(text)
    return f"- {convert.escaped(text[bullet.end() :])}" if bullet else convert.escaped(text)


def _code_lines(group: list[Line]) -> Iterator[str]:
    left = min(line.left for line in group)
    pitch = min((lower.bottom - upper.bottom for upper, lower in pairwise(group)), default=0)
    for last, line in pairwise([group[0], *group]):
        if line.bottom - last.bottom > 1.7 * pitch:
            yield ""
        yield " " * round((line.left - left) / (_CHARACTER_WIDTH * line.size or 1)) + line.text
