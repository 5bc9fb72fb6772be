"""The catalog's queries for finding and listing sessions."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import NamedTuple

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.vocabulary import DELETED, HANDOFF

_SESSION = "json_extract(record, '$.session')"


class SessionFile(NamedTuple):
    """A file with turns, or the tombstone of one turn."""

    file: int
    path: str  # from the root
    session: str
    project: str  # "" for none
    source: str | None
    started: float
    first_id: str
    is_deleted: bool


def session_files(catalog: Catalog) -> list[SessionFile]:
    """Return the files of all sessions, the earliest first. Only one record of each is read."""
    found = catalog.query(
        "WITH firsts AS (SELECT file, min(position), row, project, source, created, entry_id, partition_key "
        f"FROM memories WHERE (position IS NOT NULL OR partition_key = '{DELETED}') AND type != '{HANDOFF}' "
        f"GROUP BY file) SELECT file, path, {_SESSION} AS session, project, source, created, entry_id, "
        f"partition_key = '{DELETED}' FROM firsts CROSS JOIN records USING (row) "
        "CROSS JOIN files USING (file) WHERE session IS NOT NULL ORDER BY created, length(path), path"
    )
    return [SessionFile(file, os.fsdecode(path), *rest) for file, path, *rest in found]


def rows_in(catalog: Catalog, files: Collection[int]) -> list[int]:
    """Return the turns of these files, in the order of the files and then as spoken."""
    order = {file: at for at, file in enumerate(files)}
    found = catalog.query(f"SELECT file, position, row FROM memories WHERE file {IN_LIST}", list(files))
    return [row for *_, row in sorted(found, key=lambda one: (order[one[0]], one[1] or 0))]


def files_of(catalog: Catalog, rows: Collection[int]) -> list[int]:
    return catalog.column(f"SELECT DISTINCT file FROM memories WHERE row {IN_LIST}", list(rows))
