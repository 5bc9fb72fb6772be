"""The index as a token for some projects sees it.

During a request, temporary views stand in front of the catalog's tables under the same names. So every
query, whoever wrote it, runs as if the other projects did not exist.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.index import Index
from uams_hybrid.index.view import View

T = TypeVar("T")

_VISIBLE = "EXISTS (SELECT 1 FROM temp.memories m WHERE m.{0} = t.{0})"
# In this order, since each may use those before it. "+" keeps the planner on the indexes it would use anyway.
SHADOWS = {
    "memories": "SELECT * FROM main.memories WHERE +project IN ({projects})",
    "live": "SELECT * FROM main.live WHERE +project IN ({projects})",
    "searchable": "SELECT * FROM main.searchable WHERE +project IN ({projects})",
    "records": f"SELECT * FROM main.records t WHERE {_VISIBLE.format('row')}",
    "supersessions": f"SELECT * FROM main.supersessions t WHERE {_VISIBLE.format('row')}",
    "digest_lines": f"SELECT rowid AS rowid, * FROM main.digest_lines t WHERE {_VISIBLE.format('entry_id')}",
    "files": f"SELECT * FROM main.files t WHERE {_VISIBLE.format('file')} "
    "OR EXISTS (SELECT 1 FROM temp.digest_lines line WHERE line.file = t.file) "
    "OR EXISTS (SELECT 1 FROM main.documents document WHERE document.file = t.file)",
    "folders": "SELECT * FROM main.folders WHERE 0",
    "problems": "SELECT * FROM main.problems WHERE 0",
}


class LimitedIndex:
    """Stands in for an `Index`. Only requests are limited: keeping the index fresh still sees every file."""

    def __init__(self, index: Index, projects: frozenset[str]) -> None:
        self._whole = index
        self._projects = projects

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(self, request: Callable[[View], T], **options: Any) -> T:
        def limited(view: View) -> T:
            view.projects = self._projects
            view.warnings[:] = [warning for warning in view.warnings if str(view.root) not in warning]
            with _shadowed(view.catalog, self._projects):
                return request(view)

        return self._whole.read(limited, **options)


@contextmanager
def _shadowed(catalog: Catalog, projects: Collection[str]) -> Iterator[None]:
    # A view takes no parameters, so the ids are spelled in hex, which needs no quoting.
    spelled = ", ".join(f"CAST(x'{project.encode().hex()}' AS TEXT)" for project in ("", *projects))
    try:
        for table, query in SHADOWS.items():
            catalog.query(f"CREATE TEMP VIEW {table} AS {query.format(projects=spelled)}")
        yield
    finally:
        for table in SHADOWS:
            catalog.query(f"DROP VIEW IF EXISTS temp.{table}")
