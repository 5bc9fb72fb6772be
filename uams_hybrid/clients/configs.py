"""Reading and writing a client's file in its own encoding, and the receipt by which uninstall restores it."""

from __future__ import annotations

import codecs
import difflib
import json
import os
from contextlib import suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.clients.editors import Memo
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store import files
from uams_hybrid.text.credentials import mask_credentials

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


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shortened(line: str) -> str:
    """Keep the end of a very long line: a config may be a single line, and we add near its end."""
    return line if len(line) <= 3 * _LONGEST_DIFF_LINE else f"{line[0]}…{line[-2 * _LONGEST_DIFF_LINE :]}"
