"""JOINED"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.changes.rules import check_sizes, label
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.search.search import MAX_QUERY_LENGTH
from uams_hybrid.text.decoding import decode
from uams_hybrid.times import parse_time, with_zone

# JOINED: Labelled data, whatever files it was read from.


class Item(NamedTuple):
    """One memory. The fields are the keys that `uams import` reads."""

    id: str
    text: str
    title: str | None = None
    time: datetime | None = None
    session: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def whole_text(self) -> str:
        return f"{self.title} {self.text}" if self.title else self.text


class Question(NamedTuple):
    text: str
    relevant: dict[str, int]  # memory id -> grade, from 1 up
    category: str | None = None
    split: str | None = None
    time: datetime | None = None
    ignored: str | None = None  # a memory that is neither a hit nor a miss: the question's own text


class Store(NamedTuple):
    """One person's memory, and the questions asked of it."""

    name: str
    items: list[Item]
    questions: list[Question]

    @property
    def latest(self) -> datetime | None:
        return max((item.time for item in self.items if item.time), default=None)


class LabelledSet(NamedTuple):
    name: str
    stores: list[Store]
    warnings: list[str]


# JOINED: JSON objects that know where they stand, so that every fault names its file and line.


# Numbers stay as they were written, as in `uams import`: the id 1.10 is not the id 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_SPACE = re.compile(r"\s*")
_LONGEST_LINE = 2**20


class Record:
    def __init__(self, fields: object, place: str) -> None:
        self.place = place
        if not isinstance(fields, dict):
            raise self.fault("expected a JSON object")
        self.fields: dict[str, Any] = fields

    def fault(self, reason: str) -> InvalidInputError:
        return InvalidInputError(f"{self.place}: {reason}")

    def optional(self, key: str) -> str | None:
        value = self.fields.get(key)
        if value is not None and not isinstance(value, str):
            raise self.fault(f'"{key}" must be a string or a number')
        return label(value)

    def text(self, key: str) -> str:
        value = self.optional(key)
        if value is None:
            raise self.fault(f'"{key}" is missing or blank')
        return value

    def query(self, key: str) -> str:
        value = self.text(key)
        if len(value) > MAX_QUERY_LENGTH:
            raise self.fault(f'"{key}" is over {MAX_QUERY_LENGTH:,} characters; shorten it')
        return value

    def texts(self, key: str) -> list[str]:
        values = self.array(key)
        if not all(isinstance(value, str) for value in values):
            raise self.fault(f'"{key}" must be a list of strings or numbers')
        return [label(value) or "" for value in values]

    def array(self, key: str) -> list[Any]:
        values = self.fields.get(key)
        if not isinstance(values, list):
            raise self.fault(f'"{key}" must be a list')
        return values

    def parts(self, values: object, name: str) -> list[Record]:
        """Return the objects of a list that lies inside this one."""
        if not isinstance(values, list):
            raise self.fault(f"{name} must be a list")
        return [Record(value, f"{self.place}, {name}[{at}]") for at, value in enumerate(values)]

    def time(self, text: str | None, pattern: str | None = None) -> datetime | None:
        """Read a time in a publisher's own `pattern`, or in ISO 8601."""
        if text and pattern:
            with suppress(ValueError):
                return with_zone(datetime.strptime(text, pattern))
        with self._named():
            return parse_time(text, repr((text or "")[:40]))

    def importable(self, item: Item) -> Item:
        """Refuse now what the import would refuse later, when it could no longer name this place."""
        named = [("id", item.id), ("title", item.title), ("session", item.session)]
        with self._named():
            check_sizes(item.text, [*named, *(("tag", tag) for tag in item.tags)])
        return item

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InvalidInputError as error:
            raise self.fault(str(error)) from error


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())[0]
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}; check the path") from error


def files_with_keys(path: Path, keys: set[str]) -> list[Path]:
    """Return the JSON Lines files that `path` is or holds, and whose first line has these keys."""
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    return [file for file in files if keys <= _first_keys(file)]


def _first_keys(path: Path) -> set[str]:
    try:
        with path.open("rb") as file:
            first = json.loads(file.read(_LONGEST_LINE).lstrip().partition(b"\n")[0])
    except (OSError, ValueError, RecursionError):
        return set()  # the other readers say what is wrong with it
    return set(first) if isinstance(first, dict) else set()


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    # Not splitlines(): JSON allows U+2028 inside a string.
    return ((number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip())


def line_records(path: Path) -> Iterator[Record]:
    """Yield the objects of a JSON Lines file."""
    for number, line in numbered_lines(path):
        with json_faults(path, number):
            fields = _DECODER.decode(line)
        yield Record(fields, f"{path}, line {number}")


def array_records(path: Path, text: str) -> Iterator[Record]:
    """Yield the objects of the JSON array `text` one by one: together they may not fit in memory twice."""
    at = _after_space(text, text.index("[") + 1)
    line, counted, number = 1, 0, 0
    while not text.startswith("]", at):
        line, counted, number = line + text.count("\n", counted, at), at, number + 1
        with json_faults(path):
            fields, end = _DECODER.raw_decode(text, at)
            at = _after_space(text, end)
            if text.startswith(",", at):
                at = _after_space(text, at + 1)
            elif not text.startswith("]", at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
        yield Record(fields, f"{path}, line {line}, item {number}")


@contextmanager
def json_faults(path: Path, first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", "too large or nested too deeply")
        raise InvalidInputError(f"{path}, line {line}: not valid JSON ({reason})") from error


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
