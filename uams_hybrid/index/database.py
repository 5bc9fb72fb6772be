"""What our databases need of SQLite, and of the folder that they lie in."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from uams_hybrid.errors import StorageError
from uams_hybrid.store.mounts import is_on_network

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
