"""The catalog queries of decay and of `uams stats`."""

import os
from collections.abc import Collection, Iterator
from datetime import datetime

from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.queries.conflicts import IS_NOTE
from uams_hybrid.vocabulary import DELETED, KEY_LENGTH

_IS_SUPERSEDED = f"row IN (SELECT old.row FROM {SUPERSESSIONS})"
# A condition on a digest's `line`: its memory exists, with the body that the line was made from.
FITS = (
    f"EXISTS (SELECT 1 FROM live WHERE entry_id = line.entry_id AND substr(body_key, 1, {KEY_LENGTH}) = key)"
)


def rows_in_use(catalog: Catalog) -> Iterator[list[int]]:
    """Yield, file by file, what is neither archived nor superseded: by time, and turns as spoken."""
    superseded = set(catalog.column(f"SELECT old.row FROM {SUPERSESSIONS}"))
    files = "SELECT file FROM live WHERE archived IS NULL GROUP BY file ORDER BY min(created), min(entry_id)"
    for file in catalog.column(files):
        rows = catalog.column("SELECT row FROM memories WHERE file = ? ORDER BY position", file)
        yield [row for row in rows if row not in superseded]


def has_body(catalog: Catalog, entry_id: str, body_key: str) -> bool:
    return bool(catalog.query("SELECT 1 FROM live WHERE entry_id = ? AND body_key = ?", entry_id, body_key))


def digests(catalog: Catalog) -> list[tuple[str, str, str, str, str]]:
    """Return each digest's id, path, tier, period and topic."""
    found = catalog.query(
        "SELECT path, digest_id, tier, period, topic FROM files CROSS JOIN digest_lines line "
        "ON line.rowid = (SELECT rowid FROM digest_lines WHERE file = files.file) ORDER BY path"
    )
    return [(one, os.fsdecode(path), tier, period, topic) for path, one, tier, period, topic in found]


def lines_on(catalog: Catalog, entry_ids: Collection[str]) -> list[tuple[str, str, str, str, bool]]:
    """Return each line on these memories: its digest's path and tier, its id and key, and whether it fits."""
    found = catalog.query(
        f"SELECT path, tier, entry_id, key, {FITS} FROM digest_lines line CROSS JOIN files USING (file) "
        f"WHERE entry_id {IN_LIST}",
        entry_ids,
    )
    return [(os.fsdecode(path), tier, entry_id, key, fits) for path, tier, entry_id, key, fits in found]


def unfitting_lines(catalog: Catalog) -> list[tuple[str, str, str]]:
    """Return the path, id and key of each line whose memory is gone or has another body by now."""
    found = catalog.query(
        f"SELECT path, entry_id, key FROM digest_lines line CROSS JOIN files USING (file) WHERE NOT {FITS}"
    )
    return [(os.fsdecode(path), entry_id, key) for path, entry_id, key in found]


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
        "WHEN valid_until <= ? THEN 'expired' WHEN pinned THEN 'pinned' END, "
        "coalesce(strftime('%Y-%m', created, 'unixepoch', 'localtime'), '9999-12') "
        "FROM live ORDER BY created",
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
