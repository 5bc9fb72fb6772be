"""Stand-ins for `Memory` that ask a server, so that commands and MCP tools work with either."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from uams_hybrid.errors import (
    InvalidInputError,
    NotFoundError,
    RuleError,
    UamsError,
    UnauthorizedError,
    UnreachableError,
)
from uams_hybrid.messages import option
from uams_hybrid.operations import HANDOFF_PARTS, OPERATIONS, Operation
from uams_hybrid.privacy.exclusions import Exclusions, working_folders
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.remote.client import REPOSITORY, Client
from uams_hybrid.remote.membership import Membership
from uams_hybrid.result import Answer, Result, replace
from uams_hybrid.store import told
from uams_hybrid.store.checkouts import folder_key, worktree_of
from uams_hybrid.store.projects import PathLike, Registry, normalize_path, repository_key
from uams_hybrid.store.root import Root
from uams_hybrid.store.typed_paths import from_top
from uams_hybrid.times import parse_time, utc_now

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

Arguments = dict[str, Any]

_PAUSING = ("pause", "resume")  # these concern this machine's hooks, wherever the memory is
_NOT_JOINED = "this project is kept on this machine; `uams join` sends its work to the server"


class JoinResult(Result):
    outcome: str  # "joined" or "left"
    server: str
    project: str  # its name on the server
    warnings: tuple[str, ...] = ()


class StandIn:
    """Has the methods of `Memory`, and turns `memory.tasks.claim(…)` into a `call` of that operation."""

    def __init__(self, call: Callable[[Operation, Arguments], Any], prefix: str = "") -> None:
        self._call = call
        self._prefix = prefix

    def __getattr__(self, name: str) -> StandIn:
        if name.startswith("_"):
            raise AttributeError(name)
        return StandIn(self._call, f"{self._prefix}{name}.")

    def __call__(self, *values: Any, **keywords: Any) -> Any:
        operation = OPERATIONS[self._prefix.removesuffix(".")]
        return self._call(operation, operation.by_name(values, keywords))


class RemoteMemory:
    """`root` gives the user's config and local projects; no memory is read from it."""

    def __init__(self, url: str, root: Root, identity: str | None, *, read_only: bool = False) -> None:
        self._client = Client(url, root.user_table("server"), read_only=read_only)
        self._root = root
        self._identity = identity
        self.url = self._client.url
        status = partial(self._client.call, "status", {}, identity, None)
        self.membership = Membership(root, self.url, self._client.token, status)

    def __getattr__(self, name: str) -> Any:
        return getattr(StandIn(self._call), name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def join(self, folder: PathLike, project_id: str | None) -> JoinResult:
        if not os.path.isdir(os.path.expanduser(folder)):
            raise InvalidInputError(f"there is no folder {folder}; name one of the project's")
        return JoinResult("joined", self.url, self.membership.join(folder, project_id))

    def leave(self, folder: PathLike) -> JoinResult:
        name = self.membership.name_of(folder)
        self.membership.leave(folder)
        warnings: tuple[str, ...] = ()
        with suppress(UamsError):
            if self.membership.has(self.membership.name_of(folder), folder):
                warnings = ("your token is limited to this project, so its work still goes to the server",)
        return JoinResult("left", self.url, name, warnings)

    def _call(self, operation: Operation, given: Arguments) -> Any:
        if operation.name in _PAUSING:
            from uams_hybrid.sessions import pausing

            if operation.name == "pause":
                return pausing.pause(None, given.get("session"), given.get("duration"))
            return pausing.resume(None, given.get("session"))
        if operation.name == "told":
            # Hooks keep their record on this machine. Its folders are not the server's to know.
            record = told.record_of([self.url], given.get("session"))
            given = given | {"record": [line | {"folder": ""} for line in record]}
        if not operation.is_served:
            raise InvalidInputError(
                f"this works only on a root of this machine, not through {self.url}; "
                "run it on the server's machine, or name a root with "
                + option("root")
                + " instead of "
                + option("server")
            )
        defaults = {argument.name: argument.default for argument in operation.arguments}
        arguments = {
            key: value.isoformat() if isinstance(value, datetime) else value
            for key, value in given.items()
            # What was not asked for stays out, so that an older server need not know of it.
            if value not in (None, (), defaults.get(key)) and (value is not False or key == "semantic")
        }
        folders = [arguments.pop(key) for key in ("project_path", "workspace_path") if key in arguments]
        if operation.stores_text or any(map(arguments.get, ("note", "merge", "wording"))):
            Exclusions.current(self._root).refuse(*folders, *working_folders())
        arguments |= _as_meant_here(arguments, folders[0] if folders else None)
        if folders:
            arguments[REPOSITORY] = self.membership.name_of(folders[0])
        if "worktree" in defaults and "project_id" not in arguments:
            with suppress(OSError):  # the working directory may be gone
                here = worktree_of(normalize_path(folders[0] if folders else os.getcwd()))
                arguments = here.fields | arguments
        at_hand = None if folders else self._at_hand()
        texts: list[str] = []
        answer = self._client.call(operation.name, _public(arguments, texts), self._identity, at_hand)
        if (remark := remark_on_private(*texts)) and "warnings" in answer:
            answer["warnings"].append(remark)
        if operation.name == "status":
            from uams_hybrid.sessions.pausing import notices

            answer["warnings"] = [*answer.get("warnings", ()), *notices()]
        if operation.name in ("delete", "restore") and answer.get("session"):
            self._follow_session(operation.name, answer["session"].rpartition("@")[0], answer["outcome"])
        return Answer(answer)

    def _follow_session(self, change: str, session: str, outcome: str) -> None:
        """Do to this machine's traces of a session what the server has just done to the session."""
        if outcome == "preview":
            return
        if change == "restore":
            told.restore(self.url, session)
        else:
            told.delete(self.url, session, hard=outcome == "erased")
        if outcome == "erased":
            from uams_hybrid.changes.delete import drop_waiting_turns

            drop_waiting_turns(str(self._root.path), session)

    def _at_hand(self) -> str | None:
        return self.membership.at_hand()


class RoutedMemory(RemoteMemory):
    """Joined projects are on the server, and all other work is in the root of this machine."""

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

    def _call(self, operation: Operation, given: Arguments) -> Any:
        def local() -> Any:
            result = operation.call(self._local(), given)
            is_placed_here = operation.stores_text and not (operation.takes_id or self._is_for_agent)
            if is_placed_here and hasattr(result, "warnings"):
                return replace(result, warnings=(*result.warnings, _NOT_JOINED))
            return result

        remote = partial(super()._call, operation, given)
        if operation.name in _PAUSING:
            return local()
        if operation.name == "told":
            return remote() if self._was_told_by_server(given.get("session")) else local()
        if self._is_meant_for_here(operation, given):
            given["project_path"] = _plain_folder()
        is_by_id = operation.takes_id and bool(given.get(operation.arguments[0].name) or given.get("session"))
        if is_by_id and not self._root.exists:
            return remote()
        first, second = (remote, local) if self._goes_out(operation, given) else (local, remote)
        try:
            return _as_one_side(first(), self.url) if given.get("all_projects") else first()
        except NotFoundError:
            # An id names its memory, wherever the caller stands.
            if is_by_id:
                with suppress(NotFoundError, UnauthorizedError, UnreachableError):
                    return second()
            raise

    def _was_told_by_server(self, session: str | None) -> bool:
        with suppress(NotFoundError):
            record = told.record_of([self.url, str(self._root.path)], session)
            return bool(record) and record[0]["memory"] == self.url
        return False

    def _is_meant_for_here(self, operation: Operation, given: Arguments) -> bool:
        """Tell text that would be global only because it was said in a folder that is no project."""
        is_placed = any(
            given.get(key) for key in ("is_global", "project_id", "project_path", "workspace_path")
        )
        is_text = operation.name in ("add", "tasks.add") or any(
            given.get(part.name) for part in HANDOFF_PARTS
        )
        if self._is_for_agent or is_placed or not is_text:
            return False
        folder = normalize_path(".")
        return not (folder_key(folder) or self.membership.was_joined(folder))

    def _at_hand(self) -> str | None:
        """The server does not learn the name of a project that is not its own."""
        name = super()._at_hand()
        is_told = name and (self.membership.has(name, os.getcwd()) or self.membership.is_on_server(name))
        return name if is_told else None

    def _goes_out(self, operation: Operation, given: Arguments) -> bool:
        registry = Registry(self._root.path)
        named = given.get("project_path") or given.get("workspace_path")
        if project := given.get("project_id") or _ump_project(given.get("request")):
            own = (one for one in registry.projects if project in (one.project_id, *one.former_ids))
            named = next(
                (one.normalized_project_path for one in own), project if os.path.isabs(project) else ""
            )
            if not named:
                # Whoever names one of the server's own projects means it.
                return not self._is_for_agent or self.membership.is_on_server(repository_key(project))
        folder = normalize_path(named or ".")
        is_known_here = registry.containing(folder) is not None
        if not (self._is_for_agent or named or is_known_here or folder_key(folder)):
            return True
        project = self.membership.name_of(folder)
        if self.membership.has(project, folder):
            return True
        # A person may look into a project of the team's without joining it.
        only_reads = operation.is_served and not operation.writes
        return (
            only_reads and not (self._is_for_agent or is_known_here) and self.membership.is_on_server(project)
        )


def _as_one_side(result: Result, url: str) -> Result:
    """Say that "all projects" were those of the server, or those of this machine. A query goes to one."""
    if isinstance(result, Answer):
        other = "only the server's projects are covered; for those of this machine, add " + option("root")
    else:
        other = "only this machine's projects are covered; for the server's, add " + option("server", url)
    fields = result.to_json()
    return Answer(fields | {"warnings": [*fields["warnings"], other]})


def _as_meant_here(arguments: Arguments, folder: PathLike | None) -> Arguments:
    """Return the arguments that depend on this machine's time zone and folders, in a form that does not."""
    meant = {}
    for key in arguments.keys() & {"since", "until"}:
        moment = parse_time(arguments[key], option(key), whole_day=key == "until", now=utc_now())
        meant[key] = moment and moment.isoformat()
    if "file" in arguments:
        meant["file"] = from_top(arguments["file"], folder)
    return meant


def _plain_folder() -> str:
    if Path.home().resolve().is_relative_to(folder := normalize_path(".")):
        raise RuleError(
            "here this would be global, and the whole team would read it; "
            "add " + option("is_global") + " if you mean that, or run it in a project's folder"
        )
    return folder


def _ump_project(request: Any) -> str | None:
    """Return the project in the scope of a UMP request, or of its record."""
    found = request
    for key in ("record", "scope", "project"):
        found = found.get(key, found if key == "record" else None) if isinstance(found, dict) else None
    return found if isinstance(found, str) else None


def _public(value: Any, texts: list[str]) -> Any:
    """Take the private spans out before anything leaves this machine. `texts` gets each as it was."""
    if isinstance(value, dict):
        return {key: _public(item, texts) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_public(item, texts) for item in value]
    if not isinstance(value, str):
        return value
    texts.append(value)
    return without_private(value)
