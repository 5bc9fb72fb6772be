"""A progress bar on the terminal's error stream."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.3
_REDRAW_SECONDS = 0.05


class ProgressBar:
    """Appears only once work has gone on for a moment, so quick commands never import rich."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS
        self._bar: Progress | None = None

    def show(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        bar = self._bar = self._bar or _started_bar()
        if not bar.tasks or bar.tasks[0].description != task:
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task(task, total=total or None, completed=done)
        bar.update(bar.task_ids[0], completed=done, total=total or None)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _started_bar() -> Progress:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    bar.start()
    return bar
