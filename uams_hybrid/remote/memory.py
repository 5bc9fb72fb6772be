"""A stand-in for `Memory` that asks a server, so that commands and MCP tools work with either."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any, Self

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.remote import naming
from uams_hybrid.remote.client import Client
from uams_hybrid.remote.methods import METHODS, REPOSITORY
from uams_hybrid.result import Result
from uams_hybrid.store.root import Root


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
        if folders:
            arguments[REPOSITORY] = naming.name_of(self._root, folders[0])
        at_hand = naming.name_at_hand(self._root)
        return Answer(self._client.call(name, arguments, self._identity, at_hand))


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
