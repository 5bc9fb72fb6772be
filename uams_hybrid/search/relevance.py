"""How likely a hit is to bear on the question, on one scale for all questions and stores.

The formula is a logistic model with rounded weights; docs/ranking.md says how they were fitted.
"""

import math
from typing import NamedTuple

RECOMMENDED_MIN_RELEVANCE = 0.5

_MAX_COVERAGE = 1.5
# The store must be about this large before it is telling that a word is nowhere in it.
_TELLING_SIZE = 100
# Cosines at which meaning alone gives a relevance of one half, with the default model.
_SURE_COSINE = 0.75
_SURE_COSINE_ACROSS_SCRIPTS = 0.55


class Evidence(NamedTuple):
    coverage: float  # the keyword score, as a share of what a memory with every word would score
    rare_words: float  # the same score, counted in words as rare as any can be
    unknown: float  # the share of the question that no memory holds
    store_size: int
    timeliness: float = 1.0  # how well the memory fits the question's dates, if it has any
    cosine: float | None = None
    same_script: bool = True


def relevance(evidence: Evidence) -> float:
    """Return a number from 0 to 1."""
    trust = evidence.store_size / (evidence.store_size + _TELLING_SIZE)
    odds = (
        1.25
        + 3 * math.log(0.05 + min(evidence.coverage, _MAX_COVERAGE))
        + 3 * math.log(0.5 + evidence.rare_words)
        - 6 * trust * evidence.unknown
        - 2 * (1 - evidence.timeliness)
    )
    if evidence.cosine is not None:
        # Across scripts no words can be shared, so their absence says nothing.
        sure = _SURE_COSINE if evidence.same_script else _SURE_COSINE_ACROSS_SCRIPTS
        odds = max(odds * 2 / 3 + 8 * (evidence.cosine - 0.45), 15 * (evidence.cosine - sure))
    return 1 / (1 + math.exp(-odds))
