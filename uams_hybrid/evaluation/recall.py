"""JOINED"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation import metrics, readers, report, roots
from uams_hybrid.evaluation.report import Excerpt, Miss, Options, Report, SetReport, Threshold
from uams_hybrid.evaluation.roots import Engines, OpenRoot
from uams_hybrid.evaluation.sets import LabelledSet, Question, Store
from uams_hybrid.evaluation.systems import Answer, Search, Systems, Trial, choose
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.text.credentials import mask_credentials

# JOINED: Asking every system the questions of a set, store by store.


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


# JOINED: The questions that went worst, with what came back in place of the answer.


_EXCERPT_LENGTH = 200


def worst_first(trials: Sequence[Trial], system: str, headline: str, k: int) -> tuple[Miss, ...]:
    """Return every question on which `system` falls short by the `headline` metric."""
    stores = {id(trial.store): trial.store for trial in trials}
    by_store = {key: {item.id: item.whole_text for item in store.items} for key, store in stores.items()}
    ranked = []
    for trial in trials:
        scores = metrics.score(trial.answers[system].ids, trial.question.relevant, k)
        if scores[headline] < 1:
            miss = _miss(trial, system, scores[headline], int(headline[2:]), by_store[id(trial.store)])
            ranked.append(((miss.recall, scores[f"nDCG@{k}"]), miss))
    return tuple(miss for _, miss in sorted(ranked, key=lambda pair: pair[0]))


def _miss(trial: Trial, system: str, recall: float, cut: int, texts: dict[str, str]) -> Miss:
    question, returned = trial.question, trial.answers[system].ids

    def excerpt(name: str) -> Excerpt:
        text = " ".join(mask_credentials(texts.get(name, "")).split())
        short = text if len(text) <= _EXCERPT_LENGTH else f"{text[:_EXCERPT_LENGTH]}…"
        return Excerpt(mask_credentials(name), short, name in question.relevant)

    return Miss(
        system,
        trial.store.name,
        mask_credentials(question.text),
        question.category,
        round(recall, 4),
        tuple(excerpt(name) for name in question.relevant if name not in returned[:cut]),
        tuple(map(excerpt, returned)),
    )


# JOINED: What `--min-relevance` buys: silence from the wrong store, at the price of hits from the right one.


MOST_WRONG = 0.1
LEAST_KEPT = 0.8
_THRESHOLDS = [step / 20 for step in range(20)]
_SHOWN = 3  # as many hits as a hook puts before a model


def thresholds(trials: Sequence[Trial], systems: Sequence[str]) -> Iterator[Threshold]:
    for system in systems:
        asked = [trial for trial in trials if system in trial.wrong_store_answers]
        all_hits = _hits(asked, system, 0.0)
        for least in _THRESHOLDS if asked else ():
            wrong = sum(bool(_passing(t.wrong_store_answers[system], least)) for t in asked) / len(asked)
            kept = _hits(asked, system, least) / all_hits if all_hits else 0.0
            meets_target = wrong <= MOST_WRONG and kept >= LEAST_KEPT
            yield Threshold(system, least, round(wrong, 4), round(kept, 4), meets_target)


def _hits(trials: Sequence[Trial], system: str, least: float) -> int:
    return sum(
        any(name in trial.question.relevant for name in _passing(trial.answers[system], least)[:_SHOWN])
        for trial in trials
    )


def _passing(answer: Answer, least: float) -> list[str]:
    return [hit.id for hit in answer.hits if hit.relevance >= least]


# JOINED: One run, from the paths to the report.


class _Job(NamedTuple):
    labelled: LabelledSet
    trials: list[Trial]
    open_store: Opener


def evaluate(paths: Sequence[str | Path], options: Options, progress: Progress = no_progress) -> Report:
    """Measure the sets at `paths`, or the bundled one. All are read first, so that a fault shows at once."""
    progress("Reading", 0, 0)
    sources = [source for place in readers.places(paths) for source in readers.read_set(place, options.split)]
    names_project = options.project_id or options.project_path or options.workspace_path
    if names_project and not any(isinstance(source, Path) for source in sources):
        raise InvalidInputError("a project goes only with a file of your own questions; give one as PATH")
    with Engines(progress) as engines, ExitStack() as open_roots:
        jobs = [
            source if isinstance(source, Report) else _job(source, options, engines, open_roots, progress)
            for source in sources
        ]
        asker = Asker(options, progress)
        parts = [job if isinstance(job, Report) else _measure(job, asker, options) for job in jobs]
    warnings = [*asker.warnings, *(warning for part in parts for warning in part.warnings)]
    return Report(tuple(one for part in parts for one in part.sets), tuple(dict.fromkeys(warnings)))


def _job(
    source: LabelledSet | Path, options: Options, engines: Engines, open_roots: ExitStack, progress: Progress
) -> _Job:
    if isinstance(source, LabelledSet):
        trials = choose(source, options)
        return _Job(source, trials, lambda store, steps: roots.throwaway_root(store, engines, steps))
    opened = open_roots.enter_context(roots.own_root(options, engines, progress))
    current = opened.memory.read(**opened.project._asdict())
    labelled = readers.read_own(source, current.entries)
    labelled.warnings.extend(current.warnings)
    return _Job(labelled, choose(labelled, options), lambda store, steps: nullcontext(opened))


def _measure(job: _Job, asker: Asker, options: Options) -> Report:
    labelled, trials, open_store = job
    asker.ask(labelled, trials, open_store)
    headline = metrics.headline(trials, options.k)
    tested = (headline, f"nDCG@{options.k}")
    overall = metrics.compare("all", trials, asker.systems, options, tested)
    complete = [scores.system for scores in overall.systems]
    sample = [trial for trial in trials if trial.is_reranked]
    has_sample = len(complete) < len(asker.systems)
    stores = {id(trial.store): trial.store for trial in trials}.values()
    measured = SetReport(
        name=labelled.name,
        stores=len(stores),
        memories=sum(len(store.items) for store in stores),
        k=options.k,
        split=options.split,
        seed=options.seed,
        model=asker.model,
        headline=headline,
        overall=overall,
        categories=metrics.by_category(trials, complete, options),
        rerank_sample=metrics.compare("sample", sample, asker.systems, options, tested)
        if has_sample
        else None,
        relevance=tuple(thresholds(trials, asker.systems)),
        misses=worst_first(trials, complete[-1], headline, options.k) if options.misses else (),
    )
    warnings = list(labelled.warnings)
    if unlabelled := sum(not question.relevant for store in labelled.stores for question in store.questions):
        warnings.append(f"left out questions with no relevant memory: {unlabelled}")
    if options.relevance and not measured.relevance:
        warnings.append("relevance was not measured, since that takes two stores or more")
    return Report((measured,), tuple(f"{labelled.name}: {warning}" for warning in warnings))
