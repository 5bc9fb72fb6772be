"""From the characters that a PDF draws on a page to its lines and tables, in reading order."""

from __future__ import annotations

import math
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pdfplumber.page import Page
from pdfplumber.table import Table

from uams_hybrid.documents import markup

Box = tuple[float, float, float, float]  # left, top, right and bottom

_EDGES = ("x0", "top", "x1", "bottom")
_MARGIN = 0.09  # of a page's height, where running heads and page numbers stand
_FOOT = 0.25  # of a page's height; a table that ends there may go on overleaf
_CELL_GAP = 2  # font sizes, between the cells of a table without rules
_NARROW_GAP = 0.75  # the same, in a line that has a wide gap too
_FIELD_REACH = 20  # font sizes, from a label to its value
_MOST_ORDERED = 2000  # lines; a page with more is a map or a plan

Character = dict[str, Any]  # as pdfplumber gives it

BULLET = re.compile(r"[•●○◦▪■‣\x7f\uf0a7\uf0b7\uf06c]\s*")
NUMBERED = re.compile(r"[-*–] |(?:\d{1,3}|[a-h])[.)] |\d{1,3}、|[(（]\d{1,3}[)）]")
NO_MEANING = re.compile(r"\(cid:\d+\)|[\0\ufffd]|(?![\uf0a7\uf0b7\uf06c])[\uf020-\uf0ff]")

_WORD_GAP = 0.15  # of the font's size
_RAISED = 0.22  # of the font's size, for a superscript
# Ligatures, the joined forms of Arabic, and the radicals and variants that fonts give for Chinese characters.
_LOOKALIKES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2e80-\u2fdf\uf900-\ufaff]")
_RADICALS = str.maketrans(
    "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳⻁",
    "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟虎",
)
_DIRECTIONS = {"R": "R", "AL": "R", "L": "L", "EN": "N", "AN": "N", "ET": "%"}
# Numbers and Latin words within Hebrew or Arabic, in the letters of `_DIRECTIONS`.
_LEFT_TO_RIGHT = re.compile(r"L(?:[ .%]{0,3}[LN])*+|%?N(?:\.?N)*+%?(?:\.?L(?:[ .%]{0,3}[LN])*+)?")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


class Line(NamedTuple):
    text: str
    size: float = 0
    left: float = 0
    right: float = 0
    bottom: float = 0
    is_bold: bool = False
    is_code: bool = False
    is_marginal: bool = False
    is_at_foot: bool = False
    drawn: int = 0  # its place in the order of drawing
    cells: tuple[Line, ...] = ()  # its parts, if wide gaps divide it; of a table, its head's
    rows: Sequence[Sequence[str]] = ()  # if it stands for a whole table

    def as_table(self, rows: Sequence[Sequence[str]]) -> Line:
        return self._replace(text=markup.table(rows), rows=rows)


def lines_of(page: Page, entered: list[Character], page_before: list[Line]) -> list[Line]:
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
    for table in _ruled_tables(page, page_before):
        near = (it for it in characters if _is_in(it, table.bbox))
        if inside := [it for it in near if any(_is_in(it, cell) for cell in table.cells)]:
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
    if _is_oblique(character):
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


def _ruled_tables(page: Page, page_before: list[Line]) -> Iterator[Table]:
    """Yield the tables that have ruled lines. One row of boxes counts only if it may end an earlier table."""
    open_widths = {len(line.cells) for line in page_before if line.rows and line.is_at_foot}
    for table in page.find_tables():
        rows = sum(sum(cell is not None for cell in row.cells) > 1 for row in table.rows)
        filled = (any(_is_in(character, cell) for character in page.chars) for cell in table.cells[:40])
        if (rows > 1 and sum(filled) > 2) or (rows == 1 and len(table.cells) in open_widths):
            yield table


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
    left, top, right, bottom = upright.bbox
    edges = pairwise([*sorted({cell[0] for cell in upright.cells}), right])
    is_bold = "bold" in str(characters[0]["fontname"]).lower()
    columns = tuple(Line("", 0, start + 1, end - 1, is_bold=is_bold) for start, end in edges)
    is_at_foot = _is_at_foot(bottom, _turned(page.bbox, turns, page))
    place = Line(
        "", 0, left, right, top + 1, is_at_foot=is_at_foot, drawn=characters[0]["drawn"], cells=columns
    )
    filled = [row for row in rows if any(row)]
    return [place.as_table(filled)] if filled else []


