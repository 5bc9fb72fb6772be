"""The queries of briefs, reminders, handoffs, tasks, rules and advice."""

import json
import os
from collections.abc import Collection, Sequence, Set
from typing import Any

from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.threads import TURN
from uams_hybrid.index.selection import NOT_INJECTABLE, Selection
from uams_hybrid.store.places import TASKS
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF, PROJECT_ACTIVE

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

_SESSION = "json_extract(record, '$.session')"
_IS_BUILT = f"(type = '{HANDOFF}' AND source = '{CAPTURED}')"

RULE = "rule"  # the kind of annotation
EVERYWHERE = "everywhere"  # its key, if the rule was said for all projects
LEARNED_FROM = "said in turn "  # starts the source of an entry that was learned, before the ids of its turns

# The kinds of annotation. The key is the trigger of an error or a path. The value is the spans of the body
# that say cause and fix, or the rule; null if that withdraws a rule.
FIX, FILE_NOTE = "fix", "file note"

_ADVICE = f"FROM annotations CROSS JOIN memories USING (row) WHERE kind = ? AND +partition_key {IN_LIST}"
_NEWEST_FIRST = "ORDER BY created DESC, position DESC"


def rows_of_type(catalog: Catalog, partitions: Sequence[str], memory_type: str) -> list[int]:
    """Return the memories of any type but the plain one, which its index leaves out."""
    sql = f"SELECT row {_IN_PARTITIONS} AND type = ? AND type != 'note' {_CONFIRMED_THEN_NEWEST}"
    return catalog.column(sql, partitions, memory_type)


def pinned_rows(catalog: Catalog, partitions: Sequence[str]) -> list[int]:
    sql = f"SELECT row {_IN_PARTITIONS} AND pinned {_CONFIRMED_THEN_NEWEST}"
    return catalog.column(sql, partitions)


def newest_rows(catalog: Catalog, partitions: Sequence[str], limit: int) -> list[int]:
    """Return the newest memories that are no turn of a conversation."""
    sql = f"SELECT row {_IN_PARTITIONS} AND position IS NULL ORDER BY created DESC LIMIT ?"
    return catalog.column(sql, partitions, limit)


def last_row(catalog: Catalog) -> int:
    return int(catalog.value("SELECT coalesce(max(row), 0) FROM main.memories"))


def rows_after(catalog: Catalog, selection: Selection, row: int, others: Set[int]) -> list[int]:
    """Return the selected memories that were indexed after `row`, or are among `others`."""
    sql = f"SELECT row FROM memories WHERE (row > ? OR row {IN_LIST}) AND +partition_key {IN_LIST}"
    return list(filter(selection.allows, catalog.column(sql, row, others, selection.partitions)))


def state_of_work(catalog: Catalog, partition: str, hidden: Set[int]) -> object:
    """Return what changes with a partition's turns and handoffs, but not with its other memories."""
    rows = "FROM main.memories WHERE partition_key = ?"
    # The turns are many, and so are counted in an index that has all rows.
    saved = set(catalog.column(f"SELECT row {rows} AND position IS NULL", partition))
    saved -= set(rows_of_type(catalog, [partition], HANDOFF))
    count, total = catalog.query(f"SELECT count(*), total(row) {rows}", partition)[0]
    return [count - len(saved), total - sum(saved), hidden - saved]


def uninjectable_ids(catalog: Catalog, partitions: Sequence[str]) -> set[str]:
    return set(catalog.column(f"SELECT entry_id FROM memories WHERE row IN ({NOT_INJECTABLE})", partitions))


def task_rows(catalog: Catalog, partitions: Sequence[str]) -> list[int]:
    """Return the memories in the folder of tasks, oldest first."""
    return catalog.column(
        "SELECT row FROM files CROSS JOIN memories USING (file) WHERE path > ? AND path < ? "
        f"AND +partition_key {IN_LIST} ORDER BY created, entry_id",
        f"{TASKS}/".encode(),
        f"{TASKS}0".encode(),  # "0" follows "/"
        partitions,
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
        files,
    )
    order = {file: at for at, file in enumerate(files)}
    return [row for *_, row in sorted(rows, key=lambda one: (order[one[0]], one[1]))]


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


def rows_with_feedback(catalog: Catalog) -> list[int]:
    marked = """SELECT row FROM records WHERE instr(record, '"feedback":"')"""
    return catalog.column(f"SELECT row FROM live WHERE row IN ({marked})")


def rows_of_session(catalog: Catalog, session: str) -> list[int]:
    """Return the turns, the built handoffs and the tombstones that name a session, the oldest first."""
    return catalog.column(
        f"SELECT row FROM memories JOIN records USING (row) WHERE {_SESSION} = ? ORDER BY created, row",
        session,
    )


