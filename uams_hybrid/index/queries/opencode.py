"""The queries on OpenCode's own database, for an import of its sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.database import file_uri

Row = tuple[Any, ...]

_MESSAGES = "SELECT id, time_created, data, NULL FROM message WHERE session_id = ? ORDER BY time_created, id"
_MESSAGES_2 = "SELECT id, time_created, data, type FROM session_message WHERE session_id = ? ORDER BY seq"


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._tables = {name for (name,) in self._run("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def sessions(self) -> list[dict[str, Any]]:
        """Return the sessions of both versions, with whatever columns they have. Those of 2 win."""
        found = {}
        for table in filter(self._tables.__contains__, ("session", "session_v2")):
            rows = self._run(f"SELECT * FROM {table}")
            for row in rows:
                session = dict(zip((column[0] for column in rows.description), row, strict=True))
                found[session.get("id")] = session | {"is_version_2": table != "session"}
        return list(found.values())

    def messages(self, session: dict[str, Any]) -> Iterator[Row]:
        """Yield each message's id, time, JSON and, from version 2 on, type."""
        return self._run(_MESSAGES_2 if session["is_version_2"] else _MESSAGES, [session.get("id")])

    def parts(self, message_id: str) -> list[str]:
        return [
            data
            for (data,) in self._run("SELECT data FROM part WHERE message_id = ? ORDER BY id", [message_id])
        ]


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """Open it so that no file is made or changed, though OpenCode may be running."""
    has_log, has_map = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
    mode = f"mode=ro&readonly_shm={has_map:d}" if has_log else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{file_uri(path)}?{mode}", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Database(connection)
    except sqlite3.Error as error:
        raise InvalidInputError(f"it cannot be read as OpenCode's database ({error})") from error
