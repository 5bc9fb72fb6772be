"""Editing JSON, with or without comments, in its text: all that is not edited stays byte for byte."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from uams_hybrid.errors import InvalidInputError

Keys = tuple[str | int, ...]
# What stood in a file before we did, by place: all that it takes to put the file back as it was.
Memo = dict[str, Any]

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_SPACE = " \t\r\n"
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    value: Any
    start: int  # of its key
    value_start: int
    end: int
    comma: int | None


class JsonText:
    def __init__(self, text: str, memo: Memo) -> None:
        self.text = text or "{}\n"
        self._memo = memo
        self._is_new = not text
        self._parsed: tuple[str, dict[int, Any]] = ("", {})
        self._find(())

    def get(self, keys: Keys) -> Any:
        found = self._find(keys)
        return found.value if found else None

    def source(self, keys: Keys) -> str | None:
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
        members, end = self._parsed[1][start]
        return members, end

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
