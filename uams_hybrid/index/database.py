"""A connection to SQLite, and the checks that this SQLite and the database's files can be used."""

import json
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from uams_hybrid.errors import StorageError
from uams_hybrid.store.files import is_on_network

_SCALARS = (str, bytes, int, float, type(None))
_FILLING_CACHE_KB = 24_000
_OLDEST_SQLITE = (3, 24)
_ALWAYS_HAS_JSON = (3, 38)


class Database:
    """With a `schema`, the database is made. Any fault of its files raises `sqlite3.DatabaseError`."""

    def __init__(self, path: Path, schema: str | None = None, *, in_memory: bool = False) -> None:
        self.path = path
        self._files = _open_files.get(path)
        self.require_whole()
        uri = f"{file_uri(path)}?mode={'memory' if in_memory else 'rwc' if schema else 'rw'}"
        self._db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            self._db.execute("PRAGMA synchronous = NORMAL")
            mode = journal_mode(path.parent)
            if schema:
                self._db.executescript(f"PRAGMA journal_mode = {mode}; BEGIN; {schema} COMMIT;")
            elif mode != "wal" and self.value("PRAGMA journal_mode") == "wal":
                raise sqlite3.DatabaseError("the catalog was made for a local disk")
        except sqlite3.DatabaseError:
            self._db.close()  # or Windows would keep the damaged file
            raise
        self._files = _open_files.setdefault(path, _Files(path))

    def require_whole(self) -> None:
        if self._files:
            self._files.require_whole()

    def close(self) -> None:
        with suppress(sqlite3.DatabaseError):
            self.require_whole()
        self._files = None
        self._db.close()

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        """Run a statement and return its rows. A collection goes in as a JSON array."""
        values = [one if isinstance(one, _SCALARS) else json.dumps(list(one)) for one in parameters]
        return self._db.execute(sql, values).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.query(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        return self.column(sql, *parameters)[0]

    def insert(self, table: str, *values: object) -> int:
        """Add a row, in place of any with the same key, and return its rowid."""
        return (
            self._db.execute(f"REPLACE INTO {table} VALUES (?{', ?' * (len(values) - 1)})", values).lastrowid
            or 0
        )

    def insert_all(self, table: str, rows: Iterable[tuple[object, ...]]) -> None:
        if rows := list(rows):
            self._db.executemany(f"REPLACE INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self._db:
            if write:
                # The views of `access.py` have the names of the tables, and cannot be written to.
                for view in self.column("SELECT name FROM temp.sqlite_master WHERE type = 'view'"):
                    self.query(f"DROP VIEW temp.{view}")
            yield

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Fill a new database that nobody reads yet. With the usual log, each page would be written twice."""
        mode = self.value("PRAGMA journal_mode")
        self._db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_FILLING_CACHE_KB}")
        self._files = None  # the log's files go
        yield
        self.query(f"PRAGMA journal_mode = {mode}")

    def copy_from(self, path: Path) -> None:
        """Take over all rows of another database, but none of its free pages, where deleted text lingers."""
        self.query("ATTACH ? AS other", f"{file_uri(path)}?mode=rw")
        with self.transaction():
            for table in self.column("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"):
                self.query(f"DELETE FROM main.{table}")
                self.query(f"INSERT INTO main.{table} SELECT * FROM other.{table}")
        self.query("DETACH other")


def require_usable_sqlite() -> None:
    """Refuse an SQLite that cannot parse our queries, which would otherwise look like a damaged index."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        lack = f"is older than {_OLDEST_SQLITE[0]}.{_OLDEST_SQLITE[1]}"
    elif sqlite3.sqlite_version_info < _ALWAYS_HAS_JSON and not _has_json():
        lack = "was built without its JSON functions"
    else:
        return
    raise StorageError(
        f"this Python's SQLite ({sqlite3.sqlite_version}) {lack}, so the index cannot work; "
        "install uams with a Python that brings a newer one, such as uv's or conda's"
    )


def journal_mode(folder: Path) -> str:
    """Return WAL, which lets readers and a writer work at once, unless two machines may share the folder."""
    return "delete" if is_on_network(folder) else "wal"


def file_uri(path: Path) -> str:
    # SQLite takes no host, so a share on Windows must be part of the path.
    return f"file://{path.as_uri().removeprefix('file:').replace('///', '/', 1)}"


def _has_json() -> bool:
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.OperationalError):
        database.execute("SELECT json('1')")
        return True
    return False


class _Files:
    """The files of a database as SQLite opened them. All connections of a process share them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: dict[str, os.stat_result] = {}
        self.require_whole()

    def require_whole(self) -> None:
        """Raise if a file shrank or was replaced: SQLite maps `-shm`, so a read would kill the process."""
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


_open_files: weakref.WeakValueDictionary[Path, _Files] = weakref.WeakValueDictionary()
