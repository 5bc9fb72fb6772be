"""A build in memory, which answers while none can be kept on disk. A full disk must not hide the memories."""

from __future__ import annotations

from pathlib import Path

import tantivy

from uams_hybrid.index import postings
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.bm25 import Bm25Index, Commit, Part
from uams_hybrid.index.build import Build
from uams_hybrid.index.catalog import Catalog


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
