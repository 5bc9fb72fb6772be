"""The memories that lie closest to each other among the vectors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.index.semantic.models import Vectors
from uams_hybrid.index.semantic.table import VectorTable

_EXACT_UP_TO = 10_000
_CELL = 1000
_BLOCK = 512


def neighbours(table: VectorTable, rows: list[int], each: int, least: float) -> list[tuple[int, int, float]]:
    """Return (row, row, cosine) for each of `rows` and its `each` nearest, if the cosine is at `least` so."""
    chosen = np.flatnonzero(np.isin(table.chunks["row"], rows))
    # By the key of the text, so that the order in which memories were embedded does not matter.
    chosen = chosen[np.argsort(table.chunks["key"][chosen], kind="stable")]
    owners, vectors = table.chunks["row"][chosen], table.vectors[chosen]
    best: dict[tuple[int, int], float] = {}
    for cell in _cells(vectors):
        members = vectors[cell].T
        for start in range(0, len(cell), _BLOCK):
            block = cell[start : start + _BLOCK]
            cosines = vectors[block] @ members
            cosines[owners[block, None] == owners[cell]] = -1
            for _ in range(each):
                nearest = np.arange(len(block)), cosines.argmax(axis=1)
                found = (owners[block], owners[cell[nearest[1]]], cosines[nearest])
                for a, b, cosine in zip(*(column.tolist() for column in found), strict=True):
                    if cosine >= best.get(pair := (min(a, b), max(a, b)), least):
                        best[pair] = cosine
                cosines[nearest] = -1
    return [(a, b, cosine) for (a, b), cosine in best.items()]


def _cells(vectors: Vectors) -> Iterator[NDArray[np.intp]]:
    """Yield groups to search within. In a large store each vector joins the two nearest of a few others."""
    if len(vectors) <= _EXACT_UP_TO:
        yield np.arange(len(vectors))
        return
    homes = np.argpartition(-(vectors @ vectors[::_CELL].T), 2, axis=1)[:, :2]
    for home in np.unique(homes):
        yield np.flatnonzero((homes == home).any(axis=1))
