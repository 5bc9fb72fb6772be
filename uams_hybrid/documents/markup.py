"""What the parsers of all formats share: their result, and the pieces of Markdown that they write."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.text.decoding import decode, is_binary, without_codes

ENCRYPTED = "it is encrypted; save a copy without the password, and add that"

_SAMPLE = 4096  # characters
# Charsets that pages declare, and the larger ones that browsers take them for.
_WIDER_CHARSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252"}
_STARTS_A_BLOCK = re.compile(r"( *)(?=#{1,6}(?:\s|$)|```|~~~|<[!?a-zA-Z]|[=-]{2,}\s*$)")
_SYMBOL_FONT = re.compile(r"(?:^|\+)(Symbol|Webdings|Wingdings)(?![a-z]) ?([23])?")


class Converted(NamedTuple):
    text: str
    title: str | None = None
    pages: int | None = None
    remarks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


def decoded(data: bytes, charset: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the text, and a remark if its encoding was guessed. A declared `charset` beats only a guess."""
    text, remark = decode(data)
    if remark and charset:
        with suppress(LookupError, ValueError):
            name = codecs.lookup(charset).name
            text, remark = data.decode(_WIDER_CHARSETS.get(name, name)), None
    if is_binary(text[:_SAMPLE]) or (remark and "\0" in text[:_SAMPLE]):
        raise InvalidInputError("it is not Markdown, text, HTML, PDF or DOCX; convert it to one of them")
    return without_codes(text), (f"it {remark}",) if remark else ()


def escaped(line: str) -> str:
    """Escape a line of a document's text that would pass for a heading, a fence or a page mark."""
    start = _STARTS_A_BLOCK.match(line)
    return f"{start[1]}\\{line[start.end() :]}" if start else line


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:]))


def without_raised_endings(text: str) -> str:
    """Turn `3^rd` into `3rd`: it was raised like a power, but is none."""
    return re.sub(r"(?<=\d)\^(?=(?:st|nd|rd|th)\b)", "", text) if "^" in text else text


def box(*, is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:20])) + "…" * (len(numbers) > 20)


def is_monospaced(font: str) -> bool:
    return bool(re.search("mono(?!type)|courier|consol|menlo|monaco|code(?:pro)?\\b|cmtt|sftt", font, re.I))


def as_drawn(text: str, font: str, *, is_decoded: bool = False) -> str:
    """Return what `text` shows in `font`, since Symbol and Wingdings draw other signs than their codes name.

    If the text `is_decoded`, as a PDF's is, a letter in Symbol is already the one that is meant.
    """
    if not (found := _SYMBOL_FONT.search(font)):
        return text
    from mammoth.docx.dingbats import dingbats

    name = " ".join(filter(None, found.groups()))
    codes = "[\uf021-\uf0ff]" if is_decoded and name == "Symbol" else "[!-\xff\uf021-\uf0ff]"
    return re.sub(codes, lambda code: chr(dingbats.get((name, ord(code[0]) & 0xFF), ord(code[0]))), text)
