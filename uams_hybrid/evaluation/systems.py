"""The systems whose recall is compared: our searches, and the usual recipes as they are usually written."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from uams_hybrid.errors import ModelError
from uams_hybrid.evaluation import recall_report as names
from uams_hybrid.evaluation.roots import OpenRoot
from uams_hybrid.evaluation.sets import Store
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, resolve_scope, select
from uams_hybrid.index.semantic.client import Semantic
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress
from uams_hybrid.store.projects import Registry

Hits = list[tuple[str, float]]  # ids with their relevance, which is 1 for a system that has none
# Takes a question and how many hits to return. Raises ModelError where it would fall back to another system.
Search = Callable[[str, int], Hits]
# Gives every memory of a store its score for a question.
Scorer = Callable[[str], NDArray[Any]]

_RRF_K = 60  # from Cormack, Clarke and Büttcher (2009)
_SHORTEST_CHUNK = 100  # characters; on the low side, so that no store that needs Chroma goes without


class Systems(ExitStack):
    """The systems over one open store."""

    def __init__(self, store: Store, opened: OpenRoot, progress: Progress) -> None:
        super().__init__()
        self._items = store.items
        self._texts = [item.whole_text for item in store.items]
        self._opened = opened
        self._progress = progress

    def prepared(self, name: str) -> Search:
        """Return a system with its index built and its model loaded, so that only searching is timed."""
        search: Search
        if name == names.RRF:
            search = partial(self._best_scored, fused(self._bm25, self._embeddings))
        elif name in names.BASELINES:
            search = partial(self._best_scored, self._bm25 if name == names.BM25 else self._embeddings)
        elif name == names.VECTORS:
            search = partial(self._nearest, self.enter_context(closing(Index(self._opened.root))))
        else:
            search = partial(self._shipped, name)
        if name in (names.VECTORS, names.HYBRID) and self._may_need_chroma():
            self._opened.memory.index(semantic=True)
        search(self._items[0].text[:80].strip() or "?", 1)
        return search

    def _shipped(self, name: str, question: str, limit: int) -> Hits:
        semantic = name in (names.HYBRID, names.RERANKED)
        rerank = name in (names.RERANKED, names.RERANKED_KEYWORD)
        result = self._opened.memory.search(
            question, limit=limit, semantic=semantic, rerank=rerank, **self._opened.project._asdict()
        )
        if (semantic and result.mode != "hybrid") or (rerank and result.count and not result.reranked):
            raise ModelError("; ".join(result.warnings))
        return [(self._opened.id_of(hit), hit.relevance) for hit in result]

    @cached_property
    def _bm25(self) -> Scorer:
        return bm25(self._texts)

    @cached_property
    def _embeddings(self) -> Scorer:
        return self._opened.engine().whole_text_scorer(self._texts, self._progress)

    def _best_scored(self, scorer: Scorer, question: str, limit: int) -> Hits:
        # A score of zero is no hit. In a small store such padding would often hold the answer by chance.
        scores = scorer(question)
        order = _best_first(scores)
        return [(self._items[at].id, 1.0) for at in order[scores[order] != 0][:limit]]

    def _nearest(self, index: Index, question: str, limit: int) -> Hits:
        """Rank by the vectors that hybrid search uses and nothing else, which no public search does."""
        opened = self._opened
        registry = Registry(opened.root.path)
        scope = resolve_scope(registry, None, opened.project, as_of=None, include_archived=False)
        criteria = Criteria(layers=scope.layers, project_id=scope.project_id)
        semantic = Semantic(opened.transport, math.inf, self._progress)

        def nearest(view: View) -> Hits:
            selection = select(view.catalog, criteria, opened.now)
            near = semantic.similar(view, question, selection, also=[], limit=limit)
            rows = sorted(near, key=lambda row: -near[row].deviations)[:limit]
            return [(opened.id_of(entry), 1.0) for entry in view.entries(rows).values()]

        return index.read(nearest)

    def _may_need_chroma(self) -> bool:
        """Searches of smaller stores never consult Chroma, and filling it for hundreds of them takes long."""
        chunks = sum(1 + len(text) // _SHORTEST_CHUNK for text in self._texts)
        return chunks > self._opened.root.settings.exact_up_to


def bm25(texts: Sequence[str]) -> Scorer:
    corpus = [jieba_words(text) for text in texts]
    if not any(corpus):  # rank-bm25 would divide by zero
        return lambda question: np.zeros(len(corpus))
    index = BM25Okapi(corpus)
    return lambda question: index.get_scores(jieba_words(question))


def fused(*scorers: Scorer) -> Scorer:
    """Return the reciprocal rank fusion of whole rankings, in which a score of zero has no rank."""

    def scores(question: str) -> NDArray[Any]:
        sides = [scorer(question) for scorer in scorers]
        return np.asarray(sum((side != 0) / (_RRF_K + 1 + np.argsort(_best_first(side))) for side in sides))

    return scores


def jieba_words(text: str) -> list[str]:
    return [word for word in _tokenizer().cut(text.lower()) if any(map(str.isalnum, word))]


def _best_first(scores: NDArray[Any]) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")


@cache
def _tokenizer() -> Any:
    # jieba imports the deprecated pkg_resources, and has escapes that Python warns of.
    with warnings.catch_warnings(action="ignore"):
        import jieba

        tokenizer = jieba.Tokenizer()
        # Its own initialize() logs, and trusts a cache file in the temp folder that all users share.
        tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
