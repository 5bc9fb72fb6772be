"""The catalog queries of conflict detection: notes, memories on one subject, and forks."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.threads import TYPED
from uams_hybrid.index.selection import Selection
from uams_hybrid.store.places import TASKS
from uams_hybrid.vocabulary import GLOBAL, HANDOFF

# A condition on a row of `memories`: it is no turn of a conversation, no task, and not another server user's
# personal preference. Only such a note can be duplicated, contradicted, or hold a subject. "0" follows "/".
IS_NOTE = (
    "position IS NULL AND NOT is_anothers "
    "AND NOT EXISTS (SELECT 1 FROM files WHERE files.file = memories.file "
    f"AND path > CAST('{TASKS}/' AS BLOB) AND path < CAST('{TASKS}0' AS BLOB))"
)
# Takes a user id, which may be NULL: the row is not about another person.
_IS_ALSO_FOR = "coalesce(user_id = ?, 1)"

# From each row up through all that it replaced, and over to whatever else replaced one of those.
_BRANCHES = f"""
WITH RECURSIVE line (start, row, old_id) AS (
    SELECT row, row, old_id FROM supersessions WHERE row {IN_LIST}
    UNION SELECT start, s.row, s.old_id FROM line
    CROSS JOIN memories old ON old.entry_id = line.old_id CROSS JOIN supersessions s ON s.row = old.row
)
SELECT start, other.row, line.old_id FROM line
CROSS JOIN supersessions other ON other.old_id = line.old_id AND other.row != line.row ORDER BY line.old_id
"""


def note_records(catalog: Catalog, rows: Collection[int], *, of_any_kind: bool) -> list[Any]:
    """Return row, record, partition, type, subject key and `personal_to` of the notes among `rows`."""
    return catalog.query(
        "SELECT row, record, partition_key, type, subject, personal_to "
        "FROM memories CROSS JOIN records USING (row) "
        f"WHERE row {IN_LIST} AND {'1' if of_any_kind else IS_NOTE}",
        rows,
    )


def selected_without_turns(catalog: Catalog, selection: Selection) -> list[int]:
    query = f"SELECT row FROM memories WHERE partition_key {IN_LIST} AND position IS NULL"
    return list(filter(selection.allows, catalog.column(query, selection.partitions)))


def notes_among(catalog: Catalog, rows: list[int], user_id: str | None) -> list[int]:
    """Return, in the given order, the rows that are notes and not about someone other than `user_id`."""
    query = f"SELECT row FROM memories WHERE row {IN_LIST} AND {IS_NOTE} AND {_IS_ALSO_FOR}"
    return sorted(catalog.column(query, rows, user_id), key=rows.index)


def notes_on_subject(catalog: Catalog, subject: str, user_id: str | None, selection: Selection) -> list[int]:
    """Return the selected notes with this subject key that are not about another person, newest first."""
    rows = catalog.column(
        f"SELECT row FROM memories WHERE subject = ? AND +partition_key {IN_LIST} AND {IS_NOTE} "
        f"AND {_IS_ALSO_FOR} ORDER BY created DESC, entry_id",
        subject,
        selection.partitions,
        user_id,
    )
    return list(filter(selection.allows, rows))


def everything_current(catalog: Catalog, now: datetime) -> Selection:
    """Select the current memories of global memory and of every project at once."""
    in_use = catalog.column("SELECT DISTINCT partition_key FROM live WHERE archived IS NULL")
    hidden = catalog.column(
        f"SELECT old.row FROM {SUPERSESSIONS} UNION SELECT row FROM memories WHERE valid_until <= ?",
        now.timestamp(),
    )
    return Selection(tuple(in_use), frozenset(hidden))


def selected_successors(catalog: Catalog, selection: Selection) -> list[int]:
    """Return the selected memories that replace another."""
    rows = catalog.column(
        f"SELECT DISTINCT row FROM supersessions CROSS JOIN memories USING (row) "
        f"WHERE +partition_key {IN_LIST} "
        "AND position IS NULL",
        selection.partitions,
    )
    return list(filter(selection.allows, rows))


def rival_successors(catalog: Catalog, rows: list[int], selection: Selection) -> dict[tuple[int, int], str]:
    """Return pairs of one of `rows` and another current memory, with the id of what both replace."""
    found: dict[tuple[int, int], str] = {}
    for row, branch, old_id in catalog.query(_BRANCHES, rows):
        if catalog.heads(row) == [row]:
            heads = [head for head in catalog.heads(branch) if head != row and selection.allows(head)]
            beside = catalog.column(
                f"SELECT row FROM memories WHERE row {IN_LIST} "
                "AND +partition_key = (SELECT partition_key FROM memories WHERE row = ?)",
                heads,
                row,
            )
            found |= {(row, head): old_id for head in beside}
    return found


def synced_versions(catalog: Catalog, selection: Selection) -> dict[str, list[tuple[int, bool]]]:
    """Return the current versions of each memory that a sync has forked, by its id.

    A version is the memory itself, a fork of it, or a successor of either: its row, and whether it is a task.
    """
    families: dict[str, set[int]] = defaultdict(set)
    for row, original in catalog.query(
        "SELECT row, json_extract(record, '$.fork_of') FROM records WHERE instr(record, '\"fork_of\":\"')"
    ):
        if original:
            families[original].add(row)
    versions = {}
    for original, rows in families.items():
        rows.update(catalog.column("SELECT row FROM memories WHERE entry_id = ?", original))
        heads = {head for row in rows for head in catalog.heads(row) if selection.allows(head)}
        versions[original] = catalog.query(
            f"SELECT row, position IS NULL AND NOT ({IS_NOTE}) FROM memories "
            f"WHERE row {IN_LIST} AND +partition_key {IN_LIST}",
            sorted(heads),
            selection.partitions,
        )
    return versions


def creation_time(catalog: Catalog, row: int) -> float | None:
    created: float | None = catalog.value("SELECT created FROM memories WHERE row = ?", row)
    return created


def said_after(catalog: Catalog, row: int, rows: Collection[int]) -> dict[int, str | None]:
    """Return those of `rows` that came after `row` and can overrule it, the latest first.

    A prompt that was partly pasted comes with what was typed of it. A global memory overrules none of a
    project, and a handoff only repeats what was said before.
    """
    typed = f"(SELECT value FROM annotations a WHERE a.row = memories.row AND +kind = '{TYPED}')"
    its = "(SELECT {} FROM memories WHERE row = ?1)".format
    found = catalog.query(
        f"SELECT row, {typed} FROM memories WHERE row IN (SELECT value FROM json_each(?2)) "
        f"AND (position IS NOT NULL OR {IS_NOTE}) AND type != '{HANDOFF}' "
        f"AND (partition_key != '{GLOBAL}' OR {its('partition_key')} = '{GLOBAL}') "
        f"AND (created > {its('created')} OR file = {its('file')} AND position > {its('position')}) "
        "ORDER BY created DESC, position DESC, entry_id",
        row,
        rows,
    )
    return dict(found)
