"""What every measurement takes and returns, and the one renderer that shows a report as text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

from rich.cells import cell_len

from uams_hybrid.result import Result

# A table's row, by column heading. A float shows three decimals, and None a dash.
Row = Mapping[str, str | int | float | None]

_DIGITS = 4


class Options(NamedTuple):
    """The options of `uams eval`."""

    semantic: bool = False
    rerank: bool = False
    k: int = 10
    split: str | None = None
    sample: int | None = None
    rerank_sample: int | None = None
    seed: int = 0
    misses: bool = False
    relevance: bool = False
    plot: Path | None = None
    plant_among: Sequence[str | Path] = ()
    decay: bool = False
    chat: bool = False
    # The rest names the user's own memories, for a questions file that comes alone.
    root: str | None = None
    project_id: str | None = None
    project_path: str | None = None
    workspace_path: str | None = None


@dataclass(frozen=True)
class Figures(Result):
    """What a measurement found on one set. A subclass's fields are its JSON, and its methods its text."""

    is_column: ClassVar[bool] = False  # for a summary too wide to be a row
    name: str

    def summary(self) -> Row:
        """Return this set's row in the table that all sets share, if there is such a table."""
        return {}

    def details(self) -> Iterable[str]:
        """Return the paragraphs and tables about this set alone. Empty ones are left out."""
        return ()


_Figures = TypeVar("_Figures", bound=Figures, covariant=True)


@dataclass(frozen=True)
class Report(Result, Generic[_Figures]):
    sets: tuple[_Figures, ...]
    warnings: tuple[str, ...] = ()


def render(report: Report[Figures]) -> str:
    rows = [row for figures in report.sets if (row := figures.summary())]
    if any(figures.is_column for figures in report.sets):
        summary = _aligned([[heading, *(_cell(row[heading]) for row in rows)] for heading in rows[0]])
    else:
        summary = table(rows)
    details = (_joined("\n\n", figures.details()) for figures in report.sets)
    return _joined("\n\n", [summary, _joined("\n\n\n", details)])


def table(rows: Iterable[Row]) -> str:
    """Return the rows under their headings, or nothing if there are no rows."""
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[_cell(row.get(heading, "")) for heading in headings] for row in rows]
    return _aligned([headings, *cells]) if rows else ""


def listing(title: str, lines: Sequence[str]) -> str:
    """Return the lines indented under their title, or nothing if there are no lines."""
    return "\n  ".join([title, *lines]) if lines else ""


def ratio(part: float, whole: float) -> float | None:
    """Return `part` over `whole` as reports round it, or None if `whole` is zero."""
    return round(part / whole, _DIGITS) if whole else None


def mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return ratio(fsum(values), len(values))


def _cell(value: str | int | float | None) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    return "-" if value is None else value


def _aligned(rows: list[list[str]]) -> str:
    """Underline the first row, and align the first column left and the others right.

    A Chinese character is two columns wide.
    """
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        spaces = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [space + cell for space, cell in zip(spaces, row, strict=True)]
        lines.append("  ".join([row[0] + spaces[0], *cells[1:]]).rstrip())
    return "\n".join(lines)


def _joined(separator: str, texts: Iterable[str]) -> str:
    return separator.join(filter(None, texts))
