"""Reading JSON a value at a time, and memories from JSON Lines. One bad line keeps its whole file out."""

from __future__ import annotations

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from uams_hybrid.changes.rules import check_sizes, public_label, public_labels
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports.records import SKIPPED, Record, SourceError, SourceFile
from uams_hybrid.privacy.spans import PRIVATE, remark_on_private, without_private_turns
from uams_hybrid.store.files import MAX_LINE_BYTES
from uams_hybrid.store.frontmatter import split_tags
from uams_hybrid.text.decoding import clean_text, decode, decode_exactly
from uams_hybrid.times import parse_time

_NOTHING = "(nothing of this file was imported)"
_CHUNK = 2**18
_LONGEST_VALUE = 2**29  # characters
# A fault this near the end of what was read may be only a cut through `false` or an escape.
_LONGEST_TOKEN = 16
# Numbers are kept as text, so that an id such as 1.10 does not become 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
# What may stand between objects: commas, byte order marks of joined files, comments and code fences.
_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|(?://|#|```).*)*+")


class JsonError(SourceError):
    def __init__(self, path: Path, line: int, cause: str, advice: str) -> None:
        super().__init__(path, line, f"{advice} {_NOTHING}")
        self.cause = cause


class EndlessLineError(SourceError):
    pass


def parsed_lines(
    path: Path, text: str, more: Callable[[int], str] = lambda length: ""
) -> Iterator[tuple[int, Any]]:
    """Yield each object with the line where it starts. They may span lines, or stand in one array.

    `more` gives the text that follows, so that a huge file is held only an object at a time.
    """
    text = text if "\n" in text else text.replace("\r", "\n")
    at, number, is_first, is_open = 0, 1, True, False
    while True:
        start = _after_gap(text, at)
        line = number + text.count("\n", at, start)
        if text.startswith("]" if is_open else "[", start) and (is_open or is_first):
            at, number, is_first, is_open = start + 1, line, False, not is_open
            continue
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            fault, place = getattr(error, "msg", "nested too deeply"), getattr(error, "pos", start)
            may_go_on = fault.startswith("Unterminated") or place > len(text) - _LONGEST_TOKEN
            if len(text) - at > _LONGEST_VALUE:
                fault = f"one object is over {_LONGEST_VALUE >> 20} MB"
            elif may_go_on and (following := more(max(len(text) - at, _CHUNK))):
                text, at = text[at:] + following, 0
                continue
            if start < len(text):
                cause = _cause(text, start, place, line, fault)
                advice = f"not valid JSON ({cause}); mend that, so that each memory is one whole object"
                raise JsonError(path, line, cause, advice) from error
            if is_open:
                advice = "the array is cut off here; copy the file again"
                raise JsonError(path, number, "its array is not closed", advice) from error
            return
        yield line, value
        at, number, is_first = end, line + text.count("\n", start, end), False


def as_text(file: IO[bytes]) -> tuple[IO[str], str | None]:
    """Return a stream in the encoding that its start shows, and a remark if that is a guess."""
    start = file.read(_CHUNK)
    file.seek(0)
    return io.TextIOWrapper(file, decode_exactly(start)[1], "replace"), decode(start)[1]


def whole_lines(path: Path, torn: list[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Stream the objects of a log, which may be huge. The numbers of broken lines are added to `torn`."""
    with path.open("rb") as file:
        for number, text in enumerate(_lines_of(path, file), 1):
            if len(text) > MAX_LINE_BYTES:
                raise EndlessLineError(path, number, f"it is over {MAX_LINE_BYTES >> 20} MB; remove it")
            try:
                line = json.loads(text.lstrip("\ufeff")) if text.strip() else {}
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict):
                yield number, line
            else:
                torn.append(number)


def read_records(path: Path, lines: Iterable[tuple[int, Any]]) -> list[Record]:
    records = []
    for number, fields in lines:
        try:
            records.append(_record(number, fields))
        except InvalidInputError as error:
            raise SourceError(path, number, error.message + f" {_NOTHING}") from error
    return records


def drop_private(file: SourceFile) -> None:
    """Take the private spans out of a file's records. In a conversation, a span may end in a later line."""
    sessions = defaultdict(list)
    for at, record in enumerate(file.records):
        sessions[record.session or at].append(at)
        file.remark(record.line, SKIPPED, remark_on_private(record.text))
    for places in sessions.values():
        texts = without_private_turns([file.records[at].text for at in places])
        for at, text in zip(places, texts, strict=True):
            file.records[at] = file.records[at]._replace(text=text)
    file.records = [record for record in file.records if record.text.strip() not in ("", PRIVATE)]


def _lines_of(path: Path, file: BinaryIO) -> Iterator[str]:
    if path.suffix.lower() != ".zst":
        with as_text(file)[0] as text:
            yield from iter(partial(text.readline, MAX_LINE_BYTES + 1), "")
        return
    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    try:
        text = io.TextIOWrapper(stream, "utf-8", "replace")
        yield from iter(partial(text.readline, MAX_LINE_BYTES + 1), "")
    except zstandard.ZstdError as error:
        raise SourceError(path, None, "it is not whole zstd data; copy it again") from error


def _cause(text: str, start: int, place: int, line: int, fault: str) -> str:
    """Word the fault at `place` in the value that begins at `start`, on `line`."""
    before = text[start:place].rstrip()
    if before.endswith(",") and text.startswith(("}", "]"), place):
        fault, place = "a comma before a closing bracket", start + len(before) - 1
    elif re.fullmatch(r"[\w.+-]*\s*", text[place:]) or fault.startswith("Unterminated"):
        return "it is cut off"
    below = text.count("\n", start, place)
    where = f"on line {line + below}" if below else f"at character {place - start + 1:,} of the object"
    return f"{fault.removesuffix(' at')} {where}"


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _record(number: int, given: object) -> Record:
    fields = {key.strip().lower(): v for key, v in given.items()} | given if isinstance(given, dict) else {}
    text = fields.get("text")
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError('each line must be an object with some "text"')
    tags = fields.get("tags") or []
    if not isinstance(tags, str | list) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidInputError('"tags" must be a list of strings')
    tags = public_labels(split_tags(tags) if isinstance(tags, str) else tags)
    named = {key: _label(fields, key) for key in ("id", "title", "time", "session")}
    check_sizes(text, [*named.items(), *(("tag", tag) for tag in tags)])
    time = parse_time(named["time"], '"time"')
    return Record(number, clean_text(text), named["id"], named["title"], time, named["session"], tags)


def _label(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is not None and not isinstance(value, str):
        raise InvalidInputError(f'"{key}" must be a string or a number')
    return public_label(value)
