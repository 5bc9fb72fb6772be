"""Mirror the engine's vectors in Chroma, which finds near ones where there are too many to score them all.

Chroma is embedded or on a server. It holds ids, vectors and partition keys only, in one collection for each
model. Whenever it cannot help, all vectors are scored instead.
"""

from __future__ import annotations

import copy
import shutil
import time
import traceback
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.index.semantic.chroma_api import (
    BATCH,
    ChromaError,
    ChromaServer,
    Collection,
    describe_failure,
)
from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.index.semantic.vectors import VectorTable

# When a collection was last brought up to date. It also tells our last state from one out of a backup.
USED = "uamsUsedAt"
ABANDONED_SECONDS = 30 * 86400

SEARCH_SECONDS = 1.0
_STEP_SECONDS = 0.02
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0
_TRIES = 3  # of the embedded Chroma


class EmbeddedMirror:
    """After a fault it is rebuilt from our vectors; if it keeps failing, we do without it."""

    def __init__(self, folder: Path, needed_above: int) -> None:
        self.has_work = False
        self._needed_above = needed_above
        self._folder = folder
        self._index: ChromaIndex | None = None
        self._faults = 0

    @property
    def failure(self) -> str | None:
        """Why searches do without it for now."""
        return "Chroma could not be written" if self._faults >= _TRIES else None

    def mark_stale(self) -> None:
        """Note that the table has changed."""
        self.has_work = self.failure is None

    def check(self) -> None:
        """Do nothing: nobody else changes it, and its faults do not pass with time."""

    def step(self, table: VectorTable, model_identity: str) -> bool:
        """Work for a moment, and tell whether that made it match `table`."""
        if self._index is None and len(table.chunks) <= self._needed_above:
            self.has_work = False  # no search would ask it, and it takes more memory than the model
            return True
        try:
            self._index = self._index or ChromaIndex(self._folder, model_identity)
            self.has_work = not self._index.step_towards(table)
        except Exception:
            self._drop()
        return not self.has_work

    def nearest_keys(self, query: Vectors, partitions: list[str] | None, limit: int) -> list[int] | None:
        """Return the keys of the nearest chunks, or None if it cannot say."""
        if self._index is None or self.has_work:
            return None
        try:
            keys = self._index.nearest_keys(query, partitions, limit)
        except Exception:
            self._drop()
            return None
        self._faults = 0  # only faults in a row are a reason to give up
        return keys

    def _drop(self) -> None:
        traceback.print_exc()
        if self._index:
            self._index.mark_unfinished()
        self._index = None
        self._faults += 1
        self.mark_stale()


class ChromaIndex:
    """One model's collection in the embedded Chroma."""

    def __init__(self, folder: Path, model_identity: str) -> None:
        import chromadb
        from chromadb.api.shared_system_client import SharedSystemClient
        from chromadb.config import Settings

        # The mark stays if a change failed or its worker was killed; such an index is not trusted.
        self._unfinished = folder.with_name(f"{folder.name}.unfinished")
        if self._unfinished.exists():
            SharedSystemClient.clear_system_cache()
            shutil.rmtree(folder, ignore_errors=True)
        with self._changing():
            client = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))
            self._collection = client.get_or_create_collection(
                f"model-{model_identity}", embedding_function=None, configuration={"hnsw": {"space": "ip"}}
            )
            self._ids: set[str] = set()
            while page := self._collection.get(include=[], limit=10 * BATCH, offset=len(self._ids))["ids"]:
                self._ids.update(page)

    def step_towards(self, table: VectorTable) -> bool:
        """Make one batch of changes, and tell whether the collection now matches `table`."""
        wanted = _positions_by_id(table)
        extra = list(self._ids - wanted.keys())[:BATCH]
        missing = [id_ for id_ in wanted if id_ not in self._ids][:BATCH]
        with self._changing():
            if extra:
                self._collection.delete(extra)
            if missing:
                vectors = table.vectors[[wanted[id_] for id_ in missing]]
                self._collection.add(missing, embeddings=vectors, metadatas=_metadata_of(missing))
        self._ids = self._ids.difference(extra).union(missing)
        return self._ids == wanted.keys()

    def nearest_keys(self, query: Vectors, partitions: list[str] | None, limit: int) -> list[int]:
        found = self._collection.query(
            query[None], n_results=limit, where=_in_partitions(partitions), include=[]
        )
        return _keys_of(found["ids"][0])

    def mark_unfinished(self) -> None:
        self._unfinished.touch()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.mark_unfinished()
        yield
        self._unfinished.unlink()


