"""The catalog's query for the list of projects."""

from __future__ import annotations

from datetime import datetime

from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.selection import Criteria, listing_query


def saved_and_latest(catalog: Catalog, criteria: Criteria, now: datetime) -> dict[str, tuple[int, int]]:
    """Return how many memories each project has beside its turns, and its newest row; the newest first."""
    matching, values = listing_query(catalog, criteria, now)
    found = catalog.query(
        f"SELECT project, sum(NOT chatter), row, max(created) {matching} GROUP BY project ORDER BY 4 DESC",
        *values,
    )
    return {project: (count, row) for project, count, row, _ in found}
