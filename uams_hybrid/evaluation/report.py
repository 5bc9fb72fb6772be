"""What every measurement takes and returns, and the one renderer that shows a report as text."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from math import fsum
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from rich.cells import cell_len

from uams_hybrid.result import Result

Cell = str | int | float | None  # a float shows three decimals, and None a dash
Row = Mapping[str, Cell]  # by column heading

_DIGITS = 4
_WIDEST = 100  # a wider summary is turned, with a column for each set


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
    delivered: bool = False
    own: bool = False
    # The rest names the user's own memories, for `own` and for a questions file that comes alone.
    root: str | None = None
    project_id: str | None = None
    project_path: str | None = None
    workspace_path: str | None = None


class Figures(Result):
    """What a measurement found on one set. A subclass need only add fields, for JSON and text alike."""

    name: str

    def summary(self) -> Row:
        """Return this set's row in the table that all sets share."""
        return columns(self)

    def details(self) -> Iterable[str]:
        """Return the paragraphs and tables about this set alone: by default, each field that lists lines."""
        title = ", ".join(value for value in vars(self).values() if isinstance(value, str))
        for field, lines in vars(self).items():
            if isinstance(lines, tuple) and lines:
                yield "\n  ".join([f"{title}: {field}", *lines])


_Figures = TypeVar("_Figures", bound=Figures, covariant=True)


class Report(Result, Generic[_Figures]):
    sets: tuple[_Figures, ...]
    warnings: tuple[str, ...] = ()

    def explanation(self) -> str:
        """Return what stands under the table that all sets share."""
        return ""


def render(report: Report[Figures]) -> str:
    rows = [row for figures in report.sets if (row := figures.summary())]
    summary = table(rows)
    if cell_len(summary.partition("\n")[0]) > _WIDEST:
        summary = _aligned([[heading, *(_cell(row[heading]) for row in rows)] for heading in rows[0]])
    details = (_joined("\n\n", figures.details()) for figures in report.sets)
    return _joined("\n\n", [summary, report.explanation(), _joined("\n\n\n", details)])


def table(rows: Iterable[Row]) -> str:
    """Return the rows under their headings, or nothing if there are no rows."""
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[_cell(row.get(heading, "")) for heading in headings] for row in rows]
    return _aligned([headings, *cells]) if rows else ""


def columns(result: Result, without: Container[str] = ()) -> Row:
    """Return the fields that hold a single number or text, headed by their names."""
    return {
        name.replace("_", " "): value
        for name, value in vars(result).items()
        if name not in without and isinstance(value, Cell)
    }


def ratio(part: float, whole: float) -> float | None:
    """Return `part` over `whole` as reports round it, or None if `whole` is zero."""
    return round(part / whole, _DIGITS) if whole else None


def mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return ratio(fsum(values), len(values))


def _cell(value: Cell) -> str:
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
