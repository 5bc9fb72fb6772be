"""The queries for looking back: sessions, projects, what stands around a memory, and what names a file."""

import os
import re
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.selection import Criteria, listing_query
from uams_hybrid.vocabulary import HANDOFF

_IS_TURN = f"position IS NOT NULL AND type != '{HANDOFF}'"
_QUARTER_HOUR = 900  # seconds; in every zone a day starts on one


class SessionFile(NamedTuple):
    file: int
    path: str  # from the root
    session: str
    project: str  # "" for none
    source: str | None
    first_id: str


class Stretch(NamedTuple):
    """The times of a file's first and last turn within one quarter of an hour."""

    start: float
    end: float
    file: int


class Saved(NamedTuple):
    row: int
    created: float
    is_handoff: bool


def session_files(catalog: Catalog) -> list[SessionFile]:
    """Return the files of all sessions, the earliest first. Only one record of each is read."""
    found = catalog.query(
        "WITH firsts AS (SELECT file, min(position), row, project, source, created, entry_id "
        f"FROM memories WHERE {_IS_TURN} GROUP BY file) "
        "SELECT file, path, json_extract(record, '$.session') AS session, project, source, entry_id "
        "FROM firsts CROSS JOIN records USING (row) CROSS JOIN files USING (file) "
        "WHERE session IS NOT NULL ORDER BY created, length(path), path"
    )
    return [SessionFile(file, os.fsdecode(path), *rest) for file, path, *rest in found]


def rows_in(catalog: Catalog, files: Collection[int]) -> list[int]:
    """Return the memories of these files, in the order of the files and then as they stand there."""
    order = {file: at for at, file in enumerate(files)}
    found = catalog.query(f"SELECT file, line, row FROM memories WHERE file {IN_LIST}", files)
    return [row for *_, row in sorted(found, key=lambda one: (order[one[0]], one[1]))]


def files_of(catalog: Catalog, rows: Collection[int]) -> dict[int, int]:
    return dict(catalog.query(f"SELECT row, file FROM memories WHERE row {IN_LIST}", rows))


def stretches(catalog: Catalog, criteria: Criteria, now: datetime) -> list[Stretch]:
    """Return when the selected turns were said, the earliest first."""
    matching, values = listing_query(catalog, criteria, now)
    found = catalog.query(
        f"SELECT min(created), max(created), file {matching} AND {_IS_TURN} "
        f"GROUP BY file, CAST(created / {_QUARTER_HOUR} AS INTEGER) ORDER BY 1",
        *values,
    )
    return list(map(Stretch._make, found))


def selected_times(
    catalog: Catalog, criteria: Criteria, now: datetime, files: Collection[int]
) -> dict[int, float]:
    """Return when each selected turn of these files was said."""
    matching, values = listing_query(catalog, criteria, now)
    return dict(catalog.query(f"SELECT row, created {matching} AND file {IN_LIST}", *values, files))


def saved(catalog: Catalog, criteria: Criteria, now: datetime) -> list[Saved]:
    """Return the selected memories that are no turn, the newest first."""
    matching, values = listing_query(catalog, criteria, now)
    sql = f"SELECT row, created, type = '{HANDOFF}' {matching} AND NOT ({_IS_TURN})"
    return list(map(Saved._make, catalog.query(f"{sql} ORDER BY created DESC, entry_id", *values)))


def built_for(catalog: Catalog, rows: Collection[int], source: str) -> dict[int, str]:
    """Return the session of each of these handoffs that has this source."""
    sql = "SELECT row, json_extract(record, '$.session') FROM memories CROSS JOIN records USING (row)"
    return dict(catalog.query(f"{sql} WHERE row {IN_LIST} AND source = ?", rows, source))


def last_turn_before(catalog: Catalog, row: int, seconds: float) -> int | None:
    """Return the last turn that the author of this memory had in its place, at most so long before it."""
    found = catalog.column(
        "WITH own AS (SELECT partition_key AS place, created AS time, author AS name FROM memories "
        "WHERE row = ?) SELECT row FROM own CROSS JOIN memories WHERE partition_key = place "
        f"AND author = name AND created BETWEEN time - ? AND time AND {_IS_TURN} "
        "ORDER BY created DESC, position DESC LIMIT 1",
        row,
        seconds,
    )
    return found[0] if found else None


def rows_holding(catalog: Catalog, partitions: Collection[str], text: str) -> list[int]:
    """Return the memories of these partitions that have `text` in any field, whatever its ASCII case."""
    return catalog.column(
        f"SELECT row FROM memories CROSS JOIN records USING (row) WHERE +partition_key {IN_LIST} "
        "AND record LIKE ? ESCAPE '!'",
        partitions,
        "%" + re.sub("[%_!]", r"!\g<0>", text) + "%",
    )


def newest_first(catalog: Catalog, rows: Collection[int]) -> list[int]:
    sql = f"SELECT row FROM memories WHERE row {IN_LIST} ORDER BY created DESC, position DESC, entry_id"
    return catalog.column(sql, rows)


def saved_and_latest(catalog: Catalog, criteria: Criteria, now: datetime) -> dict[str, tuple[int, int]]:
    """Return how many memories each project has beside its turns, and its newest row; the newest first."""
    matching, values = listing_query(catalog, criteria, now)
    found = catalog.query(
        f"SELECT project, sum(NOT chatter), row, max(created) {matching} GROUP BY project ORDER BY 4 DESC",
        *values,
    )
    return {project: (count, row) for project, count, row, _ in found}
