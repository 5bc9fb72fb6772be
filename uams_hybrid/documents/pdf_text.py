"""From the characters on one line of a PDF to text, and from such lines to a paragraph."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from uams_hybrid.documents.convert import without_raised_endings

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
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


def is_oblique(character: Character) -> bool:
    """Tell a character that is drawn at a slant, as in a watermark."""
    along, across = map(abs, character["matrix"][:2])
    return bool(min(along, across) > 0.1 * max(along, across))


def text_of(characters: list[Character]) -> str:
    """Return the text of characters that stand from left to right."""
    pieces = []
    for last, character in pairwise([characters[0], *characters]):
        shown = NO_MEANING.sub("", character["text"])
        pieces += [
            _between(last, character),
            f"~~{shown}~~" if "is_struck" in character and shown.strip() else shown,
        ]
    text = "".join(pieces)
    if not text.isascii():
        text = _in_logical_order(list(filter(None, pieces))).translate(_RADICALS).replace("\xa0", " ")
    if any("is_struck" in character for character in characters):
        text = re.sub("~~([ ^_]?)~~", r"\1", text)
    text = without_raised_endings(text)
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
    if not (text.isdigit() or text in "-−+" or is_power) or is_oblique(character):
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
    is_right_to_left = kinds.count("R") >= kinds.count("L") or (
        kinds.strip(" .N%")[-1] == "R" == kinds.strip(" .N%")[0]
    )
    for start, end in (
        [(0, len(kinds))] if is_right_to_left else [m.span() for m in re.finditer("R(?:[^RL]*+R)*", kinds)]
    ):
        # Numbers and Latin words within it run from left to right.
        for run in re.finditer(
            r"L(?:[ .%]{0,3}[LN])*+|%?N(?:\.?N)*+%?(?:\.?L(?:[ .%]{0,3}[LN])*+)?", kinds[start:end]
        ):
            first, last = start + run.start(), start + run.end()
            pieces[first:last] = pieces[first:last][::-1]
        turned = "".join(pieces[start:end][::-1])
        # Some programs name a bracket by its look, and others by its meaning.
        is_mirrored = re.match(r"[^()]*\)[^()]*\([^()]*(?:\)[^()]*\([^()]*)*$", turned)
        pieces[start:end] = [
            turned.translate(_MIRRORED) if is_mirrored else turned,
            *[""] * (end - start - 1),
        ]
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
