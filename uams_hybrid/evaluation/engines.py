"""The engines of a run, started only if a system needs a model."""

from __future__ import annotations

from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import TYPE_CHECKING

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation.scratch import scratch_folder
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
            if not (find_spec("sentence_transformers") and find_spec("chromadb")):
                raise ModelError(
                    'the semantic extra is not installed; in the source folder run: pip install ".[semantic]"'
                )
            from uams_hybrid.evaluation.models import SharedEngine

            engine = SharedEngine(self.enter_context(scratch_folder()), settings, self._progress)
            self._started[settings] = self.enter_context(closing(engine))
        return self._started[settings]
