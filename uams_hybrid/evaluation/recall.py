"""Measuring recall: every system is asked the questions of a set, store by store."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation import metrics, readers
from uams_hybrid.evaluation import recall_report as names
from uams_hybrid.evaluation.metrics import Ranking, Trial
from uams_hybrid.evaluation.recall_report import RecallFigures
from uams_hybrid.evaluation.report import Options, Report
from uams_hybrid.evaluation.roots import Engines, OpenRoot, own_root, throwaway_root
from uams_hybrid.evaluation.sets import LabelledSet, Paths, Question, Store, sample
from uams_hybrid.evaluation.systems import Search, Systems
from uams_hybrid.result import Progress, no_progress

_NEED_EMBEDDER = (names.EMBEDDINGS, names.RRF, names.VECTORS, names.HYBRID, names.RERANKED)
# With more stores than this, their steps are over too soon to deserve progress bars of their own.
_FEW_STORES = 10


def evaluate(paths: Paths, options: Options, progress: Progress = no_progress) -> Report[RecallFigures]:
    """Measure the sets at `paths`, or the bundled one. All are read first, so that a fault shows at once."""
    progress("Reading", 0, 0)
    sources = [source for place in readers.places(paths) for source in readers.read_set(place, options.split)]
    names_project = options.project_id or options.project_path or options.workspace_path
    if names_project and not any(isinstance(source, Path) for source in sources):
        raise InvalidInputError("a project goes only with a file of your own questions; give one as PATH")
    with Engines(progress) as engines, ExitStack() as open_roots:
        jobs: list[tuple[LabelledSet | Report[RecallFigures], OpenRoot | None]] = []
        for source in sources:
            own = None
            if isinstance(source, Path):
                own = open_roots.enter_context(own_root(options, engines, progress))
                source = readers.read_own(source, *own.current())
            jobs.append((source if isinstance(source, Report) else _chosen(source, options), own))
        run = _Run(options, engines, progress)
        parts = [job if isinstance(job, Report) else run.measure(job, own) for job, own in jobs]
    warnings = [*run.warnings, *(warning for part in parts for warning in part.warnings)]
    return Report(tuple(one for part in parts for one in part.sets), tuple(dict.fromkeys(warnings)))


def _chosen(labelled: LabelledSet, options: Options) -> LabelledSet:
    if unlabelled := sum(not question.relevant for question in labelled.questions):
        labelled.warnings.append(f"left out questions with no relevant memory: {unlabelled}")
    return labelled.chosen(options)


class _Run:
    """The systems of one run. One that fails even once is dropped, so that no figure mixes two systems."""

    def __init__(self, options: Options, engines: Engines, progress: Progress) -> None:
        self._options = options
        self._engines = engines
        self._progress = progress
        self._systems = [names.BM25, names.KEYWORD]
        if options.semantic:
            self._systems += [names.EMBEDDINGS, names.RRF, names.VECTORS, names.HYBRID]
        if options.rerank or options.rerank_sample:
            self._systems.append(names.RERANKED if options.semantic else names.RERANKED_KEYWORD)
        self._model: str | None = None
        self.warnings: list[str] = []

    def measure(self, labelled: LabelledSet, own: OpenRoot | None) -> Report[RecallFigures]:
        """Measure one set: in the user's `own` root if that is given, else in throwaway ones."""
        options = self._options
        trials = [Trial(store, question) for store in labelled.stores for question in store.questions]
        reranked = sample(trials, options.rerank_sample, options.seed)
        for trial in reranked:
            trial.is_reranked = True
        self._ask(labelled, trials, own)

        headline = metrics.headline(trials, options.k)
        tested = (headline, f"nDCG@{options.k}")
        overall = metrics.compare("all", trials, self._systems, options, tested)
        complete = [scores.system for scores in overall.systems]
        on_sample = None
        if len(complete) < len(self._systems):
            on_sample = metrics.compare("sample", reranked, self._systems, options, tested)
        stores = [store for store in labelled.stores if store.questions]
        figures = RecallFigures(
            name=labelled.name,
            stores=len(stores),
            memories=sum(len(store.items) for store in stores),
            k=options.k,
            split=options.split,
            seed=options.seed,
            model=self._model,
            headline=headline,
            overall=overall,
            categories=tuple(metrics.by_category(trials, complete, options)),
            rerank_sample=on_sample,
            relevance=tuple(metrics.thresholds(trials, self._systems)),
            misses=metrics.misses(trials, complete[-1], headline, options.k) if options.misses else (),
        )
        if options.relevance and not figures.relevance:
            labelled.warnings.append("relevance was not measured, since that takes two stores or more")
        return Report((figures,), labelled.named_warnings)

    def _ask(self, labelled: LabelledSet, trials: Sequence[Trial], own: OpenRoot | None) -> None:
        """Fill in the trials. To measure relevance, a store is also asked its neighbour's questions."""
        stores = labelled.stores
        steps = self._progress if len(stores) <= _FEW_STORES else no_progress
        for at, store in enumerate(stores):
            self._progress(f"{labelled.name}: stores", at, len(stores))
            asked = [trial for trial in trials if trial.store is store]
            if self._options.relevance and len(stores) > 1:
                asked += [trial for trial in trials if trial.store is stores[at - 1]]
            if asked:
                title = labelled.name if len(stores) == 1 else f"{labelled.name} {at + 1}/{len(stores)}"
                with nullcontext(own) if own else throwaway_root(store, self._engines, steps) as opened:
                    self._ask_store(title, store, opened, asked, steps)

    def _ask_store(
        self, title: str, store: Store, opened: OpenRoot, trials: Sequence[Trial], steps: Progress
    ) -> None:
        opened.now = store.latest or opened.now
        systems = Systems(store, opened, steps)
        for name in self._systems.copy():
            asked = [
                trial
                for trial in trials
                if (trial.store is store or name in names.SHIPPED)
                and (trial.is_reranked or name not in names.RERANKERS)
            ]
            if not asked or name not in self._systems:
                continue
            try:
                search = systems.prepared(name)
                for done, trial in enumerate(asked):
                    steps(f"{title}: {name}", done, len(asked))
                    rankings = trial.rankings if trial.store is store else trial.wrong_store_rankings
                    with opened.at(trial.question.time):
                        rankings[name] = _timed(search, trial.question, self._options.k)
            except ModelError as error:
                self._drop(name, error)
        self._model = opened.root.settings.embedder_name if names.HYBRID in self._systems else None

    def _drop(self, failed: str, error: ModelError) -> None:
        lost = (
            [failed]
            if failed in names.RERANKERS
            else [name for name in self._systems if name in _NEED_EMBEDDER]
        )
        self._systems = [name for name in self._systems if name not in lost]
        self.warnings.append(f"not measured ({', '.join(lost)}): " + error.message)


def _timed(search: Search, question: Question, k: int) -> Ranking:
    start = time.perf_counter()
    hits = search(question.text, k + (question.ignored is not None))
    seconds = time.perf_counter() - start
    return Ranking([(name, relevance) for name, relevance in hits if name != question.ignored][:k], seconds)
