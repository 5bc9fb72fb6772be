"""The base of every value that the library returns, and its form as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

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


class Result:
    """Mixed into frozen dataclasses, so that Python, the CLI and MCP all show the same fields."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as the CLI prints them, with camelCase keys."""
        return {camel_case(name): _json_value(value) for name, value in vars(self).items()}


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
