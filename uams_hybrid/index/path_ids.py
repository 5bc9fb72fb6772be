"""The ids of notes that have none but their path. A note that has taken such an id with it keeps it alone."""

from __future__ import annotations

import json
import os
from collections.abc import Collection

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.store.documents import derived_id

_IS_TAKEN = """
SELECT 1 FROM live WHERE entry_id = ?1 AND file != ?2 AND file NOT IN (SELECT file FROM path_ids)
UNION ALL SELECT 1 FROM supersessions WHERE old_id = ?1 AND is_named
"""


def free_id(catalog: Catalog, file: int, path_id: str) -> str:
    """Return the first id, of those that a path gives one after another, that is not an earlier note's."""
    entry_id = path_id
    while catalog.query(_IS_TAKEN, entry_id, file):
        entry_id = derived_id(entry_id)
    return entry_id


def outdated(catalog: Catalog, changed_ids: Collection[str]) -> list[str]:
    """Return the notes whose ids are wrong, now that `changed_ids` are taken or others are free again."""
    found = catalog.query(
        "SELECT file, path, path_id, entry_id FROM path_ids "
        "JOIN files USING (file) JOIN memories USING (file) "
        f"WHERE path_id {IN_LIST} OR file IN (SELECT file FROM path_ids WHERE has_moved_on)",
        json.dumps(list(changed_ids)),
    )
    return [os.fsdecode(path) for file, path, path_id, own in found if free_id(catalog, file, path_id) != own]
