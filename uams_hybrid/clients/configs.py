"""A client's files: reading and writing them, editing their text, and the receipt that uninstall goes by.

The editors of JSON, TOML and marked blocks are hand-written because uninstall must give back the very bytes
that install found, with the user's comments and layout.
"""

from __future__ import annotations

import codecs
import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store import files
from uams_hybrid.text.credentials import mask_credentials

Keys = tuple[str | int, ...]
# What our edits replaced in one file, by place: all that uninstall needs to put it back as it was.
Memo = dict[str, Any]

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_SPACE = " \t\r\n"
_DECODER = json.JSONDecoder()
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LONGEST_DIFF_LINE = 400


class Receipt:
    """The folders that we made, and what stood where we wrote. Never a copy of a config: those hold keys."""

    def __init__(self) -> None:
        self._path = config.user_config_path().with_name("installed.json")
        self.folders: set[str] = set()
        self.memos: dict[str, Memo] = {}
        # Without it, uninstall still removes all that is ours.
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            saved = json.loads(self._path.read_bytes())
            self.memos = {path: dict(memo) for path, memo in saved["files"].items()}
            self.folders = set(map(str, saved["folders"]))

    def expect(self, path: Path) -> None:
        """Note the folders that writing `path` will make."""
        self.folders |= {str(folder) for folder in path.parents if not os.path.lexists(folder)}

    def save(self) -> None:
        self.expect(self._path)
        saved = {"schemaVersion": 1, "files": self.memos, "folders": sorted(self.folders)}
        files.write_if_changed(self._path, json.dumps(saved, indent=2).encode() + b"\n")

    def tidy(self) -> None:
        """Remove the folders that we made and that are empty again, and this receipt after the last file."""
        if not self.memos and os.path.lexists(self._path):
            files.remove([self._path])
        for folder in sorted(self.folders, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        self.folders = set(filter(os.path.isdir, self.folders))
        if self.memos:
            self.save()


class ConfigFile:
    """A client's file. `text` has plain line ends and no byte order mark; it is empty if blank or missing."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self._data = self._read()
        data = self._data or b""
        self._encoding = _ENCODINGS.get(data[:2], "utf-8")
        try:
            text = data.decode(self._encoding, "surrogateescape")
        except UnicodeDecodeError as error:
            raise InvalidInputError("it is not text") from error
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._line_end = "\r\n" if 0 < text.count("\n") == text.count("\r\n") else "\n"
        text = text.removeprefix(self._mark).replace(self._line_end, "\n")
        self.text = text if text.strip() else ""

    def diff(self, text: str) -> str:
        """Show only lines that change, masked: their neighbours may hold the user's keys."""
        old, new = (os.devnull if not side else str(self.path) for side in (self.text, text))
        lines = difflib.unified_diff(_lines(self.text), _lines(text), old, new, n=0, lineterm="")
        shown = mask_credentials("\n".join(lines)).split("\n")
        return "\n".join(_shortened(line) for line in shown)

    def require_writable(self) -> None:
        """Refuse a read-only file, which our write by rename would otherwise replace."""
        if self._data is not None and not (
            self.path.stat().st_mode & 0o200 and os.access(self.path, os.W_OK)
        ):
            raise StorageError("it is read-only")

    def note_if_blank(self, memo: Memo) -> None:
        """Start the memo of a missing or blank file afresh, with the bytes that a blank one has."""
        if not self.text:
            memo.clear()
            memo |= {} if self._data is None else {"blank": self._data.hex()}

    def write(self, text: str, memo: Memo, *, is_program: bool) -> None:
        """Write `text`. If that is empty, the file becomes blank or missing again, as it was at first."""
        if self._read() != self._data:
            raise StorageError("another program changed it just now")
        if text:
            data = (self._mark + text.replace("\n", self._line_end)).encode(self._encoding, "surrogateescape")
            # A new file is its owner's alone, which matters since clients put keys into it later.
            files.write_file(self.path, data)
            if is_program and not self.text:
                with files.writing(self.path):
                    self.path.chmod(0o700)
        elif "blank" in memo:
            files.write_file(self.path, bytes.fromhex(memo["blank"]))
        else:
            files.remove([self.path])

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"it cannot be read ({error.strerror})") from error


