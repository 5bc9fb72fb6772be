"""`Memory.tasks`."""

from __future__ import annotations

from uams_hybrid.facade.access import Access
from uams_hybrid.sessions import tasks
from uams_hybrid.sessions.tasks import TaskResult, TasksResult
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.vocabulary import BLOCKED, DONE, LEASE_MINUTES, OPEN


class Tasks:
    """Work that agents share. Only `force` changes a task that someone else has claimed."""

    def __init__(self, memory: Access) -> None:
        self._memory = memory

    def add(
        self,
        title: str,
        body: str = "",
        *,
        task_type: str = "task",
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        identity: str | None = None,
    ) -> TaskResult:
        """Add a task to the project that is named, or else to that of the working directory."""
        name = ProjectName(project_id, project_path, workspace_path)
        return tasks.add(self._memory._editor(identity), title, body, task_type, name, is_global=is_global)

    def list(
        self,
        *,
        status: str | None = None,
        owner: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> TasksResult:
        """Return the global tasks and the project's: those not done, unless `status` is one or "all"."""
        memory = self._memory
        scope = memory._scope(
            None, ProjectName(project_id, project_path, workspace_path), allow_unregistered=True
        )
        if not memory._exists:
            return TasksResult(scope.name, 0, ())
        return memory._index.read(lambda view: tasks.listing(view, scope, status, owner, memory._clock()))

    def claim(
        self,
        task_id: str,
        *,
        lease: float = LEASE_MINUTES,
        renew: bool = False,
        force: bool = False,
        identity: str | None = None,
    ) -> TaskResult:
        """Take a task for `lease` minutes. Of all who try at once, one succeeds; the rest are told who."""
        return tasks.claim(self._memory._editor(identity), task_id, lease, renew=renew, force=force)

    def release(
        self, task_id: str, *, note: str | None = None, force: bool = False, identity: str | None = None
    ) -> TaskResult:
        """Make a claimed, blocked or finished task open again."""
        return tasks.settle(self._memory._editor(identity), task_id, OPEN, note, force=force)

    def block(
        self, task_id: str, *, note: str | None = None, force: bool = False, identity: str | None = None
    ) -> TaskResult:
        """Record that a task cannot go on; `note` must say why."""
        return tasks.settle(self._memory._editor(identity), task_id, BLOCKED, note, force=force)

    def done(
        self, task_id: str, *, note: str | None = None, force: bool = False, identity: str | None = None
    ) -> TaskResult:
        return tasks.settle(self._memory._editor(identity), task_id, DONE, note, force=force)
