"""The requests to the index other than a search: `list`, `read`, `get` and `index`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.entry import Entry, digest, match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.catalog import DigestLine
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, listing_query, select, selected_rows
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result, replace
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import HOT, PROJECT_ARCHIVE, WARM

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic

_LARGEST_NUMBER = 2**31  # SQLite's integers are bounded


class Page(NamedTuple):
    limit: int
    offset: int

    @classmethod
    def checked(cls, limit: int, offset: int) -> "Page":
        if limit < 1 or offset < 0:
            raise InvalidInputError(
                option("limit") + " must be 1 or more, and " + option("offset") + " 0 or more"
            )
        return cls(min(limit, _LARGEST_NUMBER), min(offset, _LARGEST_NUMBER))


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


class ReadResult(Result):
    scope: str
    count: int
    entries: tuple[Entry, ...]
    warnings: tuple[str, ...] = ()


class IndexResult(Result):
    mode: str  # what the indexes are ready for: "keyword" or "hybrid"
    entry_count: int = 0
    embedded: int = 0  # chunks that went through the model since the last such report
    warnings: tuple[str, ...] = ()


def list_page(
    view: View, criteria: Criteria, page: Page, now: datetime, *, include_chatter: bool
) -> ListResult:
    """Return one page of memories, newest first. The catalog does the work, and only the page is loaded."""
    view.warnings += criteria.warnings
    matching, values = listing_query(view.catalog, criteria, now)
    total, captured = view.catalog.query(f"SELECT count(*), total(chatter) {matching}", *values)[0]
    left_out = 0 if include_chatter else int(captured)
    # Not by row: a rebuild between two pages would shuffle memories of the same time.
    order = "ORDER BY created DESC, position DESC, entry_id LIMIT ? OFFSET ?"
    rows = view.catalog.column(
        f"SELECT row {matching} AND chatter <= ? {order}", *values, include_chatter, *page
    )
    entries = criteria.with_projects(view.entries(rows).values())
    return ListResult(
        criteria.scope, len(entries), total - left_out, page.offset, left_out, entries, tuple(view.warnings)
    )


def read_scope(
    view: View, criteria: Criteria, title_part: str | None, now: datetime, *, originals: bool
) -> ReadResult:
    """Return all selected memories: warm ones by summary and cold ones by digest, unless `originals`."""
    view.warnings += criteria.warnings
    if not originals:
        # Agents start with this as with a brief, so it must not hand them another person's wishes.
        criteria = criteria._replace(
            conditions=(*criteria.conditions, ("(chatter OR is_anothers) = ?", False))
        )
    rows = selected_rows(view.catalog, select(view.catalog, criteria, now))
    wanted = match_key(title_part or "")
    entries = {row: entry for row, entry in view.each(rows) if wanted in match_key(entry.title)}
    # A digest stands for current memories only; whoever asks for history wants it whole.
    is_history = criteria.as_of or criteria.include_superseded or criteria.include_expired
    is_whole = originals or wanted or is_history or PROJECT_ARCHIVE in criteria.layers
    shown = tuple(entries.values() if is_whole else _condensed(view, entries))
    return ReadResult(criteria.scope, len(shown), shown, tuple(view.warnings))


def entry_or_digest(view: View, name: str, now: datetime) -> Entry:
    """Return the memory, digest or document's section whose id is `name`, or starts so."""
    try:
        return view.find(name)[1]
    except NotFoundError:
        if (digest_id := view.find_digest(name)) and (found := _current_digest(view, digest_id, now)):
            return found
        rows = view.catalog.rows_with_id(clean_text(name).strip(), of_sections=True)
        if len(rows) == 1 and (sections := view.entries(rows)):
            return sections[rows[0]]
        raise


def update_indexes(index: Index, semantic: "Semantic | None", *, rebuild: bool) -> IndexResult:
    """Bring the index up to date, and with `semantic` the vectors, and return when they are."""

    def survey(view: View) -> tuple[int, str, list[str]]:
        remarks = [f"{problem.path}: {problem.message}" for problem in view.catalog.problems("malformed")]
        return (
            view.catalog.value("SELECT count(*) FROM live"),
            str(view.catalog.path),
            view.warnings + remarks,
        )

    if rebuild:
        index.rebuild()
    count, catalog_path, warnings = index.read(survey, scan_files=True, patient=True)
    if semantic is None:
        return IndexResult("keyword", count, 0, tuple(warnings))
    reply = semantic.catch_up(catalog_path)
    if reply["chromaFailed"]:
        warnings.append(f"{reply['chromaFailed']}; searches score every vector instead")
    return IndexResult("hybrid", count, reply["embedded"], tuple(warnings))


def _condensed(view: View, entries: Mapping[int, Entry]) -> list[Entry]:
    """Return `entries` with each digest in the place of the first memory that it stands for."""
    lines = view.catalog.digest_lines([row for row, entry in entries.items() if entry.tier != HOT])
    groups: dict[int | str, list[int]] = defaultdict(list)  # by digest id, or by row if it stands alone
    for row, entry in entries.items():
        stands_alone = row not in lines or (entry.tier == WARM and entry.session is None)
        groups[row if stands_alone else lines[row].digest_id].append(row)
    shown = []
    for key, rows in groups.items():
        if isinstance(key, str):
            shown.append(_digest_entry(view, [(entries[row], lines[row]) for row in rows]))
        elif key in lines and lines[key].text:
            shown.append(replace(entries[key], body=lines[key].text))
        else:
            shown.append(entries[key])
    return shown


def _current_digest(view: View, digest_id: str, now: datetime) -> Entry | None:
    """Return a digest as `read` shows it, or None if it stands for no current memory."""
    rows = view.catalog.column(
        "SELECT row FROM digest_lines JOIN memories USING (entry_id) WHERE digest_id = ?", digest_id
    )
    lines = view.catalog.digest_lines(rows)
    members = [
        (entry, lines[row])
        for row, entry in view.entries(rows).items()
        if entry.digest_id == digest_id and entry.is_current(now)
    ]
    return _digest_entry(view, members) if members else None


def _digest_entry(view: View, members: list[tuple[Entry, DigestLine]]) -> Entry:
    """Put a digest together from the lines of these memories alone, so that it never tells of any other."""
    members = sorted(members, key=lambda member: member[1].position)
    first, first_line = members[0]
    body = "\n".join(line.text for _, line in members if line.text)
    return Entry(
        entry_id=first_line.digest_id,
        layer=first.layer,
        project_id=first.project_id,
        title=" · ".join(filter(None, (first_line.period, first_line.topic))),
        body=body,
        created_at=min(entry.created_at for entry, _ in members),
        updated_at=max(entry.updated_at for entry, _ in members),
        content_digest=digest(body),
        tier=first_line.tier,
        covers=tuple(entry.entry_id for entry, _ in members),
        path=str(view.root / first_line.path),
    )
