"""The catalog's queries for the rules that were found in prompts."""

from __future__ import annotations

import json
from collections.abc import Sequence

from uams_hybrid.index.catalog import IN_LIST, Catalog

RULE = "rule"  # the kind of annotation


def rule_annotations(catalog: Catalog, partitions: Sequence[str]) -> list[tuple[int, str]]:
    """Return the row and value of each rule in these partitions, newest first."""
    return catalog.query(
        "SELECT row, value FROM annotations CROSS JOIN memories USING (row) "
        f"WHERE kind = '{RULE}' AND +partition_key {IN_LIST} ORDER BY created DESC, position DESC",
        json.dumps(partitions),
    )