def sessions_without_turns(catalog: Catalog, *, deleted: bool, built: bool) -> list[str]:
    """Return the sessions that tombstones name, and those that built handoffs do."""
    return catalog.column(
        f"SELECT DISTINCT {_SESSION} AS session FROM memories CROSS JOIN records USING (row) "
        f"WHERE (? AND partition_key = '{DELETED}' OR ? AND {_IS_BUILT}) AND session IS NOT NULL",
        deleted,
        built,
    )


def built_handoffs(catalog: Catalog) -> list[int]:
    return catalog.column(f"SELECT row FROM live WHERE {_IS_BUILT}")


def saved_in_projects(catalog: Catalog) -> list[int]:
    """Return what someone chose to save in a project and did not archive, oldest first."""
    return catalog.column(
        "SELECT row FROM live WHERE project != '' AND archived IS NULL AND NOT chatter ORDER BY created"
    )


def rule_annotations(catalog: Catalog, partitions: Sequence[str], user: str) -> list[Any]:
    """Return row, created, author, key and value of each rule in these partitions, the newest first.

    Of other projects, it adds what this `user` said for all projects and an agent may be handed.
    """
    elsewhere = (
        f"key = '{EVERYWHERE}' AND partition_key LIKE '{PROJECT_ACTIVE}/%' AND injectable "
        "AND substr(coalesce(author, ''), instr(coalesce(author, '') || '@', '@') + 1) = ? "
        f"AND row NOT IN (SELECT old.row FROM {SUPERSESSIONS})"
    )
    return catalog.query(
        "SELECT row, created, author, key, value FROM annotations CROSS JOIN memories USING (row) "
        f"WHERE kind = '{RULE}' AND (+partition_key {IN_LIST} OR {elsewhere}) "
        "ORDER BY created DESC, position DESC, json_extract(value, '$[0]') DESC",
        partitions,
        user,
    )


def state_of_rules(catalog: Catalog) -> object:
    """Return what changes with any memory that holds a rule, and with any tombstone."""
    sums = "SELECT count(*), total(row) FROM main."
    return catalog.query(
        f"{sums}annotations WHERE kind = '{RULE}' UNION ALL {sums}memories WHERE partition_key = '{DELETED}'"
    )


def stored_rules(catalog: Catalog, ids: Collection[str]) -> dict[str, str | None]:
    """Return those of these ids that an entry has or had, each with the time of its deletion, if any."""
    deletion = f"CASE partition_key WHEN '{DELETED}' THEN json_extract(record, '$.updated_at') END"
    sql = f"SELECT entry_id, {deletion} FROM memories CROSS JOIN records USING (row) WHERE entry_id {IN_LIST}"
    return dict(catalog.query(sql, ids))


def learned_sources(catalog: Catalog) -> list[tuple[int, str]]:
    """Return the row and source of each entry that was learned from turns."""
    return catalog.query(
        "SELECT DISTINCT row, source FROM annotations CROSS JOIN live USING (row) "
        f"WHERE kind = '{RULE}' AND instr(source, ?) = 1",
        LEARNED_FROM,
    )


def triggers(catalog: Catalog, selection: Selection, kind: str) -> list[str]:
    """Return the keys of the selected memories' annotations of this kind, the newest first."""
    sql = f"SELECT row, key {_ADVICE} AND value IS NOT NULL {_NEWEST_FIRST}"
    found = catalog.query(sql, kind, selection.partitions)
    return list(dict.fromkeys(key for row, key in found if selection.allows(row)))


def triggered(
    catalog: Catalog, selection: Selection, kind: str, keys: Sequence[str]
) -> list[tuple[int, str, str]]:
    """Return the row, key and value of each selected annotation with one of these keys, the newest first."""
    found = catalog.query(
        f"SELECT row, key, value {_ADVICE} AND key {IN_LIST} {_NEWEST_FIRST}",
        kind,
        selection.partitions,
        keys,
    )
    return [(row, key, value) for row, key, value in found if selection.allows(row)]


def source_turns(source: str | None) -> list[str]:
    """Return the ids of the turns that an entry with this source was learned from, if it was."""
    return source.removeprefix(LEARNED_FROM).split(", ") if source and source.startswith(LEARNED_FROM) else []


def learned_from_withheld(catalog: Catalog) -> list[int]:
    """Return the unconfirmed entries of whose turns none may be handed over."""
    turns = {row: source_turns(source) for row, source in learned_sources(catalog)}
    sql = f"SELECT entry_id FROM main.memories WHERE entry_id {IN_LIST} AND NOT +injectable"
    withheld = set(catalog.column(sql, set().union(*turns.values())))
    rows = [row for row, ids in turns.items() if withheld.issuperset(ids)]
    return catalog.column(f"SELECT row FROM memories WHERE row {IN_LIST} AND confidence = 'tentative'", rows)
