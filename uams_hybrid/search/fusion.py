"""Blend keywords and vectors, each as far as it can be trusted, and estimate how relevant a hit is.

Both sides are scaled so that their best match scores 1. Nothing here depends on one model's cosines.
"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.config import shipped
from uams_hybrid.search.question import Question
from uams_hybrid.search.signals import Scores

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Near

Features = dict[str, float]
Weights = Mapping[str, float]
Tables = Mapping[str, Weights]

# The tables: the weights of the signals in each mode, and the two logistic models below.
KEYWORD, HYBRID, TRUST, RELEVANCE = "keyword", "hybrid", "trust", "relevance"

_TOP = 10  # a side whose best match stands far above this place knows what it has found
_FLOOR_PLACE = 100  # a vector in this place scores nothing, like a memory that keywords left out
_BELOW_FLOOR = 0.01  # the slope there, which only keeps the order
_MAX_COVERAGE = 1.5
# The store must be about this large before it is telling that a word is nowhere in it.
_TELLING_SIZE = 100


def weights_path() -> Path:
    return shipped("models/ranker.json", "search")


@cache
def fitted_weights() -> Tables:
    """Return the ranker's weights, which `eval/fit_ranker.py` fits."""
    tables: Tables = json.loads(weights_path().read_bytes())
    return tables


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


def keyword_relevance(coverage: float, rare_words: float, unknown: float, size: int, doubt: float) -> float:
    """A logistic model with rounded weights; docs/ranking.md says how they were fitted.

    `coverage` is 1 for a hit with every word, and `rare_words` is its score in words as rare as any can be.
    `unknown` is the share of the question that none of the store's `size` passages holds.
    """
    odds = (
        1.25
        + 3 * math.log(0.05 + min(coverage, _MAX_COVERAGE))
        + 3 * math.log(0.5 + rare_words)
        - 6 * unknown * size / (size + _TELLING_SIZE)
        - doubt
    )
    return 1 / (1 + math.exp(-odds))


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
