"""The order in which memories get their vectors."""

from __future__ import annotations

from collections.abc import Collection

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.queries.threads import NOD, TURN, WORK


def by_urgency(catalog: Catalog, rows: Collection[int]) -> dict[int, bool]:
    """Return what was saved, then what was said, then edits and commands, each the newest first.

    The values tell which are captured turns.
    """
    found = catalog.query(
        f"SELECT row, chatter FROM memories WHERE row {IN_LIST} ORDER BY chatter, EXISTS ("
        "SELECT 1 FROM annotations WHERE annotations.row = memories.row "
        f"AND +kind = '{TURN}' AND key IN ('{WORK}', '{NOD}')), created DESC, row DESC",
        rows,
    )
    return {row: bool(is_captured) for row, is_captured in found}
