"""From the characters that a PDF draws on a page to its lines and tables, in reading order."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pdfplumber.page import Page
from pdfplumber.table import Table

from uams_hybrid.documents import convert
from uams_hybrid.documents.pdf_text import BULLET, NUMBERED, Character, is_oblique, text_of, unwrapped

Box = tuple[float, float, float, float]  # left, top, right and bottom

_EDGES = ("x0", "top", "x1", "bottom")
_MARGIN = 0.09  # of a page's height, where running heads and page numbers stand
_CELL_GAP = 2  # font sizes, between the cells of a table without rules
_NARROW_GAP = 0.75  # the same, in a line that has a wide gap too
_FIELD_REACH = 20  # font sizes, from a label to its value
_MOST_ORDERED = 2000  # lines; a page with more is a map or a plan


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
    drawn: int = 0  # its place in the order of drawing
    cells: tuple[Line, ...] = ()  # its parts, if wide gaps divide it


def lines_of(page: Page, entered: list[Character]) -> list[Line]:
    """Read a page with what was `entered` on it. Text in each direction is read by itself, the most first."""
    characters = [character | {"turns": _turns_of(character)} for character in _without_overprint(page.chars)]
    _mark_struck(characters, page)
    turns = Counter(character["turns"] for character in characters) or Counter([0])
    size = statistics.median([_upright(character, page)["size"] for character in characters[::20]] or [10])
    usual = {"turns": turns.most_common(1)[0][0], "size": size, "fontname": "", "matrix": (1, 0)}
    characters += [usual | value for value in entered]
    for number, character in enumerate(characters):
        character["drawn"] = number
    loose: dict[int, list[Character]] = defaultdict(list)
    tables: dict[int, list[Line]] = defaultdict(list)
    for table in _ruled_tables(page):
        inside = [
            it for it in characters if _is_in(it, table.bbox) and any(_is_in(it, c) for c in table.cells)
        ]
        if inside:
            own = Counter(character["turns"] for character in inside).most_common(1)[0][0]
            tables[own] += _table(table, inside, own)
            taken = set(map(id, inside))
            characters = [character for character in characters if id(character) not in taken]
    for character in characters:
        loose[character["turns"]].append(_upright(character, page))
    lines = []
    for rank, (turn, _) in enumerate(turns.most_common()):
        frame = _turned(page.bbox, turn, page)
        drawn = [_line(row, frame) for row in _with_values(_rows(loose[turn])) if text_of(row).strip()]
        drawn = sorted(drawn + tables[turn], key=lambda line: line.drawn)
        ordered = _with_plain_tables(_in_reading_order(drawn, frame))
        # A stamp along the edge is no heading, however large.
        lines += [line._replace(size=0, is_code=False) if rank else line for line in ordered]
    return lines


def _mark_struck(characters: list[Character], page: Page) -> None:
    """Note the characters that are crossed out. A rule that only passes through a text is longer than it."""
    by_height: dict[int, list[Character]] = defaultdict(list)
    for character in (it for it in characters if not it["turns"]):
        baseline = character["bottom"] + character["y0"] - character["matrix"][5]
        middle, reach = baseline - 0.3 * character["size"], min(0.13 * character["size"], 5)
        for height in range(round(middle - reach), round(middle + reach) + 1):
            by_height[height].append(character)
    for stroke in (it for it in (*page.lines, *page.rects) if it["height"] < 2 < it["width"]):
        level = by_height.get(round(stroke["top"] + stroke["height"] / 2), ())
        crossed = [it for it in level if stroke["x0"] < (it["x0"] + it["x1"]) / 2 < stroke["x1"]]
        if sum(it["x1"] - it["x0"] for it in crossed) > 0.75 * stroke["width"]:
            for character in crossed:
                character["is_struck"] = True


def _turns_of(character: Character) -> int:
    """Return by how many quarter turns to the left a character is drawn."""
    along, across = character["matrix"][:2]
    if is_oblique(character):
        return 0
    return (round(math.atan2(across, along) * 2 / math.pi) + 2 * bool(max(character["adv"], along) < 0)) % 4


def _turned(box: tuple[float, ...], turns: int, page: Page) -> Box:
    left, top, right, bottom = box
    height, width = page.height, page.width
    for _ in range(turns):
        left, top, right, bottom, height, width = height - bottom, left, height - top, right, width, height
    return left, top, right, bottom


def _upright(character: Character, page: Page) -> Character:
    if not (character["turns"] or "is_entered" in character):
        return character
    left, top, right, bottom = _turned(tuple(character[edge] for edge in _EDGES), character["turns"], page)
    size = character["size"] if "is_entered" in character else bottom - top
    # The text of a tall field starts at its top.
    bottom = top + (min(bottom - top, 2 * size) + size) / 2
    return character | {"x0": left, "top": bottom - size, "x1": right, "bottom": bottom, "size": size}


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


def _ruled_tables(page: Page) -> list[Table]:
    """Return the tables that have ruled lines. A frame around a paragraph or a page is none."""
    return [
        table
        for table in page.find_tables()
        if sum(sum(cell is not None for cell in row.cells) > 1 for row in table.rows) > 1
        and sum(any(_is_in(character, cell) for character in page.chars) for cell in table.cells[:40]) > 2
    ]


def _table(table: Table, characters: list[Character], turns: int) -> list[Line]:
    """Return a table as one line, or nothing if it is empty."""
    page = table.page
    in_cells: dict[Any, list[Character]] = defaultdict(list)
    for character in characters:
        cell = next(cell for cell in table.cells if _is_in(character, cell))
        in_cells[_turned(cell, turns, page)].append(_upright(character, page))
    upright = Table(page, [_turned(cell, turns, page) for cell in table.cells])
    rows = [
        [unwrapped([text_of(line).strip() for line in _rows(in_cells[cell])]) for cell in row.cells]
        for row in upright.rows
    ]
    left, top, right, _ = upright.bbox
    filled = [row for row in rows if any(row)]
    place = Line("", 0, left, right, top + 1, is_table=True, drawn=characters[0]["drawn"])
    return [place._replace(text=convert.table(filled))] if filled else []


def _rows(characters: list[Character]) -> list[list[Character]]:
    """Group the characters that are drawn one after the other on one line."""
    rows: list[list[Character]] = []
    for character in characters:
        if not rows or "is_entered" in character or not _is_level(rows[-1][-1], character):
            rows.append([])
        rows[-1].append(character)
    # LibreOffice draws a line font by font.
    return [row if is_oblique(row[0]) else sorted(row, key=lambda it: it["x0"]) for row in rows]


def _is_level(one: Character, other: Character) -> bool:
    if is_oblique(one) or is_oblique(other):
        return is_oblique(one) and is_oblique(other)
    return bool(abs(other["bottom"] - one["bottom"]) < 0.6 * max(one["size"], other["size"]))


def _with_values(rows: list[list[Character]]) -> list[list[Character]]:
    """Move what was filled in later, as a form's field or as a lone line after a colon, beside its label."""
    kept: list[list[Character]] = []
    for at, row in enumerate(rows):
        first, is_entered = row[0], "is_entered" in row[0]
        is_lone = not any(
            abs(other[0]["x0"] - first["x0"]) < 2 * first["size"] > abs(other[0]["bottom"] - first["bottom"])
            for other in (*rows[max(at - 1, 0) : at], *rows[at + 1 : at + 2])
        )
        labels = [
            (max(other[0]["x0"] - row[-1]["x1"], first["x0"] - other[-1]["x1"]), number)
            for number, other in enumerate(kept if is_entered or (is_lone and at < _MOST_ORDERED) else ())
            if _is_level(other[0], first) and (is_entered or _is_label_of(other, first))
        ]
        if labels and min(labels)[0] < _FIELD_REACH * first["size"]:
            label = kept[min(labels)[1]]
            label[:] = sorted([*label, *row], key=lambda character: character["x0"])
        else:
            kept.append(row)
    return kept


