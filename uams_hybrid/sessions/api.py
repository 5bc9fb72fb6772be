"""`Memory.tasks`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from uams_hybrid.changes.editor import editor_for
from uams_hybrid.changes.plan import Plan
from uams_hybrid.context import Context, ProjectArguments
from uams_hybrid.sessions import tasks
from uams_hybrid.sessions.tasks import TaskResult, TasksResult
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import BLOCKED, DONE, LEASE_MINUTES, OPEN


class Tasks:
    """Work that agents share. Only `force` changes a task that someone else has claimed."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def add(
        self,
        title: str,
        body: str = "",
        *,
        task_type: str = "task",
        is_global: bool = False,
        identity: str | None = None,
        **project: Unpack[ProjectArguments],
    ) -> TaskResult:
        """Add a task to the project that is named, or else to that of the working directory."""
        name = ProjectName(**project)
        return tasks.add(
            editor_for(self._context, identity), title, body, task_type, name, is_global=is_global
        )

    def list(
        self,
        *,
        status: str | None = None,
        owner: str | None = None,
        all_projects: bool = False,
        **project: Unpack[ProjectArguments],
    ) -> TasksResult:
        """Return the global tasks and the project's: those not done, unless `status` is one or "all"."""
        scope = self._context.wide_scope(ProjectName(**project), all_projects=all_projects)
        if not self._context.exists:
            return TasksResult(scope.name, 0, ())
        return self._context.index.read(
            lambda view: tasks.list_tasks(view, scope, status, owner, self._context.clock())
        )

    def claim(
        self,
        task_id: str,
        *,
        lease: float = LEASE_MINUTES,
        renew: bool = False,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Take a task for `lease` minutes. Of all who try at once, one succeeds; the rest are told who."""
        return tasks.claim(
            editor_for(self._context, identity), task_id, lease, Plan(if_revision), renew=renew, force=force
        )

    def release(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Make a claimed, blocked or finished task open again."""
        return tasks.set_status(
            editor_for(self._context, identity), task_id, OPEN, note, Plan(if_revision), force=force
        )

    def block(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        """Record that a task cannot go on; `note` must say why."""
        return tasks.set_status(
            editor_for(self._context, identity), task_id, BLOCKED, note, Plan(if_revision), force=force
        )

    def done(
        self,
        task_id: str,
        *,
        note: str | None = None,
        force: bool = False,
        identity: str | None = None,
        if_revision: Sequence[str] = (),
    ) -> TaskResult:
        return tasks.set_status(
            editor_for(self._context, identity), task_id, DONE, note, Plan(if_revision), force=force
        )
