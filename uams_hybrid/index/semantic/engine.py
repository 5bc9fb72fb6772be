"""Keep vectors in step with the catalog, and answer the requests of `client.Semantic`."""

from __future__ import annotations

import sqlite3
import time
from collections import deque
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.config import Settings
from uams_hybrid.errors import ModelError
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.queries.search import by_urgency
from uams_hybrid.index.semantic.chroma import EmbeddedMirror, ServerMirror
from uams_hybrid.index.semantic.chroma_api import ChromaServer
from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.index.semantic.hub import first_line
from uams_hybrid.index.semantic.models import Models
from uams_hybrid.index.semantic.vectors import (
    Chunk,
    Comparison,
    VectorCache,
    VectorTable,
    chunks_of,
    neighbours,
)
from uams_hybrid.result import Progress
from uams_hybrid.store.protocol import Message

_STEP_CHUNKS = 256
_STEP_BYTES = 4000  # of text that goes through the model
_STEP_SECONDS = 0.1
_RECENT_TURNS = 200  # a search waits for their vectors, as for those of saved memories


class Engine:
    """Works in short steps, so that a long catch-up never keeps a request waiting."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        progress: Progress,
        *,
        shared_cache: Path | None = None,
        server: ChromaServer | None = None,
    ) -> None:
        """Keep vectors in `folder`, or in a `shared_cache` that other stores use and we never prune."""
        self._settings = settings
        self._models = Models(settings, progress)
        self._cache = VectorCache(shared_cache or folder / "cache.sqlite")
        self._may_prune = shared_cache is None
        self._chroma = (
            ServerMirror(server) if server else EmbeddedMirror(folder / "chroma", settings.exact_up_to)
        )
        self._seconds_per_row = 0.0
        self._start_over(Path())

    def _start_over(self, catalog_path: Path) -> None:
        """Forget all rows, which mean nothing across builds. Their vectors come back from the cache."""
        self._catalog_path = catalog_path
        self._generation = -1
        self._table = VectorTable()
        self._rows: set[int] = set()
        self._unread: list[int] = []  # rows that are not yet cut into chunks, the most urgent first
        self._urgent: set[int] = set()
        self._waiting: deque[Chunk] = deque()  # chunks that are not yet in the table

    def close(self) -> None:
        self._cache.close()

    @property
    def is_intact(self) -> bool:
        """False once our folder was deleted; a new worker then starts afresh."""
        return self._cache.path.exists()

    def forget_embedder(self) -> None:
        """Let go of an endpoint that failed, since it may come back with another model."""
        if self._settings.embeddings_url:
            vars(self._models).pop("embedder", None)

    @property
    def has_embedder(self) -> bool:
        return "embedder" in vars(self._models)

    @property
    def is_moving(self) -> bool:
        """Whether another model was in use. Searches then go on without waiting for this one."""
        return self._cache.has_other_model(self._models.embedder.identity if self.has_embedder else "")

    @property
    def has_work(self) -> bool:
        # Before a catalog is read the table is empty, and Chroma must not be made like it.
        return self._is_embedding or (self._generation >= 0 and self._chroma.has_work)

    @property
    def is_urgent(self) -> bool:
        """Whether a search would wait for some of what is left to embed."""
        return bool(self._urgent)

    @property
    def is_only_retrying(self) -> bool:
        """True while all that is left is to wait for a Chroma server, which is no reason to stay."""
        return self._chroma.failure is not None and not self._is_embedding

    @property
    def _is_embedding(self) -> bool:
        return bool(self._unread or self._waiting)

    def handle(self, request: Message) -> Message:
        try:
            if request["op"] == "rerank":
                pairs = [(request["query"], text) for text in request["texts"]]
                return {"scores": self._models.reranker.logits(pairs)[:, 0].tolist()}
            if request["op"] == "contradictions":
                return {
                    "scores": self._models.entailment.contradictions([(a, b) for a, b in request["pairs"]])
                }
            self._follow(Path(request["catalog"]))
            if request["op"] == "neighbours":
                return self._neighbours(request)
            return self._catch_up(request) if request["op"] == "catch_up" else self._similar(request)
        except (sqlite3.Error, OSError, RuntimeError, MemoryError) as error:
            raise ModelError(f"the model worker failed ({first_line(error)}); try again") from error

    def work(self) -> None:
        """Take one step while nobody is asking. A fault can wait for the next request to meet it."""
        try:
            self._step()
        except (sqlite3.Error, OSError, ModelError):
            self._start_over(Path())

    def _step(self) -> None:
        if self._is_embedding:
            self._embed_some()
        elif self._chroma.has_work:
            embedder = self._models.embedder
            if self._chroma.step(self._table, embedder.identity) and self._may_prune:
                self._cache.prune(embedder, set(self._table.chunks["key"].tolist()))

    def _catch_up(self, request: Message) -> Message:
        if request["first"]:
            self._chroma.check()
        self._step()
        embedded, is_done = self._cache.embedded, not self.has_work
        if is_done:
            self._cache.embedded = 0
        return self._state() | {"done": is_done, "embedded": embedded, "chromaFailed": self._chroma.failure}

    def _neighbours(self, request: Message) -> Message:
        self._embed_some()
        if self._is_embedding:
            return self._state()
        calibration = self._models.embedder.calibration
        pairs = neighbours(
            self._table, request["rows"], request["each"], calibration.cosine(request["least"])
        )
        return {"pairs": [(a, b, calibration.closeness(cosine)) for a, b, cosine in pairs]}

    def _similar(self, request: Message) -> Message:
        among = set(request["only"]) if request.get("isolated") else None
        if not request.get("settle") or self._urgent:
            self._embed_some()
        state = self._state(among)
        if state["pending"] and not request.get("settle"):
            return state
        embedder = self._models.embedder
        query = embedder.query(request["query"])
        selected = self._table.selected(request["partitions"], request["hidden"], request["only"])
        # Which vectors Chroma finds depends on all that it holds.
        is_large = among is None and selected.sum() > self._settings.exact_up_to
        near = self._near_by_chroma(query, selected, request) if is_large else None
        rows = []
        if selected.any():
            comparison = Comparison(self._table, query, selected, embedder.calibration)
            rows = comparison.nearest(selected if near is None else near, request["limit"], request["also"])
        return state | {"rows": rows, "chromaFailed": self._chroma.failure if is_large else None}

    def _near_by_chroma(
        self, query: Vectors, selected: NDArray[np.bool_], request: Message
    ) -> NDArray[np.bool_] | None:
        """Return the chunks worth scoring, or None if all selected ones should be scored."""
        keys = self._chroma.nearest_keys(query, request["partitions"], 2 * request["limit"])
        if keys is None:
            return None
        rows = self._table.chunks["row"]
        near = np.unique(rows[selected & np.isin(self._table.chunks["key"], keys)])
        # Chroma knows partitions only; if the other filters left too few, its cut came too early.
        if len(near) < request["limit"]:
            return None
        return selected & (np.isin(rows, near) | np.isin(rows, request["also"]))

    def _follow(self, path: Path) -> None:
        """Note which memories came and went since the last request."""
        self._models.embedder  # noqa: B018 - without a model there is nothing to queue for
        with closing(Catalog(path)) as catalog, catalog.transaction():
            generation = catalog.generation
            if (path, generation) == (self._catalog_path, self._generation):
                return
            rows = set(catalog.searchable_rows())
            if path != self._catalog_path:
                self._start_over(path)
            # What is new may be more urgent than what waits, but a memory's chunks must stay together.
            begun = self._waiting[0].row if self._waiting else None
            queue = by_urgency(catalog, (self._pending - {begun}) & rows | (rows - self._rows))
        self._table.remove(self._rows - rows)
        self._waiting = deque(chunk for chunk in self._waiting if chunk.row == begun and begun in rows)
        self._unread = list(queue)
        new = [row for row in queue if row not in self._rows or row in self._urgent]
        self._urgent &= {begun}
        self._urgent.update(new[: sum(not queue[row] for row in new) + _RECENT_TURNS])
        self._generation, self._rows = generation, rows
        self._chroma.mark_stale()

    def _embed_some(self) -> None:
        start, before = time.monotonic(), len(self._pending)
        while self._is_embedding and time.monotonic() < start + _STEP_SECONDS:
            if len(self._waiting) < _STEP_CHUNKS and self._unread:
                with closing(Catalog(self._catalog_path)) as catalog:
                    self._waiting += chunks_of(catalog, self._unread[:_STEP_CHUNKS])
                del self._unread[:_STEP_CHUNKS]
            if texts := [chunk.text for chunk in islice(self._waiting, _STEP_CHUNKS)]:
                vectors = self._cache.vectors(self._models.embedder, texts, _STEP_BYTES)
                self._table.add([self._waiting.popleft() for _ in vectors], vectors)
        pending = self._pending
        self._urgent &= pending
        self._seconds_per_row = (time.monotonic() - start) / max(before - len(pending), 1)

    @property
    def _pending(self) -> set[int]:
        return {*self._unread, *(chunk.row for chunk in self._waiting)}

    def _state(self, among: set[int] | None = None) -> Message:
        """Return how many memories, of all or of `among`, still lack vectors, and for how long."""
        rows = self._rows if among is None else among
        pending = rows & self._pending
        return {
            "pending": len(pending),
            "total": len(rows),
            "isUrgent": bool(pending & self._urgent) and not self.is_moving,
            "secondsLeft": len(pending) * self._seconds_per_row,
        }