class _Member(NamedTuple):
    key: str | int
    value: Any
    start: int  # of its key
    value_start: int
    end: int
    comma: int | None


class _Statement(NamedTuple):
    table: Keys
    key: str | None  # None for the table's heading
    start: int
    end: int


class JsonText:
    """JSON, with or without comments and trailing commas. `keys` is the path to a value."""

    def __init__(self, text: str, memo: Memo) -> None:
        self.text = text or "{}\n"
        self._memo = memo
        self._is_new = not text
        self._parsed: tuple[str, dict[int, tuple[list[_Member], int]]] = ("", {})
        self._find(())  # refuses what is not JSON

    def get(self, keys: Keys) -> Any:
        found = self._find(keys)
        return found.value if found else None

    def source(self, keys: Keys) -> str | None:
        """Return a value as it is written, for `restore`."""
        found = self._find(keys)
        return self.text[found.value_start : found.end] if found else None

    def restore(self, keys: Keys, source: str) -> None:
        if found := self._find(keys):
            self._splice(found.value_start, found.end, source)

    def put(self, keys: Keys, value: object) -> None:
        """Set a value, making the objects above it. An index past the end of a list appends."""
        if found := self._find(keys):
            if found.value != value:
                is_one_line = "\n" not in self.text[found.value_start : found.end]
                self.restore(keys, self._dumped(value, None if is_one_line else self._indent(found.start)))
        elif parent := self._find(keys[:-1]):
            self._append(keys, parent, value)
        else:
            self.put(keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value})

    def delete(self, keys: Keys) -> None:
        """Remove a value, and whatever above it was there only to hold it."""
        if not keys:
            self.text = "" if self.text.strip() == self.source(()) else self.text
            return
        parent, member = self._find(keys[:-1]), self._find(keys)
        if not (parent and member):
            return
        members = self._members(parent.value_start)[0]
        start, end = len(self.text[: member.start].rstrip(_SPACE)), member.end
        if member.comma is not None:
            self._splice(member.comma, member.comma + 1, "")
        # A comment that ends the line above must not swallow what follows on ours.
        if "\n" in self.text[start : member.start] and not re.match(r"[ \t\r]*\n", self.text[end:]):
            start = member.start
        self._splice(start, end, "")
        if member.comma is None and len(members) > 1 and (comma := members[-2].comma):
            self._splice(comma, comma + 1, "")
        if not (self.source(keys[:-1]) or "")[1:-1].strip():
            before = self._memo.pop(json.dumps(keys[:-1]), None)
            self.delete(keys[:-1]) if before is None else self.restore(keys[:-1], before)

    def _append(self, keys: Keys, parent: _Member, value: object) -> None:
        members, close = self._members(parent.value_start)[0], parent.end - 1
        at = len(self.text[:close].rstrip(_SPACE))
        outer = self._indent(parent.value_start)
        label = "" if isinstance(keys[-1], int) else f"{json.dumps(keys[-1])}: "
        last = members[-1] if members else None
        is_blank = at == parent.value_start + 1
        if is_blank and not (self._is_new and len(keys) == 1):
            self._memo[json.dumps(keys[:-1])] = self.source(keys[:-1])
        is_broken = "\n" in self.text[at:close]
        if is_blank or is_broken:
            indent = self._indent(last.start) if last else outer + self._step()
            addition = f"\n{indent}{label}{self._dumped(value, indent)}" + ("" if is_broken else f"\n{outer}")
        else:
            addition = f" {label}{self._dumped(value, None)}"
        self._splice(at, at, addition + ("," if last and last.comma else ""))
        if last and not last.comma:
            self._splice(last.end, last.end, ",")

    def _dumped(self, value: object, indent: str | None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self._step())
        return text.replace("\n", f"\n{indent}")

    def _step(self) -> str:
        found = re.search(r'\n([ \t]+)"', self.text)
        return found[1] if found else "  "

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def _find(self, keys: Keys) -> _Member | None:
        start = self._skip(0)
        if not self.text.startswith("{", start):
            raise InvalidInputError("it does not hold a JSON object")
        members, end = self._members(start)
        if self._skip(end) < len(self.text):
            raise self._malformed(self._skip(end))
        found = _Member("", {member.key: member.value for member in members}, start, start, end, None)
        for key in keys:
            if not isinstance(found.value, list if isinstance(key, int) else dict):
                raise InvalidInputError(
                    f"{found.key} is not {'a list' if isinstance(key, int) else 'an object'}"
                )
            # Of a key that is repeated, the last counts.
            named = [member for member in self._members(found.value_start)[0] if member.key == key]
            if not named:
                return None
            found = named[-1]
        return found

    def _members(self, start: int) -> tuple[list[_Member], int]:
        """Return what the object or list at `start` holds, and where it ends."""
        if self._parsed[0] is not self.text:
            self._parsed = (self.text, {})
        if start not in self._parsed[1]:
            self._parsed[1][start] = self._read_members(start)
        return self._parsed[1][start]

    def _read_members(self, start: int) -> tuple[list[_Member], int]:
        closer = "}" if self.text[start] == "{" else "]"
        members: list[_Member] = []
        at = self._skip(start + 1)
        while not self.text.startswith(closer, at):
            if members and members[-1].comma is None:
                raise self._malformed(at)
            key, value_start = len(members), at
            if closer == "}":
                key, colon = self._value(at)
                colon = self._skip(colon)
                if not (isinstance(key, str) and self.text.startswith(":", colon)):
                    raise self._malformed(at)
                value_start = self._skip(colon + 1)
            value, end = self._value(value_start)
            after = self._skip(end)
            has_comma = self.text.startswith(",", after)
            members.append(_Member(key, value, at, value_start, end, after if has_comma else None))
            at = self._skip(after + has_comma)
        return members, at + 1

    def _value(self, at: int) -> tuple[Any, int]:
        # Claude Code's file grows to megabytes, so we look inside only what the library cannot read.
        try:
            return _DECODER.raw_decode(self.text, at)
        except ValueError:
            if not self.text.startswith(("{", "["), at):
                raise self._malformed(at) from None
        members, end = self._members(at)
        values = {member.key: member.value for member in members}
        return (values if self.text[at] == "{" else list(values.values())), end

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at

    def _malformed(self, at: int) -> InvalidInputError:
        line = self.text.count("\n", 0, at) + 1
        return InvalidInputError(f"it is not valid JSON at line {line}")


