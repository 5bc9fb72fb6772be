"""Erase the vectors of erased memories.

Neither SQLite nor Chroma overwrites what it deletes, so both start in new files. numpy is slow to load, and
is imported only where there are vectors.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.semantic.chroma_api import ChromaServer, configured_server, describe_failure
from uams_hybrid.store.files import remove_folder, writing
from uams_hybrid.store.lock import locked
from uams_hybrid.store.protocol import Endpoint
from uams_hybrid.store.root import Root, root_key

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.vectors import Chunk

_WORKER_WAIT_SECONDS = 120.0
_ROWS_AT_ONCE = 1000


def erase_unused_vectors(index_home: Path, catalog_path: Path) -> None:
    """Leave only the vectors of texts that the catalog still has. Chroma is refilled from those."""
    index = index_home / "index"
    if not any(index.glob("vectors*")):
        return
    old = index / f"vectors-{os.urandom(4).hex()}"
    # A worker leaves as soon as it misses its folder, and holding its lock keeps the next one out.
    try:
        (index / "vectors").rename(old)
    except OSError:
        # Windows renames no folder in which a file is open.
        old = index / "vectors"
        Endpoint(root_key(index_home)).dismiss()
    with locked(index_home / ".locks" / "worker.lock", _WORKER_WAIT_SECONDS), writing(index):
        folders = list(index.glob("vectors*"))
        with suppress(sqlite3.Error):
            _copy_used(old / "cache.sqlite", index / "kept-vectors" / "cache.sqlite", catalog_path)
        for folder in folders:
            remove_folder(folder)
        with suppress(FileNotFoundError):
            (index / "kept-vectors").rename(index / "vectors")


def erase_from_server(root: Root, catalog_path: Path) -> list[str]:
    """Do the same on the user's Chroma server, if there is one, and return what the user must know."""
    again = "the vectors stay there until `uams index --semantic` reaches it"
    try:
        server = configured_server(root)
    except InvalidInputError as error:
        return ["the Chroma server was not asked (" + error.message + f"); {again}"]
    if server is None:
        return []
    try:
        has_held_any = _delete_unused(server, catalog_path)
    except sqlite3.Error:
        return [f"the index changed while the Chroma server was being cleared; {again}"]
    except Exception as error:
        return [f"{describe_failure(server, error)}; {again}"]
    left = (
        f"the Chroma server at {server.url} no longer serves the vectors, but Chroma leaves deleted bytes "
        "in its files; to erase those, stop it and empty its folder, which every root refills"
    )
    return [left] if has_held_any else []


def _delete_unused(server: ChromaServer, catalog_path: Path) -> bool:
    """Clear this root's collections of unused vectors, and tell whether it has any collection."""
    from uams_hybrid.index.semantic.chroma import vector_id

    ours = [collection for collection in server.collections() if collection.name.startswith(server.prefix)]
    # Listed first, so that the vectors of what is saved meanwhile stay.
    present = [collection.ids() for collection in ours]
    used = {vector_id(one.key, one.partition_key) for one in _chunks_in_use(catalog_path)} if ours else set()
    for collection, ids in zip(ours, present, strict=True):
        collection.delete(list(ids - used))
    return bool(ours)


def _copy_used(source: Path, target: Path, catalog_path: Path) -> None:
    from uams_hybrid.index.semantic.vectors import VectorCache

    shutil.rmtree(target.parent, ignore_errors=True)
    if source.exists():
        with closing(VectorCache(target)) as cache:
            cache.copy_from(source, {chunk.key for chunk in _chunks_in_use(catalog_path)})


def _chunks_in_use(catalog_path: Path) -> Iterator[Chunk]:
    from uams_hybrid.index.semantic.vectors import chunks_of

    with closing(Catalog(catalog_path)) as catalog:
        rows = catalog.searchable_rows()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield from chunks_of(catalog, rows[start : start + _ROWS_AT_ONCE])
