"""JOINED"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from uams_hybrid.errors import InvalidInputError, ModelError
from uams_hybrid.evaluation import baselines, report
from uams_hybrid.evaluation.baselines import Scorer
from uams_hybrid.evaluation.report import Options
from uams_hybrid.evaluation.roots import OpenRoot
from uams_hybrid.evaluation.sets import LabelledSet, Question, Store
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, resolve_scope, select
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress
from uams_hybrid.store.projects import Registry

# JOINED: The systems under test, each as a function from a question to its hits in one store.


_SHORTEST_CHUNK = 100  # characters; on the low side, so that no store that needs Chroma goes without


class Found(NamedTuple):
    id: str
    relevance: float = 1.0


# Takes a question and how many hits to return; raises ModelError if it cannot be what its name says.
Search = Callable[[str, int], list[Found]]


class Systems(ExitStack):
    """The systems over one open store."""

    def __init__(self, store: Store, opened: OpenRoot, progress: Progress) -> None:
        super().__init__()
        self._store = store
        self._opened = opened
        self._progress = progress

    def prepared(self, name: str) -> Search:
        """Return a system with its index built and its model loaded, so that only searching is timed."""
        if name in report.BASELINES:
            search: Search = partial(self._best_scored, self._scorer(name))
        elif name == report.VECTORS:
            search = partial(self._nearest, self.enter_context(closing(Index(self._opened.root))))
        else:
            search = partial(self._shipped, name)
        if name in (report.VECTORS, report.HYBRID) and self._may_need_chroma():
            self._opened.memory.index(semantic=True)
        search(self._store.items[0].text[:80].strip() or "?", 1)
        return search

    def _shipped(self, name: str, question: str, limit: int) -> list[Found]:
        semantic = name in (report.HYBRID, report.RERANKED)
        rerank = name in (report.RERANKED, report.RERANKED_KEYWORD)
        result = self._opened.memory.search(
            question, limit=limit, semantic=semantic, rerank=rerank, **self._opened.project._asdict()
        )
        if (semantic and result.mode != "hybrid") or (rerank and result.count and not result.reranked):
            raise ModelError("; ".join(result.warnings))
        return [Found(self._opened.id_of(hit), hit.relevance) for hit in result]

    def _scorer(self, name: str) -> Scorer:
        if name == report.RRF:
            return baselines.fused(self._bm25, self._embeddings)
        return self._bm25 if name == report.BM25 else self._embeddings

    @cached_property
    def _bm25(self) -> Scorer:
        return baselines.bm25([item.whole_text for item in self._store.items])

    @cached_property
    def _embeddings(self) -> Scorer:
        texts = [item.whole_text for item in self._store.items]
        return self._opened.engine().whole_text_scorer(texts, self._progress)

    def _best_scored(self, scorer: Scorer, question: str, limit: int) -> list[Found]:
        return [Found(self._store.items[at].id) for at in baselines.best_first(scorer(question))[:limit]]

    def _nearest(self, index: Index, question: str, limit: int) -> list[Found]:
        """Rank by the vectors that hybrid search uses and nothing else, which no public search does."""
        opened = self._opened
        registry = Registry(opened.root.path)
        scope = resolve_scope(registry, None, opened.project, as_of=None, include_archived=False)
        criteria = Criteria(layers=scope.layers, project_id=scope.project_id)
        semantic = Semantic(opened.transport, math.inf, self._progress)

        def nearest(view: View) -> list[Found]:
            selection = select(view.catalog, criteria, opened.now)
            near = semantic.similar(view, question, selection, also=[], limit=limit).rows
            rows = sorted(near, key=lambda row: -near[row].cosine)[:limit]
            return [Found(opened.id_of(entry)) for entry in view.entries(rows).values()]

        return index.read(nearest)

    def _may_need_chroma(self) -> bool:
        """Searches of smaller stores never consult it, and filling it for hundreds of them takes long."""
        chunks = sum(1 + len(item.whole_text) // _SHORTEST_CHUNK for item in self._store.items)
        return chunks > self._opened.root.settings.exact_up_to


# JOINED: Choosing the questions of a run, and keeping what each system answered.


_Item = TypeVar("_Item")


class Answer(NamedTuple):
    hits: list[Found]
    seconds: float

    @property
    def ids(self) -> list[str]:
        return [hit.id for hit in self.hits]


@dataclass(eq=False)
class Trial:
    store: Store
    question: Question
    is_reranked: bool = False
    answers: dict[str, Answer] = field(default_factory=dict)  # by system
    wrong_store_answers: dict[str, Answer] = field(default_factory=dict)


def choose(labelled: LabelledSet, options: Options) -> list[Trial]:
    stores = [store for store in labelled.stores if store.items]
    trials = [Trial(store, question) for store in stores for question in store.questions if question.relevant]
    if not trials:
        raise InvalidInputError(f"{labelled.name} has no question with a relevant memory; add some")
    if options.split:
        splits = sorted({trial.question.split for trial in trials if trial.question.split})
        if options.split not in splits:
            advice = f"use one of {', '.join(splits)}" if splits else "it has no splits, so leave out --split"
            raise InvalidInputError(f"{labelled.name} has no question in the split {options.split}; {advice}")
        trials = [trial for trial in trials if trial.question.split == options.split]
    trials = sample(trials, options.sample, options.seed)
    for trial in sample(trials, options.rerank_sample, options.seed):
        trial.is_reranked = True
    return trials


def sample(items: list[_Item], size: int | None, seed: int) -> list[_Item]:
    if size is None or size >= len(items):
        return items
    return [items[at] for at in sorted(random.Random(seed).sample(range(len(items)), size))]