class _Filled(NamedTuple):
    """A collection as we left it."""

    collection: Collection
    metadata: dict[str, Any]
    ids: set[str]

    def is_unchanged(self, seconds: float | None = None) -> bool:
        return self.collection.state(seconds) == (self.metadata, len(self.ids))


class ServerMirror:
    """Like `EmbeddedMirror`. It is filled from a thread, so that a slow server keeps no search waiting."""

    def __init__(self, server: ChromaServer) -> None:
        self.failure: str | None = None
        self._server = server
        self._thread = ThreadPoolExecutor(1)
        self._filling: Future[_Filled] | None = None
        self._filled: _Filled | None = None
        self._is_stale = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_try = 0.0

    @property
    def has_work(self) -> bool:
        return self._filling is not None or (self._is_stale and time.monotonic() >= self._next_try)

    def mark_stale(self) -> None:
        self._is_stale = True

    def check(self) -> None:
        """Compare it with the table again, and if it failed, try again at once."""
        self._is_stale, self._next_try = True, 0.0

    def step(self, table: VectorTable, model_identity: str) -> bool:
        if self._filling is None:
            # A table only appends to its arrays or replaces them, so a shallow copy holds still.
            name = self._server.prefix + model_identity
            self._filling = self._thread.submit(_fill, self._server, name, self._filled, copy.copy(table))
            self._is_stale = False
        if not wait([self._filling], _STEP_SECONDS).done:
            return False
        filling, self._filling = self._filling, None
        try:
            self._filled = filling.result()
        except Exception as error:
            self._fail(error)
            return False
        self.failure, self._pause = None, _FIRST_PAUSE_SECONDS
        return not self._is_stale

    def nearest_keys(self, query: Vectors, partitions: list[str] | None, limit: int) -> list[int] | None:
        if self._filled is None or self._filling or self._is_stale:
            return None
        try:
            if self._filled.is_unchanged(SEARCH_SECONDS):
                collection = self._filled.collection
                return _keys_of(
                    collection.nearest(query.tolist(), _in_partitions(partitions), limit, SEARCH_SECONDS)
                )
            self.mark_stale()
        except Exception as error:
            self._fail(error)
        return None

    def _fail(self, error: Exception) -> None:
        self.failure = describe_failure(self._server, error)
        self._filled, self._is_stale = None, True
        self._next_try = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)


def _fill(server: ChromaServer, name: str, known: _Filled | None, table: VectorTable) -> _Filled:
    """Make the collection called `name` match `table`."""
    now = server.clock()
    metadata = {USED: round(now * 1000)}
    collection = server.collection(name, metadata)
    if known and known.collection.path == collection.path and known.is_unchanged():
        present = known.ids
    else:
        present = collection.ids()
        _drop_old_collections(collection, now)
    # Before the changes and after, so that no state in between passes for a whole one.
    collection.set_metadata({USED: metadata[USED] - 1})
    wanted = _positions_by_id(table)
    collection.delete(list(present - wanted.keys()))
    missing = [id_ for id_ in wanted if id_ not in present]
    for start in range(0, len(missing), BATCH):
        ids = missing[start : start + BATCH]
        vectors = table.vectors[[wanted[id_] for id_ in ids]].astype("<f4")
        collection.upsert(ids, [b64encode(row.tobytes()).decode() for row in vectors], _metadata_of(ids))
    collection.set_metadata(metadata)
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


def vector_id(key: int, partition_key: str) -> str:
    return f"{key} {partition_key}"


def _positions_by_id(table: VectorTable) -> dict[str, int]:
    pairs = table.chunks[["key", "partition"]].tolist()
    return {vector_id(key, table.partitions[number]): at for at, (key, number) in enumerate(pairs)}


def _keys_of(ids: list[str]) -> list[int]:
    return [int(id_.partition(" ")[0]) for id_ in ids]


def _metadata_of(ids: list[str]) -> list[Any]:
    return [{"shelf": id_.partition(" ")[2]} for id_ in ids]


def _in_partitions(partitions: list[str] | None) -> Any:
    return {"shelf": {"$in": partitions}} if partitions else None
