"""The usual recipes, as they are usually written: BM25 over jieba words, embeddings, and their fusion."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

# Gives every memory of a store its score for a question.
Scorer = Callable[[str], NDArray[Any]]

_RRF_K = 60  # from Cormack, Clarke and Büttcher (2009)


def words(text: str) -> list[str]:
    return [word for word in _tokenizer().cut(text.lower()) if any(map(str.isalnum, word))]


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


def bm25(texts: Sequence[str]) -> Scorer:
    corpus = [words(text) for text in texts]
    if not any(corpus):  # rank-bm25 would divide by zero
        return lambda question: np.zeros(len(corpus))
    index = BM25Okapi(corpus)
    return lambda question: index.get_scores(words(question))


def fused(*scorers: Scorer) -> Scorer:
    """Reciprocal rank fusion of whole rankings."""

    def scores(question: str) -> NDArray[Any]:
        ranks = [np.argsort(best_first(scorer(question))) + 1 for scorer in scorers]
        return np.asarray(sum(1 / (_RRF_K + rank) for rank in ranks))

    return scores


def best_first(scores: NDArray[Any]) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")
