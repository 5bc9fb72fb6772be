"""JOINED"""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from uams_hybrid.index.semantic.models import Vectors
from uams_hybrid.index.semantic.vectors import VectorTable

# JOINED: What the engine asks of Chroma, embedded or on a server, and the ids under which both keep vectors.
#
# Chroma only mirrors the engine's own vectors. Whenever it cannot help, they are all scored instead.


class Mirror(Protocol):
    @property
    def has_work(self) -> bool: ...

    @property
    def failure(self) -> str | None:
        """Why searches do without it for now."""

    def fall_behind(self) -> None:
        """Note that the table has changed."""

    def check(self) -> None:
        """Doubt that it still matches the table, and if it failed, try again at once."""

    def step(self, table: VectorTable, model_identity: str) -> bool:
        """Work for a moment, and tell whether that made it match `table`."""

    def nearest_keys(self, query: Vectors, shelves: list[str] | None, limit: int) -> list[int] | None:
        """Return the keys of the nearest chunks, or None if it cannot say."""


def vector_id(key: int, shelf: str) -> str:
    return f"{key} {shelf}"


def positions_by_id(table: VectorTable) -> dict[str, int]:
    pairs = zip(table.chunks["key"].tolist(), table.chunks["shelf"].tolist(), strict=True)
    return {vector_id(key, table.shelves[shelf]): position for position, (key, shelf) in enumerate(pairs)}


def keys_of(ids: list[str]) -> list[int]:
    return [int(id_.partition(" ")[0]) for id_ in ids]


def metadata_of(ids: list[str]) -> list[Any]:
    return [{"shelf": id_.partition(" ")[2]} for id_ in ids]


def on_shelves(shelves: list[str] | None) -> Any:
    return {"shelf": {"$in": shelves}} if shelves else None


# JOINED: Embedded Chroma, which finds near vectors where there are too many to score them all.
#
# It holds ids, vectors and shelves only, in one collection for each model.


_BATCH = 1000
_TRIES = 3


class EmbeddedMirror:
    """A `Mirror`. After a fault it is rebuilt from our vectors; if it keeps failing, we do without it."""

    def __init__(self, folder: Path) -> None:
        self.has_work = False
        self._folder = folder
        self._index: ChromaIndex | None = None
        self._faults = 0

    @property
    def failure(self) -> str | None:
        return "Chroma could not be written" if self._faults >= _TRIES else None

    def fall_behind(self) -> None:
        self.has_work = self.failure is None

    def check(self) -> None:
        """Nobody else changes it, and its faults do not pass with time."""

    def step(self, table: VectorTable, model_identity: str) -> bool:
        try:
            self._index = self._index or ChromaIndex(self._folder, model_identity)
            self.has_work = not self._index.step_towards(table)
        except Exception:
            self._drop()
        return not self.has_work

    def nearest_keys(self, query: Vectors, shelves: list[str] | None, limit: int) -> list[int] | None:
        if self._index is None or self.has_work:
            return None
        try:
            keys = self._index.nearest_keys(query, shelves, limit)
        except Exception:
            self._drop()
            return None
        self._faults = 0  # only faults in a row are a reason to give up
        return keys

    def _drop(self) -> None:
        traceback.print_exc()
        if self._index:
            self._index.distrust()
        self._index = None
        self._faults += 1
        self.fall_behind()


class ChromaIndex:
    def __init__(self, folder: Path, model_identity: str) -> None:
        import chromadb
        from chromadb.api.shared_system_client import SharedSystemClient
        from chromadb.config import Settings

        # The mark stays if a change failed or its worker was killed; such an index is not trusted.
        self._unfinished = folder.with_name(f"{folder.name}.unfinished")
        if self._unfinished.exists():
            SharedSystemClient.clear_system_cache()
            shutil.rmtree(folder, ignore_errors=True)
        with self._guarded():
            client = chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False))
            self._collection = client.get_or_create_collection(
                f"model-{model_identity}", embedding_function=None, configuration={"hnsw": {"space": "ip"}}
            )
            self._ids: set[str] = set()
            while page := self._collection.get(include=[], limit=10 * _BATCH, offset=len(self._ids))["ids"]:
                self._ids.update(page)

    def step_towards(self, table: VectorTable) -> bool:
        """Make one batch of changes, and tell whether the collection now matches `table`."""
        wanted = positions_by_id(table)
        extra = list(self._ids - wanted.keys())[:_BATCH]
        missing = [id_ for id_ in wanted if id_ not in self._ids][:_BATCH]
        with self._guarded():
            if extra:
                self._collection.delete(extra)
            if missing:
                self._collection.add(
                    missing,
                    embeddings=table.vectors[[wanted[id_] for id_ in missing]],
                    metadatas=metadata_of(missing),
                )
        self._ids = self._ids.difference(extra).union(missing)
        return self._ids == wanted.keys()

    def nearest_keys(self, query: Vectors, shelves: list[str] | None, limit: int) -> list[int]:
        found = self._collection.query(query[None], n_results=limit, where=on_shelves(shelves), include=[])
        return keys_of(found["ids"][0])

    def distrust(self) -> None:
        self._unfinished.touch()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        self.distrust()
        yield
        self._unfinished.unlink()
