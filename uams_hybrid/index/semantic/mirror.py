"""What the engine asks of Chroma, embedded or on a server, and the ids under which both keep vectors.

Chroma only mirrors the engine's own vectors. Whenever it cannot help, they are all scored instead.
"""

from __future__ import annotations

from typing import Any, Protocol

from uams_hybrid.index.semantic.models import Vectors
from uams_hybrid.index.semantic.table import VectorTable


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
