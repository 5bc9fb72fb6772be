"""How much each project holds, and when it was last worked on."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.index.queries.activity import saved_and_latest
from uams_hybrid.index.selection import Criteria
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.sessions.lookup import all_sessions


@dataclass(frozen=True)
class ProjectActivity(Result):
    project_id: str | None  # None for global
    name: str | None
    memories: int  # the current ones, without the turns of sessions
    sessions: int
    active_at: datetime | None
    ai_identity: str | None  # who was active then


@dataclass(frozen=True)
class Projects(Result):
    count: int = 0
    projects: tuple[ProjectActivity, ...] = ()  # the last one active first
    warnings: tuple[str, ...] = ()


def projects(view: View, criteria: Criteria, now: datetime) -> Projects:
    sessions = Counter(files[-1].project for files in all_sessions(view))
    counted = saved_and_latest(view.catalog, criteria, now)
    latest = view.entries([row for _, row in counted.values()])
    found = []
    for project in dict.fromkeys([*counted, *criteria.project_names]):
        memories, row = counted.get(project, (0, 0))
        last = latest.get(row)
        found.append(
            ProjectActivity(
                project or None,
                criteria.project_names.get(project),
                memories,
                sessions[project],
                last.created_at if last else None,
                last.ai_identity if last else None,
            )
        )
    return Projects(len(found), tuple(found), tuple(view.warnings))
