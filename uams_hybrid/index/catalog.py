"""The SQLite catalog: which files were seen, and the memories that were in them."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index.database import Database
from uams_hybrid.text.folding import fold
from uams_hybrid.times import local_zone
from uams_hybrid.vocabulary import KEY_LENGTH

# Paths are bytes, since a file's name need not be valid text. A partition is a layer of a project.
# A deleted memory keeps its row, in a partition that searches skip, so that chains of supersession run
# through it. Each knowledge base is a partition too, whose sections are `searchable` but not `live`.
# `changes` counts how often a partition's files were read anew.
# `is_anothers` is set only by the views of `access.py`.
_SCHEMA = """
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
CREATE INDEX records_of_forks ON records (row) WHERE instr(record, '"fork_of":"');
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
"""

# Pairs of an `old` memory and a `new` one that names it. Where the new one went since does not matter.
SUPERSESSIONS = """
supersessions s CROSS JOIN memories new ON new.row = s.row
CROSS JOIN memories old ON old.entry_id = s.old_id
AND old.project = new.project AND old.entry_id != new.entry_id
"""
IN_LIST = "IN (SELECT value FROM json_each(?))"  # its parameter is a collection


class Folder(NamedTuple):
    stamp: int
    checksum: int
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


class Catalog(Database):
    """Rows are never reused, and a memory that changes gets a new one: a row stands for one text for ever."""

    def __init__(self, path: Path, *, create: bool = False, in_memory: bool = False) -> None:
        super().__init__(path, _SCHEMA if create else None, in_memory=in_memory)

    @property
    def generation(self) -> int:
        """The BM25 commit that this catalog describes."""
        return int(self.value("SELECT generation FROM state"))

    def folders(self) -> dict[str, Folder]:
        found = self.query("SELECT path, stamp, checksum, readable FROM folders")
        return {os.fsdecode(path): Folder(*rest) for path, *rest in found}

    def file(self, path: str) -> File | None:
        rows = self.query("SELECT file, fingerprint, digest FROM files WHERE path = ?", os.fsencode(path))
        return File(*rows[0]) if rows else None

    def read_in_other_zones(self) -> list[str]:
        """Return the files whose times name no zone, and were read in another one than this process has."""
        sql = "SELECT path FROM local_times CROSS JOIN files USING (file) WHERE zone < ? OR zone > ?"
        return list(map(os.fsdecode, self.column(sql, zone := local_zone(), zone)))

    def problems(self, kind: str) -> list[Problem]:
        rows = self.query("SELECT * FROM problems WHERE kind = ? ORDER BY path", kind)
        return [Problem(os.fsdecode(path), kind, message) for path, kind, message in rows]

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


def subject_key(subject: str) -> str:
    """Return a subject without what is only spelling: case, width, script, spaces and separators."""
    folded = fold(subject)
    # A separator between digits means something (v1.10 is not v11.0), as do the signs of C++ and C#.
    numbers_apart = re.sub(r"(?<=\d)[^\w+#]+(?=\d)|(?<=\d)_+(?=\d)", "\0", folded)
    return re.sub(r"[^\w+#\0]|_", "", numbers_apart).replace("\0", ".") or folded.strip()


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
