"""JOINED"""

from __future__ import annotations

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from uams_hybrid.errors import StorageError
from uams_hybrid.store.files import is_on_network

# JOINED: What our databases need of SQLite, and of the folder that they lie in.


_OLDEST = (3, 24)
_ALWAYS_HAS_JSON = (3, 38)


def require_usable_sqlite() -> None:
    """Otherwise the first query that it cannot parse would look like a damaged index."""
    if sqlite3.sqlite_version_info < _OLDEST:
        lack = f"is older than {_OLDEST[0]}.{_OLDEST[1]}"
    elif sqlite3.sqlite_version_info < _ALWAYS_HAS_JSON and not _has_json():
        lack = "was built without its JSON functions"
    else:
        return
    raise StorageError(
        f"this Python's SQLite ({sqlite3.sqlite_version}) {lack}, so the index cannot work; "
        "install uams with a Python that brings a newer one, such as uv's or conda's"
    )


def journal_mode(folder: Path) -> str:
    """WAL lets readers and a writer work at once, through memory that two machines cannot share."""
    return "delete" if is_on_network(folder) else "wal"


def _has_json() -> bool:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute("SELECT json('1')")
        except sqlite3.OperationalError:
            return False
    return True


# JOINED: Signs that an index is damaged or gone. They never reach a caller: the answer is a rebuild.


class Bm25Error(Exception):
    """The BM25 index cannot be used as it is."""


INDEX_FAULTS = (sqlite3.DatabaseError, Bm25Error)


@contextmanager
def faults_as_bm25_errors() -> Iterator[None]:
    """Wrap calls into tantivy, which reports faults as a plain ValueError or as a panic."""
    try:
        yield
    except BaseException as error:
        # A panic arrives as a BaseException whose class cannot be imported.
        if type(error) is ValueError or type(error).__name__ == "PanicException":
            raise Bm25Error(str(error)) from error
        raise


class CatalogFiles:
    """The files of a catalog as SQLite opened them. All connections of a process share them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: dict[str, os.stat_result] = {}
        self.require_whole()

    def require_whole(self) -> None:
        """SQLite maps `-shm`, so reading it once it was cut short would kill the process."""
        for suffix in ("", "-wal", "-shm"):
            before = self._seen.get(suffix)
            try:
                now = os.stat(f"{self._path}{suffix}")
            except OSError:
                now = None
            # Only the log may shrink by itself.
            least = 0 if before is None or suffix == "-wal" else before.st_size
            if before and not (now and now.st_ino == before.st_ino and now.st_size >= least):
                # SQLite reads nothing on closing a database that is gone, and no other process will use it.
                with suppress(OSError):
                    os.unlink(self._path)
                raise sqlite3.DatabaseError(f"{self._path.name}{suffix} was cut short or replaced")
            if now:
                self._seen[suffix] = now


open_catalogs: weakref.WeakValueDictionary[Path, CatalogFiles] = weakref.WeakValueDictionary()
