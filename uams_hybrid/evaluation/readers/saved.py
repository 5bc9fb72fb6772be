"""The JSON of an earlier run, so that its tables and plot can be had without searching again."""

from __future__ import annotations

import json
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.readers.records import json_faults
from uams_hybrid.evaluation.report import Report
from uams_hybrid.result import camel_case


def read(path: Path, text: str) -> Report:
    with json_faults(path):
        fields = json.loads(text)
    try:
        report: Report = _rebuilt(Report, fields)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InvalidInputError(
            f"{path} is not a whole report of this release ({type(error).__name__}: {error}); "
            "save one with `uams eval --format json`"
        ) from error
    return report


def _rebuilt(kind: Any, value: Any) -> Any:
    """Undo `Result.to_json`, checking each value against the type of its field."""
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuilt(hint, value[camel_case(name)]) for name, hint in hints.items()})
    if get_origin(kind) is tuple:
        return tuple(_rebuilt(get_args(kind)[0], item) for item in value)
    if get_origin(kind) is dict:
        return {key: _rebuilt(get_args(kind)[1], item) for key, item in value.items()}
    if get_origin(kind) is UnionType:
        return None if value is None else _rebuilt(get_args(kind)[0], value)
    if not isinstance(value, int | float if kind is float else kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
