"""Telling from the files what a path holds, and reading it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation.readers import beir, locomo, longmemeval, native, saved
from uams_hybrid.evaluation.readers.records import array_records, read_text
from uams_hybrid.evaluation.report import Report
from uams_hybrid.evaluation.sets import LabelledSet

# A set to measure, an earlier report to show again, or a file of questions for the user's own root.
Source = LabelledSet | Report | Path


def bundled_folder() -> Path:
    in_wheel = Path(__file__).parents[1] / "bundled"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[3] / "eval" / "bundled"


def places(paths: Sequence[str | Path]) -> list[Path]:
    return [Path(path).expanduser() for path in paths] or [bundled_folder()]


def read(path: Path, split: str | None = None) -> list[Source]:
    if not path.is_dir():
        return [_read_file(path)]
    folders = [path] if _holds_set(path) else sorted(filter(_holds_set, path.glob("*/")))
    if not folders:
        raise InvalidInputError(
            f"{path} holds neither {native.MEMORIES} with {native.QUESTIONS} nor BEIR's {beir.CORPUS}; "
            "give such a folder, LoCoMo's or LongMemEval's JSON file, or a file of your own questions"
        )
    return [beir.read(f, split) if (f / beir.CORPUS).exists() else native.read(f) for f in folders]


def _holds_set(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*.jsonl")}
    return beir.CORPUS in names or {native.MEMORIES, native.QUESTIONS} <= names


def _read_file(path: Path) -> Source:
    text = read_text(path)
    if re.match(r'\s*\{\s*"(sets|warnings)"', text):
        return saved.read(path, text)
    if not re.match(r"\s*\[", text):
        if path.name in (native.MEMORIES, beir.CORPUS):
            raise InvalidInputError(f"{path} is only a part of a set; give its folder")
        return path
    records = array_records(path, text)
    first = next(records, None)
    if first and "haystack_sessions" in first.fields:
        return longmemeval.read(path.stem, chain([first], records))
    if first and "conversation" in first.fields:
        return locomo.read(path.stem, chain([first], records))
    raise InvalidInputError(
        f"{first.place if first else path}: expected LoCoMo's \"conversation\" or LongMemEval's "
        '"haystack_sessions"; your own questions go one on each line, with no list around them'
    )
