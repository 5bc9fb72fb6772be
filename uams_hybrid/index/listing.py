"""JOINED"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import Entry, digest, match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.catalog import IN_LIST, Cooling
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, conditions, outdated, select, selected_rows, shelves_of
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import HOT, PROJECT_ARCHIVE, WARM

# JOINED: Memories page by page, newest first. The catalog does the work, and only the page is loaded.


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


# JOINED: Showing warm memories by their summaries, and cold ones by their digests.


def condensed(view: View, entries: Mapping[int, Entry]) -> list[Entry]:
    """Return `entries` with each digest in the place of the first memory that it stands for."""
    coolings = view.catalog.coolings([row for row, entry in entries.items() if entry.tier != HOT])
    places: dict[object, list[int]] = defaultdict(list)
    for row, entry in entries.items():
        is_by_itself = row not in coolings or (entry.tier == WARM and entry.session is None)
        places[row if is_by_itself else coolings[row].digest_id].append(row)
    shown = []
    for place, rows in places.items():
        entry, cooling = entries[rows[0]], coolings.get(rows[0])
        if isinstance(place, str):
            shown.append(_stand_in(view, [(entries[row], coolings[row]) for row in rows]))
        else:
            shown.append(replace(entry, body=cooling.text) if cooling and cooling.text else entry)
    return shown


def digest_entry(view: View, digest_id: str, now: datetime) -> Entry | None:
    """Return a digest as `read` shows it, or None if it stands for no current memory."""
    rows = view.catalog.column(
        "SELECT row FROM digest_lines JOIN memories USING (entry_id) WHERE digest_id = ?", digest_id
    )
    coolings = view.catalog.coolings(rows)
    members = [
        (entry, coolings[row])
        for row, entry in view.entries(rows).items()
        if entry.digest_id == digest_id and entry.is_current(now)
    ]
    return _stand_in(view, members) if members else None


def _stand_in(view: View, members: list[tuple[Entry, Cooling]]) -> Entry:
    """Put a digest together from the lines of these memories alone, so that it never tells of any other."""
    members = sorted(members, key=lambda member: member[1].position)
    first, cooling = members[0]
    body = "\n".join(member.text for _, member in members if member.text)
    return Entry(
        entry_id=cooling.digest_id,
        layer=first.layer,
        project_id=first.project_id,
        title=" · ".join(filter(None, (cooling.period, cooling.topic))),
        body=body,
        created_at=min(entry.created_at for entry, _ in members),
        updated_at=max(entry.updated_at for entry, _ in members),
        content_digest=digest(body),
        tier=cooling.tier,
        covers=tuple(entry.entry_id for entry, _ in members),
        path=str(view.root / cooling.path),
    )


# JOINED: Requests to the index other than a search, and what they return.


@dataclass(frozen=True)
class ReadResult(Result):
    scope: str
    count: int
    entries: tuple[Entry, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class IndexResult(Result):
    mode: str  # what the indexes are ready for: "keyword" or "hybrid"
    entry_count: int = 0
    embedded: int = 0  # chunks that went through the model since the last such report
    warnings: tuple[str, ...] = ()


def read_entries(
    view: View, scope: str, criteria: Criteria, title_part: str | None, now: datetime, *, originals: bool
) -> ReadResult:
    rows = selected_rows(view.catalog, select(view.catalog, criteria, now))
    wanted = match_key(title_part or "")
    entries = {row: entry for row, entry in view.entries(rows).items() if wanted in match_key(entry.title)}
    if not originals:
        # Agents start with this as with a brief, so it must not hand them another person's wishes.
        others = set(view.catalog.column("SELECT row FROM memories WHERE is_anothers"))
        entries = {row: entry for row, entry in entries.items() if not (entry.is_chatter or row in others)}
    # A digest stands for current memories only; whoever asks for history wants it whole.
    is_history = (
        criteria != Criteria(criteria.layers, criteria.project_id) or PROJECT_ARCHIVE in criteria.layers
    )
    shown = tuple(entries.values() if originals or is_history or wanted else condensed(view, entries))
    return ReadResult(scope, len(shown), shown, tuple(view.warnings))


def entry_or_digest(view: View, name: str, now: datetime) -> Entry:
    try:
        return view.find(name)[1]
    except NotFoundError:
        if (digest_id := view.find_digest(name)) and (digest := digest_entry(view, digest_id, now)):
            return digest
        rows = view.catalog.rows_with_id(clean_text(name).strip(), of_sections=True)
        if len(rows) == 1 and (sections := view.entries(rows)):
            return sections[rows[0]]
        raise


def update_indexes(index: Index, semantic: Semantic | None, *, rebuild: bool) -> IndexResult:
    def survey(view: View) -> tuple[int, str, list[str]]:
        count = view.catalog.column("SELECT count(*) FROM live")[0]
        remarks = [f"{problem.path}: {problem.message}" for problem in view.catalog.problems("malformed")]
        return count, str(view.catalog.path), view.warnings + remarks

    if rebuild:
        index.rebuild()
    count, catalog_path, warnings = index.read(survey, scan_files=True, patient=True)
    if semantic is None:
        return IndexResult("keyword", count, 0, tuple(warnings))
    reply = semantic.catch_up(catalog_path)
    if reply["chromaFailed"]:
        warnings.append(f"{reply['chromaFailed']}; searches score every vector instead")
    return IndexResult("hybrid", count, reply["embedded"], tuple(warnings))
