"""The catalog queries for checking memories against the code."""

from __future__ import annotations

from uams_hybrid.index.catalog import Catalog


def saved_in_projects(catalog: Catalog) -> list[int]:
    """Return what someone chose to save in a project and did not archive, oldest first."""
    return catalog.column(
        "SELECT row FROM live WHERE project != '' AND archived IS NULL AND NOT chatter ORDER BY created"
    )
