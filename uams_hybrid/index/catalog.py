"""The SQLite catalog: which files were seen, and the memories that were in them."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry, body_key, match_key
from uams_hybrid.errors import StorageError
from uams_hybrid.store.files import is_on_network
from uams_hybrid.store.places import Place
from uams_hybrid.store.scan import CHECKSUM_MODULUS
from uams_hybrid.text.folding import fold
from uams_hybrid.times import local_zone
from uams_hybrid.vocabulary import DELETED, KEY_LENGTH

# Paths are bytes, since a file's name need not be valid text. A partition is a layer of a project.
# A deleted memory keeps its row, in a partition that searches skip, so that chains of supersession run
# through it. Each knowledge base is a partition too, whose sections are `searchable` but not `live`.
# `changes` counts how often a partition's files were read anew.
# `is_anothers` is set only by the views of `access.py`.
_SCHEMA = """
BEGIN;
CREATE TABLE state (generation INTEGER NOT NULL);
INSERT INTO state VALUES (0);
CREATE TABLE changes (partition_key TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE folders (
    path BLOB PRIMARY KEY, stamp INTEGER NOT NULL DEFAULT 0, checksum INTEGER NOT NULL DEFAULT 0,
    file_count INTEGER NOT NULL DEFAULT 0, readable INTEGER NOT NULL DEFAULT 1
) WITHOUT ROWID;
CREATE TABLE files (
    file INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, folder BLOB NOT NULL,
    fingerprint INTEGER NOT NULL, digest BLOB NOT NULL
);
CREATE INDEX files_by_folder ON files (folder);
CREATE TABLE problems (path BLOB NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL);
CREATE INDEX problems_by_path ON problems (path);
CREATE INDEX problems_by_kind ON problems (kind);
CREATE TABLE memories (
    row INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL, position INTEGER, line INTEGER NOT NULL,
    entry_id TEXT NOT NULL, partition_key TEXT NOT NULL, project TEXT NOT NULL,
    created REAL NOT NULL, archived REAL, valid_until REAL,
    type TEXT NOT NULL, confidence TEXT NOT NULL, subject TEXT, source TEXT, tags TEXT NOT NULL,
    body_key TEXT NOT NULL, user_id TEXT, author TEXT, pinned INTEGER NOT NULL, chatter INTEGER NOT NULL,
    valid_from REAL, injectable INTEGER NOT NULL, private_to TEXT, personal_to TEXT,
    revision_of TEXT, is_anothers INTEGER NOT NULL
);
CREATE INDEX memories_by_file ON memories (file, position);
CREATE INDEX memories_by_id ON memories (entry_id);
CREATE INDEX memories_by_partition ON memories (partition_key, created);
CREATE INDEX memories_by_body ON memories (body_key);
CREATE INDEX memories_by_subject ON memories (subject) WHERE subject IS NOT NULL;
CREATE INDEX memories_by_expiry ON memories (valid_until) WHERE valid_until IS NOT NULL;
CREATE INDEX memories_by_start ON memories (valid_from) WHERE valid_from IS NOT NULL;
CREATE INDEX memories_by_user ON memories (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX memories_not_injectable ON memories (partition_key)
    WHERE NOT injectable OR personal_to IS NOT NULL;
CREATE INDEX memories_revising ON memories (created) WHERE revision_of IS NOT NULL;
CREATE INDEX memories_by_type ON memories (type, partition_key) WHERE type != 'note';
CREATE INDEX memories_pinned ON memories (partition_key) WHERE pinned;
CREATE INDEX memories_not_turns ON memories (partition_key, created) WHERE position IS NULL;
CREATE INDEX memories_first_turns ON memories (partition_key, file) WHERE position = 0;
CREATE TABLE records (row INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE INDEX records_with_feedback ON records (row) WHERE instr(record, '"feedback":"');
CREATE TABLE annotations (row INTEGER NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, value);
CREATE INDEX annotations_by_row ON annotations (row);
CREATE INDEX annotations_by_key ON annotations (kind, key);
CREATE TABLE path_ids (file INTEGER PRIMARY KEY, path_id TEXT NOT NULL, has_moved_on INTEGER NOT NULL);
CREATE TABLE local_times (file INTEGER PRIMARY KEY, zone TEXT NOT NULL);
CREATE INDEX local_times_by_zone ON local_times (zone);
CREATE INDEX path_ids_by_id ON path_ids (path_id);
CREATE INDEX path_ids_moved_on ON path_ids (file) WHERE has_moved_on;
CREATE TABLE supersessions (
    row INTEGER, old_id TEXT, is_named INTEGER NOT NULL, PRIMARY KEY (row, old_id)
) WITHOUT ROWID;
CREATE INDEX supersessions_by_old_id ON supersessions (old_id);
CREATE VIEW searchable AS SELECT * FROM memories WHERE partition_key != 'deleted';
CREATE VIEW live AS SELECT * FROM memories WHERE partition_key != 'deleted' AND partition_key NOT LIKE 'kb/%';
CREATE TABLE documents (
    file INTEGER PRIMARY KEY, base TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, facts TEXT NOT NULL
);
CREATE INDEX documents_by_name ON documents (base, key);
CREATE TABLE sections (row INTEGER PRIMARY KEY, heading TEXT, page INTEGER);
CREATE TABLE digest_lines (
    file INTEGER NOT NULL, digest_id TEXT NOT NULL, tier TEXT NOT NULL, period TEXT NOT NULL,
    topic TEXT NOT NULL, entry_id TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX digest_lines_by_entry ON digest_lines (entry_id);
CREATE INDEX digest_lines_by_file ON digest_lines (file);
COMMIT;
"""

# Pairs of an `old` memory and a `new` one that names it. Where the new one went since does not matter.
SUPERSESSIONS = """
supersessions s CROSS JOIN memories new ON new.row = s.row
CROSS JOIN memories old ON old.entry_id = s.old_id
AND old.project = new.project AND old.entry_id != new.entry_id
"""
IN_LIST = "IN (SELECT value FROM json_each(?))"  # its parameter is a collection

_SCALARS = (str, bytes, int, float, type(None))
_FILLING_CACHE_KB = 24_000
_OLDEST_SQLITE = (3, 24)
_ALWAYS_HAS_JSON = (3, 38)


class Folder(NamedTuple):
    stamp: int
    checksum: int
    file_count: int
    readable: bool


class File(NamedTuple):
    file: int
    fingerprint: int
    digest: bytes


class Problem(NamedTuple):
    path: str
    kind: str
    message: str


class Stored(NamedTuple):
    """A memory as the catalog has it, with what is needed to check it against its file."""

    fields: dict[str, Any]
    path: str
    line: int
    file_digest: bytes


class DigestLine(NamedTuple):
    """The line of a digest that makes a memory warm or cold."""

    digest_id: str
    tier: str
    period: str
    topic: str
    text: str
    position: int
    path: str


class Annotation(NamedTuple):
    """What a higher package works out about a memory when it is indexed, so that requests only read it."""

    number: int  # of the memory in its file
    kind: str
    key: str  # by which it is looked up
    value: str | float | None = None


# It gets a file's memories in their order, with credentials masked. It must depend on nothing else, and
# `INDEX_VERSION` must rise when its results change.
Annotator = Callable[[Sequence[Entry]], Iterable[Annotation]]


class Catalog:
    """Rows are never reused, and a memory that changes gets a new one: a row stands for one text for ever."""

    def __init__(self, path: Path, *, create: bool = False, in_memory: bool = False) -> None:
        self.path = path
        self._files = _open_catalogs.get(path)
        self.require_whole()
        uri = _uri(path, "memory" if in_memory else "rwc" if create else "rw")
        self._db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = NORMAL")
        mode = journal_mode(path.parent)
        if create:
            self._db.executescript(f"PRAGMA journal_mode = {mode}; {_SCHEMA}")
        elif mode != "wal" and self.value("PRAGMA journal_mode") == "wal":
            self._db.close()
            raise sqlite3.DatabaseError("the catalog was made for a local disk")
        self._files = _open_catalogs.setdefault(path, _DatabaseFiles(path))

    def require_whole(self) -> None:
        if self._files:
            self._files.require_whole()

    def close(self) -> None:
        with suppress(sqlite3.DatabaseError):
            self.require_whole()
        self._files = None
        self._db.close()

    def query(self, sql: str, *parameters: object) -> list[Any]:
        """Run a statement and return its rows. A list, tuple, set or dict's keys go in as a JSON array."""
        return self._execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._execute(sql, parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        return self.column(sql, *parameters)[0]

    def insert(self, table: str, *values: object) -> int:
        """Add a row, in place of any with the same key, and return its rowid."""
        places = ", ".join("?" * len(values))
        return self._db.execute(f"REPLACE INTO {table} VALUES ({places})", values).lastrowid or 0

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self._db:
            # Those of `access.py` have the names of the tables, and cannot be written to.
            for view in (
                self.column("SELECT name FROM temp.sqlite_master WHERE type = 'view'") if write else ()
            ):
                self.query(f"DROP VIEW temp.{view}")
            yield

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Fill a new catalog that nobody reads yet. With the usual log, each page would be written twice."""
        mode = self.value("PRAGMA journal_mode")
        self._db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_FILLING_CACHE_KB}")
        self._files = None  # the log's files go
        yield
        self.query(f"PRAGMA journal_mode = {mode}")

    def copy_from(self, path: Path) -> None:
        """Take over all rows of another catalog, but none of its free pages, where deleted text lingers."""
        self.query("ATTACH ? AS other", _uri(path, "rw"))
        with self.transaction():
            tables = self.column("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
            for table in tables:
                self.query(f"DELETE FROM main.{table}")
                self.query(f"INSERT INTO main.{table} SELECT * FROM other.{table}")
        self.query("DETACH other")

    @property
    def generation(self) -> int:
        """The BM25 commit that this catalog describes."""
        return int(self.value("SELECT generation FROM state"))

    def folders(self) -> dict[str, Folder]:
        return {os.fsdecode(path): Folder(*rest) for path, *rest in self.query("SELECT * FROM folders")}

    def put_folder(self, path: str, stamp: int, *, readable: bool = True) -> None:
        self.query(
            "INSERT INTO folders (path, stamp, readable) VALUES (?, ?, ?) "
            "ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, readable = excluded.readable",
            os.fsencode(path),
            stamp,
            readable,
        )

    def drop_folder(self, path: str) -> None:
        self.query("DELETE FROM folders WHERE path = ?", os.fsencode(path))
        self.set_problems(path, [])

    def fingerprints(self, folder: str) -> dict[str, int]:
        rows = self.query("SELECT path, fingerprint FROM files WHERE folder = ?", os.fsencode(folder))
        return {os.fsdecode(path): fingerprint for path, fingerprint in rows}

    def file(self, path: str) -> File | None:
        rows = self.query("SELECT file, fingerprint, digest FROM files WHERE path = ?", os.fsencode(path))
        return File(*rows[0]) if rows else None

    def put_file(self, path: str, old: File | None, fingerprint: int, digest: bytes) -> int:
        folder = os.fsencode(path.rpartition("/")[0])
        self._adjust_folder(folder, fingerprint - (old.fingerprint if old else 0), 0 if old else 1)
        return self.insert("files", old and old.file, os.fsencode(path), folder, fingerprint, digest)

    def drop_file(self, path: str, old: File) -> None:
        self._adjust_folder(os.fsencode(path.rpartition("/")[0]), -old.fingerprint, -1)
        for table in ("files", "digest_lines", "documents", "path_ids", "local_times"):
            self.query(f"DELETE FROM {table} WHERE file = ?", old.file)
        self.set_problems(path, [])

    def read_in_other_zones(self) -> list[str]:
        """Return the files whose times name no zone, and were read in another one than this process has."""
        sql = "SELECT path FROM local_times CROSS JOIN files USING (file) WHERE zone < ? OR zone > ?"
        return list(map(os.fsdecode, self.column(sql, zone := local_zone(), zone)))

    def problems(self, kind: str) -> list[Problem]:
        rows = self.query("SELECT * FROM problems WHERE kind = ? ORDER BY path", kind)
        return [Problem(os.fsdecode(path), kind, message) for path, kind, message in rows]

    def set_problems(self, path: str, problems: list[tuple[str, str]]) -> None:
        self.query("DELETE FROM problems WHERE path = ?", os.fsencode(path))
        for kind, message in problems:
            self.insert("problems", os.fsencode(path), kind, message)

    def records_in(self, file: int) -> list[tuple[int, str]]:
        return self.query("SELECT row, record FROM memories JOIN records USING (row) WHERE file = ?", file)

    def add_memory(
        self,
        entry: Entry,
        record: str,
        location: tuple[int, int | None, int],
        audience: tuple[str | None, ...],
    ) -> int:
        """Add a memory and return its row. `location` is its file, its number as a turn, and its line."""
        row = self.insert(
            "memories",
            None,
            *location,
            entry.entry_id,
            DELETED if entry.status == DELETED else Place(entry.layer, entry.project_id).partition_key,
            entry.project_id or "",
            entry.created_at.timestamp(),
            entry.updated_at.timestamp() if entry.status == "archived" else None,
            entry.valid_until and entry.valid_until.timestamp(),
            entry.memory_type,
            entry.confidence,
            entry.subject and subject_key(entry.subject),
            entry.source and match_key(entry.source),
            "".join(f"\n{match_key(tag)}\n" for tag in entry.tags),
            body_key(entry.body),
            entry.user_id,
            entry.ai_identity and match_key(entry.ai_identity),
            entry.pinned,
            entry.is_chatter,
            _later_start(entry) if entry.ump else None,
            entry.is_injectable,
            *audience,
            False,
        )
        self.insert("records", row, record)
        for old_id in entry.supersedes:
            self.insert("supersessions", row, old_id, old_id in entry.supersedes_notes)
        return row

    def count_change(self, file: int) -> None:
        self.query(
            "INSERT INTO changes SELECT partition_key, 1 FROM memories WHERE file = ? LIMIT 1 "
            "ON CONFLICT (partition_key) DO UPDATE SET count = count + 1",
            file,
        )

    def move_memory(self, row: int, position: int | None, line: int) -> None:
        self.query("UPDATE memories SET position = ?, line = ? WHERE row = ?", position, line, row)

    def drop_memory(self, row: int) -> str:
        """Drop a memory, and return the key of its partition."""
        partition_key: str = self.value("SELECT partition_key FROM memories WHERE row = ?", row)
        for table in ("records", "annotations", "supersessions", "sections", "memories"):
            self.query(f"DELETE FROM {table} WHERE row = ?", row)
        return partition_key

    def searchable_rows(self) -> list[int]:
        return self.column("SELECT row FROM searchable")

    def load(self, rows: Collection[int]) -> dict[int, Stored]:
        found = self.query(
            "SELECT row, record, path, line, digest "
            f"FROM memories JOIN records USING (row) JOIN files USING (file) WHERE row {IN_LIST}",
            list(rows),
        )
        return {
            row: Stored(_decode(record), os.fsdecode(path), line, digest)
            for row, record, path, line, digest in found
        }

    def entries(self, rows: Collection[int]) -> dict[int, Entry]:
        """Return these memories as they were indexed. What is shown must come from `View.entries` instead."""
        return {row: Entry(**stored.fields) for row, stored in self.load(rows).items()}

    def citations(self, rows: Collection[int]) -> dict[int, dict[str, Any]]:
        """Return the fields that a `DocumentHit` adds, for each of these sections."""
        found = self.query(
            "SELECT row, base, name, heading, page "
            f"FROM sections JOIN memories USING (row) JOIN documents USING (file) WHERE row {IN_LIST}",
            list(rows),
        )
        return {row: dict(zip(("kb", "file", "heading", "page"), rest, strict=True)) for row, *rest in found}

    def digest_lines(self, rows: Collection[int]) -> dict[int, DigestLine]:
        """Return the coldest digest line that names each of `rows` and was made from its present body."""
        found = self.query(
            "SELECT row, digest_id, tier, period, topic, text, line.rowid, path FROM memories "
            "CROSS JOIN digest_lines line USING (entry_id) CROSS JOIN files ON files.file = line.file "
            f"WHERE row {IN_LIST} AND key = substr(body_key, 1, {KEY_LENGTH}) ORDER BY tier DESC, digest_id",
            list(rows),
        )
        return {row: DigestLine._make([*line, os.fsdecode(path)]) for row, *line, path in found}

    def successors(self, rows: Collection[int]) -> list[tuple[int, int, str]]:
        """Return (old row, new row, new id) for everything that supersedes one of `rows`."""
        return self.query(
            "SELECT old.row, new.row, new.entry_id FROM memories old "
            "CROSS JOIN supersessions s ON s.old_id = old.entry_id "
            "CROSS JOIN memories new ON new.row = s.row "
            f"WHERE old.row {IN_LIST} AND old.project = new.project AND old.entry_id != new.entry_id "
            "ORDER BY new.entry_id",
            list(rows),
        )

    def heads(self, row: int) -> list[int]:
        """Return the ends of the chain of supersession from `row`: itself if nothing supersedes it."""
        heads, seen, waiting = [], {row}, [row]
        while waiting:
            link = waiting.pop()
            newer = {new for _, new, _ in self.successors([link])}
            if not newer:
                heads.append(link)
            waiting += newer - seen
            seen |= newer
        return heads

    def rows_with_id(self, id_or_prefix: str, limit: int = 6, *, of_sections: bool = False) -> list[int]:
        """Return the memories with this id or, if there are none, those whose ids start so."""
        rows = "SELECT row FROM memories WHERE (partition_key LIKE 'kb/%') = ?2 AND entry_id"
        return self.column(f"{rows} = ?1", id_or_prefix, of_sections) or self.column(
            f"{rows} > ?1 AND entry_id < ?1 || char(0x10FFFF) LIMIT ?3", id_or_prefix, of_sections, limit
        )

    def _execute(self, sql: str, parameters: tuple[Any, ...]) -> sqlite3.Cursor:
        values = [one if isinstance(one, _SCALARS) else json.dumps(list(one)) for one in parameters]
        return self._db.execute(sql, values)

    def _adjust_folder(self, folder: bytes, fingerprints: int, files: int) -> None:
        self.query(
            "UPDATE folders SET checksum = (checksum + ?) % ?, file_count = file_count + ? WHERE path = ?",
            fingerprints % CHECKSUM_MODULUS,
            CHECKSUM_MODULUS,
            files,
            folder,
        )


def subject_key(subject: str) -> str:
    """Return a subject without what is only spelling: case, width, script, spaces and separators."""
    folded = fold(subject)
    # A separator between digits means something (v1.10 is not v11.0), as do the signs of C++ and C#.
    numbers_apart = re.sub(r"(?<=\d)[^\w+#]+(?=\d)|(?<=\d)_+(?=\d)", "\0", folded)
    return re.sub(r"[^\w+#\0]|_", "", numbers_apart).replace("\0", ".") or folded.strip()


def encode(entry: Entry) -> str:
    """Return an entry's record. Equal records mean that nothing about the memory changed."""
    return json.dumps(
        {
            name: value
            for name, value in vars(entry).items()
            if (value and name != "tier") or name in ("title", "body")
        },
        ensure_ascii=False,
        separators=(",", ":"),
        default=datetime.isoformat,
    )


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


def _uri(path: Path, mode: str) -> str:
    # SQLite takes no host, so a share on Windows must be part of the path.
    return f"file://{path.as_uri().removeprefix('file:').replace('///', '/', 1)}?mode={mode}"


def _has_json() -> bool:
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.OperationalError):
        database.execute("SELECT json('1')")
        return True
    return False


def _later_start(entry: Entry) -> float | None:
    """Return when a UMP record begins to hold, if that is after it was made."""
    try:
        start = datetime.fromisoformat(json.loads(entry.ump or "")["time"]["valid_from"])
        return start.timestamp() if start > entry.created_at else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _decode(record: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(record)
    except ValueError as error:
        # SQLite reads what is missing of a file as zeros.
        raise sqlite3.DatabaseError("a record is damaged") from error
    for name in ("created_at", "updated_at", "valid_until"):
        if name in fields:
            fields[name] = datetime.fromisoformat(fields[name])
    for name in ("tags", "aliases", "supersedes", "supersedes_notes", "compatible_with"):
        if name in fields:
            fields[name] = tuple(fields[name])
    return fields


class _DatabaseFiles:
    """The files of a catalog as SQLite opened them. All connections of a process share them."""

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


_open_catalogs: weakref.WeakValueDictionary[Path, _DatabaseFiles] = weakref.WeakValueDictionary()
