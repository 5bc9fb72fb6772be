"""Moving a project's entries into its archive, and back."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from uams_hybrid.entry import Entry
from uams_hybrid.errors import (
    NotFoundError,
    RuleError,
)
from uams_hybrid.govern.editor import Editor
from uams_hybrid.govern.naming import name_notes
from uams_hybrid.result import Result
from uams_hybrid.store import files
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import archived_path
from uams_hybrid.store.projects import Project, ProjectName
from uams_hybrid.vocabulary import ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE

_OUR_STATES = (None, "active", ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE)


@dataclass(frozen=True)
class ArchiveResult(Result):
    outcome: str
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


def archive(editor: Editor, entry_id: str, name: ProjectName) -> ArchiveResult:
    with editor.changing("archive"):
        project = editor.registry().resolve(name)
        _, entry = editor.index.read(lambda view: view.find(entry_id))
        _require_archivable(entry, project)
        move(editor, entry, to_archive=True)
    return ArchiveResult(
        "accepted", entry.entry_id, PROJECT_ARCHIVE, entry.project_id, tuple(editor.warnings)
    )


def move(editor: Editor, entry: Entry, *, to_archive: bool) -> None:
    """Move a project's entry into its archive, or back. The caller holds the lock."""
    editor.require_change(entry.project_id)
    name_notes(editor, [entry])
    file = OpenFile.read(editor.root.path, entry.path)
    if file.turns:
        raise RuleError(f"{entry.entry_id} is part of a conversation; supersede or delete it instead")
    layer, status, folder = (
        (PROJECT_ARCHIVE, ARCHIVED, "archive") if to_archive else (PROJECT_ACTIVE, "active", "active")
    )
    target = archived_path(file.path, folder)
    if os.path.lexists(editor.root.path / target):
        raise RuleError(f"{target} is in the way; rename it, or run `uams health --repair` if it is a copy")
    editor.root.require_unlinked([editor.root.path / target])
    changes: dict[str, object] = {"updatedAt": editor.now.isoformat()}
    # A person's own "status: waiting for legal" is not ours to replace.
    changes |= {
        key: new for key, new in (("layer", layer), ("status", status)) if file.field(key) in _OUR_STATES
    }
    content = file.with_fields(entry, changes)
    # The move alone decides, so a crash before the fields follow loses nothing.
    files.move(editor.root.path / file.path, editor.root.path / target)
    files.write_file(editor.root.path / target, content)
    editor.log(
        editor.event("archive" if to_archive else "unarchive", "accepted", replace(entry, layer=layer))
    )
    editor.index.record([file.path, target])


def _require_archivable(entry: Entry, project: Project | None) -> None:
    if entry.project_id is None:
        raise RuleError(f"{entry.entry_id} is global and only projects have an archive; supersede it instead")
    if project and project.project_id != entry.project_id:
        raise NotFoundError(f"{entry.entry_id} is not in that project; use --project-id {entry.project_id}")
    if entry.status == "archived":
        raise RuleError(f"{entry.entry_id} is archived already; `uams get` still shows it")
