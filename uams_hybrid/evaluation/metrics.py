"""JOINED"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from uams_hybrid.evaluation import report
from uams_hybrid.evaluation.report import Comparison, Difference, Options, Scores
from uams_hybrid.evaluation.systems import Trial

# JOINED: How good one ranking is, and how sure a difference between two systems is.


_SHORT_CUTS = (1, 3, 5)
_RESAMPLES = 2000


def score(ranking: Sequence[str], relevant: Mapping[str, int], k: int) -> dict[str, float]:
    """Return every metric of the first `k` ids in `ranking`, given each relevant id's grade."""
    grades = [relevant.get(name, 0) for name in ranking[:k]]
    found = {cut: sum(map(bool, grades[:cut])) for cut in sorted({*_SHORT_CUTS, k}) if cut <= k}
    ideal = sorted(relevant.values(), reverse=True)[:k]
    return {
        **{f"R@{cut}": count / len(relevant) for cut, count in found.items()},
        **{f"hit@{cut}": float(count > 0) for cut, count in found.items()},
        f"MRR@{k}": next((1 / rank for rank, grade in enumerate(grades, 1) if grade), 0.0),
        f"nDCG@{k}": _discounted_gain(grades) / _discounted_gain(ideal),
    }


def _discounted_gain(grades: Iterable[int]) -> float:
    # The grade itself is the gain, as in trec_eval and so in BEIR.
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


def paired_interval(ours: Sequence[float], theirs: Sequence[float], seed: int) -> tuple[float, float, float]:
    """Return the mean of `ours` less `theirs`, and its 95% interval from resampling the questions."""
    differences = np.subtract(ours, theirs)
    random = np.random.default_rng(seed)
    means = [random.choice(differences, len(differences)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(differences.mean()), float(low), float(high)


# JOINED: From the answers to the figures.


_SATURATED = 0.95
_DIGITS = 4
# What each system is compared with beside the baselines: its sides, or what it reranks.
_PARTS = {
    report.KEYWORD: (),
    report.HYBRID: (report.VECTORS, report.KEYWORD),
    report.RERANKED_KEYWORD: (report.KEYWORD,),
    report.RERANKED: (report.HYBRID,),
}


def headline(trials: Sequence[Trial], k: int) -> str:
    """Return R@k, or R@1 where plain BM25 finds so much in k hits that R@k tells no system from another."""
    is_saturated = fmean(_columns(trials, report.BM25, k)[f"R@{k}"]) >= _SATURATED
    return "R@1" if is_saturated else f"R@{k}"


def compare(
    name: str, trials: Sequence[Trial], systems: Sequence[str], options: Options, tested: Sequence[str] = ()
) -> Comparison:
    """Compare those of `systems` that answered all of `trials`, with intervals for the `tested` metrics."""
    columns = {
        system: _columns(trials, system, options.k)
        for system in report.SYSTEMS
        if system in systems and all(system in trial.answers for trial in trials)
    }
    scores = tuple(_scores(system, trials, values) for system, values in columns.items())
    return Comparison(name, len(trials), scores, tuple(_differences(columns, tested, options.seed)))


def by_category(trials: Sequence[Trial], systems: Sequence[str], options: Options) -> tuple[Comparison, ...]:
    groups: dict[str, list[Trial]] = {}
    if any(trial.question.category for trial in trials):
        for trial in trials:
            groups.setdefault(trial.question.category or "(none)", []).append(trial)
    return tuple(compare(name, groups[name], systems, options) for name in sorted(groups))


def _columns(trials: Sequence[Trial], system: str, k: int) -> dict[str, list[float]]:
    """Return each metric's value for each question."""
    rows = [score(trial.answers[system].ids, trial.question.relevant, k) for trial in trials]
    return {metric: [row[metric] for row in rows] for metric in rows[0]}


def _scores(system: str, trials: Sequence[Trial], columns: dict[str, list[float]]) -> Scores:
    median, slow = np.percentile([1000 * trial.answers[system].seconds for trial in trials], [50, 95])
    means = {metric: round(fmean(values), _DIGITS) for metric, values in columns.items()}
    return Scores(system, means, round(float(median), 2), round(float(slow), 2))


def _differences(
    columns: dict[str, dict[str, list[float]]], tested: Sequence[str], seed: int
) -> Iterator[Difference]:
    for system, parts in _PARTS.items():
        for other in (*report.BASELINES, *parts):
            for metric in tested if system in columns and other in columns else ():
                interval = paired_interval(columns[system][metric], columns[other][metric], seed)
                yield Difference(system, other, metric, *(round(value, _DIGITS) for value in interval))
