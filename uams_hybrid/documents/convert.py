"""From the bytes of a document to Markdown.

A small file can unpack to gigabytes, so HTML, DOCX and PDF are parsed in a process that runs this module.
"""

from __future__ import annotations

import json
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from typing import NamedTuple

from uams_hybrid.documents.markup import Converted, decoded
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import how_to_install
from uams_hybrid.store import frontmatter, knowledge
from uams_hybrid.store.frontmatter import tags_field, text_field
from uams_hybrid.text.decoding import clean_text

# A document is indexed under the write lock, for which others wait 30 s at most.
TEXT_BYTES = 5 * 2**20
MOST_SECTIONS = 20_000
PARSER_BYTES = 3 * 2**30
PARSER_SECONDS = 900.0

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of an encrypted DOCX


class Content(NamedTuple):
    data: bytes
    name: str
    format: str | None  # as the name or the server has it
    charset: str | None = None


def format_of(content: Content) -> str:
    """Return the document's format. Its first bytes count most, since names and servers are often wrong."""
    start = content.data[:4096]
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
    from uams_hybrid.text import markdown  # the parser's process starts sooner without it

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
    tags = tags_field(matter.fields)
    return Converted(body, text_field(matter.fields, "title"), None, remarks, tags)


def _parse_in_subprocess(content: Content, kind: str) -> Converted:
    command = [sys.executable, "-P", "-m", "uams_hybrid.documents.convert"]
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


def parse(kind: str, data: bytes, charset: str | None = None) -> Converted:
    try:
        if kind == "pdf":
            from uams_hybrid.documents.pdf import read_pdf

            return read_pdf(data)
        if kind == "docx":
            from uams_hybrid.documents.word import read_docx

            return read_docx(data)
        from uams_hybrid.documents.html import read_html

        return read_html(data, charset)
    except InvalidInputError:
        raise
    except ImportError as error:
        raise InvalidInputError(
            f"reading {kind.upper()} needs an extra; {how_to_install('documents')}"
        ) from error
    except Exception as error:  # parsers raise anything on a damaged file, and wrap each other's errors
        if isinstance(error, MemoryError | RecursionError) or isinstance(error.__context__, MemoryError):
            raise InvalidInputError("it is too large or too deeply nested to read; split it") from error
        reason = f"it is damaged, or no {kind.upper()} file; open it and save it again"
        raise InvalidInputError(reason) from error


def _main(kind: str, memory_bytes: str, charset: str) -> None:
    """Parse the bytes on standard input, and print one JSON object."""
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses, as does a lower limit that is set already
            resource.setrlimit(resource.RLIMIT_AS, (int(memory_bytes), int(memory_bytes)))
    try:
        with redirect_stdout(sys.stderr):
            reply = parse(kind, sys.stdin.buffer.read(), charset or None)._asdict()
    except InvalidInputError as error:
        reply = {"refused": error.message}
    print(json.dumps(reply))


if __name__ == "__main__":
    _main(*sys.argv[1:])
