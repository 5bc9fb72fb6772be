"""The catalog's queries for briefs, reminders, handoffs and tasks."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.queries.threads import TURN
from uams_hybrid.index.selection import NOT_INJECTABLE
from uams_hybrid.store.places import TASKS
from uams_hybrid.vocabulary import HANDOFF, PROJECT_ACTIVE

# The turns from hooks and transcripts, which are tentative, and those with an agent's roles that were
# imported into a project as JSON Lines. A file by hand has no source.
_HAS_ROLE = f"EXISTS (SELECT 1 FROM annotations a WHERE a.row = memories.row AND +kind = '{TURN}')"
_IS_TURN = (
    f"position IS NOT NULL AND source IS NOT NULL AND type != '{HANDOFF}' "
    f"AND (confidence = 'tentative' OR project != '' AND {_HAS_ROLE})"
)
# Those of them that may be shown to an agent unasked. Needs the table `records`.
_IS_SHOWN_TURN = f"""{_IS_TURN} AND injectable AND NOT instr(record, '"unattended":true')"""
_IN_PARTITIONS = f"FROM memories WHERE partition_key {IN_LIST}"
_CONFIRMED_THEN_NEWEST = "ORDER BY confidence, created DESC"


def rows_of_type(catalog: Catalog, partitions: Sequence[str], memory_type: str) -> list[int]:
    """Return the memories of any type but the plain one, which its index leaves out."""
    sql = f"SELECT row {_IN_PARTITIONS} AND type = ? AND type != 'note' {_CONFIRMED_THEN_NEWEST}"
    return catalog.column(sql, json.dumps(partitions), memory_type)


def pinned_rows(catalog: Catalog, partitions: Sequence[str]) -> list[int]:
    sql = f"SELECT row {_IN_PARTITIONS} AND pinned {_CONFIRMED_THEN_NEWEST}"
    return catalog.column(sql, json.dumps(partitions))


def newest_rows(catalog: Catalog, partitions: Sequence[str], limit: int) -> list[int]:
    """Return the newest memories that are no turn of a conversation."""
    sql = f"SELECT row {_IN_PARTITIONS} AND position IS NULL ORDER BY created DESC LIMIT ?"
    return catalog.column(sql, json.dumps(partitions), limit)


def uninjectable_ids(catalog: Catalog, partitions: Sequence[str]) -> set[str]:
    return set(catalog.column(f"SELECT entry_id FROM memories WHERE row IN ({NOT_INJECTABLE})", partitions))


def task_rows(catalog: Catalog, partitions: Sequence[str]) -> list[int]:
    """Return the memories in the folder of tasks, oldest first."""
    return catalog.column(
        "SELECT row FROM files CROSS JOIN memories USING (file) WHERE path > ? AND path < ? "
        f"AND +partition_key {IN_LIST} ORDER BY created, entry_id",
        f"{TASKS}/".encode(),
        f"{TASKS}0".encode(),  # "0" follows "/"
        json.dumps(partitions),
    )


def session_rows(catalog: Catalog, stem: str) -> list[int]:
    """Return the turns in a session's files, whose paths are `stem` and then ".md", "-2.md" and so on."""
    sql = "SELECT row FROM files CROSS JOIN memories USING (file) WHERE path BETWEEN ? AND ?"
    return catalog.column(sql, os.fsencode(f"{stem}-"), os.fsencode(f"{stem}/"))


def turn_rows(catalog: Catalog, files: list[int]) -> list[int]:
    """Return the turns that may be shown of these files, in the order of the files and then as spoken."""
    rows = catalog.query(
        f"SELECT file, position, row FROM memories JOIN records USING (row) WHERE file {IN_LIST} "
        f"AND {_IS_SHOWN_TURN}",
        json.dumps(files),
    )
    return [row for *_, row in sorted(rows, key=lambda row: (files.index(row[0]), row[1]))]


def last_turns(catalog: Catalog, partition: str, person: str | None) -> list[list[Any]]:
    """Describe the last turn of each session's file, but for other people's. The key is the file's number."""
    last = (
        f"SELECT row FROM memories WHERE file = first.file AND {_IS_TURN} "
        "AND (user_id IS NULL OR user_id = ?2) ORDER BY position DESC LIMIT 1"
    )
    ends = f"SELECT ({last}) FROM main.memories first WHERE partition_key = ?1 AND position = 0"
    return _describe(catalog, "file", f"row IN ({ends})", partition, person)


def handoffs(catalog: Catalog, partition: str) -> list[list[Any]]:
    """Describe each handoff that may be shown. The key is its row; see `_describe`."""
    condition = f"partition_key = ? AND type = '{HANDOFF}' AND type != 'note' AND injectable"
    return _describe(catalog, "row", condition, partition)


def turn_fingerprints(catalog: Catalog) -> dict[str, str]:
    """Return a text for each active project that changes when its turns do: a changed turn gets a new row."""
    return dict(
        catalog.query(
            "SELECT project, count(*) || ' ' || max(row) || ' ' || max(created) FROM memories "
            f"WHERE partition_key LIKE '{PROJECT_ACTIVE}/%' AND {_IS_TURN} GROUP BY project ORDER BY project"
        )
    )


def _describe(catalog: Catalog, key: str, condition: str, *values: object) -> list[list[Any]]:
    """Return a key, created, source, created_at, follows, session, worktree and branch for each row."""
    rows = catalog.query(
        f"SELECT {key}, created, source, "
        "json_extract(record, '$.created_at', '$.follows', '$.session', '$.worktree', '$.branch') "
        f"FROM memories CROSS JOIN records USING (row) WHERE {condition}",
        *values,
    )
    return [[*columns, *json.loads(fields)] for *columns, fields in rows]
