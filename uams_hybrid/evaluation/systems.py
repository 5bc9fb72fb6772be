"""The systems whose recall is compared: our searches, and the usual recipes as they are usually written."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from uams_hybrid.evaluation import recall_report as names
from uams_hybrid.evaluation.roots import Hits, OpenRoot
from uams_hybrid.evaluation.sets import Store
from uams_hybrid.index import dictionary
from uams_hybrid.index.selection import Filters, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress

# Takes a question and how many hits to return. Raises ModelError where it would fall back to another system.
Search = Callable[[str, int], Hits]
# Gives every memory of a store its score for a question.
Scorer = Callable[[str], NDArray[Any]]

_RRF_K = 60  # from Cormack, Clarke and Büttcher (2009)
_SHORTEST_CHUNK = 100  # characters; on the low side, so that no store that needs Chroma goes without


class Systems:
    """The systems over one open store."""

    def __init__(self, store: Store, opened: OpenRoot, progress: Progress) -> None:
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
            search = self._nearest
        else:
            semantic, rerank = name in (names.HYBRID, names.RERANKED), name in names.RERANKERS
            search = partial(self._opened.search, semantic=semantic, rerank=rerank)
        if name in (names.VECTORS, names.HYBRID) and self._may_need_chroma():
            self._opened.memory.index(semantic=True)
        dictionary.prepare()
        search(self._items[0].text[:80].strip() or "?", 1)
        return search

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

    def _nearest(self, question: str, limit: int) -> Hits:
        """Rank by the vectors that hybrid search uses and nothing else, which no public search does."""
        opened, context = self._opened, self._opened.memory.context
        criteria = context.criteria(Filters(**opened.project._asdict()))

        def nearest(view: View) -> Hits:
            selection = select(view.catalog, criteria, opened.now)
            near = context.semantic().similar(view, question, selection, also=[], limit=limit)
            rows = sorted(near, key=lambda row: -near[row].deviations)[:limit]
            return [(opened.id_of(entry), 1.0) for entry in view.entries(rows).values()]

        return context.read(nearest)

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
