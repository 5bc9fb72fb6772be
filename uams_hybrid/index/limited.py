"""The index as a token sees it.

During a request, temporary views stand in front of the catalog's tables under the same names. So every
query, whoever wrote it, runs as if other projects and other people's private records did not exist, and
finds other people's personal preferences marked as theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from uams_hybrid.grants import Grant
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.index import Index
from uams_hybrid.index.limited_searcher import LimitedKeywords, visible_to
from uams_hybrid.index.view import View
from uams_hybrid.vocabulary import DELETED

T = TypeVar("T")

_VISIBLE = "EXISTS (SELECT 1 FROM temp.memories m WHERE m.{0} = t.{0})"
# One person's preference takes the place of what someone else saved only for that person.
_REPLACES_ONLY_FOR_ANOTHER = """EXISTS (
    SELECT 1 FROM temp.memories new CROSS JOIN main.memories old WHERE new.row = t.row AND new.is_anothers
    AND old.entry_id = t.old_id AND substr(old.author, instr(old.author, '@') + 1) IS NOT new.personal_to
)"""
# In this order, since each may use those before it.
SHADOWS = {
    "memories": "SELECT {columns} FROM main.memories WHERE {visible}",
    "live": "SELECT {columns} FROM main.live WHERE {visible}",
    "searchable": "SELECT {columns} FROM main.searchable WHERE {visible}",
    "records": f"SELECT * FROM main.records t WHERE {_VISIBLE.format('row')}",
    "supersessions": f"SELECT * FROM main.supersessions t WHERE {_VISIBLE.format('row')} "
    f"AND NOT {_REPLACES_ONLY_FOR_ANOTHER}",
    "digest_lines": f"SELECT rowid AS rowid, * FROM main.digest_lines t WHERE {_VISIBLE.format('entry_id')}",
    "files": f"SELECT * FROM main.files t WHERE {_VISIBLE.format('file')} "
    "OR EXISTS (SELECT 1 FROM temp.digest_lines line WHERE line.file = t.file) "
    "OR EXISTS (SELECT 1 FROM main.documents document WHERE document.file = t.file)",
    "folders": "SELECT * FROM main.folders WHERE 0",
    "path_ids": "SELECT * FROM main.path_ids WHERE 0",
    "problems": "SELECT * FROM main.problems WHERE 0",
}
_PRIVATE_REVISIONS = f"""
SELECT new.row, old.row, old.private_to FROM memories new CROSS JOIN memories old
WHERE new.revision_of IS NOT NULL AND old.entry_id = new.revision_of AND +old.project = new.project
AND +old.shelf != '{DELETED}' ORDER BY new.created
"""


class LimitedIndex:
    """Stands in for an `Index`. Only requests are limited: keeping the index fresh still sees every file."""

    def __init__(self, index: Index, grant: Grant) -> None:
        self._whole = index
        self._grant = grant

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(self, request: Callable[[View], T], **options: Any) -> T:
        def limited(view: View) -> T:
            revisions = _revisions_of_visible(view.catalog, self._grant)
            view.grant = self._grant
            view.keywords = LimitedKeywords(view.keywords, visible_to(self._grant, revisions))
            view.warnings[:] = [warning for warning in view.warnings if str(view.root) not in warning]
            with _shadowed(view.catalog, self._grant, revisions):
                return request(view)

        return self._whole.read(limited, **options)


def _revisions_of_visible(catalog: Catalog, grant: Grant) -> list[int]:
    """A revision of an ordinary memory may be labelled `private`, and is for all who read that memory."""
    found: set[int] = set()
    for new, old, owner in catalog.query(_PRIVATE_REVISIONS):
        if owner is None or owner in grant.owners or old in found:
            found.add(new)
    return sorted(found)


@contextmanager
def _shadowed(catalog: Catalog, grant: Grant, revisions: list[int]) -> Iterator[None]:
    # "+" keeps the planner on the indexes that it would use anyway.
    visible = (
        f"(+private_to IS NULL OR +private_to IN ({_spelled(grant.owners)}) "
        f"OR +row IN ({', '.join(map(str, revisions))}))"
    )
    if grant.projects is not None:
        visible += f" AND +project IN ({_spelled(('', *grant.projects))})"
    user = _spelled([grant.name])
    is_anothers = f"(personal_to IS NOT NULL AND personal_to != {user} AND user_id IS NOT {user})"
    changed = {"is_anothers": is_anothers, "injectable": f"(injectable AND NOT {is_anothers})"}
    names = catalog.column("SELECT name FROM pragma_table_info('memories')")
    columns = ", ".join(f"{changed.get(name, name)} AS {name}" for name in names)
    try:
        for table, query in SHADOWS.items():
            catalog.query(f"CREATE TEMP VIEW {table} AS {query.format(columns=columns, visible=visible)}")
        yield
    finally:
        for table in SHADOWS:
            catalog.query(f"DROP VIEW IF EXISTS temp.{table}")


def _spelled(texts: Iterable[str]) -> str:
    """A view takes no parameters, so texts are spelled in hex, which needs no quoting."""
    return ", ".join(f"CAST(x'{text.encode().hex()}' AS TEXT)" for text in texts)
