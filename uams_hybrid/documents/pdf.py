"""From a PDF to Markdown, in two steps.

First each page's characters are joined into lines and tables. Then sizes and gaps show which lines form
headings, paragraphs and code, since a PDF marks none of them.
"""

from __future__ import annotations

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page
from pdfplumber.pdf import PDF
from pdfplumber.utils.exceptions import PdfminerException

from uams_hybrid.documents import convert
from uams_hybrid.documents.convert import Converted
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.postings import is_wide
from uams_hybrid.text.markdown import page_mark

Character = dict[str, Any]  # as pdfplumber gives it

_LARGER = 1.12  # than the body, for a heading
_HEADING_LENGTH = 120
_NEARBY = 8  # lines, which show how wide a column is
_CHARACTER_WIDTH = 0.6  # of a monospaced font's size
_BULLET = re.compile(r"[•●○◦▪■‣\x7f\uf0a7\uf0b7\uf06c]\s*")
_NUMBERED = re.compile(r"[-*–] |\d{1,3}[.)] |\d{1,3}、|[(（]\d{1,3}[)）]")
_SENTENCE_ENDS = tuple(".,;。，；")
_MARGIN = 0.09  # of a page's height, where running heads and page numbers stand
_WORD_GAP = 0.15  # of the font's size
_STAMP_LENGTH = 40  # so few characters on a picture of a page are a scanner's stamp, or a page number
_NO_MEANING = re.compile(r"\(cid:\d+\)|[\0\ufffd]")
# Ligatures, and the radicals and variants that fonts give for the Chinese characters that look the same.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf\uf900-\ufaff]")
_RADICALS = str.maketrans(
    "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳⻁",
    "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟虎",
)
_OCR = "run OCR on it (ocrmypdf does that), and add the result"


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
    """The usual font size and line spacing of one document, and what else holds for all its pages."""

    size: float
    pitches: list[float]  # from one line of a paragraph to the next: in Latin script, and in Chinese
    heading_sizes: list[float]
    broken_words: set[tuple[str, str]]


def read_pdf(data: bytes) -> Converted:
    pages: list[list[Line]] = []
    scanned, garbled = [], []
    with _opened(data) as pdf:
        for number, page in enumerate(pdf.pages, 1):
            characters = [character["text"] for character in page.chars if character["text"].strip()]
            if len(characters) < _STAMP_LENGTH and _is_picture(page, has_text=bool(characters)):
                scanned.append(number)
            elif 2 * len(_NO_MEANING.findall("".join(characters))) > len(characters):
                garbled.append(number)
            pages.append([] if garbled[-1:] == [number] else _lines(page))
            page.close()
    if not any(lines for number, lines in enumerate(pages, 1) if number not in scanned):
        if scanned:
            raise InvalidInputError(f"it is scanned: its pages are pictures with no text; {_OCR}")
        if garbled:
            raise InvalidInputError(f"its fonts do not say which characters they draw; {_OCR}")
        raise InvalidInputError(f"it holds no text; if it shows any, {_OCR}")
    remarks = [
        f"{what} and cannot be searched: {', '.join(map(str, numbers[:20]))}{'…' * (len(numbers) > 20)}"
        for what, numbers in (("these pages are scanned", scanned), ("these pages have odd fonts", garbled))
        if numbers
    ]
    return Converted(_to_markdown(pages), None, len(pages), tuple(remarks))


def _opened(data: bytes) -> PDF:
    try:
        return pdfplumber.open(io.BytesIO(data))
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InvalidInputError(convert.ENCRYPTED) from error
        raise


def _is_picture(page: Page, *, has_text: bool) -> bool:
    covered = sum(image["width"] * image["height"] for image in page.images)
    return bool(covered > (0.4 if has_text else 0.1) * page.width * page.height)


def _lines(page: Page) -> list[Line]:
    """Return a page's lines and tables in the order of drawing. Programs draw text in reading order."""
    tables = _tables(page)
    parts: list[list[Character] | int] = []
    in_cells: dict[tuple[float, ...], list[Character]] = {}
    for character in _without_overprint(page.chars):
        holder = next((at for at, table in enumerate(tables) if _is_in(character, table.bbox)), None)
        cell = holder is not None and next((c for c in tables[holder].cells if _is_in(character, c)), None)
        if holder is not None and cell:
            in_cells.setdefault(cell, []).append(character)
            if holder not in parts:
                parts.append(holder)
        elif parts and isinstance(parts[-1], list) and _continues_line(parts[-1][-1], character):
            parts[-1].append(character)
        else:
            parts.append([character])
    lines = []
    for part in parts:
        if isinstance(part, int):
            rows = [[_cell_text(in_cells.get(cell, [])) for cell in row.cells] for row in tables[part].rows]
            if filled := [row for row in rows if any(row)]:
                lines.append(Line(convert.table(filled), is_table=True))
        elif _text(part).strip():
            lines.append(_line(_left_to_right(part), page))
    return lines


def _tables(page: Page) -> list[Any]:
    """Return the tables that have ruled lines. A frame around a paragraph or a page is none."""
    return [
        table
        for table in page.find_tables()
        if sum(sum(cell is not None for cell in row.cells) > 1 for row in table.rows) > 1
        and sum(any(_is_in(character, cell) for character in page.chars) for cell in table.cells[:40]) > 2
    ]


def _is_in(character: Character, box: tuple[float, ...]) -> bool:
    x, y = (character["x0"] + character["x1"]) / 2, (character["top"] + character["bottom"]) / 2
    return bool(box[0] <= x < box[2] and box[1] <= y < box[3])


