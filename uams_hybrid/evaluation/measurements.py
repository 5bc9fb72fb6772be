"""Which measurement a run is: the one that was asked for, or else the one that its files are made for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import answering, extraction, plot, readers, recall, tables
from uams_hybrid.evaluation.report import Options
from uams_hybrid.result import Progress, Result

_Report = TypeVar("_Report", bound=Result)
# A report, and a function that gives it as a person reads it.
Measured = tuple[Result, Callable[[], str]]


def measure(
    paths: Sequence[str],
    options: Options,
    progress: Progress,
    *,
    plant_among: Sequence[str],
    decay: bool,
    chat: bool,
    plot_file: Path | None,
) -> Measured:
    """`plot_file` is only checked: the figures should be shown before a chart can fail."""
    is_pairs = plant_among or any(readers.files_at(Path(path).expanduser()) for path in paths)
    is_messages = any(extraction.files_at(Path(path).expanduser()) for path in paths)
    if decay and chat:
        raise InvalidInputError("--decay and --chat are two measurements; run them one by one")
    if plot_file and (decay or chat or is_pairs or is_messages):
        raise InvalidInputError("only recall has a chart; leave out --plot")
    if decay:
        from uams_hybrid.evaluation import ageing

        return _with_text(ageing.evaluate_ageing(paths, options, progress), ageing.render)
    if chat:
        return _with_text(answering.evaluate(paths, options, progress), answering.render)
    if is_messages:
        return _with_text(extraction.evaluate(paths, options, progress), extraction.render)
    if is_pairs:
        from uams_hybrid.evaluation import conflicts

        return _with_text(conflicts.evaluate(paths, plant_among, options, progress), conflicts.render)
    if plot_file:
        plot.check(plot_file)
    return _with_text(recall.evaluate(paths, options, progress), tables.render)


def _with_text(report: _Report, render: Callable[[_Report], str]) -> Measured:
    return report, lambda: render(report)