class TomlText:
    """TOML, with the same calls as `JsonText`, for tables that have a heading and the keys in them."""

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
            lines = [f"{key} = {_toml_value(item)}" for key, item in value.items()]
            self.text = _appended(self.text, "\n".join([f"[{'.'.join(map(str, keys))}]", *lines]))
        elif self._value_span(keys):
            self.restore(keys, _toml_value(value))
        elif heading := next((s for s in self._statements() if s.table == keys[:-1]), None):
            line = f"{keys[-1]} = {_toml_value(value)}\n"
            self.text = self.text[: heading.end] + line + self.text[heading.end :]
        if _parsed_toml(self.text) is None or self.get(keys) != value:
            raise _written_inline(keys)

    def delete(self, keys: Keys) -> None:
        """Remove a key, or a table with those below it. Lines of comment stay."""
        for statement in reversed(list(self._statements())):
            if statement.table[: len(keys)] == keys or (*statement.table, statement.key) == keys:
                cut = _without_block if statement.key is None else _without_lines
                self.text = cut(self.text, statement.start, statement.end)
        if self.get(keys) is not None:
            raise _written_inline(keys)

    def _value_span(self, keys: Keys) -> tuple[int, int] | None:
        for statement in self._statements():
            if (*statement.table, statement.key) == keys:
                lines = self.text[statement.start : statement.end]
                # The value ends where the rest, a comment, no longer matters.
                whole = _parsed_toml(lines)
                end = next(end for end in range(len(lines) + 1) if _parsed_toml(lines[:end]) == whole)
                start = len(lines) - len(lines.partition("=")[2].lstrip())
                return statement.start + start, statement.start + end
        return None

    def _statements(self) -> Iterator[_Statement]:
        """Yield headings and keys, each as the fewest lines that parse alone, so none is inside a string."""
        table: Keys = ()
        start = 0
        for line in re.finditer(r"[^\n]*\n|[^\n]+", self.text):
            lines = self.text[start : line.end()]
            if (parsed := _parsed_toml(lines)) is None:
                continue
            if lines.lstrip().startswith("["):
                table = _table_keys(parsed)
                yield _Statement(table, None, start, line.end())
            elif parsed:
                yield _Statement(table, next(iter(parsed)), start, line.end())
            start = line.end()


