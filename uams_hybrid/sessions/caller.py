"""Where the caller of a brief, a reminder, a capture or a handoff works, and what it may be handed."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.selection import Criteria, Scope, default_user
from uams_hybrid.store.checkouts import Worktree, worktree_of
from uams_hybrid.store.projects import ProjectName, normalize_path
from uams_hybrid.vocabulary import SMALLEST_BUDGET


def current_worktree(context: Context, name: ProjectName, given: Worktree) -> Worktree:
    """Return where the caller works. The folders of a server's callers are not on this machine."""
    if any(given) or context.grant is not None:
        return given
    folder = name.project_path or name.workspace_path
    if name.project_id and not folder:
        current = context.registry().current()
        if current is None or current.project_id != name.project_id:
            return given
    with suppress(OSError):  # the working directory may be gone
        return worktree_of(normalize_path(folder or "."))
    return given


def own_session(context: Context, session: str) -> str:
    """Keep one user of the server from adding turns to another's session, under that one's name."""
    return context.grant.signed(session) if context.grant and session.strip() else session


def injectable(context: Context, scope: Scope) -> Criteria:
    """Return the criteria for what may be handed over unasked."""
    return Criteria(scope.layers, scope.project_id, for_user=default_user(context.root), injectable_only=True)


def is_home(context: Context, name: ProjectName) -> bool:
    """Tell the home folder, whose sessions are global, from a folder that has had no session yet."""
    if context.grant is not None:
        return name == ProjectName() and context.grant.at_hand is None
    folder = normalize_path(name.project_path or name.workspace_path or ".")
    return Path.home().resolve().is_relative_to(folder)


def require_budget(budget: int) -> None:
    if budget < SMALLEST_BUDGET:
        raise InvalidInputError(f"the budget must be {SMALLEST_BUDGET} tokens or more")
