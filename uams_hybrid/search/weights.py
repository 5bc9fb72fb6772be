"""The ranker's weights, which `eval/fit_ranker.py` fits and `models/ranker.json` holds."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

Weights = Mapping[str, float]
Tables = Mapping[str, Weights]

# The tables: the weights of the signals in each mode, and the two logistic models of `fusion.py`.
KEYWORD, HYBRID, TRUST, RELEVANCE = "keyword", "hybrid", "trust", "relevance"


def path() -> Path:
    in_wheel = Path(__file__).with_name("ranker.json")
    return in_wheel if in_wheel.is_file() else Path(__file__).parents[2] / "models" / "ranker.json"


@cache
def fitted() -> Tables:
    tables: Tables = json.loads(path().read_bytes())
    return tables
