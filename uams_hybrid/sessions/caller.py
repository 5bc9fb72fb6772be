"""Where the caller of a brief, a reminder, a capture or a handoff works, and what it may be handed."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.selection import Criteria, Scope, choose_user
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


def own_session(context: Context, session: str, user_id: str | None = None) -> str:
    """Keep apart the sessions that two people, or two users of the server, call by one name."""
    if not session.strip():
        return session
    named = session if user_id is None else f"{choose_user(context.root, user_id)}/{session}"
    return context.grant.signed(named) if context.grant else named


def injectable(context: Context, scope: Scope, user_id: str | None = None) -> Criteria:
    """Return the criteria for what may be handed over unasked."""
    person = choose_user(context.root, user_id)
    return Criteria(scope.layers, scope.project_id, for_user=person, injectable_only=True)


def is_home(context: Context, name: ProjectName) -> bool:
    """Tell the home folder, whose sessions are global, from a folder that has had no session yet."""
    if context.grant is not None:
        return name == ProjectName() and context.grant.at_hand is None
    folder = normalize_path(name.project_path or name.workspace_path or ".")
    return Path.home().resolve().is_relative_to(folder)


def require_budget(budget: int) -> None:
    if budget < SMALLEST_BUDGET:
        raise InvalidInputError(f"the budget must be {SMALLEST_BUDGET} tokens or more")
