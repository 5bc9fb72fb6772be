"""The Chroma index, which finds near vectors where there are too many to score them all.

It holds ids, vectors and shelves only, in one collection for each model.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uams_hybrid.index.semantic.models import Vectors
from uams_hybrid.index.semantic.table import VectorTable

_BATCH = 1000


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
        pairs = zip(table.chunks["key"].tolist(), table.chunks["shelf"].tolist(), strict=True)
        wanted = {f"{key} {table.shelves[shelf]}": position for position, (key, shelf) in enumerate(pairs)}
        extra = list(self._ids - wanted.keys())[:_BATCH]
        missing = [id_ for id_ in wanted if id_ not in self._ids][:_BATCH]
        with self._guarded():
            if extra:
                self._collection.delete(extra)
            if missing:
                self._collection.add(
                    missing,
                    embeddings=table.vectors[[wanted[id_] for id_ in missing]],
                    metadatas=[{"shelf": id_.partition(" ")[2]} for id_ in missing],
                )
        self._ids = self._ids.difference(extra).union(missing)
        return self._ids == wanted.keys()

    def nearest_keys(self, query: Vectors, shelves: list[str] | None, limit: int) -> list[int]:
        where: Any = shelves and {"shelf": {"$in": shelves}}
        found = self._collection.query(query[None], n_results=limit, where=where, include=[])
        return [int(id_.partition(" ")[0]) for id_ in found["ids"][0]]

    def distrust(self) -> None:
        self._unfinished.touch()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        self.distrust()
        yield
        self._unfinished.unlink()
