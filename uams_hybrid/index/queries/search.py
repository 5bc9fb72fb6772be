"""What searches ask of the catalog: where turns stand, what replaced a memory, and what to embed first."""

from collections.abc import Collection

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.queries.threads import NOD, TURN, WORK
from uams_hybrid.index.selection import Selection

Position = tuple[int, int]  # a conversation's file, and the number of a turn in it


def turn_positions(catalog: Catalog, rows: Collection[int]) -> dict[int, Position]:
    """Return the position of each of `rows` that is a turn."""
    found = catalog.query(
        f"SELECT row, file, position FROM memories WHERE row {IN_LIST} AND position IS NOT NULL", rows
    )
    return {row: (file, number) for row, file, number in found}


def turns_around(catalog: Catalog, rows: Collection[int], selection: Selection) -> dict[int, Position]:
    """Return the selected turns that lie at most two turns from one of `rows`."""
    found = catalog.query(
        "SELECT near.row, near.file, near.position FROM memories seed CROSS JOIN memories near "
        f"WHERE seed.row {IN_LIST} AND near.file = seed.file "
        "AND near.position BETWEEN seed.position - 2 AND seed.position + 2",
        rows,
    )
    return {row: (file, number) for row, file, number in found if selection.allows(row)}


def previous_turns(catalog: Catalog, rows: Collection[int], selection: Selection) -> dict[int, int]:
    """Return the row of the turn before each of `rows`, where there is one and it is selected."""
    found = catalog.query(
        "SELECT turn.row, earlier.row FROM memories turn CROSS JOIN memories earlier "
        f"WHERE turn.row {IN_LIST} AND earlier.file = turn.file AND earlier.position = turn.position - 1",
        rows,
    )
    return {row: earlier for row, earlier in found if selection.allows(earlier)}


def newest_successor(catalog: Catalog, row: int, selection: Selection) -> tuple[int, str] | None:
    """Return the newest selected row that ends a chain of supersession from `row`, and the id of `row`."""
    found = catalog.query(
        f"SELECT row, (SELECT entry_id FROM memories WHERE row = ?) FROM memories WHERE row {IN_LIST} "
        f"AND partition_key {IN_LIST} ORDER BY created DESC",
        row,
        list(filter(selection.allows, catalog.heads(row))),
        selection.partitions,
    )
    return found[0] if found else None


def turns_beside(catalog: Catalog, entry_id: str, first: int, last: int) -> list[int]:
    """Return the rows from `first` to `last` places after a turn of a session, in the order spoken."""
    return catalog.column(
        "SELECT near.row FROM memories turn JOIN memories near ON near.file = turn.file "
        "AND near.position BETWEEN turn.position + ? AND turn.position + ? "
        "WHERE turn.entry_id = ? ORDER BY near.position",
        first,
        last,
        entry_id,
    )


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
