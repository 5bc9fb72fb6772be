"""What a request may ask of the models. Nothing heavy is imported here."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from uams_hybrid.errors import ModelError
from uams_hybrid.index.passages import Span
from uams_hybrid.index.selection import Selection, selected_rows
from uams_hybrid.index.view import View
from uams_hybrid.progress import Progress

Message = dict[str, Any]
# Sends a request and returns the reply, by a deadline on the monotonic clock; or raises ModelError.
Transport = Callable[[Message, float], Message]

_LAST_TRY_SECONDS = 10.0
_PAIRS_AT_ONCE = 8


class Near(NamedTuple):
    cosine: float  # of the memory's closest chunk
    span: Span


class Similar(NamedTuple):
    rows: dict[int, Near]
    mean: float  # of the cosines of all selected memories
    deviation: float
    size: int


class Semantic:
    """The models, for one request that will wait `wait_seconds` for them to load and catch up."""

    def __init__(self, transport: Transport, wait_seconds: float, progress: Progress) -> None:
        self._transport = transport
        self._deadline = time.monotonic() + wait_seconds
        self._progress = progress

    def similar(
        self, view: View, query: str, selection: Selection, *, also: list[int], limit: int
    ) -> Similar:
        """Return the `limit` selected memories nearest to `query`, and the cosines of `also`."""
        request = {
            "op": "similar",
            "catalog": str(view.catalog.path),
            "query": query,
            "shelves": None if selection.is_every_shelf else selection.shelves,
            "hidden": list(selection.hidden),
            "only": None if selection.only is None else list(selection.only),
            "also": also,
            "limit": limit,
        }
        if view.grant:
            # Whatever else the worker holds must have no part in the answer.
            request |= {"only": selected_rows(view.catalog, selection), "hidden": [], "isolated": True}
        reply = self._transport(request, self._deadline)
        while "rows" not in reply:
            self._progress("Embedding", reply["total"] - reply["pending"], reply["total"])
            request["settle"] = time.monotonic() >= self._deadline
            reply = self._transport(request, self._at_least_one_more_try())
        if reply["pending"]:
            behind = f"{reply['pending']:,} of {reply['total']:,} memories are still being embedded"
            if not reply["rows"]:
                raise ModelError(f"{behind}; `uams index --semantic` waits for them")
            view.warnings.append(f"{behind}, and are found by keyword only")
        if reply["chromaFailed"]:
            view.warnings.append(f"{reply['chromaFailed']}; every vector was scored instead")
        rows = {row: Near(cosine, (start, end)) for row, cosine, start, end in reply["rows"]}
        return Similar(rows, reply["mean"], reply["deviation"], reply["size"])

    def rerank(self, query: str, texts: list[str]) -> list[float]:
        """Return the cross-encoder's logit for `query` with each of `texts`."""
        request = {"op": "rerank", "query": query, "texts": texts}
        return list(self._transport(request, self._at_least_one_more_try())["scores"])

    def neighbours(
        self, view: View, rows: list[int], *, each: int, least: float
    ) -> list[tuple[int, int, float]]:
        """Return pairs of `rows` that are close, with their cosines, however long the vectors take."""
        catalog = str(view.catalog.path)
        request = {"op": "neighbours", "catalog": catalog, "rows": rows, "each": each, "least": least}
        while "pairs" not in (reply := self._transport(request, math.inf)):
            self._progress("Embedding", reply["total"] - reply["pending"], reply["total"])
        return [(a, b, cosine) for a, b, cosine in reply["pairs"]]

    def contradictions(self, pairs: list[tuple[str, ...]]) -> list[float]:
        """Return the probability that each pair's texts contradict. Searches get a turn between batches."""
        scores: list[float] = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            self._progress("Asking the model", start, len(pairs))
            request = {"op": "contradictions", "pairs": pairs[start : start + _PAIRS_AT_ONCE]}
            scores += self._transport(request, math.inf)["scores"]
        return scores

    def catch_up(self, catalog_path: str) -> Message:
        """Return when every memory has its vectors, however long that takes."""
        request = {"op": "catch_up", "catalog": catalog_path, "first": True}
        while not (reply := self._transport(request, math.inf))["done"]:
            request["first"] = False
            self._progress("Embedding", reply["total"] - reply["pending"], reply["total"])
        return reply

    def _at_least_one_more_try(self) -> float:
        return max(self._deadline, time.monotonic() + _LAST_TRY_SECONDS)
