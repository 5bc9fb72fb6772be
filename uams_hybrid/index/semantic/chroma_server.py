"""Keeping a collection on a Chroma server like the engine's vectors, whatever happens to the server."""

from __future__ import annotations

import copy
import time
from base64 import b64encode
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from uams_hybrid.index.semantic.chroma import keys_of, metadata_of, on_shelves, positions_by_id
from uams_hybrid.index.semantic.chroma_api import BATCH, ChromaError, ChromaServer, Collection, complaint
from uams_hybrid.index.semantic.models import Vectors
from uams_hybrid.index.semantic.vectors import VectorTable

# When a collection was last brought up to date. It also tells our last state from one out of a backup.
USED = "uamsUsedAt"
ABANDONED_SECONDS = 30 * 86400

SEARCH_SECONDS = 1.0
_STEP_SECONDS = 0.02
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0


class _Filled(NamedTuple):
    """A collection as we left it."""

    collection: Collection
    metadata: dict[str, Any]
    ids: set[str]

    def is_unchanged(self, seconds: float | None = None) -> bool:
        return self.collection.state(seconds) == (self.metadata, len(self.ids))


class ServerMirror:
    """A `Mirror`. It is filled from a thread, so that a slow server keeps no search waiting."""

    def __init__(self, server: ChromaServer) -> None:
        self.failure: str | None = None
        self._server = server
        self._thread = ThreadPoolExecutor(1)
        self._filling: Future[_Filled] | None = None
        self._filled: _Filled | None = None
        self._is_behind = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_try = 0.0

    @property
    def has_work(self) -> bool:
        return self._filling is not None or (self._is_behind and time.monotonic() >= self._next_try)

    def fall_behind(self) -> None:
        self._is_behind = True

    def check(self) -> None:
        self._is_behind, self._next_try = True, 0.0

    def step(self, table: VectorTable, model_identity: str) -> bool:
        if self._filling is None:
            # A table only appends to its arrays or replaces them, so a shallow copy holds still.
            name = self._server.prefix + model_identity
            self._filling = self._thread.submit(_fill, self._server, name, self._filled, copy.copy(table))
            self._is_behind = False
        if not wait([self._filling], _STEP_SECONDS).done:
            return False
        filling, self._filling = self._filling, None
        try:
            self._filled = filling.result()
        except Exception as error:
            self._fail(error)
            return False
        self.failure, self._pause = None, _FIRST_PAUSE_SECONDS
        return not self._is_behind

    def nearest_keys(self, query: Vectors, shelves: list[str] | None, limit: int) -> list[int] | None:
        if self._filled is None or self._filling or self._is_behind:
            return None
        try:
            if self._filled.is_unchanged(SEARCH_SECONDS):
                collection = self._filled.collection
                return keys_of(collection.nearest(query.tolist(), on_shelves(shelves), limit, SEARCH_SECONDS))
            self.fall_behind()
        except Exception as error:
            self._fail(error)
        return None

    def _fail(self, error: Exception) -> None:
        self.failure = complaint(self._server, error)
        self._filled, self._is_behind = None, True
        self._next_try = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


def _fill(server: ChromaServer, name: str, known: _Filled | None, table: VectorTable) -> _Filled:
    now = server.clock()
    metadata = {USED: round(now * 1000)}
    collection = server.collection(name, metadata)
    if known and known.collection.path == collection.path and known.is_unchanged():
        present = known.ids
    else:
        present = collection.ids()
        _drop_old_collections(collection, now)
    # Before the changes and after, so that no state in between passes for a whole one.
    collection.describe({USED: metadata[USED] - 1})
    wanted = positions_by_id(table)
    collection.delete(list(present - wanted.keys()))
    missing = [id_ for id_ in wanted if id_ not in present]
    for start in range(0, len(missing), BATCH):
        ids = missing[start : start + BATCH]
        vectors = table.vectors[[wanted[id_] for id_ in ids]].astype("<f4")
        collection.upsert(ids, [b64encode(row.tobytes()).decode() for row in vectors], metadata_of(ids))
    collection.describe(metadata)
    return _Filled(collection, metadata, set(wanted))


def _drop_old_collections(ours: Collection, now: float) -> None:
    """Drop those of our former models, and of roots that went away. One that returns fills its own anew."""
    for other in ours.server.collections():
        if other.name == ours.name or USED not in other.metadata:
            continue
        if other.name.startswith(ours.server.prefix):
            other.drop()
        elif now - other.metadata[USED] / 1000 > ABANDONED_SECONDS:
            with suppress(ChromaError):  # another machine may have been quicker
                other.drop()
