"""The folders in `index/` that hold builds, and the pointer to the one in use.

A tool such as Dropbox mixes the files of a root's copies, and a catalog and a BM25 index that were changed
apart can still have equal counters. So a build bears the mark of its copy, and no other copy opens it.
"""

from __future__ import annotations

import os
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from uams_hybrid.store.files import is_on_network, write_file
from uams_hybrid.store.root import copy_name

_POINTER = "CURRENT"  # of the first copy; each further one adds its mark
_PREFIX = "build-"
_ABANDONED_SECONDS = 30 * 86400
_CLOSING_SECONDS = 20.0 if sys.platform == "win32" else 0.0


class Builds:
    def __init__(self, folder: Path, version: int) -> None:
        self._folder = folder
        self._version = version

    def current(self) -> str | None:
        """Return the name of the build in use, or None if this release and this copy have none here."""
        mark = self._mark()
        names = (self._named_by(pointer) for pointer in (f"{_POINTER}-{mark}", _POINTER))
        start = f"{_PREFIX}{self._version}-{mark}-"
        return next(
            (name for name in names if name.startswith(start) and name.replace("-", "").isalnum()), None
        )

    def new_folder(self) -> Path:
        return self._folder / f"{_PREFIX}{self._version}-{self._mark()}-{os.urandom(6).hex()}"

    def publish(self, name: str) -> None:
        own = self._folder / f"{_POINTER}-{self._mark()}"
        is_taken = own.exists() or self._is_anothers(self._named_by(_POINTER))
        write_file(own if is_taken else self._folder / _POINTER, name.encode())

    def remove_unused(self, *, of_other_copies: bool = False) -> None:
        """Remove replaced and unfinished builds. One that Windows still has open goes the next time."""
        import shutil

        in_use = self.current()
        for folder in self._folder.glob(f"{_PREFIX}*"):
            # Copies that removed each other's builds would never stop rebuilding.
            is_spared = not of_other_copies and self._is_anothers(folder.name) and _is_recent(folder)
            if folder.name != in_use and not is_spared:
                shutil.rmtree(folder, ignore_errors=True)

    def erase_unused(self) -> bool:
        """Remove all builds but the current one, waiting for others to close them. Tell whether all went."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        while True:
            self.remove_unused(of_other_copies=True)
            is_done = {folder.name for folder in self._folder.glob(f"{_PREFIX}*")} <= {self.current()}
            if is_done or time.monotonic() >= deadline:
                return is_done
            time.sleep(0.1)

    def _is_anothers(self, name: str) -> bool:
        parts = name.split("-")
        return len(parts) == 4 and parts[2] != self._mark()

    def _mark(self) -> str:
        """The root's inode stays when it is renamed, or the machine is. On a network drive it may not."""
        home = self._folder.parent
        with suppress(OSError):
            status = os.stat(home)
            if not _is_on_network(home, status.st_dev):
                return f"{zlib.crc32(b'%d' % status.st_ino):08x}"
        return copy_name(home)

    def _named_by(self, pointer: str) -> str:
        try:
            with open(f"{self._folder}/{pointer}", "rb", buffering=0) as file:
                return file.read(64).decode("ascii", "replace")
        except OSError:
            return ""


@cache
def _is_on_network(folder: Path, _device: int) -> bool:
    return is_on_network(folder)


def _is_recent(build: Path) -> bool:
    with suppress(OSError):
        return time.time() - os.stat(build / "bm25").st_mtime < _ABANDONED_SECONDS
    return True  # it may be just arriving