class MarkedBlock:
    """A block of ours between two comment lines. `comment` has {} where a comment's text goes."""

    def __init__(self, comment: str) -> None:
        self._opening = comment.format("uams:begin (written by `uams install`, which may replace it)")
        self._closing = comment.format("uams:end")
        lead = re.escape(comment.partition("{")[0])
        self._marks = re.compile(rf"^{lead}uams:(begin|end)\b[^\n]*\n?", re.MULTILINE)

    def put(self, text: str, body: str) -> str:
        block = f"{self._opening}\n{body}\n{self._closing}"
        for start, end in self._spans(text)[:1]:
            return text[:start] + block + ("\n" if text[end - 1] == "\n" else "") + self.remove(text[end:])
        return _appended(text, block)

    def remove(self, text: str) -> str:
        for start, end in reversed(self._spans(text)):
            text = _without_block(text, start, end)
        return text

    def _spans(self, text: str) -> list[tuple[int, int]]:
        marks = list(self._marks.finditer(text))
        if [mark[1] for mark in marks] != ["begin", "end"] * (len(marks) // 2):
            raise InvalidInputError("its uams:begin and uams:end lines do not pair up")
        return [(first.start(), last.end()) for first, last in zip(marks[::2], marks[1::2], strict=True)]


def _appended(text: str, block: str) -> str:
    """Add `block` after a blank line. A text that did not end with a line break still does not."""
    if not text:
        return f"{block}\n"
    return f"{text}\n{block}\n" if text.endswith("\n") else f"{text}\n\n{block}"


def _without_lines(text: str, start: int, end: int) -> str:
    before = text[:start]
    return (before if text[:end].endswith("\n") else before.removesuffix("\n")) + text[end:]


def _without_block(text: str, start: int, end: int) -> str:
    """Cut whole lines, with the blank line that `_appended` put before them."""
    is_after_blank = text.endswith("\n\n", 0, start)
    return _without_lines(text, start - is_after_blank, end)


def _parsed_toml(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _table_keys(parsed: object) -> Keys:
    if not (isinstance(parsed, dict) and parsed):
        return ()
    ((name, inner),) = parsed.items()
    return (name, *_table_keys(inner))


def _toml_value(value: object) -> str:
    """Texts, numbers and lists of them are written in TOML as in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _written_inline(keys: Keys) -> InvalidInputError:
    return InvalidInputError(f"its {keys[0]} are not written as tables, such as [{keys[0]}.name]")


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shortened(line: str) -> str:
    """Keep the end of a very long line: a config may be a single line, and we add near its end."""
    return line if len(line) <= 3 * _LONGEST_DIFF_LINE else f"{line[0]}…{line[-2 * _LONGEST_DIFF_LINE :]}"
