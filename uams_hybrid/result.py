"""JOINED"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any

# JOINED: The base of every value that the library returns.


class Result:
    """Mixed into frozen dataclasses, so that Python, the CLI and MCP all show the same fields."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as the CLI prints them, with camelCase keys."""
        return {camel_case(name): _json_value(value) for name, value in vars(self).items()}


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


# JOINED: How slow work tells its caller how far it is.


# Called with what is being done, the amount done, and the total (0 if unknown).
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    pass
