"""What the server needs of a `Memory`. These are no methods of it, since those are promised for ever."""

from __future__ import annotations

import os
from copy import copy
from typing import TypeVar

from uams_hybrid import config
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import place_registering, register_named
from uams_hybrid.errors import NotFoundError, UamsError
from uams_hybrid.facade.access import Access
from uams_hybrid.grants import Grant
from uams_hybrid.index.index import Ticket
from uams_hybrid.store.projects import ProjectName, Registry, is_folder, key_from, named

M = TypeVar("M", bound=Access)


def limited_to(
    memory: M,
    grant: Grant,
    *,
    identity: str | None = None,
    logs_usage: bool = True,
    ticket: Ticket | None = None,
) -> M:
    """Return `memory` as a caller of the server may use it. The two share their open indexes.

    The limits hold in `_index`, `_registry` and `_editor`, through which every method goes.
    """
    if grant.projects is not None:
        # A sync may have merged a granted project into another id.
        merged = (p for p in Registry(memory.root).projects if grant.projects.intersection(p.former_ids))
        grant = grant._replace(projects=grant.projects.union(project.project_id for project in merged))
    limited = copy(memory)
    limited._grant, limited._ticket = grant, ticket
    limited._identity = config.choose_identity(identity or config.DEFAULT_IDENTITY)
    limited._logs_usage = memory._logs_usage and logs_usage
    return limited


def audit_refusal(memory: Access, operation: str, error: UamsError) -> None:
    """Record what was refused before it reached an editor, which records its own refusals."""
    if memory._exists and not memory._read_only:
        editor = Editor(memory._root, memory._index, memory._identity, memory._clock(), memory._grant)
        editor.log_refusal(operation, error)


def project_id_of(memory: Access, name: str) -> str:
    """Return the id of a project that is named by id, git remote or folder; the last two may be new."""
    memory._require("admin", everywhere=True)
    if known := named(memory._registry(), name):
        return known.project_id
    if memory._grant is None and (is_folder(name) or os.path.isdir(name)) and name.strip():
        if not os.path.isdir(os.path.expanduser(name)):
            raise NotFoundError(f"there is no folder {name}; give a project's id, git remote or folder")
        place = place_registering(memory._editor(), ProjectName(project_path=name))
        if place.project_id is not None:
            return place.project_id
    elif "/" in key_from(name):
        return register_named(memory._editor(), name).project_id
    raise NotFoundError(f"{name[:80]!r} is no project; give its git remote, or an id from `uams status`")
