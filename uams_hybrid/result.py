"""The base of every value that the library returns, and its form as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

# What the detail "simple" shows.
_SIMPLE_KEYS = (
    *("entryId", "title", "memoryType", "status", "createdAt", "supersededBy", "aiIdentity", "externalId"),
    *("path", "score", "relevance", "snippet", "line", "via", "replacedBy", "disputedBy", "tier"),
    *("signals", "goneFromCode", "movedInCode", "userId", "kb", "file", "heading", "page", "feedback"),
    *("projectName", "glosses"),
)


# Slow work calls this with what it is doing, the amount done, and the total (0 if unknown).
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    pass


_Value = TypeVar("_Value")
_REQUIRED = object()


class _FromDataclass:
    """An attribute by which `dataclasses` knows its own, made when its functions first ask for it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(_as_dataclass(owner), self._name)


@dataclass_transform(frozen_default=True)
class Result:
    """A subclass is a frozen dataclass of its annotations, so Python, the CLI and MCP show the same fields.

    It needs no decorator: importing `dataclasses` and generating methods would cost a search a tenth more.
    """

    _defaults: ClassVar[dict[str, Any]] = {}  # of all fields, in their order
    _required: ClassVar[tuple[str, ...]] = ()
    _dicts: ClassVar[tuple[str, ...]] = ()  # the fields whose default is one, which results must not share
    if not TYPE_CHECKING:
        __dataclass_fields__, __dataclass_params__ = _FromDataclass(), _FromDataclass()

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        """`kw_only` is for type checkers."""
        super().__init_subclass__()
        cls._defaults = cls._defaults | {name: vars(cls).get(name, _REQUIRED) for name in cls.__annotations__}
        cls._required = tuple(name for name, default in cls._defaults.items() if default is _REQUIRED)
        cls._dicts = tuple(name for name, default in cls._defaults.items() if isinstance(default, dict))

    def __init__(self, *values: Any, **named: Any) -> None:
        fields = self._defaults | named
        fields.update(zip(self._defaults, values, strict=False))
        has_more = max(len(fields), len(values) + len(named)) > len(self._defaults)
        if has_more or any(fields[name] is _REQUIRED for name in self._required):
            raise TypeError(f"{type(self).__name__} has the fields {', '.join(self._defaults)}")
        for name in self._dicts:
            fields[name] = dict(fields[name])
        object.__setattr__(self, "__dict__", fields)

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __setattr__(self, name: str, value: object = None) -> None:
            raise AttributeError(f"{type(self).__name__} is frozen")

        __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __replace__(self, /, **changes: Any) -> Self:
        """For `copy.replace`."""
        return replace(self, **changes)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def to_json(self) -> dict[str, Any]:
        """Return the fields as the CLI prints them, with camelCase keys."""
        return {camel_case(name): _json_value(value) for name, value in vars(self).items()}


class Answer(Result):
    """A result as another process sent it."""

    fields: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return self.fields


def replace(result: _Value, /, **changes: Any) -> _Value:
    """Return a copy with other values, as `dataclasses.replace` does."""
    return type(result)(**vars(result) | changes)


@cache
def _as_dataclass(kind: type) -> type:
    from dataclasses import make_dataclass

    bases = (base for base in reversed(kind.__mro__) if issubclass(base, Result) and base is not Result)
    types = {name: annotation for base in bases for name, annotation in base.__annotations__.items()}
    return make_dataclass(kind.__name__, types.items(), frozen=True)


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _json_value(value: object) -> object:
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple):
        return [_json_value(item) for item in value]
    return value


def as_json_text(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False, indent=2)


def with_detail(fields: dict[str, Any], detail: str | None) -> dict[str, Any]:
    """For "simple", keep of a hit what it takes to choose one, and of an entry that and its body."""
    if detail != "simple":
        return fields
    if "entries" in fields:
        return fields | {"entries": [with_detail(entry, detail) for entry in fields["entries"]]}
    has_snippet = "snippet" in fields
    return {
        key: value
        for key, value in fields.items()
        if key in _SIMPLE_KEYS or (key == "body" and not has_snippet)
    }
