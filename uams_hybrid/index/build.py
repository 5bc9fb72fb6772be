"""A build is one catalog and the BM25 index that goes with it, in a folder of their own.

A pointer file names the build in use, so a rebuild replaces it in one step while searches go on.
"""

from __future__ import annotations

import os
from pathlib import Path

from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.bm25 import Bm25Index
from uams_hybrid.index.catalog import Catalog
from uams_hybrid.store.files import write_file, writing

# Raise this whenever the same files would be indexed differently; older builds are then replaced.
INDEX_VERSION = 9

_POINTER = "CURRENT"
_PREFIX = "build-"


class Build:
    def __init__(self, folder: Path, audiences: Audiences, *, create: bool = False) -> None:
        self.folder = folder
        self.catalog = Catalog(folder / "catalog.sqlite", audiences, create=create)
        try:
            self.bm25 = Bm25Index(folder / "bm25", create=create)
        except BaseException:
            self.catalog.close()
            raise

    @classmethod
    def create(cls, index_folder: Path, audiences: Audiences) -> Build:
        folder = index_folder / f"{_PREFIX}{INDEX_VERSION}-{os.urandom(6).hex()}"
        with writing(index_folder):
            folder.mkdir(parents=True)
            return cls(folder, audiences, create=True)

    def require_whole(self) -> None:
        """Call this before using it again, since its files may have been damaged meanwhile."""
        self.catalog.require_whole()
        self.bm25.unmap_if_cut()

    def close(self) -> None:
        self.catalog.close()

    def publish(self) -> None:
        write_file(self.folder.with_name(_POINTER), self.folder.name.encode())


def current_name(index_folder: Path) -> str | None:
    """Return the name of the build in use, or None if this release has none here."""
    try:
        with open(index_folder / _POINTER, "rb", buffering=0) as pointer:
            name = pointer.read(64).decode("ascii", "replace")
    except OSError:
        return None
    return name if name.startswith(f"{_PREFIX}{INDEX_VERSION}-") and name.replace("-", "").isalnum() else None


def remove_unused(index_folder: Path) -> None:
    """Remove replaced and unfinished builds. One that Windows still has open goes the next time."""
    import shutil

    in_use = current_name(index_folder)
    for folder in index_folder.glob(f"{_PREFIX}*"):
        if folder.name != in_use:
            shutil.rmtree(folder, ignore_errors=True)
