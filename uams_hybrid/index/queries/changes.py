"""What `changes/` and `sync/` ask of the catalog."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Literal

from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.conflicts import IS_NOTE
from uams_hybrid.index.queries.decay import FITS
from uams_hybrid.index.view import View
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import DELETED, HANDOFF

DigestColumn = Literal["entry_id", "digest_id", "run"]

# The unary + keeps SQLite from the index of partitions, which narrows the least.
_CURRENT = f"""
SELECT row FROM memories WHERE +partition_key = ? AND {IS_NOTE}
AND (valid_until IS NULL OR valid_until > ? OR valid_until = ?)
AND NOT EXISTS (
    SELECT 1 FROM supersessions s JOIN memories new ON new.row = s.row
    WHERE s.old_id = memories.entry_id AND new.project = memories.project
    AND new.entry_id != memories.entry_id
)
"""
_CURRENT_BY = {"body": "body_key = ?", "subject": "subject = ? AND type = ?", "rows": f"row {IN_LIST}"}


def current_notes(
    view: View,
    project_id: str | None,
    now: datetime,
    by: Literal["body", "subject", "rows"],
    *values: str | list[int],
    expiry: datetime | None = None,
) -> list[Entry]:
    """Return a project's current notes with a body key, with a subject key and type, or among some rows.

    Tasks and turns are no notes. One that expired exactly at `expiry` still counts.
    """
    times = (now.timestamp(), expiry and expiry.timestamp())
    return _entries(
        view, f"{_CURRENT} AND {_CURRENT_BY[by]}", Place.active(project_id).partition_key, *times, *values
    )


def with_ids(view: View, ids: Iterable[str], *, with_trash: bool) -> list[Entry]:
    return _oldest_first(view, {f"entry_id {IN_LIST}": ids}, with_trash)


def belonging_to(
    view: View, project_id: str | None, author: str | None, user_id: str | None, *, with_trash: bool
) -> list[Entry]:
    """Return the memories that meet each condition that is not None. `author` is in lower case."""
    conditions = {
        "project = ?": project_id,
        "lower(json_extract(record, '$.ai_identity')) = ?": author,
        "user_id = ?": user_id,
    }
    return _oldest_first(view, {sql: v for sql, v in conditions.items() if v is not None}, with_trash)


def handoffs_of_sessions(view: View, sessions: Iterable[str]) -> list[Entry]:
    where = f"type = ? AND json_extract(record, '$.session') {IN_LIST}"
    query = f"SELECT row FROM live JOIN records USING (row) WHERE {where}"
    return _entries(view, query, HANDOFF, sessions)


def tombstones(view: View) -> list[Entry]:
    return _entries(view, "SELECT row FROM memories WHERE partition_key = ?", DELETED)


def has_turns(view: View) -> bool:
    return bool(view.catalog.column("SELECT 1 FROM live WHERE chatter LIMIT 1"))


def turns_among(view: View, rows: Iterable[int]) -> list[Entry]:
    return _entries(view, f"SELECT row FROM live WHERE chatter AND row {IN_LIST}", rows)


def partitions_reached_by(view: View, project_id: str | None) -> list[str]:
    """Return the partitions of a project and the global ones; for no project, all."""
    query = "SELECT DISTINCT partition_key FROM live WHERE ?1 = '' OR project IN ('', ?1)"
    return view.catalog.column(query, project_id or "")


def partitions_but_trash(view: View) -> list[str]:
    return view.catalog.column(
        "SELECT DISTINCT partition_key FROM memories WHERE partition_key != ?", DELETED
    )


def ids_in_same_files(view: View, ids: Iterable[str]) -> list[str]:
    query = f"SELECT entry_id FROM live WHERE file IN (SELECT file FROM live WHERE entry_id {IN_LIST})"
    return view.catalog.column(query, ids)


def ids_with_forks(view: View, ids: Collection[str]) -> list[str]:
    """Return those of `ids` that are live, and the ids of their forks."""
    where = f"entry_id {IN_LIST} OR json_extract(record, '$.fork_of') {IN_LIST}"
    query = f"SELECT entry_id FROM live JOIN records USING (row) WHERE {where} ORDER BY entry_id"
    return view.catalog.column(query, ids, ids)


def records_of(view: View, ids: Iterable[str]) -> list[str]:
    query = f"SELECT record FROM live JOIN records USING (row) WHERE entry_id {IN_LIST}"
    return view.catalog.column(query, ids)


def supersession_chain(view: View, row: int, *, later: bool) -> list[Entry]:
    """Return all that supersedes `row`, or else all that it supersedes, at any distance and oldest first."""
    replaced = f"SELECT old.row FROM {SUPERSESSIONS} WHERE s.row {IN_LIST}"
    reached, edge = {row}, {row}
    while edge:
        step = (
            [new for _, new, _ in view.catalog.successors(edge)]
            if later
            else view.catalog.column(replaced, edge)
        )
        edge = set(step) - reached
        reached |= edge
    return sorted(view.entries(reached - {row}).values(), key=lambda entry: entry.created_at)


def digest_paths(view: View, column: DigestColumn, values: Iterable[str]) -> list[str]:
    query = f"SELECT DISTINCT path FROM digest_lines JOIN files USING (file) WHERE {column} {IN_LIST}"
    return list(map(os.fsdecode, view.catalog.column(query, values)))


def summarized_ids(view: View, column: DigestColumn, value: str | None) -> list[str]:
    return view.catalog.column(f"SELECT DISTINCT entry_id FROM digest_lines WHERE {column} = ?", value)


def orphaned_digest_lines(view: View) -> list[tuple[str, str]]:
    """Return the id and text of each line whose memory is gone or has another body by now."""
    return view.catalog.query(f"SELECT entry_id, text FROM digest_lines line WHERE NOT {FITS}")


def count_all_and_archived(view: View) -> tuple[int, int]:
    total, archived = view.catalog.query("SELECT count(*), count(archived) FROM live")[0]
    return total, archived


def live_paths(view: View) -> list[str]:
    return list(map(os.fsdecode, view.catalog.column("SELECT path FROM live JOIN files USING (file)")))


def project_ids(view: View) -> list[str]:
    return view.catalog.column("SELECT DISTINCT project FROM live WHERE project != ''")


def is_index_intact(view: View) -> bool:
    is_whole = view.catalog.column("PRAGMA quick_check") == ["ok"]
    return is_whole and view.keywords.rows() == set(view.catalog.column("SELECT row FROM searchable"))


def files_sharing_an_id(view: View) -> list[list[tuple[str, str]]]:
    """Return, for each id that several memories have, their paths and body keys."""
    found = defaultdict(list)
    for entry_id, path, key in view.catalog.query(
        "SELECT entry_id, path, body_key FROM live JOIN files USING (file) WHERE entry_id IN "
        "(SELECT entry_id FROM live GROUP BY entry_id HAVING count(*) > 1) ORDER BY entry_id, path"
    ):
        found[entry_id].append((os.fsdecode(path), key))
    return list(found.values())


def newer_than_successor(view: View) -> list[tuple[str, str]]:
    """Return the id and path of each such superseded memory."""
    found = view.catalog.query(
        f"SELECT DISTINCT old.entry_id, path FROM {SUPERSESSIONS} JOIN files ON files.file = old.file "
        "WHERE old.created > new.created"
    )
    return [(entry_id, os.fsdecode(path)) for entry_id, path in found]


def ids_in_supersession_cycles(view: View) -> list[str]:
    # Time runs forward along a chain, so every cycle has a link where it does not.
    query = f"SELECT DISTINCT old.row, old.entry_id FROM {SUPERSESSIONS} WHERE new.created <= old.created"
    return [entry_id for row, entry_id in view.catalog.query(query) if not view.catalog.heads(row)]


def _oldest_first(view: View, conditions: dict[str, object], with_trash: bool) -> list[Entry]:
    table = "memories" if with_trash else "live"
    where = " AND ".join([*conditions, "partition_key NOT LIKE 'kb/%'"])
    query = f"SELECT row FROM {table} JOIN records USING (row) WHERE {where} ORDER BY created, row"
    return _entries(view, query, *conditions.values())


def _entries(view: View, query: str, *parameters: object) -> list[Entry]:
    return list(view.entries(view.catalog.column(query, *parameters)).values())


def tombstones_in(catalog: Catalog, projects: Collection[str]) -> list[tuple[int, str, str, str | None]]:
    """Return row, path, id and session of each tombstone of these projects, the last deleted first."""
    found = catalog.query(
        "SELECT row, path, entry_id, json_extract(record, '$.session') "
        "FROM memories CROSS JOIN records USING (row) CROSS JOIN files USING (file) "
        f"WHERE partition_key = ? AND project {IN_LIST} "
        "ORDER BY json_extract(record, '$.updated_at') DESC, entry_id",
        DELETED,
        projects,
    )
    return [(row, os.fsdecode(path), entry_id, session) for row, path, entry_id, session in found]


def linked_ids(catalog: Catalog, ids: Collection[str]) -> set[str]:
    """Return the ids that supersede these, that these supersede, and of their forks; in any project."""
    links = "SELECT entry_id AS new, old_id AS old FROM supersessions JOIN memories USING (row)"
    forks = (
        "SELECT entry_id, json_extract(record, '$.fork_of') FROM memories JOIN records USING (row) "
        """WHERE instr(record, '"fork_of":"')"""
    )
    pairs = catalog.query(
        f"SELECT new, old FROM ({links} UNION {forks}) WHERE new {IN_LIST} OR old {IN_LIST}",
        ids,
        ids,
    )
    return {entry_id for pair in pairs for entry_id in pair}
