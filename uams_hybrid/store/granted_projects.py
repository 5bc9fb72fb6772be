"""The registry as a caller of the server sees it: only its own projects, and by name, never by folder."""

from __future__ import annotations

import os
import re
from hashlib import sha256
from pathlib import Path

from uams_hybrid.errors import NotFoundError
from uams_hybrid.grants import Grant
from uams_hybrid.store.checkouts import split_key, url_key
from uams_hybrid.store.names import is_safe_folder_name
from uams_hybrid.store.projects import PathLike, Project, ProjectName, Registry

_LONGEST_KEY = 1000
_UNKNOWN = (
    "the server has no such project for you; name one by its git remote, or by an id from `uams status`"
)


class GrantedRegistry(Registry):
    """Takes a `project_path` for a project's id or repository: the caller's folders are not on this disk."""

    def __init__(self, root: Path, grant: Grant) -> None:
        super().__init__(root)
        self.projects = [project for project in self.projects if grant.sees(project.project_id)]
        self._grant = grant

    def resolve(self, name: ProjectName) -> Project | None:
        given = name.project_path if name.project_path is not None else name.workspace_path
        if name.project_id is not None or given is None:
            return super().resolve(ProjectName(name.project_id))
        if project := self.containing(os.fspath(given)):
            return project
        raise NotFoundError(_UNKNOWN)

    def current(self) -> Project | None:
        if self._grant.at_hand is not None:
            return self._named(self._grant.at_hand)
        is_for_one = self._grant.projects is not None and len(self.projects) == 1
        return self.projects[0] if is_for_one else None

    def containing(self, path: str) -> Project | None:
        # An agent that talks to the server directly passes the folder that it works in, as it does locally.
        return self.current() if is_folder(path) else self._named(path)

    def _named(self, name: str) -> Project | None:
        return named(self, name)


def named(registry: Registry, name: str) -> Project | None:
    """Return the project with this id, this repository key or this git remote."""
    by_id = (project for project in registry.projects if name in (project.project_id, *project.former_ids))
    return next(by_id, None) or registry.with_key(name) or registry.with_key(key_from(name))


def key_from(name: str) -> str:
    """Return the key of the whole repository, for a remote's address or a subfolder's key."""
    is_address = re.match(r"[a-z+]{2,}://|(?!file:|folder:)[^/:]{2,}:", name)
    return url_key(name) if is_address else split_key(name)[0]


def new_project(registry: Registry, name: str) -> Project:
    """Return a project to save for a name that has none yet."""
    key = key_from(name)
    if is_folder(key) or len(key) > _LONGEST_KEY or not key.isprintable():
        raise NotFoundError(_UNKNOWN)
    taken = {id_.casefold() for other in registry.projects for id_ in (other.project_id, *other.former_ids)}
    if is_safe_folder_name(key) and key.casefold() not in taken:
        return registry.new_project("", None, key)
    # Readable, and the same for this repository on any server.
    last = re.sub(r"[^\w-]", "", key.rpartition("/")[2])[:24] or "project"
    project_id = f"{last}-{sha256(key.encode()).hexdigest()[:8]}"
    return registry.new_project("", key, None if project_id.casefold() in taken else project_id)


def is_folder(name: PathLike) -> bool:
    return bool(re.match(r"[/\\.~]|[A-Za-z]:[/\\]|\s*$", os.fspath(name)))