def _is_label_of(row: list[Character], value: Character) -> bool:
    return bool(row[0]["x0"] < value["x0"] and text_of(row).rstrip(" _.").endswith((":", "：")))


def _line(characters: list[Character], frame: Box) -> Line:
    visible = [character for character in characters if character["text"].strip()] or characters
    fonts = [str(character["fontname"]) for character in visible]
    narrow = [font for font, character in zip(fonts, visible, strict=True) if character["text"].isascii()]
    gaps = [b["x0"] for a, b in pairwise(visible) if b["x0"] - a["x1"] > _CELL_GAP * a["size"] > 0]
    narrow_gaps = (b["x0"] for a, b in pairwise(visible) if b["x0"] - a["x1"] > _NARROW_GAP * a["size"] > 0)
    gaps = list(narrow_gaps) if gaps else []
    parts = groupby(characters, lambda character: sum(character["x0"] >= gap for gap in gaps))
    first, margin = visible[0], _MARGIN * (frame[3] - frame[1])
    sizes = Counter(round(character["size"] * 2) / 2 for character in visible)  # to half a point
    is_divided = bool(gaps) and not is_oblique(first)
    return Line(
        text_of(characters).strip(),
        size=0 if is_oblique(first) else sizes.most_common(1)[0][0],
        left=first["x0"],
        right=visible[-1]["x1"],
        bottom=first["bottom"],
        # The head of a table without rules is bold too, but no heading.
        is_bold=all("bold" in font.lower() for font in fonts) and not gaps,
        is_code=bool(narrow) and all(map(convert.is_monospaced, {fonts[0], *narrow})),
        is_marginal=not frame[1] + margin < first["bottom"] < frame[3] - margin + first["size"],
        drawn=min(character["drawn"] for character in characters),
        cells=tuple(_line(list(part), frame) for _, part in parts) if is_divided else (),
    )


