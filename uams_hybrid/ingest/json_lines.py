"""Reading JSON Lines files of memories. A fault anywhere is reported before anything is stored."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.decoding import clean_text, decode
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.govern.rules import check_sizes, label, labels
from uams_hybrid.times import parse_time


class Line(NamedTuple):
    number: int
    text: str
    external_id: str | None
    title: str | None
    time: datetime | None
    session: str | None
    tags: tuple[str, ...]


def read_lines(path: Path) -> Iterator[Line]:
    try:
        text, _ = decode(path.read_bytes())
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}; give a JSON Lines file") from error
    if text.lstrip().startswith("["):
        raise InvalidInputError(f"{path}, line 1: this is a JSON array; put each object on a line of its own")
    # Not splitlines(): JSON allows U+2028 inside a string.
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        if line.strip():
            try:
                yield _line(number, line)
            except InvalidInputError as error:
                raise InvalidInputError(f"{path}, line {number}: {error} (nothing was imported)") from error


def _line(number: int, line: str) -> Line:
    try:
        record = json.loads(line, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "nested too deeply")
        raise InvalidInputError(f"not valid JSON ({reason}); put one whole object on each line") from error
    text = record.get("text") if isinstance(record, dict) else None
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError('each line must be an object with some "text"')
    tags = record.get("tags") or []
    if not isinstance(tags, str | list) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidInputError('"tags" must be a list of strings')
    named = {key: _label(record, key) for key in ("id", "title", "time", "session")}
    check_sizes(text, [*named.items(), *(("tag", tag) for tag in labels(tags))])
    time = parse_time(named["time"], '"time"')
    return Line(number, clean_text(text), named["id"], named["title"], time, named["session"], labels(tags))


def _label(record: dict[str, Any], key: str) -> str | None:
    value = record.get(key)
    if value is not None and not isinstance(value, str):
        raise InvalidInputError(f'"{key}" must be a string or a number')
    return label(value)
