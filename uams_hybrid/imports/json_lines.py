"""Reading JSON Lines files of memories. A fault anywhere is reported before any of the file is stored."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from uams_hybrid.changes.rules import check_sizes, public_label, public_labels
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports.records import SKIPPED, Record, SourceError, SourceFile
from uams_hybrid.privacy.spans import PRIVATE, remark_on_private, without_private_turns
from uams_hybrid.store.frontmatter import split_tags
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import parse_time

_NOTHING = "(nothing of this file was imported)"
# Numbers are kept as text, so that an id such as 1.10 does not become 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
# What may stand between objects: commas, byte order marks of joined files, comments and code fences.
_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|(?://|#|```).*)*+")


def parsed_lines(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each object with the line where it starts. They may span lines, or stand in one array."""
    text = text if "\n" in text else text.replace("\r", "\n")
    at = _after_gap(text, 0)
    if is_open := text.startswith("[", at):
        at = _after_gap(text, at + 1)
    number, counted_to = 1, 0
    while at < len(text):
        if is_open and text[at] == "]":
            is_open, at = False, _after_gap(text, at + 1)
            continue
        number, counted_to = number + text.count("\n", counted_to, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "nested too deeply")
            advice = f"not valid JSON ({reason}); put one whole object on each line {_NOTHING}"
            raise SourceError(path, number, advice) from error
        yield number, value
        at = _after_gap(text, end)
    if is_open:
        raise SourceError(path, number, f"the array is cut off here; copy the file again {_NOTHING}")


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
