"""The engines of a run, started only if a system needs a model."""

from __future__ import annotations

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from uams_hybrid.config import Settings
from uams_hybrid.evaluation.scratch import scratch_folder
from uams_hybrid.index.semantic import extra
from uams_hybrid.progress import Progress

if TYPE_CHECKING:
    from uams_hybrid.evaluation.models import SharedEngine


class Engines(ExitStack):
    """One engine serves all stores, unless the user's own root names other models."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._started: dict[Settings, SharedEngine] = {}

    def __call__(self, settings: Settings) -> SharedEngine:
        if settings not in self._started:
            extra.require()
            from uams_hybrid.evaluation.models import SharedEngine

            engine = SharedEngine(self.enter_context(scratch_folder()), settings, self._progress)
            self._started[settings] = self.enter_context(closing(engine))
        return self._started[settings]
