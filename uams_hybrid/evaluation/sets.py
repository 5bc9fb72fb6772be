"""Labelled data whatever its format, and the JSON records that it is read from."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from uams_hybrid.changes.rules import check_sizes, label
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.evaluation.report import Options
from uams_hybrid.imports.json_lines import parsed_lines
from uams_hybrid.imports.records import SourceError
from uams_hybrid.messages import option
from uams_hybrid.search.search import MAX_QUERY_LENGTH
from uams_hybrid.text.decoding import decode
from uams_hybrid.times import parse_time, with_zone

Paths = Sequence[str | Path]
_T = TypeVar("_T")

_LONGEST_LINE = 2**20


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
    record: Record | None = None  # its line in our own format, which may hold an answer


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

    @property
    def questions(self) -> list[Question]:
        return [question for store in self.stores for question in store.questions]

    @property
    def named_warnings(self) -> tuple[str, ...]:
        return tuple(f"{self.name}: " + warning for warning in self.warnings)

    def chosen(self, options: Options) -> LabelledSet:
        """Return the set as a run asks it: the labelled questions of its split and sample, no empty store."""
        stores = [store for store in self.stores if store.items]
        asked = [(at, one) for at, store in enumerate(stores) for one in store.questions if one.relevant]
        if not asked:
            raise InvalidInputError(f"{self.name} has no question with a relevant memory; add some")
        if split := options.split:
            splits = ", ".join(sorted({question.split for _, question in asked if question.split}))
            asked = [(at, question) for at, question in asked if question.split == split]
            if not asked:
                advice = (
                    f"use one of {splits}" if splits else "it has no splits, so leave out " + option("split")
                )
                raise InvalidInputError(f"{self.name} has no question in the split {split}; " + advice)
        stores = [store._replace(questions=[]) for store in stores]
        for at, question in sample(asked, options.sample, options.seed):
            stores[at].questions.append(question)
        return self._replace(stores=stores)


class Record:
    """A JSON object that knows its place, so that every fault names its file and line."""

    def __init__(self, fields: object, place: str) -> None:
        self.place = place
        if not isinstance(fields, dict):
            raise self.fault("expected a JSON object")
        self.fields: dict[str, Any] = fields

    def fault(self, reason: str) -> InvalidInputError:
        return InvalidInputError(f"{self.place}: " + reason)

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

    def children(self, key: str) -> list[Record]:
        return self.records(self.array(key), key)

    def records(self, values: object, name: str) -> list[Record]:
        """Return the objects of a list that lies at any depth inside this one."""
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
            raise self.fault(error.message) from error


def sample(items: list[_T], size: int | None, seed: int) -> list[_T]:
    """Return `size` random items in their order, or all of them."""
    if size is None or size >= len(items):
        return items
    return [items[at] for at in sorted(random.Random(seed).sample(range(len(items)), size))]


def line_sets(
    paths: Paths, keys: set[str], described: str, read: Callable[[Record, int], _T], options: Options
) -> list[tuple[str, list[_T]]]:
    """Return the name and a sample of each file whose lines have `keys`. `read` gets each with its index."""
    found = [_files_with(path, keys) for path in paths]
    if not (found and all(found)):
        raise InvalidInputError(f"every PATH must then hold lines of {described}; run other sets apart")
    sets = []
    for file in chain(*found):
        lines = [read(record, at) for at, record in enumerate(line_records(file))]
        sets.append((file.stem, sample(lines, options.sample, options.seed)))
    return sets


def any_file_has(paths: Paths, keys: set[str]) -> bool:
    return any(_files_with(path, keys) for path in paths)


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())[0]
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}; check the path") from error


def line_records(path: Path) -> Iterator[Record]:
    """Yield the objects of a file, in any layout that `uams import` reads."""
    return records_in(path, read_text(path))


def records_in(path: Path, text: str) -> Iterator[Record]:
    """Yield them one by one: together they may not fit in memory twice."""
    previous = 0
    try:
        for item, (line, fields) in enumerate(parsed_lines(path, text), 1):
            yield Record(fields, f"{path}, line {line}" + f", item {item}" * (line == previous))
            previous = line
    except SourceError as error:
        reason = getattr(error.__cause__, "msg", "it is cut off, or nested too deeply")
        raise InvalidInputError(f"{path}, line {error.line}: not valid JSON ({reason})") from error


def _files_with(path: str | Path, keys: set[str]) -> list[Path]:
    """Return the JSON Lines files that `path` is or holds, and whose first line has these keys."""
    path = Path(path).expanduser()
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    return [file for file in files if keys <= _first_keys(file)]


def _first_keys(path: Path) -> set[str]:
    try:
        with path.open("rb") as file:
            first = next(records_in(path, decode(file.read(_LONGEST_LINE))[0]), None)
    except (OSError, InvalidInputError):
        return set()  # the other readers say what is wrong with it
    return set(first.fields) if first else set()
