"""From the characters on a PDF's pages to lines and tables, in the order in which they were drawn."""

from __future__ import annotations

import io
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page
from pdfplumber.pdf import PDF
from pdfplumber.utils.exceptions import PdfminerException

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.knowledge import markup
from uams_hybrid.knowledge.converting import Converted
from uams_hybrid.knowledge.layout import Line, to_markdown, unwrapped

Character = dict[str, Any]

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
    return Converted(to_markdown(pages), None, len(pages), tuple(remarks))


def _opened(data: bytes) -> PDF:
    try:
        return pdfplumber.open(io.BytesIO(data))
    except PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise InvalidInputError(
                "it is encrypted; save a copy without the password, and add that"
            ) from error
        raise


def _is_picture(page: Page, *, has_text: bool) -> bool:
    covered = sum(image["width"] * image["height"] for image in page.images)
    return bool(covered > (0.4 if has_text else 0.1) * page.width * page.height)


def _lines(page: Page) -> list[Line]:
    """Writers draw text in reading order, column by column, so the order of drawing beats any geometry."""
    tables = _tables(page)
    parts: list[list[Character] | int] = []
    in_cells: dict[tuple[float, ...], list[Character]] = {}
    for character in _without_doubles(page.chars):
        holder = next((at for at, table in enumerate(tables) if _is_in(character, table.bbox)), None)
        cell = holder is not None and next((c for c in tables[holder].cells if _is_in(character, c)), None)
        if holder is not None and cell:
            in_cells.setdefault(cell, []).append(character)
            if holder not in parts:
                parts.append(holder)
        elif parts and isinstance(parts[-1], list) and _continues(parts[-1][-1], character):
            parts[-1].append(character)
        else:
            parts.append([character])
    lines = []
    for part in parts:
        if isinstance(part, int):
            rows = [[_cell_text(in_cells.get(cell, [])) for cell in row.cells] for row in tables[part].rows]
            if filled := [row for row in rows if any(row)]:
                lines.append(Line(markup.table(filled), is_table=True))
        elif _text(part).strip():
            lines.append(_line(_from_the_left(part), page))
    return lines


def _tables(page: Page) -> list[Any]:
    """Return the tables that have rules. A frame around a paragraph or a page is none."""
    return [
        table
        for table in page.find_tables()
        if sum(sum(cell is not None for cell in row.cells) > 1 for row in table.rows) > 1
        and sum(any(_is_in(character, cell) for character in page.chars) for cell in table.cells[:40]) > 2
    ]


def _is_in(character: Character, box: tuple[float, ...]) -> bool:
    x, y = (character["x0"] + character["x1"]) / 2, (character["top"] + character["bottom"]) / 2
    return bool(box[0] <= x < box[2] and box[1] <= y < box[3])


def _without_doubles(characters: list[Character]) -> list[Character]:
    """Some writers make text bold by drawing it again, a hair to the side."""
    places: dict[tuple[str, int], list[float]] = {}
    kept = []
    for character in characters:
        earlier = places.setdefault((character["text"], round(character["top"])), [])
        if all(abs(character["x0"] - x) > character["width"] / 4 for x in earlier):
            kept.append(character)
            earlier.append(character["x0"])
    return kept


def _is_turned(character: Character) -> bool:
    along, across = character["matrix"][:2]
    return bool(abs(across) > 0.1 * abs(along))


def _continues(last: Character, character: Character) -> bool:
    if _is_turned(last) or _is_turned(character):
        return _is_turned(last) and _is_turned(character)
    return bool(abs(character["bottom"] - last["bottom"]) < 0.6 * max(last["size"], character["size"]))


def _from_the_left(line: list[Character]) -> list[Character]:
    """LibreOffice draws a line font by font."""
    return line if _is_turned(line[0]) else sorted(line, key=lambda character: character["x0"])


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
        if not (lines and _continues(lines[-1][-1], character)):
            lines.append([])
        lines[-1].append(character)
    return unwrapped([_text(_from_the_left(line)).strip() for line in lines])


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
        size=0 if _is_turned(first) else sizes.most_common(1)[0][0],
        left=first["x0"],
        right=visible[-1]["x1"],
        bottom=first["bottom"],
        is_bold=all("bold" in font.lower() for font in fonts) and not has_columns,
        is_code=bool(narrow) and all(map(markup.is_monospaced, {fonts[0], *narrow})),
        is_marginal=not page.bbox[1] + margin < first["bottom"] < page.bbox[3] - margin + first["size"],
    )
