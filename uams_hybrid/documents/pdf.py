"""From a PDF to Markdown. Sizes and gaps show which lines form headings, paragraphs and code.

The values of a form and the comments are annotations, which a page does not draw itself.
"""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdftypes import PDFStream, resolve1
from pdfminer.psparser import PSLiteral
from pdfminer.utils import decode_text
from pdfplumber.page import Page
from pdfplumber.pdf import PDF
from pdfplumber.utils.exceptions import PdfminerException

from uams_hybrid.documents import markup
from uams_hybrid.documents.markup import Converted, as_drawn
from uams_hybrid.documents.pdf_lines import (
    BULLET,
    NO_MEANING,
    NUMBERED,
    Character,
    Line,
    broken_words,
    continue_table,
    lines_of,
    unwrapped,
)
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

_HIDDEN = 1 << 1  # a flag of an annotation
_PASSWORD, _PUSH_BUTTON = 1 << 13, 1 << 16  # flags of a field
_DEEPEST = 16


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
            lines = (
                [] if _GARBLED in lost else lines_of(page, list(_entered(page)), pages[-1] if pages else [])
            )
            pages.append([*lines, *map(Line, _comments(page))])
            page.close()
    if not any(lines for number, lines in enumerate(pages, 1) if number not in losses.get(_SCANNED, ())):
        if _SCANNED in losses:
            raise InvalidInputError(f"it is scanned: its pages are pictures with no text; {_OCR}")
        if _GARBLED in losses:
            raise InvalidInputError(f"its fonts do not say which characters they draw; {_OCR}")
        raise InvalidInputError(f"it holds no text; if it shows any, {_OCR}")
    remarks += [f"these pages {loss}: {markup.listed(numbers)}" for loss, numbers in losses.items()]
    return Converted(_to_markdown(pages), None, len(pages), tuple(remarks))


def _opened(data: bytes) -> PDF:
    try:
        return pdfplumber.open(io.BytesIO(data))
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InvalidInputError(markup.ENCRYPTED) from error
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
        is_garbled = 2 * unknown > len(characters)
        yield _GARBLED if is_garbled else "have a few unknown characters, which were left out"
    fonts = {str(character["fontname"]) for character in page.chars}
    if re.search("[∑∏∫]|√[(a-z]", text) or any(map(_MATH_FONT.search, fonts)):
        yield "have formulas, which may have lost their layout"
    if _has_drawn_boxes(page):
        yield "have drawn boxes, which were left out with any ticks"
    if any(_text_of(annotation.get("Subtype")) == "FileAttachment" for annotation in _annotations(page)):
        yield "have attached files, which were left out"


def _has_drawn_boxes(page: Page) -> bool:
    """Tell a square of a letter's size before a text, which is how a browser prints a checkbox."""
    shapes = (*page.rects, *page.curves)
    squares = [it for it in shapes if 7 < it["width"] < 16 and abs(it["width"] - it["height"]) < 1]
    return not any(_entered(page)) and any(
        0 <= it["x0"] - square["x1"] < 12 and abs(it["bottom"] - square["bottom"]) < 5
        for square in squares[:100]
        for it in page.chars
    )


def _to_markdown(pages: list[list[Line]]) -> str:
    style = _style(pages)
    if all(line.is_code or line.rows for lines in pages for line in lines):
        pages = [[line._replace(is_code=False) for line in lines] for lines in pages]  # a typewritten text
    pages, blocks = _without_running_heads(pages, style), []
    for page_before, page in pairwise(pages):
        continue_table(page_before, page)
    for number, lines in enumerate(pages, 1):
        blocks += [page_mark(number), *(_block_as_markdown(group, style) for group in _blocks(lines, style))]
    return "\n\n".join(blocks)


def _style(pages: list[list[Line]]) -> _Style:
    lines = [line for lines in pages for line in lines if not line.rows]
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
    if last.rows or line.rows or last.is_code != line.is_code:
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
    if first.rows:
        return first.text
    if first.is_code:
        return markup.fenced("\n".join(_code_lines(group)))
    text = unwrapped([line.text for line in group], style.broken_words)
    if len(text) <= _HEADING_LENGTH and not text.endswith(_SENTENCE_ENDS) and re.search(r"[^\W\d]", text):
        if first.size in style.heading_sizes:
            return f"{'#' * min(style.heading_sizes.index(first.size) + 1, 5)} {text}"
        if first.is_bold and len(group) == 1 and first.size >= style.size:
            return f"{'#' * min(len(style.heading_sizes) + 1, 6)} {text}"
    bullet = BULLET.match(text)
    return f"- {markup.escaped(text[bullet.end() :])}" if bullet else markup.escaped(text)