def _without_overprint(characters: list[Character]) -> list[Character]:
    """Drop the copies by which some programs make text bold: they draw it again, a hair to the side."""
    places: dict[tuple[str, int], list[float]] = {}
    kept = []
    for character in characters:
        earlier = places.setdefault((character["text"], round(character["top"])), [])
        if all(abs(character["x0"] - x) > character["width"] / 4 for x in earlier):
            kept.append(character)
            earlier.append(character["x0"])
    return kept


def _is_rotated(character: Character) -> bool:
    along, across = character["matrix"][:2]
    return bool(abs(across) > 0.1 * abs(along))


def _continues_line(last: Character, character: Character) -> bool:
    if _is_rotated(last) or _is_rotated(character):
        return _is_rotated(last) and _is_rotated(character)
    return bool(abs(character["bottom"] - last["bottom"]) < 0.6 * max(last["size"], character["size"]))


def _left_to_right(line: list[Character]) -> list[Character]:
    """Sort a line's characters by position, since LibreOffice draws a line font by font."""
    return line if _is_rotated(line[0]) else sorted(line, key=lambda character: character["x0"])


def _text(characters: list[Character]) -> str:
    pieces = []
    for last, character in zip([characters[0], *characters], characters, strict=False):
        # Justified Chinese is stretched between any two characters.
        is_wide = min(last["text"], character["text"]) >= "\u2e80"
        is_apart = character["x0"] - last["x1"] > character["size"] * (0.9 if is_wide else _WORD_GAP)
        has_space = last["text"].isspace() or character["text"].isspace()
        pieces.append(" " * (is_apart and not has_space) + character["text"])
    text = _NO_MEANING.sub("", "".join(pieces)).translate(_RADICALS).replace("\xa0", " ")
    return re.sub("[\r\n]", " ", _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def _cell_text(characters: list[Character]) -> str:
    lines: list[list[Character]] = []
    for character in characters:
        if not (lines and _continues_line(lines[-1][-1], character)):
            lines.append([])
        lines[-1].append(character)
    return unwrapped([_text(_left_to_right(line)).strip() for line in lines])


def _line(characters: list[Character], page: Page) -> Line:
    visible = [character for character in characters if character["text"].strip()] or characters
    fonts = [str(character["fontname"]) for character in visible]
    narrow = [font for font, character in zip(fonts, visible, strict=True) if character["text"].isascii()]
    # The head of a table without rules is bold too, but no heading.
    has_columns = any(right["x0"] - left["x1"] > 3 * left["size"] for left, right in pairwise(visible))
    first, margin = visible[0], _MARGIN * page.height
    sizes = Counter(round(character["size"] * 2) / 2 for character in visible)  # to half a point
    return Line(
        _text(characters).strip(),
        size=0 if _is_rotated(first) else sizes.most_common(1)[0][0],
        left=first["x0"],
        right=visible[-1]["x1"],
        bottom=first["bottom"],
        is_bold=all("bold" in font.lower() for font in fonts) and not has_columns,
        is_code=bool(narrow) and all(map(convert.is_monospaced, {fonts[0], *narrow})),
        is_marginal=not page.bbox[1] + margin < first["bottom"] < page.bbox[3] - margin + first["size"],
    )


def _to_markdown(pages: list[list[Line]]) -> str:
    style = _style(pages)
    if all(line.is_code or line.is_table for lines in pages for line in lines):
        pages = [[line._replace(is_code=False) for line in lines] for lines in pages]  # a typewritten text
    blocks = []
    for number, lines in enumerate(_without_running_heads(pages, style), 1):
        blocks += [page_mark(number), *(_block_as_markdown(group, style) for group in _blocks(lines, style))]
    return "\n\n".join(blocks)


def unwrapped(lines: Sequence[str], broken: Collection[tuple[str, str]] = ()) -> str:
    """Join the lines of a paragraph. Chinese takes no space there, and a broken word loses its hyphen."""
    pieces: list[str] = []
    for line in filter(None, lines):
        last = pieces[-1] if pieces else ""
        if _hyphenated_parts(last, line) in broken:
            pieces[-1] = last[:-1]
        elif last and not re.search(r"\w-$", last) and min(last[-1], line[0]) < "\u2e80":
            pieces.append(" ")
        pieces.append(line)
    return "".join(pieces)


def _hyphenated_parts(upper: str, lower: str) -> tuple[str, str] | None:
    head, tail = re.search("([a-z]{2,40})-$", upper.lower()), re.match("[a-z]+", lower)
    return (head[1], tail[0]) if head and tail else None


def broken_words(lines: Sequence[str]) -> set[tuple[str, str]]:
    """Return the words that are hyphenated only because a line ends: "deploy-/ment" but not "read-/only".

    The document's other words decide, and whether it breaks words at all. Most programs never do.
    """
    found = [parts for pair in pairwise(lines) if (parts := _hyphenated_parts(*pair))]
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
    if not 0 < pitch <= 1.2 * usual or _BULLET.match(line.text) or _NUMBERED.match(line.text):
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
    bullet = _BULLET.match(text)
    return f"- {convert.escaped(text[bullet.end() :])}" if bullet else convert.escaped(text)


def _code_lines(group: list[Line]) -> Iterator[str]:
    left = min(line.left for line in group)
    pitch = min((lower.bottom - upper.bottom for upper, lower in pairwise(group)), default=0)
    for last, line in pairwise([group[0], *group]):
        if line.bottom - last.bottom > 1.7 * pitch:
            yield ""
        yield " " * round((line.left - left) / (_CHARACTER_WIDTH * line.size or 1)) + line.text
