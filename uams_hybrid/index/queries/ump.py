"""The queries of UMP's recall, subscriptions and writes."""

from collections.abc import Collection
from typing import Any

from uams_hybrid.entry import body_key
from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.conflicts import IS_NOTE


def live_rows_after(catalog: Catalog, row: int) -> list[Any]:
    """Return each later row, its time of creation, whether it is plain, and what recall filters it by.

    A plain memory has no stored UMP record, no expiry, and is not archived.
    """
    return catalog.query(
        "SELECT row, created, "
        "valid_until IS NULL AND archived IS NULL AND json_extract(record, '$.ump') IS NULL, "
        "partition_key, type, user_id, json_extract(record, '$.session') "
        "FROM live CROSS JOIN records USING (row) WHERE row > ? ORDER BY created",
        row,
    )


def superseding_pairs(catalog: Catalog) -> list[tuple[int, int]]:
    """Return the old and the new row of every supersession."""
    return catalog.query(f"SELECT old.row, new.row FROM {SUPERSESSIONS}")


def superseded_ids(catalog: Catalog, by_ids: Collection[str]) -> list[str]:
    query = f"SELECT old_id FROM supersessions JOIN memories USING (row) WHERE entry_id {IN_LIST}"
    return catalog.column(query, by_ids) if by_ids else []


def last_row_and_count(catalog: Catalog) -> Any:
    """Return a value that changes whenever a memory is added, changed or removed."""
    return catalog.query("SELECT max(row), count(*) FROM memories")[0]


def notes_with_body(catalog: Catalog, body: str, partition: str) -> list[int]:
    query = f"SELECT row FROM memories WHERE body_key = ? AND +partition_key = ? AND {IS_NOTE}"
    return catalog.column(query, body_key(body), partition)


def is_id_taken(catalog: Catalog, entry_id: str) -> bool:
    """Tell whether any memory has this id, even one that the caller may not see."""
    return bool(catalog.query("SELECT 1 FROM main.memories WHERE entry_id = ?", entry_id))
