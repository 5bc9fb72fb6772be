"""Labelled pairs of statements: lines of `a`, `b` and `conflict`."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from uams_hybrid.evaluation.readers.records import Record, files_with_keys, line_records
from uams_hybrid.evaluation.sets import Item


class Pair(NamedTuple):
    a: Item
    b: Item
    conflict: bool


def files_at(path: Path) -> list[Path]:
    """Return the files of pairs that `path` is or holds."""
    return files_with_keys(path, {"a", "b"})


def read(path: Path) -> list[Pair]:
    return [_pair(record, number) for number, record in enumerate(line_records(path))]


def _pair(record: Record, number: int) -> Pair:
    conflict = record.fields.get("conflict")
    if not isinstance(conflict, bool):
        raise record.fault('"conflict" must be true or false')
    a, b = (record.importable(Item(f"pair-{number}-{key}", record.text(key))) for key in "ab")
    return Pair(a, b, conflict)
