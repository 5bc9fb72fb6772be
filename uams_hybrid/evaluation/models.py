"""The models of a run: in this process, loaded once for all stores, with vectors kept between runs."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from uams_hybrid import config
from uams_hybrid.evaluation.baselines import Scorer
from uams_hybrid.index.semantic.engine import Engine
from uams_hybrid.result import Progress
from uams_hybrid.store.lock import locked

# The worker's output goes to a log. Here the libraries' own bars would land on the user's terminal.
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

_BATCH = 256
_LOCK_WAIT_SECONDS = 60.0


class SharedEngine(Engine):
    """The worker's engine without the worker, which would load the models anew for each store."""

    def __init__(self, folder: Path, settings: config.Settings, progress: Progress) -> None:
        cache = config.user_cache_folder() / "eval"
        # SQLite lets runs share the cache, but of two that create it at once one would take it for damaged.
        with locked(cache / "open.lock", _LOCK_WAIT_SECONDS):
            super().__init__(folder, settings, progress, shared_cache=cache / "vectors.sqlite")

    def whole_text_scorer(self, texts: list[str], progress: Progress) -> Scorer:
        """Score by cosine, with one vector for each text, of as much of it as the model reads."""
        embedder = self._models.embedder
        batches = []
        for start in range(0, len(texts), _BATCH):
            progress("Embedding for the baseline", start, len(texts))
            batches.append(self._cache.vectors(embedder, texts[start : start + _BATCH]))
        vectors = np.concatenate(batches)
        return lambda question: vectors @ embedder.query(question)
