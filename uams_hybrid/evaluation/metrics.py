"""How good one ranking is, and how sure a difference between two systems is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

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
