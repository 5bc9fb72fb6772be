"""Requests to the index other than a search, and what they return."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, select, selected_rows
from uams_hybrid.index.semantic.session import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.result import Result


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
    view: View, scope: str, criteria: Criteria, title_part: str | None, now: datetime
) -> ReadResult:
    rows = selected_rows(view.catalog, select(view.catalog, criteria, now))
    wanted = match_key(title_part or "")
    entries = tuple(entry for entry in view.entries(rows).values() if wanted in match_key(entry.title))
    return ReadResult(scope, len(entries), entries, tuple(view.warnings))


def update_indexes(index: Index, semantic: Semantic | None, *, rebuild: bool) -> IndexResult:
    def survey(view: View) -> tuple[int, str, list[str]]:
        count = view.catalog.column("SELECT count(*) FROM memories")[0]
        remarks = [f"{problem.path}: {problem.message}" for problem in view.catalog.problems("malformed")]
        return count, str(view.catalog.path), view.warnings + remarks

    if rebuild:
        index.rebuild()
    count, catalog_path, warnings = index.read(survey, scan_files=True, patient=True)
    if semantic is None:
        return IndexResult("keyword", count, 0, tuple(warnings))
    reply = semantic.catch_up(catalog_path)
    if reply["chromaFailed"]:
        warnings.append("Chroma could not be written; searches score every vector instead")
    return IndexResult("hybrid", count, reply["embedded"], tuple(warnings))