def _is_at_foot(bottom: float, frame: Box) -> bool:
    return bottom > frame[3] - _FOOT * (frame[3] - frame[1])


def _rows(characters: list[Character]) -> list[list[Character]]:
    """Group the characters that are drawn one after the other on one line."""
    rows: list[list[Character]] = []
    for character in characters:
        if not rows or "is_entered" in character or not _is_level(rows[-1][-1], character):
            rows.append([])
        rows[-1].append(character)
    # LibreOffice draws a line font by font.
    return [row if _is_oblique(row[0]) else sorted(row, key=lambda it: it["x0"]) for row in rows]


def _is_level(one: Character, other: Character) -> bool:
    if _is_oblique(one) or _is_oblique(other):
        return _is_oblique(one) and _is_oblique(other)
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
    is_divided = bool(gaps) and not _is_oblique(first)
    return Line(
        text_of(characters).strip(),
        size=0 if _is_oblique(first) else sizes.most_common(1)[0][0],
        left=first["x0"],
        right=visible[-1]["x1"],
        bottom=first["bottom"],
        # The head of a table without rules is bold too, but no heading.
        is_bold=all("bold" in font.lower() for font in fonts) and not gaps,
        is_code=bool(narrow) and all(map(markup.is_monospaced, {fonts[0], *narrow})),
        is_marginal=not frame[1] + margin < first["bottom"] < frame[3] - margin + first["size"],
        is_at_foot=_is_at_foot(first["bottom"], frame),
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
    is_stamp = not (upper.size or upper.rows) or not (lower.size or lower.rows)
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
            is_marginal = all(line.is_marginal for line in run)
            yield run[0]._replace(is_marginal=is_marginal, is_at_foot=run[-1].is_at_foot).as_table(rows)


def _with_wrapped_cell(row: Line, line: Line) -> Line | None:
    """Return a row with `line` added to the cell whose text it continues, if there is one."""
    above = [cell for cell in row.cells if _overlap(cell, line)]
    is_next = line.size == row.size and 0 < line.bottom - row.bottom < 1.6 * line.size and not line.cells
    if not is_next or len(above) != 1 or above[0] is row.cells[0] or abs(above[0].left - line.left) > 1:
        return None
    whole = above[0]._replace(text=unwrapped([above[0].text, line.text]))
    return row._replace(bottom=line.bottom, cells=tuple(whole if it is above[0] else it for it in row.cells))


def _continues_table(run: list[Line], line: Line) -> bool:
    head, last = run[0], run[-1]
    # On a page with narrow margins, rows stand where running heads do.
    is_alike = (len(head.cells), last.size) == (len(line.cells), line.size)
    if head.rows or line.rows or not (last.is_marginal == line.is_marginal or is_alike):
        return False
    return 0 < line.bottom - last.bottom < 3 * line.size and bool(_columns_below(head, line))


def _columns_below(head: Line, line: Line) -> list[int]:
    """Return the column of `head` in which each cell of `line` stands; nothing if they form no table."""
    if not head.cells or head.is_code or line.is_code:
        return []
    mark = head.cells[0].text + " "
    is_list = BULLET.fullmatch(mark) or NUMBERED.fullmatch(mark) or re.fullmatch(r"\(?\w[.)] ", mark)
    found = [[at for at, above in enumerate(head.cells) if _overlap(cell, above)] for cell in line.cells]
    columns = [ats[0] for ats in found if len(ats) == 1]
    return columns if len(set(columns)) == len(line.cells) and not is_list else []


def continue_table(page_before: list[Line], page: list[Line]) -> None:
    """If a table goes on from one page to the next, give its second part the head of its first."""
    ends, starts = (
        [at for at, line in enumerate(lines) if line.cells or (line.size and not line.is_marginal)]
        for lines in (page_before, page)
    )
    if not (ends and starts):
        return
    upper, lower = page_before[ends[-1]], page[starts[0]]
    columns = _columns_below(upper, lower)
    if not (columns and upper.is_at_foot and (upper.rows or lower.rows)):
        return
    head = list(upper.rows[0]) if upper.rows else [cell.text for cell in upper.cells]
    placed = (dict(zip(columns, row, strict=True)) for row in lower.rows or [[it.text for it in lower.cells]])
    rows = [[row.get(at, "") for at in range(len(head))] for row in placed]
    if rows[0] != head and all(cell.is_bold for cell in lower.cells):
        return  # another table, with a head of its own
    page[starts[0]] = lower._replace(cells=upper.cells).as_table(rows if rows[0] == head else [head, *rows])
    if not upper.rows:
        del page_before[ends[-1]]  # only the head stood there


def _cell_below(head: Line, line: Line) -> Line:
    return next((cell for cell in line.cells if _overlap(cell, head)), Line(""))


def _is_prose(column: list[Line]) -> bool:
    """Tell whether most cells are full lines that break off in a sentence."""
    full = max(0.75 * max(cell.right - cell.left for cell in column), 12 * column[0].size)
    long = (cell.text for cell in column if cell.right - cell.left > full)
    broken_off = sum(it[-1:] not in ".。" and (it.count(" ") > 2 or not it.isascii()) for it in long)
    return 3 * broken_off > 2 * len(column)


def _is_oblique(character: Character) -> bool:
    """Tell a character that is drawn at a slant, as in a watermark."""
    along, across = map(abs, character["matrix"][:2])
    return bool(min(along, across) > 0.1 * max(along, across))


def text_of(characters: list[Character]) -> str:
    """Return the text of characters that stand from left to right."""
    pieces = []
    for last, character in pairwise([characters[0], *characters]):
        shown = NO_MEANING.sub("", character["text"])
        is_struck = "is_struck" in character and shown.strip()
        pieces += [_between(last, character), f"~~{shown}~~" if is_struck else shown]
    text = "".join(pieces)
    if not text.isascii():
        text = _in_logical_order(list(filter(None, pieces))).translate(_RADICALS).replace("\xa0", " ")
    if any("is_struck" in character for character in characters):
        text = re.sub("~~([ ^_]?)~~", r"\1", text)
    text = markup.without_raised_endings(text)
    return re.sub("[\r\n]", " ", _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def _between(last: Character, character: Character) -> str:
    """Return what only the places of two characters show: a space, or that a number is raised or lowered."""
    before, text = str(last["text"]), str(character["text"])
    if before.isspace() or text.isspace():
        return ""
    # Justified Chinese is stretched between any two characters.
    gap = character["size"] * (0.9 if min(before, text) >= "\u2e80" else _WORD_GAP)
    if character["x0"] - last["x1"] > gap or "is_entered" in character or "is_entered" in last:
        return " "
    rise = (last["bottom"] - character["bottom"]) / (max(last["size"], character["size"]) or 1)
    is_power = text.isalpha() and before.isdigit() and rise > _RAISED and character["size"] < last["size"]
    if not (text.isdigit() or text in "-−+" or is_power) or _is_oblique(character):
        return ""
    if rise > _RAISED and character["size"] <= last["size"]:
        return "^"  # or 10⁶ would read 106
    if not before.isdigit():
        return ""
    if character["size"] < 0.85 * last["size"]:
        return "_" if rise < 0 else ""
    return " " if abs(rise) > _RAISED or last["size"] < 0.85 * character["size"] else ""


def _in_logical_order(pieces: list[str]) -> str:
    """Turn Hebrew and Arabic around, which a PDF holds as they are seen. A ligature is one piece."""
    kinds = "".join(
        _DIRECTIONS.get(unicodedata.bidirectional(piece.strip("~")[:1] or "~"), " " if piece == " " else ".")
        for piece in pieces
    )
    if "R" not in kinds:
        return "".join(pieces)
    letters = kinds.strip(" .N%")
    is_right_to_left = kinds.count("R") >= kinds.count("L") or letters[0] == "R" == letters[-1]
    for start, end in map(re.Match.span, re.finditer(".+" if is_right_to_left else "R(?:[^RL]*+R)*", kinds)):
        for first, last in map(re.Match.span, _LEFT_TO_RIGHT.finditer(kinds, start, end)):
            pieces[first:last] = pieces[first:last][::-1]
        turned = "".join(pieces[start:end][::-1])
        # Some programs name a bracket by its look, and others by its meaning.
        is_mirrored = re.match(r"[^()]*\)[^()]*\([^()]*(?:\)[^()]*\([^()]*)*$", turned)
        turned = turned.translate(_MIRRORED) if is_mirrored else turned
        pieces[start:end] = [turned, *[""] * (end - start - 1)]
    return "".join(pieces)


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
