"""A stand-in for `Memory` where a server is set: joined projects are there, and all other work is here."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uams_hybrid.errors import (
    InvalidInputError,
    NotFoundError,
    RuleError,
    UamsError,
    UnauthorizedError,
    UnreachableError,
)
from uams_hybrid.remote.memory import BRINGING_TEXT, RemoteMemory
from uams_hybrid.remote.methods import METHODS
from uams_hybrid.result import Result
from uams_hybrid.store.checkouts import folder_key
from uams_hybrid.store.projects import PathLike, Registry, key_from, normalize_path
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

_IDS = ("entry_id", "entry_ids", "task_id")
_PARTS = ("goal", "done", "dead_ends", "open_questions", "next_steps")
_NOT_JOINED = "this project is kept on this machine; `uams join` sends its work to the server"
_BY_ID = ("restore", "ump.get", "ump.revise", "ump.forget", "ump.feedback")


@dataclass(frozen=True)
class JoinResult(Result):
    outcome: str  # "joined" or "left"
    server: str
    project: str  # its name on the server
    warnings: tuple[str, ...] = ()


class RoutedMemory(RemoteMemory):
    def __init__(
        self,
        url: str,
        root: Root,
        identity: str,
        open_local: Callable[[], Memory],
        *,
        read_only: bool,
        for_agent: bool,
    ) -> None:
        """An agent's work goes where its turns go. A person's global memories go to the server."""
        super().__init__(url, root, identity, read_only=read_only)
        self._local = cache(open_local)
        self._is_for_agent = for_agent

    def _call(self, name: str, /, *values: Any, **keywords: Any) -> Any:
        def local() -> Any:
            result = attrgetter(name)(self._local())(*values, **keywords)
            if name in BRINGING_TEXT and not self._is_for_agent and hasattr(result, "warnings"):
                return replace(result, warnings=(*result.warnings, _NOT_JOINED))
            return result

        def remote() -> Any:
            return RemoteMemory._call(self, name, *values, **keywords)

        if self._is_meant_for_here(name, keywords):
            keywords |= {"project_path": _plain_folder()}
        is_by_id = _names_an_id(name, values, keywords)
        if is_by_id and not self._root.exists:
            return remote()
        first, second = (remote, local) if self._goes_out(name, values, keywords) else (local, remote)
        try:
            return first()
        except NotFoundError:
            # An id names its memory, wherever the caller stands.
            if is_by_id:
                with suppress(NotFoundError, UnauthorizedError, UnreachableError):
                    return second()
            raise

    def _is_meant_for_here(self, name: str, keywords: dict[str, Any]) -> bool:
        """Tell text that would be global only because it was said in a folder that is no project."""
        is_placed = any(
            keywords.get(key) for key in ("is_global", "project_id", "project_path", "workspace_path")
        )
        is_text = name in ("add", "tasks.add") or (name == "handoff" and any(map(keywords.get, _PARTS)))
        if self._is_for_agent or is_placed or not is_text:
            return False
        folder = normalize_path(".")
        return not (folder_key(folder) or self.membership.was_joined(folder))

    def _at_hand(self) -> str | None:
        """The server does not learn the name of a project that is not its own."""
        name = super()._at_hand()
        is_told = name and (self.membership.has(name, os.getcwd()) or self.membership.is_on_server(name))
        return name if is_told else None

    def _goes_out(self, name: str, values: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        registry = Registry(self._root.path)
        named = keywords.get("project_path") or keywords.get("workspace_path")
        if project := keywords.get("project_id") or _ump_project(name, values):
            own = (one for one in registry.projects if project in (one.project_id, *one.former_ids))
            named = next(
                (one.normalized_project_path for one in own), project if os.path.isabs(project) else ""
            )
            if not named:
                # Whoever names one of the server's own projects means it.
                return not self._is_for_agent or self.membership.is_on_server(key_from(project))
        folder = normalize_path(named or ".")
        is_known_here = registry.containing(folder) is not None
        if not (self._is_for_agent or named or is_known_here or folder_key(folder)):
            return True
        project = self.membership.name_of(folder)
        if self.membership.has(project, folder):
            return True
        # A person may look into a project of the team's without joining it.
        only_reads = name in METHODS and not METHODS[name].writes
        return (
            only_reads and not (self._is_for_agent or is_known_here) and self.membership.is_on_server(project)
        )


def _plain_folder() -> str:
    if Path.home().resolve().is_relative_to(folder := normalize_path(".")):
        raise RuleError(
            "here this would be global, and the whole team would read it; "
            "add --global if you mean that, or run it in a project's folder"
        )
    return folder


def _names_an_id(name: str, values: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    first = next(iter(METHODS[name].positional), "").lstrip("*") if name in METHODS else ""
    return name in _BY_ID or (first in _IDS and bool(values or keywords.get(first)))


def _ump_project(name: str, values: tuple[Any, ...]) -> str | None:
    """Return the project in the scope of a UMP request, or of its record."""
    found: Any = values[0] if name.startswith("ump.") and values else None
    for key in ("record", "scope", "project"):
        found = found.get(key, found if key == "record" else None) if isinstance(found, dict) else None
    return found if isinstance(found, str) else None


def join(memory: RemoteMemory, folder: PathLike, project_id: str | None) -> JoinResult:
    if not os.path.isdir(os.path.expanduser(folder)):
        raise InvalidInputError(f"there is no folder {folder}; name one of the project's")
    return JoinResult("joined", memory.url, memory.membership.join(folder, project_id))


def leave(memory: RemoteMemory, folder: PathLike) -> JoinResult:
    name = memory.membership.name_of(folder)
    memory.membership.leave(folder)
    warnings: tuple[str, ...] = ()
    with suppress(UamsError):
        if memory.membership.has(memory.membership.name_of(folder), folder):
            warnings = ("your token is limited to this project, so its work still goes to the server",)
    return JoinResult("left", memory.url, name, warnings)
