"""The builds in `index/`, each a catalog with its BM25 index, and the pointer to the one in use.

A tool such as Dropbox mixes the files of a root's copies, and a catalog and a BM25 index that were changed
apart can still have equal counters. So a build bears the mark of its copy, and no other copy opens it.
"""

import json
import os
import sys
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.store import files
from uams_hybrid.store.lock import is_held, locked
from uams_hybrid.store.root import copy_name

PATIENT_WAIT_SECONDS = 3600.0

_POINTER = "CURRENT"  # of the first copy; each further one adds its mark
_CATALOG = "catalog.sqlite"
_PREFIX = "build-"
_ABANDONED_SECONDS = 30 * 86400
_CLOSING_SECONDS = 20.0 if sys.platform == "win32" else 0.0


class Build:
    """An open catalog, and the BM25 index that goes with it."""

    def __init__(self, folder: Path, *, create: bool = False, in_memory: bool = False) -> None:
        self.folder = folder
        self.catalog = Catalog(folder / _CATALOG, create=create, in_memory=in_memory)
        try:
            self.bm25 = Bm25Index(folder / "bm25", create=create, in_memory=in_memory)
        except BaseException:
            self.catalog.close()
            raise

    def close(self) -> None:
        self.catalog.close()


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

    def catalog_path(self) -> Path:
        return self._folder / (self.current() or "") / _CATALOG

    def new_folder(self) -> Path:
        return self._folder / f"{_PREFIX}{self._version}-{self._mark()}-{os.urandom(6).hex()}"

    def publish(self, name: str) -> None:
        own = self._folder / f"{_POINTER}-{self._mark()}"
        is_taken = own.exists() or self._is_anothers(self._named_by(_POINTER))
        files.write_file(own if is_taken else self._folder / _POINTER, name.encode())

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


class Arrivals:
    """Files that a sync has brought in bulk, and is indexing into a new build without the write lock.

    Everyone else passes them over meanwhile, or the next writer would index them all, holding the lock.
    Their list counts only while its writer holds `lock`, so a killed sync hides nothing.
    """

    def __init__(self, lock: Path) -> None:
        self._lock = lock
        self._list = lock.with_suffix(".json")

    @contextmanager
    def announced(self, paths: Collection[str]) -> Iterator[None]:
        with locked(self._lock, PATIENT_WAIT_SECONDS):
            files.write_file(self._list, json.dumps({"paths": list(paths)}).encode())
            try:
                yield
            finally:
                files.remove([self._list])

    def are_awaited(self) -> bool:
        """Tell whether another process or thread is indexing some."""
        if is_held(self._lock) or not self._list.exists():
            return False
        with suppress(LockTimeoutError), locked(self._lock, 0):
            files.remove([self._list])  # it names titles, which may be erased later
            return False
        return True

    def awaited(self) -> frozenset[str]:
        return frozenset(files.read_json(self._list).get("paths", ()) if self.are_awaited() else ())

    def wait(self) -> None:
        if self.are_awaited():
            with locked(self._lock, PATIENT_WAIT_SECONDS):
                pass


@cache
def _is_on_network(folder: Path, _device: int) -> bool:
    return files.is_on_network(folder)


def _is_recent(build: Path) -> bool:
    with suppress(OSError):
        return time.time() - os.stat(build / "bm25").st_mtime < _ABANDONED_SECONDS
    return True  # it may be just arriving
