"""Erasing vectors. Neither SQLite nor Chroma overwrites what it deletes, so both start in new files."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from uams_hybrid.index.catalog import Catalog
from uams_hybrid.store.files import writing
from uams_hybrid.store.lock import locked

_WORKER_WAIT_SECONDS = 120.0
_ROWS_AT_ONCE = 1000


def erase_unused_vectors(index_home: Path, catalog_path: Path) -> None:
    """Leave only the vectors of texts that the catalog still has. Chroma is refilled from those."""
    index = index_home / "index"
    if not any(index.glob("vectors*")):
        return
    old = index / f"vectors-{os.urandom(4).hex()}"
    # A worker leaves as soon as it misses its folder, and holding its lock keeps the next one out.
    with suppress(OSError):
        (index / "vectors").rename(old)
    with locked(index_home / ".locks" / "worker.lock", _WORKER_WAIT_SECONDS), writing(index):
        folders = list(index.glob("vectors*"))
        with suppress(sqlite3.Error):
            _copy_used(old / "cache.sqlite", index / "kept-vectors" / "cache.sqlite", catalog_path)
        for folder in folders:
            shutil.rmtree(folder)
        with suppress(FileNotFoundError):
            (index / "kept-vectors").rename(index / "vectors")


def _copy_used(source: Path, target: Path, catalog_path: Path) -> None:
    from uams_hybrid.index.semantic.cache import VectorCache
    from uams_hybrid.index.semantic.texts import chunks_of

    shutil.rmtree(target.parent, ignore_errors=True)
    if not source.exists():
        return
    with closing(Catalog(catalog_path)) as catalog, closing(VectorCache(target)) as cache:
        rows = catalog.column("SELECT row FROM live")
        batches = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
        cache.copy_from(source, {chunk.key for batch in batches for chunk in chunks_of(catalog, batch)})
