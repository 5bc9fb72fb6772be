"""The ranker's weights, which `eval/fit_ranker.py` fits and `models/ranker.json` holds."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from uams_hybrid.shipped import shipped

Weights = Mapping[str, float]
Tables = Mapping[str, Weights]

# The tables: the weights of the signals in each mode, and the two logistic models of `fusion.py`.
KEYWORD, HYBRID, TRUST, RELEVANCE = "keyword", "hybrid", "trust", "relevance"


def path() -> Path:
    return shipped("models/ranker.json", "search")


@cache
def fitted() -> Tables:
    tables: Tables = json.loads(path().read_bytes())
    return tables
