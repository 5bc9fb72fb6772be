"""Vectors on disk, by model and text: only changed text is embedded again, and models never mix."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Collection
from pathlib import Path

import numpy as np

from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.database import journal_mode
from uams_hybrid.index.semantic.models import Embedder, Vectors

_SPARE_VECTORS = 1000


def text_key(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


class VectorCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.embedded = 0  # texts that went through the model since this object was made
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._start_over()

    def close(self) -> None:
        self._db.close()

    def vectors(self, embedder: Embedder, texts: list[str]) -> Vectors:
        """Return the vector of each text, embedding those that are new to this model."""
        try:
            return self._vectors(embedder, texts)
        except sqlite3.DatabaseError:
            self._start_over()
            return self._vectors(embedder, texts)

    def copy_from(self, other: Path, keys: Collection[int]) -> None:
        self._db.execute("ATTACH ? AS other", (str(other),))
        with self._db:
            copying = f"INSERT INTO vectors SELECT * FROM other.vectors WHERE key {IN_LIST}"
            self._db.execute(copying, (json.dumps(list(keys)),))

    def prune(self, embedder: Embedder, in_use: Collection[int]) -> None:
        """Forget this model's unused vectors once they outnumber the used ones."""
        count = self._db.execute("SELECT count(*) FROM vectors WHERE model = ?", (embedder.identity,))
        if count.fetchone()[0] > 2 * len(in_use) + _SPARE_VECTORS:
            with self._db:
                self._db.execute(
                    f"DELETE FROM vectors WHERE model = ? AND key NOT {IN_LIST}",
                    (embedder.identity, json.dumps(list(in_use))),
                )

    def _vectors(self, embedder: Embedder, texts: list[str]) -> Vectors:
        keys = [text_key(text) for text in texts]
        found = dict(
            self._db.execute(
                f"SELECT key, vector FROM vectors WHERE model = ? AND key {IN_LIST}",
                (embedder.identity, json.dumps(keys)),
            )
        )
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            made = embedder.passages(list(new.values())).astype("<f4")
            found |= {key: vector.tobytes() for key, vector in zip(new, made, strict=True)}
            with self._db:
                rows = [(embedder.identity, key, found[key]) for key in new]
                self._db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            self.embedded += len(new)
        return np.stack([np.frombuffer(found[key], "<f4") for key in keys])

    def _open(self) -> None:
        self._db = sqlite3.connect(self.path, timeout=30)
        self._db.executescript(
            f"PRAGMA journal_mode = {journal_mode(self.path.parent)}; PRAGMA synchronous = NORMAL; "
            "CREATE TABLE IF NOT EXISTS vectors (model TEXT, key INTEGER, vector BLOB, UNIQUE (model, key))"
        )

    def _start_over(self) -> None:
        self._db.close()
        for file in self.path.parent.glob(f"{self.path.name}*"):
            file.unlink()
        self._open()
