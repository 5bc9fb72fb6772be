"""JOINED"""

from __future__ import annotations

import codecs
import difflib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.clients.json_text import Memo
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store import files
from uams_hybrid.text.credentials import mask_credentials

# JOINED: Lines of ours in a text of the user's. Removing what was appended gives back the same bytes.


def appended(text: str, block: str) -> str:
    """Add `block` after a blank line. A text that did not end with a line break still does not."""
    if not text:
        return f"{block}\n"
    return f"{text}\n{block}\n" if text.endswith("\n") else f"{text}\n\n{block}"


def without_lines(text: str, start: int, end: int) -> str:
    before = text[:start]
    return (before if text[:end].endswith("\n") else before.removesuffix("\n")) + text[end:]


def removed(text: str, start: int, end: int) -> str:
    """Cut whole lines, with the blank line that `appended` put before them."""
    is_after_blank = text.endswith("\n\n", 0, start)
    return without_lines(text, start - is_after_blank, end)


class Marked:
    """A block between two lines of comment."""

    def __init__(self, comment: str) -> None:
        self._opening = comment.format("uams:begin (written by `uams install`, which may replace it)")
        self._closing = comment.format("uams:end")
        lead = re.escape(comment.partition("{")[0])
        self._marks = re.compile(rf"^{lead}uams:(begin|end)\b[^\n]*\n?", re.MULTILINE)

    def put(self, text: str, body: str) -> str:
        block = f"{self._opening}\n{body}\n{self._closing}"
        for start, end in self._spans(text)[:1]:
            return text[:start] + block + ("\n" if text[end - 1] == "\n" else "") + self.remove(text[end:])
        return appended(text, block)

    def remove(self, text: str) -> str:
        for start, end in reversed(self._spans(text)):
            text = removed(text, start, end)
        return text

    def _spans(self, text: str) -> list[tuple[int, int]]:
        marks = list(self._marks.finditer(text))
        if [mark[1] for mark in marks] != ["begin", "end"] * (len(marks) // 2):
            raise InvalidInputError("its uams:begin and uams:end lines do not pair up")
        return [(first.start(), last.end()) for first, last in zip(marks[::2], marks[1::2], strict=True)]


# JOINED: A client's file as text to edit, and the receipt that lets uninstall put everything back.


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
    """`text` has no byte order mark and plain line ends, and is empty if the file is blank or missing."""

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
        """A rename would replace a file that its owner has locked."""
        if self._data is not None and not (
            self.path.stat().st_mode & 0o200 and os.access(self.path, os.W_OK)
        ):
            raise StorageError("it is read-only")

    def note_if_blank(self, memo: Memo) -> None:
        if not self.text:
            memo.clear()
            memo |= {} if self._data is None else {"blank": self._data.hex()}

    def write(self, text: str, memo: Memo) -> None:
        if self._read() != self._data:
            raise StorageError("another program changed it just now")
        if text:
            data = (self._mark + text.replace("\n", self._line_end)).encode(self._encoding, "surrogateescape")
            files.write_file(self.path, data)
            if self._data is None:
                # Clients put keys into their configs later, and keep the mode that they find.
                with suppress(OSError):
                    os.chmod(self.path, 0o600)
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


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shortened(line: str) -> str:
    """A config may be one endless line, and we add near its end."""
    return line if len(line) <= 3 * _LONGEST_DIFF_LINE else f"{line[0]}…{line[-2 * _LONGEST_DIFF_LINE :]}"
