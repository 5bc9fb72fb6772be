"""The scopes that a request may name, and the layers that each one covers."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.store.projects import ProjectName, Registry
from uams_hybrid.vocabulary import GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE, SCOPES, SNAPSHOT


class Scope(NamedTuple):
    name: str
    layers: tuple[str, ...]
    project_id: str | None
    warnings: tuple[str, ...]


def resolve_scope(
    registry: Registry,
    scope: str | None,
    name: ProjectName,
    *,
    as_of: datetime | None = None,
    include_archived: bool = False,
    allow_unregistered: bool = False,
) -> Scope:
    """With no scope, cover global and the project: the one named, or else that of the working directory."""
    if scope is not None and scope not in SCOPES:
        raise InvalidInputError(f"{scope[:40]!r} is not a scope; use one of {', '.join(SCOPES)}")
    if scope == SNAPSHOT and as_of is None:
        raise InvalidInputError(f"the scope {SNAPSHOT} needs a time; add --as-of, such as --as-of 2026-05-08")
    try:
        named = registry.resolve(name)
    except NotFoundError:
        if not allow_unregistered or scope is not None or name.project_id is not None:
            raise
        return Scope(
            GLOBAL, (GLOBAL,), None, ("that folder is not a project yet, so only global was searched",)
        )
    if scope == GLOBAL:
        left_out = (f"the scope is global, so the project was left out; use --scope {PROJECT_ACTIVE}",)
        return Scope(GLOBAL, (GLOBAL,), None, left_out if named else ())
    project = named or registry.current()
    if project is None:
        if scope not in (None, SNAPSHOT):
            raise InvalidInputError(
                f"the scope {scope} needs a project; run inside one, or add --project-path or --project-id"
            )
        return Scope(scope or GLOBAL, (GLOBAL,), None, ())
    layers: tuple[str, ...] = (GLOBAL, PROJECT_ACTIVE, *([PROJECT_ARCHIVE] if include_archived else []))
    if scope == PROJECT_ARCHIVE:
        layers = (PROJECT_ARCHIVE,)
    return Scope(scope or PROJECT_ACTIVE, layers, project.project_id, ())
