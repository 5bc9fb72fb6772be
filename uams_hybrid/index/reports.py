"""Requests to the index other than a search, and what they return."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.decoding import clean_text
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.errors import NotFoundError
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, select, selected_rows
from uams_hybrid.index.semantic.session import Semantic
from uams_hybrid.index.tiers import condensed, digest_entry
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.vocabulary import PROJECT_ARCHIVE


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
