"""The part of `Memory` that brings memories in from files, and out again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from uams_hybrid.facade.access import Access
from uams_hybrid.store.projects import PathLike, ProjectName

if TYPE_CHECKING:
    from uams_hybrid.ingest.importer import ImportResult


class Importing(Access):
    def import_files(
        self,
        *paths: PathLike,
        source: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ImportResult:
        """Import JSON Lines files. A memory's identity is (source, id), so repeating this adds nothing."""
        from uams_hybrid.ingest.importer import import_files

        name = ProjectName(project_id, project_path, workspace_path)
        return import_files(self._editor(), paths, source, name, self._progress)
