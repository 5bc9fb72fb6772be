"""Which of this machine's folders belong on a server: those that were joined, or that the token is for.

The server is never asked about a folder, so it does not learn of the others.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import Any

from uams_hybrid import config
from uams_hybrid.errors import UamsError
from uams_hybrid.store import files
from uams_hybrid.store.checkouts import LOCAL_KEY, checkout_of, folder_key, key_digest, split_key
from uams_hybrid.store.project_folders import birth_of, parse_sighting, sighting_of
from uams_hybrid.store.projects import PathLike, Registry, normalize_path
from uams_hybrid.store.root import Root, copy_name

# A token's terms never change, but one of its projects may gain an address.
_TRUSTED_SECONDS = 3600

Joined = dict[str, str]  # `name` here, `project` on the server, and perhaps the repository's `sighting`


class Membership:
    def __init__(self, root: Root, url: str, token: str | None, status: Callable[[], dict[str, Any]]) -> None:
        self._root = root
        self._url = url
        self.status = status
        self._path = config.user_config_path().with_name("joined.json")
        self._terms = config.user_cache_folder() / "tokens" / f"{key_digest(f'{url} {token}')}.json"

    def name_of(self, folder: PathLike) -> str:
        """Return the server's name for a folder's project, be it joined or not."""
        name = _name_of(self._root, folder)
        joined = next((one for one in self._joined() if _is_for(one, name, folder)), None)
        if joined is None:
            return name
        inner = split_key(name)[1] if "/" in joined["project"] else ""
        return f"{joined['project']}//{inner}".removesuffix("//")

    def was_joined(self, folder: PathLike) -> bool:
        name = _name_of(self._root, folder)
        return any(_is_for(one, name, folder) for one in self._joined())

    def at_hand(self) -> str | None:
        """Return the name of the working directory's project, if it is in one."""
        with suppress(OSError):
            folder = os.getcwd()
            if _shared_name(self._root, normalize_path(folder)) or self.was_joined(folder):
                return self.name_of(folder)
        return None

    def has(self, name: str, folder: PathLike) -> bool:
        """Tell whether the work in `folder`, which may be gone, goes there. Raises if nobody can tell."""
        if self.was_joined(folder):
            return True
        if not os.path.isdir(folder) and any(one["project"] == split_key(name)[0] for one in self._joined()):
            return True
        known = files.read_json(self._terms)
        is_listed = _is_among(name, known.get("names") or ())
        if known and (is_listed or known["names"] is None or time.time() < known["until"]):
            return is_listed
        try:
            status = self.status()
            known = {"names": None if status["allProjects"] else _names_in(status)}
        except UamsError:
            if not known:
                raise
        with suppress(UamsError):
            files.write_file(
                self._terms, json.dumps(known | {"until": time.time() + _TRUSTED_SECONDS}).encode()
            )
        return _is_among(name, known["names"] or ())

    def is_on_server(self, name: str) -> bool:
        """Tell whether the token may read a project of this name, joined or not."""
        return _is_among(name, _names_in(self.status()))

    def join(self, folder: PathLike, project_id: str | None) -> str:
        """Return the name under which the folder's work goes to the server from now on."""
        name = split_key(_name_of(self._root, folder))[0]
        joined = {"name": name, "project": project_id or split_key(self.name_of(folder))[0]}
        checkout = checkout_of(Path(normalize_path(folder)))
        if seen := checkout and sighting_of("-", checkout, ""):
            joined["sighting"] = str(seen)
        self._save([*self._others(folder), joined])
        return joined["project"]

    def leave(self, folder: PathLike) -> None:
        self._save(self._others(folder))

    def _others(self, folder: PathLike) -> list[Joined]:
        name = _name_of(self._root, folder)
        return [one for one in self._joined() if not _is_for(one, name, folder)]

    def _joined(self) -> list[Joined]:
        listed = files.read_json(self._path).get(self._url)
        entries = (one for one in listed if isinstance(one, dict)) if isinstance(listed, list) else ()
        return [one for one in entries if {"name", "project"} <= one.keys()]

    def _save(self, joined: list[Joined]) -> None:
        servers = files.read_json(self._path) | {self._url: joined}
        files.write_file(self._path, f"{json.dumps(servers, indent=2)}\n".encode())


def _is_for(joined: Joined, name: str, folder: PathLike) -> bool:
    """A repository stays joined under a new path or address, and another at its path is not joined."""
    seen = parse_sighting(joined.get("sighting", ""))
    if split_key(name)[0] == joined["name"] and not (seen and name.startswith(LOCAL_KEY)):
        return True
    checkout = checkout_of(Path(normalize_path(folder)))
    return bool(seen and checkout and seen.is_of(birth_of(checkout.common), checkout.main_top))


def _names_in(status: dict[str, Any]) -> list[str]:
    projects = status["registeredProjects"]
    names = (
        name for one in projects for name in (one["projectId"], *one["formerIds"], *one["repositoryKeys"])
    )
    return [*map(key_digest, names), *status.get("localKeyDigests", ())]


def _is_among(name: str, digests: Container[str]) -> bool:
    """A project holds the subfolders of its own."""
    repository, inner = split_key(name)
    parts = inner.split("/") if inner else []
    names = (f"{repository}//{'/'.join(parts[:depth])}".removesuffix("//") for depth in range(len(parts) + 1))
    return any(key_digest(one) in digests for one in names)


def _name_of(root: Root, folder: PathLike) -> str:
    """Return what teammates' folders of one project share or, failing that, a name for this folder alone."""
    path = normalize_path(folder)
    return _shared_name(root, path) or f"folder:{copy_name(Path(path))}/{os.path.basename(path) or 'top'}"


def _shared_name(root: Root, path: str) -> str | None:
    if key := folder_key(path):
        return key
    registry = Registry(root.path)
    registered = registry.containing(path)
    return registered.project_id if registered and not registry.is_in_passing(registered) else None