def _overlap(one: Line, other: Line) -> bool:
    return one.left < other.right and other.left < one.right


def _in_reading_order(lines: list[Line], frame: Box) -> list[Line]:
    """Keep the order of drawing, which follows the columns, but let no line precede one that is above it."""
    if len(lines) > _MOST_ORDERED:
        return lines
    # A foot that is drawn first would pull the column above it to the front.
    middle = (frame[1] + frame[3]) / 2
    waiting = sorted(lines, key=lambda line: line.is_marginal and line.bottom > middle)
    ordered: list[Line] = []
    held: list[Line] = []
    while waiting or held:
        line = held.pop() if held else waiting.pop(0)
        if (at := next((at for at, other in enumerate(waiting) if _is_above(other, line)), None)) is None:
            ordered.append(line)
        else:
            held += [line, waiting.pop(at)]
    return ordered


def _is_above(upper: Line, lower: Line) -> bool:
    is_stamp = not (upper.size or upper.is_table) or not (lower.size or lower.is_table)
    return upper.bottom < lower.bottom - lower.size / 2 and _overlap(upper, lower) and not is_stamp


def _with_plain_tables(lines: list[Line]) -> Iterator[Line]:
    """Make a table of each run of lines whose wide gaps stand below one another."""
    runs: list[list[Line]] = []
    for line in lines:
        if runs and len(runs[-1]) > 1 and (row := _with_wrapped_cell(runs[-1][-1], line)):
            runs[-1][-1] = row
            continue
        if not (runs and _continues_table(runs[-1], line)):
            runs.append([])
        runs[-1].append(line)
    for run in runs:
        columns = [[_cell_below(head, line) for line in run] for head in run[0].cells]
        if len(run) == 1:
            yield run[0]
        elif len(run) > 3 and all(map(_is_prose, columns)):  # drawn across the columns, row by row
            yield from (cell for column in columns for cell in column if cell.text)
        else:
            rows = [[cell.text for cell in row] for row in zip(*columns, strict=True)]
            yield run[0]._replace(text=convert.table(rows), is_table=True)


def _with_wrapped_cell(row: Line, line: Line) -> Line | None:
    """Return a row with `line` added to the cell whose text it continues, if there is one."""
    above = [cell for cell in row.cells if _overlap(cell, line)]
    is_next = line.size == row.size and 0 < line.bottom - row.bottom < 1.6 * line.size and not line.cells
    if not is_next or len(above) != 1 or above[0] is row.cells[0] or abs(above[0].left - line.left) > 1:
        return None
    whole = above[0]._replace(text=unwrapped([above[0].text, line.text]))
    return row._replace(bottom=line.bottom, cells=tuple(whole if it is above[0] else it for it in row.cells))


def _continues_table(run: list[Line], line: Line) -> bool:
    head = run[0]
    if (
        not (head.cells and line.cells)
        or head.is_code
        or line.is_code
        or head.is_marginal != line.is_marginal
    ):
        return False
    mark = head.cells[0].text + " "
    is_list = BULLET.fullmatch(mark) or NUMBERED.fullmatch(mark) or re.fullmatch(r"\(?\w[.)] ", mark)
    columns = [[at for at, above in enumerate(head.cells) if _overlap(cell, above)] for cell in line.cells]
    is_aligned = all(len(found) == 1 for found in columns) and len({found[0] for found in columns}) == len(
        columns
    )
    return is_aligned and not is_list and 0 < line.bottom - run[-1].bottom < 3 * line.size


def _cell_below(head: Line, line: Line) -> Line:
    return next((cell for cell in line.cells if _overlap(cell, head)), Line(""))


def _is_prose(column: list[Line]) -> bool:
    """Tell whether most cells are full lines that break off in a sentence."""
    full = max(0.75 * max(cell.right - cell.left for cell in column), 12 * column[0].size)
    long = (cell.text for cell in column if cell.right - cell.left > full)
    broken_off = [
        text for text in long if text[-1:] not in ".。" and (text.count(" ") > 2 or not text.isascii())
    ]
    return 3 * len(broken_off) > 2 * len(column)
