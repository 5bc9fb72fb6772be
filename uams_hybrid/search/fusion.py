"""Blend keywords and vectors, each as far as it can be trusted with the question at hand.

Both sides are scaled so that their best match scores 1. Nothing here depends on one model's cosines.
"""

from __future__ import annotations

import heapq
import math
from typing import TYPE_CHECKING

from uams_hybrid.search.question import Question
from uams_hybrid.search.signals import Scores
from uams_hybrid.search.weights import Weights

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Near

Features = dict[str, float]

_TOP = 10  # a side whose best match stands far above this place knows what it has found
_FLOOR_PLACE = 100  # a vector in this place scores nothing, like a memory that keywords left out
_BELOW_FLOOR = 0.01  # the slope there, which only keeps the order
_MAX_COVERAGE = 1.5


def vector_scores(near: dict[int, Near]) -> Scores:
    best = heapq.nlargest(_FLOOR_PLACE, (one.deviations for one in near.values()))
    floor = max(best[-1], 0.0) if len(best) == _FLOOR_PLACE else 0.0
    scores = {row: (one.deviations - floor) / max(best[0] - floor, 1.0) for row, one in near.items()}
    return {row: max(score, _BELOW_FLOOR * score) for row, score in scores.items()}


def trust_features(question: Question, keyword_scores: list[float], near: dict[int, Near]) -> Features:
    """Describe a question and what each side found. `keyword_scores` are BM25's own."""
    keyword = heapq.nlargest(_TOP, [*keyword_scores, *[0.0] * _TOP])
    vector = heapq.nlargest(_TOP, (one.deviations for one in near.values()))
    best = keyword[0] or 1.0
    return {
        "bias": 1.0,
        "coverage": min(keyword[0] / (sum(question.asked.values()) or best), _MAX_COVERAGE),
        "unknown words": question.unknown,
        "one word": (1 - question.unknown) / max(len(question.words), 1) ** 2,  # such as a name
        "length": math.log(1 + len(question.words)),
        "keyword lead": (keyword[0] - keyword[-1]) / best,
        "vector lead": vector[0] - vector[-1],
    }


def relevance_features(by_keyword: float, near: Near, *, is_other_script: bool, is_turn: bool) -> Features:
    """Describe a hit. Across scripts few words can be shared, so their absence says less."""
    return {
        "bias": 1.0,
        "keyword": by_keyword,
        "closeness": near.closeness,
        "deviations": near.deviations,
        "other script": float(is_other_script),
        "turn": float(is_turn),
    }


def probability(features: Features, weights: Weights) -> float:
    odds = sum(weights[name] * value for name, value in features.items())
    return (1 + math.tanh(odds / 2)) / 2
