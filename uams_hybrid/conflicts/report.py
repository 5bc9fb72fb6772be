"""The conflicts of a scope, as `uams conflicts` shows them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.conflicts.finder import find_conflicts
from uams_hybrid.conflicts.pairs import Conflict
from uams_hybrid.errors import ModelError
from uams_hybrid.index.scopes import Scope
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.semantic.session import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.progress import Progress
from uams_hybrid.result import Result


@dataclass(frozen=True)
class ConflictsResult(Result):
    scope: str
    mode: str  # the one really used: "keyword" or "hybrid"
    count: int
    conflicts: tuple[Conflict, ...]
    warnings: tuple[str, ...] = ()


def report(
    view: View, scope: Scope, semantic: Semantic | None, now: datetime, progress: Progress
) -> ConflictsResult:
    selection = select(view.catalog, Criteria(scope.layers, scope.project_id), now)
    try:
        found = find_conflicts(view, selection, semantic, progress)
    except ModelError as error:
        view.warnings.append(f"compared by rules only: {error}")
        found, semantic = find_conflicts(view, selection, None, progress), None
    mode = "hybrid" if semantic else "keyword"
    return ConflictsResult(scope.name, mode, len(found), tuple(found), (*scope.warnings, *view.warnings))
