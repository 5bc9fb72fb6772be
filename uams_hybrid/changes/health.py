"""JOINED"""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from uams_hybrid.errors import UamsError
from uams_hybrid.index.catalog import SUPERSESSIONS
from uams_hybrid.index.index import Index
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import files, frontmatter, git
from uams_hybrid.store.entries import OpenFile, derived_id
from uams_hybrid.store.places import MEMORY, archived_path
from uams_hybrid.store.projects import Registry
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode

# JOINED: Whether the history that `uams init --git` asked for is still being kept.


def check_history(root: Path, paths: Collection[str], *, may_commit: bool) -> tuple[list[str], list[str]]:
    """Return issues and warnings. Commits happen out of sight, so only making one shows what stops them."""
    if not git.keeps_history(root):
        return [], []
    try:
        if may_commit:
            git.commit(root)
        left_out = sorted(set(paths) - git.files_in_reach(root, MEMORY))
    except UamsError as error:
        return [f"history-stopped: .git: {error.message}"], []
    if not left_out:
        return [], []
    cause = "look for an ignore rule (`git check-ignore -v` there names it) or a repository inside the root"
    if len(left_out) == len(set(paths)):
        return [f"history-stopped: {MEMORY}: git passes over every memory; {cause}"], []
    return [], [f"git keeps no history of {len(left_out):,} of the files, such as {left_out[0]}; {cause}"]


# JOINED: Checking a root, and repairing what can be repaired without touching a memory's text.


_FILE_PROBLEMS = ("unreadable", "malformed", "credential", "link")


@dataclass(frozen=True)
class Health(Result):
    healthy: bool
    repaired: bool = False
    issues: tuple[str, ...] = ()  # each is "kind: where: what"
    entry_count: int = 0
    current_entry_count: int = 0  # as in the kit: all that are not archived
    archive_entry_count: int = 0
    warnings: tuple[str, ...] = ()


def check(root: Root, index: Index, *, repaired: bool = False, may_commit: bool = True) -> Health:
    def inspect(view: View) -> tuple[Health, list[str]]:
        issues = [
            *(
                f"{p.kind}: {p.path}: {p.message}"
                for kind in _FILE_PROBLEMS
                for p in view.catalog.problems(kind)
            ),
            *_index_issues(view),
            *_repeated_ids(view),
            *_circles(view),
            *_reused_paths(view),
            *_unregistered_projects(view, root),
        ]
        total, archived = view.catalog.query("SELECT count(*), count(archived) FROM live")[0]
        paths = map(os.fsdecode, view.catalog.column("SELECT path FROM live JOIN files USING (file)"))
        found = Health(not issues, repaired, tuple(issues), total, total - archived, archived)
        return found, [path for path in paths if path.startswith(f"{MEMORY}/")]

    found, notes = index.read(inspect, scan_files=True)
    stops, warnings = check_history(root.path, notes, may_commit=may_commit and index.home == root.path)
    issues = (*stops, *found.issues)
    return replace(found, healthy=not issues, issues=issues, warnings=tuple(warnings))


def repair(root: Root, index: Index) -> Health:
    with root.changing():
        leftovers = [*files.leftovers(root.path), *index.read(_half_archived, scan_files=True)]
        files.remove(leftovers)
    was_damaged = bool(index.read(_index_issues))
    index.rebuild()
    return check(root, index, repaired=was_damaged or bool(leftovers))


def _index_issues(view: View) -> list[str]:
    is_whole = view.catalog.column("PRAGMA quick_check") == ["ok"]
    if is_whole and view.keywords.rows() == set(view.catalog.column("SELECT row FROM searchable")):
        return []
    return ["search-index-mismatch: index: it is damaged; run `uams health --repair`"]


def _files_sharing_an_id(view: View) -> list[list[tuple[str, str]]]:
    """Return, for each id that is used more than once, the paths and body keys of its users."""
    ids = view.catalog.column("SELECT entry_id FROM live GROUP BY entry_id HAVING count(*) > 1")
    users = "SELECT path, body_key FROM live JOIN files USING (file) WHERE entry_id = ? ORDER BY path"
    return [
        [(os.fsdecode(path), key) for path, key in view.catalog.query(users, entry_id)] for entry_id in ids
    ]


def _repeated_ids(view: View) -> list[str]:
    return [
        f"duplicate-id: {first}: {others[0][0]} has the same id; give one of them an entryId of its own"
        for (first, _), *others in _files_sharing_an_id(view)
    ]


def _half_archived(view: View) -> list[Path]:
    """Return the active copies that the kit leaves behind when it is stopped while archiving."""

    def fields_and_body(path: str) -> object:
        text = decode(OpenFile.read(view.root, path).data)[0]
        matter = frontmatter.parse(text)
        lasting = {
            key: value for key, value in matter.fields.items() if key not in ("layer", "status", "updatedat")
        }
        return (lasting, text[matter.body_start :]) if matter.is_json else path

    return [
        view.root / path
        for users in _files_sharing_an_id(view)
        for path, key in users
        if archived_path(path) != path
        and (archived_path(path), key) in users
        and fields_and_body(path) == fields_and_body(archived_path(path))
    ]


def _reused_paths(view: View) -> list[str]:
    """A link of format 1 knows a note by its path alone, so a new note there inherits the successor."""
    suspects = view.catalog.query(
        f"SELECT DISTINCT old.entry_id, path FROM {SUPERSESSIONS} JOIN files ON files.file = old.file "
        "WHERE old.created > new.created"
    )
    return [
        f"superseded-path: {os.fsdecode(path)}: it is hidden, though newer than its successor; "
        f"to show it, run `uams restore {entry_id}`"
        for entry_id, path in suspects
        if entry_id == derived_id(archived_path(os.fsdecode(path)))
    ]


def _circles(view: View) -> list[str]:
    # Time runs forward along a chain, so every circle has a link where it does not.
    suspects = view.catalog.query(
        f"SELECT DISTINCT old.row, old.entry_id FROM {SUPERSESSIONS} WHERE new.created <= old.created"
    )
    return [
        f"supersession-circle: {entry_id}: its successors supersede each other; edit one of their files"
        for row, entry_id in suspects
        if not view.catalog.heads(row)
    ]


def _unregistered_projects(view: View, root: Root) -> list[str]:
    registered = {project.project_id for project in Registry(root.path).projects}
    return [
        f"unregistered-project: memory/projects/{project_id}: no search reaches it; "
        f"run `uams register-project --project-id {project_id} --project-path FOLDER`"
        for project_id in view.catalog.column("SELECT DISTINCT project FROM live WHERE project != ''")
        if project_id not in registered
    ]
