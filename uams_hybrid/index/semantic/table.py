"""The vectors of one catalog, in memory. Each memory has one or more chunks, which lie together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.index.semantic.models import Vectors

_CHUNK = np.dtype([("row", "i8"), ("shelf", "i4"), ("key", "i8"), ("start", "i8"), ("end", "i8")])


class Chunk(NamedTuple):
    row: int
    shelf: str
    key: int
    start: int
    end: int
    text: str


class VectorTable:
    def __init__(self) -> None:
        self.shelves: list[str] = []
        self._chunks = np.empty(0, _CHUNK)
        self._vectors: Vectors = np.empty((0, 0), np.float32)
        self._count = 0

    @property
    def chunks(self) -> NDArray[np.void]:
        return self._chunks[: self._count]

    @property
    def vectors(self) -> Vectors:
        return self._vectors[: self._count]

    def add(self, chunks: list[Chunk], vectors: Vectors) -> None:
        self.shelves += {chunk.shelf for chunk in chunks}.difference(self.shelves)
        end = self._count + len(chunks)
        if end > len(self._chunks):
            # Room to spare, so that one new memory does not copy all the others.
            capacity = end + end // 2
            grown = np.empty((capacity, vectors.shape[1]), np.float32)
            grown[: self._count] = self.vectors.reshape(self._count, vectors.shape[1])
            self._chunks, self._vectors = np.resize(self.chunks, capacity), grown
        self._chunks[self._count : end] = [
            (chunk.row, self.shelves.index(chunk.shelf), chunk.key, chunk.start, chunk.end)
            for chunk in chunks
        ]
        self._vectors[self._count : end] = vectors
        self._count = end

    def remove(self, rows: set[int]) -> None:
        if rows:
            kept = ~np.isin(self.chunks["row"], list(rows))
            self._chunks, self._vectors, self._count = self.chunks[kept], self.vectors[kept], int(kept.sum())

    def selected(
        self, shelves: list[str] | None, hidden: list[int], only: list[int] | None
    ) -> NDArray[np.bool_]:
        """Return which chunks belong to a `Selection`."""
        mask = ~np.isin(self.chunks["row"], hidden)
        if shelves is not None:
            mask &= np.isin(
                self.chunks["shelf"], [at for at, shelf in enumerate(self.shelves) if shelf in shelves]
            )
        if only is not None:
            mask &= np.isin(self.chunks["row"], only)
        return mask

    def closest(self, query: Vectors, mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], Vectors]:
        """Return the position of the closest chunk of each memory in `mask`, and its cosine."""
        positions = np.flatnonzero(mask)
        if not len(positions):
            return positions, np.empty(0, np.float32)
        is_most = len(positions) > self._count // 4
        cosines = (self.vectors @ query)[positions] if is_most else self.vectors[positions] @ query
        rows = self.chunks["row"][positions]
        is_first = np.diff(rows, prepend=-1) != 0
        best = np.maximum.reduceat(cosines, np.flatnonzero(is_first))
        winners = np.flatnonzero(cosines == best[np.cumsum(is_first) - 1])
        winners = winners[np.diff(rows[winners], prepend=-1) != 0]
        return positions[winners], cosines[winners]

    def in_context(self, query: Vectors, positions: NDArray[np.intp]) -> Vectors:
        """Return the cosine of each of these chunks taken together with those around it in its memory."""
        rows = self.chunks["row"]
        total = self.vectors[positions]
        for offset in (-2, -1, 1, 2):
            others = (positions + offset).clip(0, self._count - 1)
            belongs = (others == positions + offset) & (rows[others] == rows[positions])
            total[belongs] += self.vectors[others[belongs]]
        cosines: Vectors = total @ query / np.linalg.norm(total, axis=1).clip(1e-9)
        return cosines
