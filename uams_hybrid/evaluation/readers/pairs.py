"""Labelled pairs of statements: lines of `a`, `b` and `conflict`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.evaluation.readers.records import Record, line_records
from uams_hybrid.evaluation.sets import Item

_LONGEST_LINE = 2**20


class Pair(NamedTuple):
    a: Item
    b: Item
    conflict: bool


def files_at(path: Path) -> list[Path]:
    """Return the files of pairs that `path` is or holds."""
    return list(filter(_holds_pairs, sorted(path.glob("*.jsonl")) if path.is_dir() else [path]))


def read(path: Path) -> list[Pair]:
    return [_pair(record, number) for number, record in enumerate(line_records(path))]


def _holds_pairs(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            first = json.loads(file.read(_LONGEST_LINE).lstrip().partition(b"\n")[0])
    except (OSError, ValueError, RecursionError):
        return False  # the other readers say what is wrong with it
    return isinstance(first, dict) and {"a", "b"} <= first.keys()


def _pair(record: Record, number: int) -> Pair:
    conflict = record.fields.get("conflict")
    if not isinstance(conflict, bool):
        raise record.fault('"conflict" must be true or false')
    a, b = (record.importable(Item(f"pair-{number}-{key}", record.text(key))) for key in "ab")
    return Pair(a, b, conflict)
