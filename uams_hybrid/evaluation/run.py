"""One run, from the paths to the report."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.evaluation import misses, readers, relevance, roots, summary
from uams_hybrid.evaluation.asking import Asker, Opener
from uams_hybrid.evaluation.engines import Engines
from uams_hybrid.evaluation.options import Options
from uams_hybrid.evaluation.readers import own
from uams_hybrid.evaluation.report import Report, SetReport
from uams_hybrid.evaluation.sets import LabelledSet
from uams_hybrid.evaluation.trials import Trial, choose
from uams_hybrid.progress import Progress, no_progress


class _Job(NamedTuple):
    labelled: LabelledSet
    trials: list[Trial]
    open_store: Opener


def evaluate(paths: Sequence[str | Path], options: Options, progress: Progress = no_progress) -> Report:
    """Measure the sets at `paths`, or the bundled one. All are read first, so that a fault shows at once."""
    progress("Reading", 0, 0)
    sources = [source for place in readers.places(paths) for source in readers.read(place, options.split)]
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
    labelled = own.read(source, current.entries)
    labelled.warnings.extend(current.warnings)
    return _Job(labelled, choose(labelled, options), lambda store, steps: nullcontext(opened))


def _measure(job: _Job, asker: Asker, options: Options) -> Report:
    labelled, trials, open_store = job
    asker.ask(labelled, trials, open_store)
    headline = summary.headline(trials, options.k)
    tested = (headline, f"nDCG@{options.k}")
    overall = summary.compare("all", trials, asker.systems, options, tested)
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
        categories=summary.by_category(trials, complete, options),
        rerank_sample=summary.compare("sample", sample, asker.systems, options, tested)
        if has_sample
        else None,
        relevance=tuple(relevance.thresholds(trials, asker.systems)),
        misses=misses.worst_first(trials, complete[-1], headline, options.k) if options.misses else (),
    )
    warnings = list(labelled.warnings)
    if unlabelled := sum(not question.relevant for store in labelled.stores for question in store.questions):
        warnings.append(f"left out questions with no relevant memory: {unlabelled}")
    if options.relevance and not measured.relevance:
        warnings.append("relevance was not measured, since that takes two stores or more")
    return Report((measured,), tuple(f"{labelled.name}: {warning}" for warning in warnings))
