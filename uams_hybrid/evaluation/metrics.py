"""From what each system returned to the figures of recall: metrics, intervals, thresholds and misses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np

from uams_hybrid.evaluation import recall_report as names
from uams_hybrid.evaluation.recall_report import Comparison, Difference, Excerpt, Miss, Scores, Threshold
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.sets import Question, Store
from uams_hybrid.text.credentials import mask_credentials

_SHORT_CUTS = (1, 3, 5)
_RESAMPLES = 2000
_SATURATED = 0.95
_DIGITS = 4
_THRESHOLDS = [step / 20 for step in range(20)]
_HOOK_HITS = 3  # as many as a hook puts before a model
_EXCERPT_LENGTH = 200
# What each system is compared with beside the baselines: its two sides, or what it reranks.
_COMPARED_WITH = {
    names.KEYWORD: (),
    names.HYBRID: (names.VECTORS, names.KEYWORD),
    names.RERANKED_KEYWORD: (names.KEYWORD,),
    names.RERANKED: (names.HYBRID,),
}


class Ranking(NamedTuple):
    """What one system returned for one question."""

    hits: list[tuple[str, float]]  # ids with their relevance, best first
    seconds: float

    def ids(self, min_relevance: float = -math.inf) -> list[str]:
        return [name for name, relevance in self.hits if relevance >= min_relevance]


@dataclass(eq=False)
class Trial:
    """A question, and each system's ranking for it."""

    store: Store
    question: Question
    is_reranked: bool = False
    rankings: dict[str, Ranking] = field(default_factory=dict)
    wrong_store_rankings: dict[str, Ranking] = field(default_factory=dict)

    def scores(self, system: str, k: int) -> dict[str, float]:
        return score(self.rankings[system].ids(), self.question.relevant, k)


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


def paired_interval(ours: Sequence[float], theirs: Sequence[float], seed: int) -> tuple[float, float, float]:
    """Return the mean of `ours` less `theirs`, and its 95% interval from resampling the questions."""
    differences = np.subtract(ours, theirs)
    random = np.random.default_rng(seed)
    means = [random.choice(differences, len(differences)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(differences.mean()), float(low), float(high)


def headline(trials: Sequence[Trial], k: int) -> str:
    """Return R@k, or R@1 where plain BM25 finds so much in k hits that R@k tells no system from another."""
    is_saturated = fmean(trial.scores(names.BM25, k)[f"R@{k}"] for trial in trials) >= _SATURATED
    return "R@1" if is_saturated else f"R@{k}"


def compare(
    name: str, trials: Sequence[Trial], systems: Sequence[str], options: Options, tested: Sequence[str] = ()
) -> Comparison:
    """Compare those of `systems` that answered all of `trials`, with intervals for the `tested` metrics."""
    columns = {
        system: _columns(trials, system, options.k)
        for system in names.SYSTEMS
        if system in systems and all(system in trial.rankings for trial in trials)
    }
    scores = tuple(_means(system, trials, values) for system, values in columns.items())
    return Comparison(name, len(trials), scores, tuple(_differences(columns, tested, options.seed)))


def by_category(trials: Sequence[Trial], systems: Sequence[str], options: Options) -> Iterator[Comparison]:
    groups: dict[str, list[Trial]] = {}
    if any(trial.question.category for trial in trials):
        for trial in trials:
            groups.setdefault(trial.question.category or "(none)", []).append(trial)
    return (compare(name, groups[name], systems, options) for name in sorted(groups))


def thresholds(trials: Sequence[Trial], systems: Sequence[str]) -> Iterator[Threshold]:
    """Yield for each minimum relevance how often a wrong store answers, and what the right one keeps."""
    for system in systems:
        asked = [trial for trial in trials if system in trial.wrong_store_rankings]
        all_hits = _hook_hits(asked, system, 0.0)
        for least in _THRESHOLDS if asked else ():
            wrong = fmean(bool(trial.wrong_store_rankings[system].ids(least)) for trial in asked)
            kept = _hook_hits(asked, system, least) / all_hits if all_hits else 0.0
            meets_target = wrong <= names.MOST_WRONG and kept >= names.LEAST_KEPT
            yield Threshold(system, least, round(wrong, _DIGITS), round(kept, _DIGITS), meets_target)


def misses(trials: Sequence[Trial], system: str, headline: str, k: int) -> tuple[Miss, ...]:
    """Return every question on which `system` falls short by the `headline` metric, worst first."""
    stores = {id(trial.store): trial.store for trial in trials}
    texts = {key: {item.id: item.whole_text for item in store.items} for key, store in stores.items()}
    ranked = []
    for trial in trials:
        scores = trial.scores(system, k)
        if scores[headline] < 1:
            miss = _miss(trial, system, scores[headline], int(headline[2:]), texts[id(trial.store)])
            ranked.append(((miss.recall, scores[f"nDCG@{k}"]), miss))
    return tuple(miss for _, miss in sorted(ranked, key=lambda pair: pair[0]))


def _discounted_gain(grades: Iterable[int]) -> float:
    # The grade itself is the gain, as in trec_eval and so in BEIR.
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


def _columns(trials: Sequence[Trial], system: str, k: int) -> dict[str, list[float]]:
    """Return each metric's value for each question."""
    rows = [trial.scores(system, k) for trial in trials]
    return {metric: [row[metric] for row in rows] for metric in rows[0]}


def _means(system: str, trials: Sequence[Trial], columns: dict[str, list[float]]) -> Scores:
    median, slow = np.percentile([1000 * trial.rankings[system].seconds for trial in trials], [50, 95])
    means = {metric: round(fmean(values), _DIGITS) for metric, values in columns.items()}
    return Scores(system, means, round(float(median), 2), round(float(slow), 2))


def _differences(
    columns: dict[str, dict[str, list[float]]], tested: Sequence[str], seed: int
) -> Iterator[Difference]:
    for system, others in _COMPARED_WITH.items():
        for other in (*names.BASELINES, *others):
            for metric in tested if system in columns and other in columns else ():
                interval = paired_interval(columns[system][metric], columns[other][metric], seed)
                yield Difference(system, other, metric, *(round(value, _DIGITS) for value in interval))


def _hook_hits(trials: Sequence[Trial], system: str, least: float) -> int:
    """Count the questions for which a hook would show a relevant memory."""
    return sum(
        any(name in trial.question.relevant for name in trial.rankings[system].ids(least)[:_HOOK_HITS])
        for trial in trials
    )


def _miss(trial: Trial, system: str, recall: float, cut: int, texts: dict[str, str]) -> Miss:
    question, returned = trial.question, trial.rankings[system].ids()

    def excerpt(name: str) -> Excerpt:
        text = " ".join(mask_credentials(texts.get(name, "")).split())
        short = text if len(text) <= _EXCERPT_LENGTH else f"{text[:_EXCERPT_LENGTH]}…"
        return Excerpt(mask_credentials(name), short, name in question.relevant)

    return Miss(
        system,
        trial.store.name,
        mask_credentials(question.text),
        question.category,
        round(recall, _DIGITS),
        tuple(excerpt(name) for name in question.relevant if name not in returned[:cut]),
        tuple(map(excerpt, returned)),
    )
