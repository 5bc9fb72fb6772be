"""The catalog's queries for what a person steers: feedback, whole sessions and moves."""

from __future__ import annotations

from collections.abc import Collection

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF

_SESSION = "json_extract(record, '$.session')"
_IS_BUILT = f"(type = '{HANDOFF}' AND source = '{CAPTURED}')"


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


def linked_ids(catalog: Catalog, ids: Collection[str]) -> set[str]:
    """Return the ids that supersede these, that these supersede, and of their forks; in any project."""
    links = "SELECT entry_id AS new, old_id AS old FROM supersessions JOIN memories USING (row)"
    forks = (
        "SELECT entry_id, json_extract(record, '$.fork_of') FROM memories JOIN records USING (row) "
        """WHERE instr(record, '"fork_of":"')"""
    )
    pairs = catalog.query(
        f"SELECT new, old FROM ({links} UNION {forks}) WHERE new {IN_LIST} OR old {IN_LIST}",
        list(ids),
        list(ids),
    )
    return {entry_id for pair in pairs for entry_id in pair}
