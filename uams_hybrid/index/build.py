"""JOINED"""

from __future__ import annotations

import os
from pathlib import Path

import tantivy

from uams_hybrid.index import postings
from uams_hybrid.index.bm25 import Bm25Index, Commit, Part
from uams_hybrid.index.catalog import Audiences, Catalog
from uams_hybrid.store.files import write_file, writing

# JOINED: A build is one catalog and the BM25 index that goes with it, in a folder of their own.
#
# A pointer file names the build in use, so a rebuild replaces it in one step while searches go on.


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


# JOINED: A build in memory, which answers while none can be kept on disk. A full disk must not hide the memories.


class SpareBuild(Build):
    """It belongs to one thread. The model worker finds no catalog at its path, so searches go by keyword."""

    def __init__(self, index_folder: Path, audiences: Audiences) -> None:
        self.folder = index_folder / "in-memory"
        self.catalog = Catalog(self.folder / "catalog.sqlite", audiences, create=True, in_memory=True)
        self.bm25 = Bm25Index(self.folder, create=False, part=_PartInMemory)


class _PartInMemory(Part):
    def __init__(self, folder: Path, *, create: bool) -> None:
        super().__init__(folder, create=False)
        self._opened = tantivy.Index(postings.SCHEMA)
        self._opened.config_reader(reload_policy="manual")
        self._commits = 0

    def last_commit(self) -> Commit:
        return Commit(self._commits, passages=0, deleted=0)

    def commit(self) -> bool:
        has_changed = super().commit()
        self._commits += has_changed
        return has_changed
