"""The part of `Memory` that brings memories in from files, and out again."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.facade.sharing import Sharing
from uams_hybrid.store.projects import PathLike, ProjectName

if TYPE_CHECKING:
    from uams_hybrid.imports.export import Export, ExportResult
    from uams_hybrid.imports.records import ImportResult


class Importing(Sharing):
    def import_files(
        self,
        *paths: PathLike,
        discover: bool = False,
        dry_run: bool = False,
        source: str | None = None,
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ImportResult:
        """Import files and folders and, with `discover`, what agents and Obsidian keep on this machine.

        Repeating this adds nothing, and a changed source updates what came from it.
        """
        from uams_hybrid.imports.destination import Destination
        from uams_hybrid.imports.importer import Request, import_files

        name = ProjectName(project_id, project_path, workspace_path)
        editor = None if dry_run else self._editor()
        index = self._index if self._exists else None
        now = editor.now if editor else self._clock()
        destination = Destination(self._root, index, self._registry, self._identity, now, editor)

        def import_ump(path: Path) -> Any:
            return self.ump._import_file(path, name, dry_run=dry_run)

        with editor.attempt("import") if editor else nullcontext():
            request = Request(paths, discover, source, name, is_global)
            return import_files(destination, request, import_ump, self._progress)

    def export(
        self,
        *,
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> Export:
        """Return the whole root, one project or what is global, as lines that import back whole."""
        from uams_hybrid.imports import export
        from uams_hybrid.ump.consent import may_leave

        name = ProjectName(project_id, project_path, workspace_path)
        name.refuse_beside(is_global=is_global)
        only = "" if is_global else None if name == ProjectName() else self._scope(None, name).project_id
        if not self._exists:
            raise NotFoundError(
                f"there is no root at {self.root}, so nothing was exported; name yours with --uams-root"
            )
        chosen = [project for project in self._registry().projects if only in (None, project.project_id)]
        # The folders on a server are not its callers' concern.
        projects = export.project_lines(self.root, chosen, with_folders=self._grant is None)
        now = self._clock()
        return self._index.read(
            lambda view: export.export(view, projects, only, lambda entry: may_leave(entry, now)),
            scan_files=True,
            patient=True,
        )

    def export_file(
        self,
        path: PathLike,
        *,
        is_global: bool = False,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ExportResult:
        """Write `export` to a file; as UMP records if its name ends in `.ump.json` or `.ump.md`."""
        from uams_hybrid.imports import export
        from uams_hybrid.imports.records import is_ump

        name = ProjectName(project_id, project_path, workspace_path)
        if not is_ump(Path(path)):
            return export.save(path, self.export(is_global=is_global, **name._asdict()).to_json())
        if is_global:
            raise InvalidInputError("an export for UMP holds all projects or one; leave out --global")
        return self.ump._export_file(path, name)
