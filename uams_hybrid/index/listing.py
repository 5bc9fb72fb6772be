"""Memories page by page, newest first. The catalog does the work, and only the page is loaded."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.selection import Criteria, conditions, outdated, shelves_of
from uams_hybrid.index.view import View
from uams_hybrid.result import Result

_MOST = 2**31  # SQLite takes no endless numbers


class Page(NamedTuple):
    limit: int
    offset: int

    @classmethod
    def checked(cls, limit: int, offset: int) -> Page:
        if limit < 1 or offset < 0:
            raise InvalidInputError("--limit must be 1 or more, and --offset 0 or more")
        return cls(min(limit, _MOST), min(offset, _MOST))


@dataclass(frozen=True)
class ListResult(Result):
    """One page of `total` memories. It can be iterated."""

    scope: str
    count: int = 0
    total: int = 0
    offset: int = 0
    chatter_left_out: int = 0  # turns of captured sessions that meet the filters too
    entries: tuple[Entry, ...] = ()
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)


def list_entries(
    view: View, scope: str, criteria: Criteria, page: Page, now: datetime, *, include_chatter: bool
) -> ListResult:
    superseded, expired = outdated(view.catalog, criteria, now)
    # The + has SQLite read the table in order, which is three times as quick as by the index of shelves.
    tests = [(f"+shelf {IN_LIST}", json.dumps(shelves_of(criteria))), *conditions(criteria)]
    if superseded or expired:
        tests.append((f"row NOT {IN_LIST}", json.dumps(superseded + expired)))
    if criteria.for_user:
        tests.append(("(user_id IS NULL OR user_id = ?)", criteria.for_user))
    matching = f"FROM memories WHERE {' AND '.join(test for test, _ in tests)}"
    values = [value for _, value in tests]

    total, chatter = view.catalog.query(f"SELECT count(*), total(chatter) {matching}", *values)[0]
    left_out = 0 if include_chatter else int(chatter)
    # Not by row: a rebuild between two pages would shuffle memories of the same time.
    rows = view.catalog.column(
        f"SELECT row {matching} AND chatter <= ? "
        "ORDER BY created DESC, position DESC, entry_id LIMIT ? OFFSET ?",
        *values,
        include_chatter,
        *page,
    )
    entries = tuple(view.entries(rows).values())
    return ListResult(
        scope, len(entries), total - left_out, page.offset, left_out, entries, tuple(view.warnings)
    )
