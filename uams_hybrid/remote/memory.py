"""A stand-in for `Memory` that asks a server, so that commands and MCP tools work with either."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Self

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.privacy.exclusions import Exclusions, working_folders
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.remote import naming
from uams_hybrid.remote.client import Client
from uams_hybrid.remote.membership import Membership
from uams_hybrid.remote.methods import METHODS, REPOSITORY
from uams_hybrid.result import Result
from uams_hybrid.store.projects import normalize_path
from uams_hybrid.store.root import Root
from uams_hybrid.store.worktrees import worktree_of

BRINGING_TEXT = ("write", "add", "capture", "handoff", "tasks.add", "ump.remember", "ump.revise")


class Answer(Result):
    """A result as the server sent it."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def to_json(self) -> dict[str, Any]:
        return self._fields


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
        return getattr(_Group(self._call), name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def _call(self, name: str, /, *values: Any, **keywords: Any) -> Answer:
        method = METHODS.get(name)
        if method is None:
            raise InvalidInputError(
                f"this works only on a root of this machine, not through {self._client.url}; "
                "run it on the server's machine, or name a root with --uams-root instead of --server"
            )
        for at, parameter in enumerate(method.positional[: len(values)]):
            keywords[parameter.lstrip("*")] = values[at:] if parameter.startswith("*") else values[at]
        arguments = {
            key: value.isoformat() if isinstance(value, datetime) else value
            for key, value in keywords.items()
            # What was not asked for stays out, so that an older server need not know of it.
            if value is not None and value != () and (value is not False or key in method.keywords)
        }
        folders = [arguments.pop(key) for key in ("project_path", "workspace_path") if key in arguments]
        if name in BRINGING_TEXT or arguments.get("note") or arguments.get("merge"):
            Exclusions.current(self._root).refuse(*folders, *working_folders())
        if folders:
            arguments[REPOSITORY] = self.membership.name_of(folders[0])
        if "worktree" in method.keywords and "project_id" not in arguments:
            with suppress(OSError):  # the working directory may be gone
                arguments = (
                    worktree_of(normalize_path(folders[0] if folders else os.getcwd())).fields | arguments
                )
        at_hand = None if folders else self._at_hand()
        answer = self._client.call(name, _public(arguments), self._identity, at_hand)
        if (remark := remark_on_private(*_texts_in(arguments))) and "warnings" in answer:
            answer["warnings"].append(remark)
        return Answer(answer)

    def _at_hand(self) -> str | None:
        """Return the name of the working directory's project, if it is in one."""
        with suppress(OSError):
            if naming.is_in_project(self._root, os.getcwd()) or self.membership.was_joined(os.getcwd()):
                return self.membership.name_of(os.getcwd())
        return None


def _public(value: Any) -> Any:
    """Take the private spans out before anything leaves this machine."""
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_public(item) for item in value]
    return without_private(value) if isinstance(value, str) else value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value


class _Group:
    """Turns `memory.tasks.claim` into a call of "tasks.claim"."""

    def __init__(self, call: Callable[..., Answer], prefix: str = "") -> None:
        self._call = call
        self._prefix = prefix

    def __getattr__(self, name: str) -> _Group:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Group(self._call, f"{self._prefix}{name}.")

    def __call__(self, *values: Any, **keywords: Any) -> Answer:
        return self._call(self._prefix.removesuffix("."), *values, **keywords)
