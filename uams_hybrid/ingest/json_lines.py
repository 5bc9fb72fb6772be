"""Reading JSON Lines files of memories. A fault anywhere is reported before any of the file is stored."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from uams_hybrid.decoding import clean_text
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.govern.rules import check_sizes, label, labels
from uams_hybrid.ingest.records import Record, SourceError
from uams_hybrid.store.fields import split_tags
from uams_hybrid.times import parse_time

_NOTHING = "(nothing of this file was imported)"


def parsed_lines(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and value, with numbers as the text that spells them."""
    if text.lstrip().startswith("["):
        raise SourceError(path, 1, "this is a JSON array; put each object on a line of its own")
    # Not splitlines(): JSON allows U+2028 inside a string.
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        # Files that were joined keep their byte-order marks.
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield number, json.loads(line, parse_int=str, parse_float=str, strict=False)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", "nested too deeply")
                advice = f"not valid JSON ({reason}); put one whole object on each line {_NOTHING}"
                raise SourceError(path, number, advice) from error


def read_records(path: Path, lines: Iterable[tuple[int, Any]]) -> list[Record]:
    records = []
    for number, fields in lines:
        try:
            records.append(_record(number, fields))
        except InvalidInputError as error:
            raise SourceError(path, number, f"{error} {_NOTHING}") from error
    return records


def _record(number: int, given: object) -> Record:
    fields = {key.strip().lower(): v for key, v in given.items()} | given if isinstance(given, dict) else {}
    text = fields.get("text")
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError('each line must be an object with some "text"')
    tags = fields.get("tags") or []
    if not isinstance(tags, str | list) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidInputError('"tags" must be a list of strings')
    tags = labels(split_tags(tags) if isinstance(tags, str) else tags)
    named = {key: _label(fields, key) for key in ("id", "title", "time", "session")}
    check_sizes(text, [*named.items(), *(("tag", tag) for tag in tags)])
    time = parse_time(named["time"], '"time"')
    return Record(number, clean_text(text), named["id"], named["title"], time, named["session"], tags)


def _label(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is not None and not isinstance(value, str):
        raise InvalidInputError(f'"{key}" must be a string or a number')
    return label(value)
