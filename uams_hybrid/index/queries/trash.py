"""The catalog's query for listing the trash."""

from __future__ import annotations

import os
from collections.abc import Collection

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.vocabulary import DELETED


def tombstones_in(catalog: Catalog, projects: Collection[str]) -> list[tuple[int, str, str, str | None]]:
    """Return row, path, id and session of each tombstone of these projects, the last deleted first."""
    found = catalog.query(
        "SELECT row, path, entry_id, json_extract(record, '$.session') "
        "FROM memories CROSS JOIN records USING (row) CROSS JOIN files USING (file) "
        f"WHERE partition_key = ? AND project {IN_LIST} "
        "ORDER BY json_extract(record, '$.updated_at') DESC, entry_id",
        DELETED,
        list(projects),
    )
    return [(row, os.fsdecode(path), entry_id, session) for row, path, entry_id, session in found]
