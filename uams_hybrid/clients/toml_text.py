"""Editing one table of a TOML file in its text: all that is not edited stays byte for byte."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from uams_hybrid.clients import configs
from uams_hybrid.clients.json_text import Keys
from uams_hybrid.errors import InvalidInputError


class _Statement(NamedTuple):
    table: Keys
    key: str | None  # None for the table's heading
    start: int
    end: int


class TomlText:
    """The same calls as `JsonText`, for tables that have a heading and for the keys directly in them."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"at line \d+|at end of document", str(error))
            raise InvalidInputError(f"it is not valid TOML {place[0] if place else ''}") from error

    def get(self, keys: Keys) -> Any:
        value: Any = tomllib.loads(self.text)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def source(self, keys: Keys) -> str | None:
        span = self._value_span(keys)
        return self.text[span[0] : span[1]] if span else None

    def restore(self, keys: Keys, source: str) -> None:
        if span := self._value_span(keys):
            self.text = self.text[: span[0]] + source + self.text[span[1] :]

    def put(self, keys: Keys, value: object) -> None:
        if self.get(keys) == value:
            return
        if isinstance(value, dict):
            lines = [f"[{_dotted(keys)}]", *(f"{key} = {_dumped(item)}" for key, item in value.items())]
            self.text = configs.appended(self.text, "\n".join(lines))
        elif self._value_span(keys):
            self.restore(keys, _dumped(value))
        elif heading := next((s for s in self._statements() if s.table == keys[:-1]), None):
            line = f"{keys[-1]} = {_dumped(value)}\n"
            self.text = self.text[: heading.end] + line + self.text[heading.end :]
        if _parsed(self.text) is None or self.get(keys) != value:
            raise _written_inline(keys)

    def delete(self, keys: Keys) -> None:
        """Remove a key, or a table with those below it. Lines of comment stay."""
        for statement in reversed(list(self._statements())):
            if statement.table[: len(keys)] == keys or (*statement.table, statement.key) == keys:
                cut = configs.removed if statement.key is None else configs.without_lines
                self.text = cut(self.text, statement.start, statement.end)
        if self.get(keys) is not None:
            raise _written_inline(keys)

    def _value_span(self, keys: Keys) -> tuple[int, int] | None:
        for statement in self._statements():
            if (*statement.table, statement.key) == keys:
                lines = self.text[statement.start : statement.end]
                # The value ends where the rest, a comment, no longer matters.
                whole = _parsed(lines)
                end = next(end for end in range(len(lines) + 1) if _parsed(lines[:end]) == whole)
                start = len(lines) - len(lines.partition("=")[2].lstrip())
                return statement.start + start, statement.start + end
        return None

    def _statements(self) -> Iterator[_Statement]:
        """A statement is the fewest lines that parse alone, so nothing inside a string passes for one."""
        table: Keys = ()
        start = 0
        for line in re.finditer(r"[^\n]*\n|[^\n]+", self.text):
            lines = self.text[start : line.end()]
            if (parsed := _parsed(lines)) is None:
                continue
            if lines.lstrip().startswith("["):
                table = _heading(parsed)
                yield _Statement(table, None, start, line.end())
            elif parsed:
                yield _Statement(table, next(iter(parsed)), start, line.end())
            start = line.end()


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _heading(parsed: object) -> Keys:
    if not (isinstance(parsed, dict) and parsed):
        return ()
    ((name, inner),) = parsed.items()
    return (name, *_heading(inner))


def _dumped(value: object) -> str:
    """Texts, numbers and lists of them are written in TOML as in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _written_inline(keys: Keys) -> InvalidInputError:
    return InvalidInputError(f"its {keys[0]} are not written as tables, such as [{keys[0]}.name]")
