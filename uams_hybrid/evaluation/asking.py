"""Asking every system the questions of a set, store by store."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation import report
from uams_hybrid.evaluation.options import Options
from uams_hybrid.evaluation.roots import OpenRoot
from uams_hybrid.evaluation.sets import LabelledSet, Question, Store
from uams_hybrid.evaluation.systems import Search, Systems
from uams_hybrid.evaluation.trials import Answer, Trial
from uams_hybrid.progress import Progress, no_progress

Opener = Callable[[Store, Progress], AbstractContextManager[OpenRoot]]

_NEED_EMBEDDER = (report.EMBEDDINGS, report.RRF, report.VECTORS, report.HYBRID, report.RERANKED)
_RERANKERS = (report.RERANKED, report.RERANKED_KEYWORD)
# With more stores than this, their steps are over too soon to deserve bars of their own.
_FEW_STORES = 10


class Asker:
    """Fills in trials. A system that fails even once is dropped, so no figure mixes two systems."""

    def __init__(self, options: Options, progress: Progress) -> None:
        self._options = options
        self._progress = progress
        self.systems = [report.BM25, report.KEYWORD]
        if options.semantic:
            self.systems += [report.EMBEDDINGS, report.RRF, report.VECTORS, report.HYBRID]
        if options.rerank or options.rerank_sample:
            self.systems.append(report.RERANKED if options.semantic else report.RERANKED_KEYWORD)
        self.model: str | None = None
        self.warnings: list[str] = []

    def ask(self, labelled: LabelledSet, trials: list[Trial], open_store: Opener) -> None:
        stores = [store for store in labelled.stores if store.items]
        steps = self._progress if len(stores) <= _FEW_STORES else no_progress
        for at, store in enumerate(stores):
            self._progress(f"{labelled.name}: stores", at, len(stores))
            own = [trial for trial in trials if trial.store is store]
            neighbour = stores[at - 1] if self._options.relevance and len(stores) > 1 else None
            foreign = [trial for trial in trials if trial.store is neighbour]
            if own or foreign:
                with open_store(store, steps) as opened, Systems(store, opened, steps) as systems:
                    title = labelled.name if len(stores) == 1 else f"{labelled.name} {at + 1}/{len(stores)}"
                    self._ask_store(title, store, opened, systems, own + foreign, steps)

    def _ask_store(
        self,
        title: str,
        store: Store,
        opened: OpenRoot,
        systems: Systems,
        trials: list[Trial],
        steps: Progress,
    ) -> None:
        latest = store.latest or opened.now
        for name in self.systems.copy():
            asked = [
                trial
                for trial in trials
                if (trial.store is store or name in report.SHIPPED)
                and (trial.is_reranked or name not in _RERANKERS)
            ]
            if not asked or name not in self.systems:
                continue
            try:
                search = systems.prepared(name)
                for done, trial in enumerate(asked):
                    steps(f"{title}: {name}", done, len(asked))
                    opened.now = trial.question.time or latest
                    answers = trial.answers if trial.store is store else trial.wrong_store_answers
                    answers[name] = self._answer(search, trial.question)
            except ModelError as error:
                self._drop(name, error)
        self.model = opened.root.settings.model if report.HYBRID in self.systems else None

    def _answer(self, search: Search, question: Question) -> Answer:
        k = self._options.k
        start = time.perf_counter()
        hits = search(question.text, k + (question.ignored is not None))
        seconds = time.perf_counter() - start
        return Answer([hit for hit in hits if hit.id != question.ignored][:k], seconds)

    def _drop(self, failed: str, error: ModelError) -> None:
        lost = [failed] if failed in _RERANKERS else [name for name in self.systems if name in _NEED_EMBEDDER]
        self.systems = [name for name in self.systems if name not in lost]
        self.warnings.append(f"not measured ({', '.join(lost)}): {error}")
