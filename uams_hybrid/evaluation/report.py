"""JOINED"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from uams_hybrid.result import Result

# JOINED: What a run was asked to measure.


class Options(NamedTuple):
    semantic: bool = False
    rerank: bool = False
    k: int = 10
    split: str | None = None
    sample: int | None = None
    rerank_sample: int | None = None
    seed: int = 0
    misses: bool = False
    relevance: bool = False
    # The rest names the user's own memories, for a questions file that comes alone.
    root: str | None = None
    project_id: str | None = None
    project_path: str | None = None
    workspace_path: str | None = None


# JOINED: What a run returns.


BM25, EMBEDDINGS, RRF = BASELINES = ("bm25", "embeddings", "rrf")
VECTORS = "vectors"  # the side of hybrid search that keyword search lacks, by itself
KEYWORD, HYBRID, RERANKED_KEYWORD, RERANKED = SHIPPED = ("keyword", "hybrid", "reranked-keyword", "reranked")
SYSTEMS = (*BASELINES, VECTORS, *SHIPPED)


@dataclass(frozen=True)
class Scores(Result):
    system: str
    metrics: dict[str, float]  # means over the questions
    median_ms: float
    p95_ms: float


@dataclass(frozen=True)
class Difference(Result):
    system: str
    against: str
    metric: str
    mean: float
    low: float  # of the 95% paired bootstrap interval
    high: float


@dataclass(frozen=True)
class Comparison(Result):
    """Systems that answered the same questions."""

    name: str
    questions: int
    systems: tuple[Scores, ...]
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Threshold(Result):
    system: str
    min_relevance: float
    wrong_store: float  # the share of questions for which another store returns anything
    kept: float  # the share of its hit@3 that the right store keeps
    meets_target: bool


@dataclass(frozen=True)
class Excerpt(Result):
    id: str
    text: str
    relevant: bool


@dataclass(frozen=True)
class Miss(Result):
    system: str
    store: str
    question: str
    category: str | None
    recall: float
    missed: tuple[Excerpt, ...]
    returned: tuple[Excerpt, ...]


@dataclass(frozen=True)
class SetReport(Result):
    name: str
    stores: int
    memories: int
    k: int
    split: str | None
    seed: int
    model: str | None
    headline: str  # the metric that the plot and the categories show
    overall: Comparison
    categories: tuple[Comparison, ...]
    rerank_sample: Comparison | None
    relevance: tuple[Threshold, ...]
    misses: tuple[Miss, ...]

    def __post_init__(self) -> None:
        for comparison in filter(None, (self.overall, *self.categories, self.rerank_sample)):
            measured = [s.system in SYSTEMS and self.headline in s.metrics for s in comparison.systems]
            if not (measured and all(measured)):
                raise ValueError(f"{comparison.name} lacks the figures of its systems")


@dataclass(frozen=True)
class Report(Result):
    sets: tuple[SetReport, ...]
    warnings: tuple[str, ...] = ()
