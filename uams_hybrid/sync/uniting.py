"""Making one project of two, when a person says that they are the same."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.result import Result
from uams_hybrid.store import files
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import KB, TOP_FOLDERS, stays_inside
from uams_hybrid.store.projects import KIT_LOCK, REGISTRY, Project, ProjectName, Registry
from uams_hybrid.sync import lists, notes, projects
from uams_hybrid.sync.notes import DisagreementError


@dataclass(frozen=True)
class MergeResult(Result):
    outcome: str  # "merged"
    project: Project
    moved: int  # files
    warnings: tuple[str, ...] = ()


def merge_projects(editor: Editor, source: str, target: str) -> MergeResult:
    """Give `target` the files, folders and id of `source`. Each is named by its id or by a folder."""
    root = editor.root
    with editor.changing("merge-projects"), root.changing(KIT_LOCK):
        if editor.grant:
            raise RuleError("projects are merged on the server's own machine; ask its owner")
        registry = Registry(root.path)
        gone, kept = (_named(registry, name) for name in (source, target))
        if gone == kept:
            raise InvalidInputError(f"both are the project {kept.project_id}; `uams status` lists the others")
        # The files go first: if we are interrupted, each memory is in a project that can be searched.
        moved = _rehome(editor, gone.project_id, kept.project_id)
        listed = (root.path / REGISTRY).read_bytes()
        files.write_file(root.path / REGISTRY, projects.united(listed, gone.project_id, kept.project_id))
        editor.log(editor.event("merge-projects", "merged", project_id=kept.project_id))
        editor.index.record(moved)
        merged = _named(Registry(root.path), kept.project_id)
    return MergeResult("merged", merged, len(moved) // 2, tuple(editor.warnings))


def _named(registry: Registry, name: str) -> Project:
    is_id = any(name in (project.project_id, *project.former_ids) for project in registry.projects)
    project = registry.resolve(ProjectName(name) if is_id else ProjectName(project_path=name))
    if project is None or not stays_inside(project.project_id):
        raise RuleError(f"the id of {name[:80]!r} cannot be a folder; change it in {REGISTRY}")
    return project


def _rehome(editor: Editor, old_id: str, new_id: str) -> list[str]:
    """Move a project's files, and return their paths before and after."""
    root, new_ids = editor.root.path, {old_id: new_id}
    moves = {}
    for folder in (root / top / "projects" / old_id for top in TOP_FOLDERS if top != KB):
        for file in sorted(folder.rglob("*")):
            path = file.relative_to(root).as_posix()
            if file.is_file() and not file.is_symlink() and path != projects.rehomed_path(path, new_ids):
                moves[path] = projects.rehomed_path(path, new_ids)
    editor.root.require_unlinked([root / path for path in (*moves, *moves.values())])
    for path, home in moves.items():
        with files.writing(root / path):
            modified = datetime.fromtimestamp((root / path).stat().st_mtime, UTC)
            content = projects.rehomed_content(path, (root / path).read_bytes(), new_ids, modified)
            moves[path], content = _beside_what_is_there(root, path, home, content)
        files.write_file(root / moves[path], content)
        files.remove([root / path])
    return [*moves, *moves.values()]


def _beside_what_is_there(root: Path, path: str, home: str, content: bytes) -> tuple[str, bytes]:
    """A session that went on in both projects becomes one file. Other namesakes stay apart."""
    there = (root / home).read_bytes() if (root / home).exists() else content
    if there == content:
        return home, content
    if lists.is_conversation(there) and lists.is_conversation(content):
        try:
            return home, lists.merge_conversations(home, None, content, there) or content
        except DisagreementError:
            pass
    return notes.sibling(home, derived_id(path)), content
