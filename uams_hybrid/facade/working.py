"""The part of `Memory` that carries work from one agent to the next."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.facade.access import Access
from uams_hybrid.index.selection import Criteria, Scope, default_user
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.store.projects import PathLike, ProjectName, normalize_path
from uams_hybrid.store.worktrees import Worktree, worktree_of
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    from uams_hybrid.facade.tasks import Tasks
    from uams_hybrid.search.results import Reminder
    from uams_hybrid.sessions.brief import Brief
    from uams_hybrid.sessions.handoffs import HandoffResult
    from uams_hybrid.sessions.receiving import CaptureResult


class Working(Access):
    @property
    def tasks(self) -> Tasks:
        from uams_hybrid.facade.tasks import Tasks

        return Tasks(self)

    def brief(
        self,
        *,
        budget: int = 2000,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        branch: str | None = None,
        worktree: str | None = None,
    ) -> Brief:
        """Return what an agent should know before it starts, within `budget` tokens.

        The work of `branch` and `worktree` comes first. They default to those of the project's folder.
        """
        from uams_hybrid.sessions.brief import Brief, brief

        _require_budget(budget)
        name = ProjectName(project_id, project_path, workspace_path)
        scope = self._scope(None, name, allow_unregistered=True)
        if not self._exists:
            return Brief(scope.name, None)
        criteria, captured = self._criteria(scope), bool(scope.project_id) or self._is_home(name)
        here = self._worktree(name, Worktree(worktree, branch))
        return self._index.read(
            lambda view: brief(view, scope, criteria, budget, self._clock(), here, captured=captured)
        )

    def remind(
        self,
        prompt: str,
        *,
        session: str | None = None,
        seen: Collection[str] = (),
        budget: int = 600,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> Reminder:
        """Return the few memories that bear on `prompt`, but for the ids `seen` and `session` itself."""
        from uams_hybrid.search.results import Reminder
        from uams_hybrid.search.search import Request
        from uams_hybrid.sessions.reminders import remind

        _require_budget(budget)
        scope = self._scope(
            None, ProjectName(project_id, project_path, workspace_path), allow_unregistered=True
        )
        if not self._exists:
            return Reminder()
        asking = Request(
            query=prompt,
            scope=scope.name,
            criteria=self._criteria(scope),
            limit=1,
            semantic=False,
            rerank=False,
            explain=False,
            min_relevance=0.0,
            now=self._clock().astimezone(),
            half_lives=self._root.decay.half_lives,
        )
        own = session and self._own(session)
        # Some session has always just changed, and indexing it would double the time that a prompt waits.
        with self._index.leaving_stale(SESSIONS):
            return self._index.read(lambda view: remind(view, asking, own, seen, budget))

    def capture(
        self,
        session: str,
        turns: Sequence[Mapping[str, str]],
        *,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        identity: str | None = None,
    ) -> CaptureResult:
        """Add turns to a session, as hooks do. Each has `role` and `text`.

        It may have `time`, `key`, `branch`, `worktree`, and `unattended` ("true") if no person ran it.
        """
        from uams_hybrid.sessions.receiving import receive

        name = ProjectName(project_id, project_path, workspace_path)
        here = self._worktree(name, Worktree()) if project_path or workspace_path else Worktree()
        return receive(self._editor(identity), self._own(session), turns, name, here)

    def handoff(
        self,
        *,
        goal: str | None = None,
        done: Sequence[str] = (),
        dead_ends: Sequence[str] = (),
        open_questions: Sequence[str] = (),
        next_steps: Sequence[str] = (),
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        identity: str | None = None,
        branch: str | None = None,
        worktree: str | None = None,
    ) -> HandoffResult:
        """Record where the work stands. Given nothing, return the last handoff, written or built."""
        from uams_hybrid.sessions import handoffs, worktrees

        name = ProjectName(project_id, project_path, workspace_path)
        given = ([] if goal is None else [goal], done, dead_ends, open_questions, next_steps)
        here = Worktree() if is_global else self._worktree(name, Worktree(worktree, branch))
        if any(given):
            parts = dict(zip(handoffs.HEADINGS, given, strict=True))
            return handoffs.record(self._editor(identity), parts, name, here, is_global=is_global)
        place = Place.active(
            None if is_global else self._scope(None, name, allow_unregistered=True).project_id
        )
        captured = is_global or bool(place.project_id) or self._is_home(name)
        if not self._exists:
            return handoffs.HandoffResult("none", None)
        last = self._index.read(
            lambda view: worktrees.standing(view, place, self._clock(), here, captured=captured).last
        )
        return handoffs.HandoffResult("found" if last else "none", last)

    def _worktree(self, name: ProjectName, given: Worktree) -> Worktree:
        """Return where the caller works. The folders of a server's callers are not on this machine."""
        if any(given) or self._grant is not None:
            return given
        folder = name.project_path or name.workspace_path
        if name.project_id and not folder:
            current = self._registry().current()
            if current is None or current.project_id != name.project_id:
                return given
        with suppress(OSError):  # the working directory may be gone
            return worktree_of(normalize_path(folder or "."))
        return given

    def _own(self, session: str) -> str:
        """Keep one user of the server from adding turns to another's session, under that one's name."""
        return self._grant.signed(session) if self._grant and session.strip() else session

    def _criteria(self, scope: Scope) -> Criteria:
        return Criteria(scope.layers, scope.project_id, for_user=default_user(self._root), is_unasked=True)

    def _is_home(self, name: ProjectName) -> bool:
        """Tell the home folder, whose sessions are global, from a folder that has had no session yet."""
        if self._grant is not None:
            return name == ProjectName() and self._grant.at_hand is None
        folder = normalize_path(name.project_path or name.workspace_path or ".")
        return Path.home().resolve().is_relative_to(folder)


def _require_budget(budget: int) -> None:
    if budget < SMALLEST_BUDGET:
        raise InvalidInputError(f"the budget must be {SMALLEST_BUDGET} tokens or more")
