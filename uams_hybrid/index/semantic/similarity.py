"""How close memories are to a query, on scales that hold for any model and any store."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.index.semantic.calibration import Calibration
from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.index.semantic.vectors import VectorTable

# A few memories tell little of how vectors spread, so the model's calibration counts as this many more.
_PRIOR_COUNT = 10

Mask = NDArray[np.bool_]
Found = tuple[int, float, float, int, int]  # a row, and the fields of `client.Near`


class Comparison:
    """One query against the selected chunks.

    All that a store holds has something in common, such as its project or its speakers, and that tells
    no memory from another. So cosines are taken from the store's centre.
    """

    def __init__(self, table: VectorTable, query: Vectors, selected: Mask, calibration: Calibration) -> None:
        self._table, self._query, self._calibration = table, query, calibration
        sample = table.sample(selected)
        total = table.vectors[sample].sum(axis=0, dtype=np.float64)
        centre = (total + _PRIOR_COUNT * np.array(calibration.centre)) / (sample.sum() + _PRIOR_COUNT)
        self._centre = centre.astype(np.float32)
        positions, cosines = table.closest(self._centred_cosines, sample)
        # A model finds texts in the query's own script closer, whatever they say.
        scripts = table.chunks["is_wide"][positions]
        usual = cosines.sum() / (len(cosines) + _PRIOR_COUNT)
        groups = (cosines[~scripts], cosines[scripts])
        self._means = np.array(
            [(one.sum() + _PRIOR_COUNT * usual) / (len(one) + _PRIOR_COUNT) for one in groups]
        )
        squares = ((cosines - self._means[scripts.astype(int)]) ** 2).sum()
        self._spread = np.sqrt(
            (squares + _PRIOR_COUNT * calibration.spread**2) / (len(cosines) + _PRIOR_COUNT)
        )

    def nearest(self, mask: Mask, limit: int, also: list[int]) -> list[Found]:
        """Return the `limit` nearest memories in `mask`, and those of `also`."""
        table = self._table
        positions, cosines = table.closest(self._centred_cosines, mask)
        chunks = table.chunks[positions]
        means = self._means[chunks["is_wide"].astype(int)]
        wanted = np.isin(chunks["row"], also)
        wanted[np.argsort(means - cosines, kind="stable")[:limit]] = True
        # A chunk can be close by accident; the text around it says whether the topic is right.
        own, around = table.vectors[positions[wanted]], table.in_context(positions[wanted])
        deviations = ((cosines[wanted] + self._centred_cosines(around)) / 2 - means[wanted]) / self._spread
        closeness = self._calibration.closeness(_dots(own + around, self._query) / 2)
        rows, starts, ends = (chunks[name][wanted].tolist() for name in ("row", "start", "end"))
        return list(zip(rows, deviations.tolist(), closeness.tolist(), starts, ends, strict=True))

    def _centred_cosines(self, vectors: Vectors) -> Vectors:
        """The vectors have length 1, so this needs no centred copy of them."""
        centre, query = self._centre, self._query - self._centre
        lengths = np.sqrt((1 - 2 * _dots(vectors, centre) + centre @ centre).clip(1e-6))
        cosines: Vectors = (_dots(vectors, query) - centre @ query) / lengths
        return cosines / max(float(np.linalg.norm(query)), 1e-3)


def _dots(vectors: Vectors, other: Vectors) -> Any:
    """Unlike `@`, this rounds alike whichever other vectors the table holds, and so gives nothing away."""
    return np.einsum("ij,j", vectors, other).astype(np.float64)
