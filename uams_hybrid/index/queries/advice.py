"""The catalog's queries for the fixes and the notes on files that a tool's call brings back."""

from __future__ import annotations

import json
from collections.abc import Sequence

from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.selection import Selection

# The kinds of annotation. The key is the trigger of an error or a path. The value is the spans of the body
# that say cause and fix, or the rule; null if that withdraws a rule.
FIX, FILE_NOTE = "fix", "file note"

_FROM = f"FROM annotations CROSS JOIN memories USING (row) WHERE kind = ? AND +partition_key {IN_LIST}"
_NEWEST_FIRST = "ORDER BY created DESC, position DESC"


def triggers(catalog: Catalog, selection: Selection, kind: str) -> list[str]:
    """Return the keys of the selected memories' annotations of this kind, the newest first."""
    sql = f"SELECT row, key {_FROM} AND value IS NOT NULL {_NEWEST_FIRST}"
    found = catalog.query(sql, kind, json.dumps(selection.partitions))
    return list(dict.fromkeys(key for row, key in found if selection.allows(row)))


def triggered(
    catalog: Catalog, selection: Selection, kind: str, keys: Sequence[str]
) -> list[tuple[int, str, str]]:
    """Return the row, key and value of each selected annotation with one of these keys, the newest first."""
    found = catalog.query(
        f"SELECT row, key, value {_FROM} AND key {IN_LIST} {_NEWEST_FIRST}",
        kind,
        json.dumps(selection.partitions),
        json.dumps(keys),
    )
    return [(row, key, value) for row, key, value in found if selection.allows(row)]
