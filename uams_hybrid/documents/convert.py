"""From the bytes of a document to Markdown, and the pieces of Markdown that the parsers write.

A small file can unpack to gigabytes, so the parsers of HTML, DOCX and PDF run in a process of their own.
"""

from __future__ import annotations

import codecs
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import frontmatter, knowledge
from uams_hybrid.store.frontmatter import list_field, text_field
from uams_hybrid.text import markdown
from uams_hybrid.text.decoding import clean_text, decode, is_binary, without_codes

# A document is indexed under the write lock, for which others wait 30 s at most.
TEXT_BYTES = 5 * 2**20
MOST_SECTIONS = 20_000
PARSER_BYTES = 3 * 2**30
PARSER_SECONDS = 900.0
ENCRYPTED = "it is encrypted; save a copy without the password, and add that"

_SAMPLE = 4096
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of an encrypted DOCX
# Charsets that pages declare, and the larger ones that browsers take them for.
_WIDER_CHARSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252"}
_STARTS_A_BLOCK = re.compile(r"( *)(?=#{1,6}(?:\s|$)|```|~~~|<[!?a-zA-Z]|[=-]{2,}\s*$)")


class Content(NamedTuple):
    data: bytes
    name: str
    format: str | None  # as the name or the server has it
    charset: str | None = None


class Converted(NamedTuple):
    text: str
    title: str | None = None
    pages: int | None = None
    remarks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


def format_of(content: Content) -> str:
    """Return the document's format. Its first bytes count most, since names and servers are often wrong."""
    start = content.data[:_SAMPLE]
    if start.lstrip().startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(b"PK\x03\x04"):
        return "docx"
    if start.startswith(_OLD_OFFICE):
        raise InvalidInputError(
            "it is encrypted, or in an old Office format such as .doc; save it as DOCX without a password"
        )
    if content.format:
        return content.format
    return "html" if start.lstrip().lower().startswith((b"<!doctype html", b"<html")) else "text"


def convert(content: Content, kind: str) -> Converted:
    if not content.data:
        raise InvalidInputError("it is empty")
    if kind in (knowledge.MARKDOWN, "text"):
        _require_short(len(content.data) // 2)  # UTF-16 takes twice the room
        converted = _read_text(content, kind)
    else:
        converted = _parse_in_subprocess(content, kind)
    text = clean_text(converted.text).strip("\n")
    if not text.strip():
        advice = "; if scripts fill the page, print it to a PDF" if kind == "html" else ""
        raise InvalidInputError(f"it holds no text{advice}")
    _require_short(len(text.encode()))
    if text.count("\n") > MOST_SECTIONS and len(markdown.split(text)) > MOST_SECTIONS:
        raise InvalidInputError(f"it has over {MOST_SECTIONS:,} sections; split it")
    return converted._replace(text=text)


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
    """A ^ stands before what is raised after a number, but the 3rd is no power."""
    return re.sub(r"(?<=\d)\^(?=(?:st|nd|rd|th)\b)", "", text) if "^" in text else text


def box(*, is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:20])) + "…" * (len(numbers) > 20)


def is_monospaced(font: str) -> bool:
    return bool(re.search("mono(?!type)|courier|consol|menlo|monaco|code(?:pro)?\\b|cmtt|sftt", font, re.I))


def _read_text(content: Content, kind: str) -> Converted:
    text, remarks = decoded(content.data, content.charset)
    text = clean_text(text)
    if kind != knowledge.MARKDOWN:
        return Converted(text, remarks=remarks)
    matter = frontmatter.parse(text)
    head, body = text[: matter.body_start], text[matter.body_start :]
    if matter.fields.keys() - {"title", "tags", "tag"}:
        # Our own front matter takes its place, so the rest of it stays as a block of text.
        body = f"````yaml\n{head.strip().strip('-').strip()}\n````\n\n{body}"
    tags = list_field(matter.fields, "tags", "tag")
    return Converted(body, text_field(matter.fields, "title"), None, remarks, tags)


def _parse_in_subprocess(content: Content, kind: str) -> Converted:
    command = [sys.executable, "-P", "-m", "uams_hybrid.documents.parser"]
    command += [kind, str(PARSER_BYTES), content.charset or ""]
    try:
        done = subprocess.run(command, input=content.data, capture_output=True, timeout=PARSER_SECONDS)
        reply = json.loads(done.stdout)
    except subprocess.TimeoutExpired as error:
        raise InvalidInputError(f"reading it took over {PARSER_SECONDS:.0f} s; split it") from error
    except ValueError as error:
        raise InvalidInputError("its parser stopped; the file is too large or damaged") from error
    if "refused" in reply:
        raise InvalidInputError(reply["refused"])
    return Converted(reply["text"], reply["title"], reply["pages"], tuple(reply["remarks"]))


def _require_short(size: int) -> None:
    if size > TEXT_BYTES:
        raise InvalidInputError(f"its text is over {TEXT_BYTES >> 20} MB; split it")
