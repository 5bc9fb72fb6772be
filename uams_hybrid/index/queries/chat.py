"""The queries of `chat`."""

from __future__ import annotations

from uams_hybrid.index.catalog import Catalog


def turns_around(catalog: Catalog, entry_id: str, first: int, last: int) -> list[int]:
    """Return the rows from `first` to `last` places after a turn of a session, in the order spoken."""
    return catalog.column(
        "SELECT near.row FROM memories turn JOIN memories near ON near.file = turn.file "
        "AND near.position BETWEEN turn.position + ? AND turn.position + ? "
        "WHERE turn.entry_id = ? ORDER BY near.position",
        first,
        last,
        entry_id,
    )