def _code_lines(group: list[Line]) -> Iterator[str]:
    left = min(line.left for line in group)
    pitch = min((lower.bottom - upper.bottom for upper, lower in pairwise(group)), default=0)
    for last, line in pairwise([group[0], *group]):
        if line.bottom - last.bottom > 1.7 * pitch:
            yield ""
        yield " " * round((line.left - left) / (_CHARACTER_WIDTH * line.size or 1)) + line.text


def _entered(page: Page) -> Iterator[Character]:
    """Yield each field's value, and each text that was typed onto the page, as one character in its place."""
    for annotation in _annotations(page):
        kind, corners = _text_of(annotation.get("Subtype")), resolve1(annotation.get("Rect"))
        text = _value(annotation) if kind == "Widget" else _text_of(annotation.get("Contents"))
        if text and kind in ("Widget", "FreeText") and isinstance(corners, list) and len(corners) == 4:
            left, top, right, bottom = _shown_at(page, [float(resolve1(number)) for number in corners])
            yield {"text": text, "x0": left, "top": top, "x1": right, "bottom": bottom, "is_entered": True}


def _comments(page: Page) -> Iterator[str]:
    for annotation in _annotations(page):
        is_comment = _text_of(annotation.get("Subtype")) not in ("Widget", "FreeText", "Link", "Popup")
        if is_comment and (text := _text_of(annotation.get("Contents"))):
            yield f"Comment: {text}"


def _annotations(page: Page) -> Iterator[dict[str, Any]]:
    listed = resolve1(page.page_obj.annots)
    for annotation in map(resolve1, listed if isinstance(listed, list) else ()):
        if isinstance(annotation, dict) and not _flags(annotation.get("F")) & _HIDDEN:
            yield annotation


def _value(widget: dict[str, Any]) -> str:
    field, parent = widget, widget
    for _ in range(_DEEPEST):
        if not isinstance(parent := resolve1(parent.get("Parent")), dict):
            break
        field = parent | field
    if _flags(field.get("Ff")) & (_PASSWORD | _PUSH_BUTTON):
        return ""
    value = _text_of(field.get("V"))
    if _text_of(field.get("FT")) == "Btn":
        return markup.box(is_ticked=(_text_of(widget.get("AS")) or value) not in ("", "Off"))
    # A choice may store a code for the text that it shows.
    options = resolve1(field.get("Opt"))
    for pair in map(resolve1, options if isinstance(options, list) else ()):
        if isinstance(pair, list) and pair and _text_of(pair[0]) == value:
            return _text_of(pair[-1])
    return value


def _flags(value: object) -> int:
    return flags if isinstance(flags := resolve1(value), int) else 0


def _text_of(value: object) -> str:
    value = resolve1(value)
    if isinstance(value, list):
        return ", ".join(_text_of(item) for item in value if not isinstance(resolve1(item), list))
    if isinstance(value, PSLiteral):
        value = value.name
    elif isinstance(value, PDFStream):
        value = value.get_data()
    if isinstance(value, bytes):
        is_utf8 = value.startswith(b"\xef\xbb\xbf")
        value = value.decode("utf-8-sig", "replace") if is_utf8 else decode_text(value)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _shown_at(page: Page, corners: list[float]) -> tuple[float, float, float, float]:
    """Return where a rectangle of the file is on the page as it is shown, measured from the top left."""
    left, low, right, high = page.page_obj.mediabox
    xs, ys = [x - left for x in corners[0::2]], [high - y for y in corners[1::2]]
    height, width = high - low, right - left
    for _ in range(page.page_obj.rotate // 90):
        xs, ys, height, width = [height - y for y in ys], xs, width, height
    return min(xs) + page.bbox[0], min(ys) + page.bbox[1], max(xs) + page.bbox[0], max(ys) + page.bbox[1]
