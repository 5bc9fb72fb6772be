"""Checking a root, and repairing what can be repaired without touching a memory's text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from uams_hybrid.errors import UamsError
from uams_hybrid.index.index import Index
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import files, frontmatter, git
from uams_hybrid.store.entries import OpenFile, derived_id
from uams_hybrid.store.places import MEMORY, archived_path
from uams_hybrid.store.projects import Registry
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode

_FILE_PROBLEMS = ("unreadable", "malformed", "credential", "link")
_CHANGED_BY_ARCHIVING = ("layer", "status", "updatedat")


@dataclass(frozen=True)
class CodeMention(Result):
    """A saved memory that names code which is gone. It may well need a successor, but is no fault."""

    entry_id: str
    title: str
    path: str
    gone_from_code: tuple[str, ...]
    moved_in_code: dict[str, str]


@dataclass(frozen=True)
class Health(Result):
    healthy: bool
    repaired: bool = False
    issues: tuple[str, ...] = ()  # each is "kind: where: what"
    entry_count: int = 0
    current_entry_count: int = 0  # as in the kit: all that are not archived
    archive_entry_count: int = 0
    naming_gone_code: tuple[CodeMention, ...] = ()
    warnings: tuple[str, ...] = ()


def check(root: Root, index: Index, *, repaired: bool = False, may_commit: bool = True) -> Health:
    def inspect(view: View) -> tuple[Health, set[str]]:
        total, archived = queries.count_all_and_archived(view)
        notes = {path for path in queries.live_paths(view) if path.startswith(f"{MEMORY}/")}
        return Health(False, repaired, tuple(_issues(view, root)), total, total - archived, archived), notes

    found, notes = index.read(inspect, scan_files=True)
    stops, warnings = _check_git(root.path, notes, may_commit=may_commit and index.home == root.path)
    issues = (*stops, *found.issues)
    return replace(found, healthy=not issues, issues=issues, warnings=tuple(warnings))


def repair(root: Root, index: Index) -> Health:
    """Remove what interrupted writers left behind, rebuild the index, and check again."""
    with root.changing():
        leftovers = [*files.leftovers(root.path), *index.read(_half_archived, scan_files=True)]
        files.remove(leftovers)
    was_damaged = not index.read(queries.is_index_intact)
    index.rebuild()
    return check(root, index, repaired=was_damaged or bool(leftovers))


def _issues(view: View, root: Root) -> Iterator[str]:
    for kind in _FILE_PROBLEMS:
        for problem in view.catalog.problems(kind):
            yield f"{kind}: {problem.path}: {problem.message}"
    if not queries.is_index_intact(view):
        yield "search-index-mismatch: index: it is damaged; run `uams health --repair`"
    for (first, _), (second, _), *_ in queries.files_sharing_an_id(view):
        yield f"duplicate-id: {first}: {second} has the same id; give one of them an entryId of its own"
    for entry_id in queries.ids_in_supersession_cycles(view):
        yield f"supersession-circle: {entry_id}: its successors supersede each other; edit one of their files"
    # A link of format 1 knows a note by its path alone, so a new note there inherits the successor.
    for entry_id, path in queries.newer_than_successor(view):
        if entry_id == derived_id(archived_path(path)):
            yield (
                f"superseded-path: {path}: it is hidden, though newer than its successor; "
                f"to show it, run `uams restore {entry_id}`"
            )
    registered = {project.project_id for project in Registry(root.path).projects}
    for project_id in queries.project_ids(view):
        if project_id not in registered:
            yield (
                f"unregistered-project: memory/projects/{project_id}: no search reaches it; "
                f"run `uams register-project --project-id {project_id} --project-path FOLDER`"
            )


def _check_git(root: Path, paths: set[str], *, may_commit: bool) -> tuple[list[str], list[str]]:
    """Return issues and warnings about the history that `uams init --git` asked for.

    Commits happen in the background, so only making one here shows what stops them.
    """
    if not git.keeps_history(root):
        return [], []
    try:
        if may_commit:
            git.commit(root)
        left_out = sorted(paths - git.trackable_files(root, MEMORY))
    except UamsError as error:
        return ["history-stopped: .git: " + error.message], []
    if not left_out:
        return [], []
    cause = "look for an ignore rule (`git check-ignore -v` there names it) or a repository inside the root"
    if len(left_out) == len(paths):
        return [f"history-stopped: {MEMORY}: git passes over every memory; {cause}"], []
    return [], [f"git keeps no history of {len(left_out):,} of the files, such as {left_out[0]}; {cause}"]


def _half_archived(view: View) -> list[Path]:
    """Return the active copies that the kit leaves behind when it is stopped while archiving."""

    def fields_and_body(path: str) -> object:
        text = decode(OpenFile.read(view.root, path).data)[0]
        matter = frontmatter.parse(text)
        lasting = {key: value for key, value in matter.fields.items() if key not in _CHANGED_BY_ARCHIVING}
        return (lasting, text[matter.body_start :]) if matter.is_json else path

    return [
        view.root / path
        for copies in queries.files_sharing_an_id(view)
        for path, key in copies
        if archived_path(path) != path
        and (archived_path(path), key) in copies
        and fields_and_body(path) == fields_and_body(archived_path(path))
    ]
