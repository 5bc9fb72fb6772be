"""The catalog queries of decay and of `uams stats`."""

from __future__ import annotations

import os
from datetime import datetime

from uams_hybrid.index.catalog import SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.conflicts import IS_NOTE
from uams_hybrid.vocabulary import DELETED, KEY_LENGTH

_IS_SUPERSEDED = f"row IN (SELECT old.row FROM {SUPERSESSIONS})"


def rows_in_use(catalog: Catalog) -> list[int]:
    """Return what is neither archived nor superseded: notes by time, then turns in the order spoken."""
    return catalog.column(
        f"SELECT row FROM live WHERE archived IS NULL AND NOT {_IS_SUPERSEDED} "
        "ORDER BY position, created, entry_id"
    )


def line_keys(catalog: Catalog) -> set[tuple[str, str]]:
    """Return the id and the short body key by which a digest's line would name each memory."""
    return set(catalog.query("SELECT entry_id, substr(body_key, 1, ?) FROM live", KEY_LENGTH))


def has_body(catalog: Catalog, entry_id: str, body_key: str) -> bool:
    return bool(catalog.query("SELECT 1 FROM live WHERE entry_id = ? AND body_key = ?", entry_id, body_key))


def digest_lines(catalog: Catalog) -> list[tuple[str, ...]]:
    """Return each line as its digest's path, id, tier, period and topic, and its memory's id and key."""
    lines = catalog.query(
        "SELECT path, digest_id, tier, period, topic, entry_id, key "
        "FROM digest_lines JOIN files USING (file) ORDER BY path"
    )
    return [(os.fsdecode(path), *rest) for path, *rest in lines]


def digest_owners(catalog: Catalog) -> dict[str, str]:
    """Return the user of each digest that holds nothing but that user's private records."""
    return dict(
        catalog.query(
            "SELECT digest_id, min(private_to) FROM digest_lines JOIN live USING (entry_id) "
            "GROUP BY digest_id HAVING count(private_to) = count(*) AND min(private_to) = max(private_to)"
        )
    )


def states_and_months(catalog: Catalog, now: datetime) -> list[tuple[int, str | None, str]]:
    """Return each memory's row, state and local month of creation, oldest first.

    The state is "archived", "superseded", "expired", "pinned" or None.
    """
    # SQLite names no month past the year 9999.
    return catalog.query(
        f"SELECT row, CASE WHEN archived IS NOT NULL THEN 'archived' WHEN {_IS_SUPERSEDED} THEN 'superseded' "
        "WHEN valid_until <= ? THEN 'expired' WHEN json_extract(record, '$.pinned') THEN 'pinned' END, "
        "coalesce(strftime('%Y-%m', created, 'unixepoch', 'localtime'), '9999-12') "
        "FROM live JOIN records USING (row) ORDER BY created",
        now.timestamp(),
    )


def deleted_count(catalog: Catalog) -> int:
    return int(catalog.column("SELECT count(*) FROM memories WHERE partition_key = ?", DELETED)[0])


def newest_notes(catalog: Catalog, limit: int) -> list[tuple[int, str]]:
    """Return the row and project of the newest notes that are not archived. A global one has ""."""
    return catalog.query(
        f"SELECT row, project FROM live AS memories WHERE archived IS NULL AND {IS_NOTE} "
        "ORDER BY created DESC LIMIT ?",
        limit,
    )
