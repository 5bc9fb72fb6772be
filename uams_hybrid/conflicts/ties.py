"""What the catalog alone shows to belong together: one subject, or one predecessor."""

from __future__ import annotations

import json
from collections.abc import Collection

from uams_hybrid.conflicts.notes import IS_ALSO_FOR, IS_NOTE, Note
from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.selection import Selection

# From each row up through all that it replaced, and over to whatever else replaced one of those.
_BRANCHES = """
WITH RECURSIVE line (start, row, old_id) AS (
    SELECT row, row, old_id FROM supersessions WHERE row IN (SELECT value FROM json_each(?))
    UNION SELECT start, s.row, s.old_id FROM line
    CROSS JOIN memories old ON old.entry_id = line.old_id CROSS JOIN supersessions s ON s.row = old.row
)
SELECT start, other.row, line.old_id FROM line
CROSS JOIN supersessions other ON other.old_id = line.old_id AND other.row != line.row ORDER BY line.old_id
"""


def forks(catalog: Catalog, rows: Collection[int], selection: Selection) -> dict[tuple[int, int], str]:
    """Return pairs of one of `rows` and another current memory, with the id of what both replace."""
    found: dict[tuple[int, int], str] = {}
    for row, branch, old_id in catalog.query(_BRANCHES, json.dumps(list(rows))):
        if catalog.heads(row) == [row]:
            heads = [head for head in catalog.heads(branch) if head != row and selection.allows(head)]
            beside = catalog.column(
                f"SELECT row FROM memories WHERE row {IN_LIST} "
                "AND +shelf = (SELECT shelf FROM memories WHERE row = ?)",
                json.dumps(heads),
                row,
            )
            found |= {(row, head): old_id for head in beside}
    return found


def on_subject(catalog: Catalog, note: Note, selection: Selection) -> list[int]:
    """Return the selected memories on the subject of `note`, newest first."""
    rows = catalog.column(
        f"SELECT row FROM memories WHERE subject = ? AND +shelf {IN_LIST} AND {IS_NOTE} "
        f"AND {IS_ALSO_FOR} ORDER BY created DESC, entry_id",
        note.subject,
        json.dumps(selection.shelves),
        note.user_id,
        note.user_id,
    )
    return [row for row in rows if selection.allows(row)]
