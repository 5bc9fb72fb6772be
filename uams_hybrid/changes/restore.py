"""JOINED"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from uams_hybrid.changes import echoes, rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.erase import paths_of_digests, save_digests, without_lines
from uams_hybrid.changes.write import name_notes
from uams_hybrid.entry import Entry
from uams_hybrid.errors import (
    AmbiguousError,
    NotFoundError,
    RuleError,
)
from uams_hybrid.index.catalog import IN_LIST, is_readable
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import audit, digests, files, git, trash, usage
from uams_hybrid.store.entries import OpenFile, entries_in, read_document
from uams_hybrid.store.places import SESSIONS, archived_path
from uams_hybrid.store.projects import Project, ProjectName
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import ARCHIVED, DELETED, GLOBAL, HOT, PROJECT_ACTIVE, PROJECT_ARCHIVE

# JOINED: Moving a project's entries into its archive, and back.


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


# JOINED: Undoing: a deletion, archiving, supersession, cooling, a whole decay run, or an edit that git saw.


_SHORTEST_ID_IN_GIT = 6


@dataclass(frozen=True)
class RestoreResult(Result):
    outcome: str  # "undeleted", "rewarmed", "unarchived", "reinstated" or "reverted"
    count: int
    entry_ids: tuple[str, ...]
    warnings: tuple[str, ...] = ()


def restore(editor: Editor, name: str, version: str | None) -> RestoreResult:
    with editor.changing("restore"):
        outcome, ids = _restore(editor, rules.label(name) or "", version)
        editor.log(editor.event("restore", outcome, related_ids=tuple(ids)))
    return RestoreResult(outcome, len(ids), tuple(ids), tuple(editor.warnings))


def _restore(editor: Editor, name: str, version: str | None) -> tuple[str, list[str]]:
    def named_by(column: str, value: str | None) -> list[str]:
        query = f"SELECT DISTINCT entry_id FROM digest_lines WHERE {column} = ?"
        return editor.index.read(lambda view: view.catalog.column(query, value))

    if ids := named_by("run", name):
        _drop_lines(editor, "run", [name], lambda line: line.run == name)
        return "rewarmed", ids
    if name.startswith("run-"):
        raise NotFoundError("nothing is left of that decay run to undo; `uams audit` shows the runs")
    try:
        _, entry = editor.index.read(lambda view: view.find(name, deleted=True))
    except NotFoundError:
        if ids := named_by("digest_id", editor.index.read(lambda view: view.find_digest(name))):
            return "rewarmed", _rewarm(editor, ids)
        if len(name) < _SHORTEST_ID_IN_GIT or not (found := _versions(editor, name, None)):
            raise
        return "reverted", [_revert(editor, found, None, version)]
    if version is None:
        if entry.status == ARCHIVED:
            _require_free_subject(editor, replace(entry, status="active"))
            move(editor, entry, to_archive=False)
            return "unarchived", [entry.entry_id]
        if entry.superseded_by and entry.status != DELETED:
            return "reinstated", [_reinstate(editor, entry)]
        if entry.tier != HOT and entry.status != DELETED:
            return "rewarmed", _rewarm(editor, [entry.entry_id])
        # Last, since beside a live copy this makes a second memory with the id.
        if tombstone := _restorable(editor, entry):
            return "undeleted", [_undelete(editor, tombstone)]
    if entry.status == DELETED:
        if version and _restorable(editor, entry):
            raise RuleError(f"{entry.entry_id} is deleted; restore it without --version first")
        raise RuleError(f"{entry.entry_id} was erased and cannot be restored; write it again")
    if version is None and _was_just_restored(editor, entry):
        raise RuleError("it is restored already; for an older version, add --version from `uams history`")
    path = OpenFile.read(editor.root.path, entry.path).path
    return "reverted", [_revert(editor, _versions(editor, entry.entry_id, path), entry, version)]


def _versions(editor: Editor, name: str, path: str | None) -> list[git.Version]:
    found = git.versions(editor.root.path, name, path)
    return [one for one in found if editor.grant is None or is_readable(one.entry, editor.grant)]


def _restorable(editor: Editor, entry: Entry) -> Entry | None:
    """Return this id's latest tombstone with remains; beside a live copy, only if it is another text."""
    root = editor.root.path
    query = "SELECT row FROM memories WHERE entry_id = ? AND shelf = 'deleted'"
    tombstones = editor.index.read(lambda view: view.entries(view.catalog.column(query, entry.entry_id)))
    candidates = [
        tombstone
        for tombstone in tombstones.values()
        if trash.can_restore(tombstone)
        and (path := trash.former_path(root, tombstone))
        and (entry.status == DELETED or not os.path.lexists(root / path) or _is_namesake(root, tombstone))
    ]
    return max(candidates, key=lambda tombstone: tombstone.updated_at, default=None)


def _is_namesake(root: Path, tombstone: Entry) -> bool:
    """A note made by hand shares its id with any later one at its path, which must not be overwritten."""
    remains = trash.remains_of(root, tombstone)
    return bool(remains and not remains.turns and not remains.field("entryid"))


def _reinstate(editor: Editor, entry: Entry) -> str:
    """Take `entry` out of the `supersedes` of its successors, be they deleted or not."""

    def successors(view: View) -> list[Entry]:
        pairs = view.catalog.successors(view.catalog.rows_with_id(entry.entry_id))
        return list(view.entries([row for _, row, _ in pairs]).values())

    _require_free_subject(editor, replace(entry, superseded_by=()))
    for successor in editor.index.read(successors):
        rest = [old_id for old_id in successor.supersedes if old_id != entry.entry_id]
        editor.edit("reinstate", successor, {"supersedes": rest}, [entry.entry_id])
    return entry.entry_id


def _was_just_restored(editor: Editor, entry: Entry) -> bool:
    """A repeated command must not go one version further back."""
    events = audit.read(editor.root, entry_id=entry.entry_id, outcome=None, limit=1).events
    is_last = bool(events) and events[0].operation == "restore"
    return is_last and os.stat(entry.path).st_mtime <= events[0].timestamp.timestamp()


def _rewarm(editor: Editor, entry_ids: list[str]) -> list[str]:
    """Make these memories hot, and with a turn its whole conversation."""
    same_file = f"SELECT entry_id FROM live WHERE file IN (SELECT file FROM live WHERE entry_id {IN_LIST})"
    ids = {*entry_ids, *editor.index.read(lambda view: view.catalog.column(same_file, json.dumps(entry_ids)))}
    _drop_lines(editor, "entry_id", list(ids), lambda line: line.entry_id in ids)
    # Otherwise the next run would cool them again at once.
    usage.record(editor.root.path, "restored", sorted(ids), editor.now)
    return sorted(ids)


def _drop_lines(editor: Editor, column: str, values: list[str], drop: Callable[[digests.Line], bool]) -> None:
    paths = editor.index.read(lambda view: paths_of_digests(view, column, values))
    save_digests(editor, without_lines(editor.root, paths, drop))


def _undelete(editor: Editor, tombstone: Entry) -> str:
    root, entry_id = editor.root.path, tombstone.entry_id
    remains, path = trash.remains_path(Path(tombstone.path)), trash.former_path(root, tombstone) or ""
    editor.root.require_unlinked([root / path])
    data = OpenFile.read(root, remains).data
    if data.startswith(b"<!-- turn ") and (os.path.exists(root / path) or path.startswith(f"{SESSIONS}/")):
        _put_turn(editor, path, entry_id, data.decode(errors="surrogateescape"))
    elif os.path.lexists(root / path):
        raise RuleError(f"{root / path} is in the way; rename it and try again")
    else:
        for entry, _ in read_document(path, data, tombstone.created_at).memories:
            _require_free_subject(editor, replace(entry, superseded_by=tombstone.superseded_by))
        files.move(remains, root / path)
    files.remove([remains, Path(tombstone.path)])
    editor.index.record([path, Path(tombstone.path).relative_to(root).as_posix()])
    for entry in entries_in(path, data) if not path.startswith(f"{SESSIONS}/") else ():
        echoes.revive(editor, entry)
    return entry_id


def _put_turn(editor: Editor, path: str, entry_id: str, text: str) -> None:
    root = editor.root.path
    file = (
        OpenFile.read(root, path)
        if (root / path).exists()
        else OpenFile(path, b"---\nkind: conversation\n---\n")
    )
    editor.save({root / path: file.with_turns({entry_id: text})})


def _revert(editor: Editor, found: list[git.Version], entry: Entry | None, commit: str | None) -> str:
    """Put back the version of `commit`, or else the latest that differs from the memory as it is now."""
    root = editor.root.path
    if len(ids := {version.entry.entry_id for version in found}) > 1:
        raise AmbiguousError(f"git holds several such ids ({', '.join(sorted(ids)[:5])}); give more of it")
    present = entry and OpenFile.read(root, entry.path)
    content = entry and present and git.own_content(present, entry.entry_id)
    fitting = (v for v in found if (v.commit.startswith(commit) if commit else v.content != content))
    if (chosen := next(fitting, None)) is None:
        if commit:
            raise NotFoundError(
                f"git has no version {commit[:40]!r} of that entry; `uams history` lists them"
            )
        raise RuleError("nothing to restore: it is current and hot, and git has no other version")
    path, old = present.path if present else chosen.file.path, chosen.content
    rules.refuse_credentials([("old version", old if isinstance(old, str) else decode(old)[0])])
    returning = replace(chosen.entry, superseded_by=entry.superseded_by if entry else ())
    _require_free_subject(editor, returning)
    if os.path.exists(root / path):
        overwritten = OpenFile.read(root, path)
        if entry is None and isinstance(old, bytes) and overwritten.field("entryid"):
            raise RuleError(f"{root / path} is in the way; rename it and try again")
        # What is overwritten goes into git first, so that this can be undone too.
        git.commit(root, path)
        if not git.holds(root, path):
            raise RuleError(
                f"git ignores {root / path}, so what it holds now would be lost; move it away first"
            )
    if isinstance(old, str):
        _put_turn(editor, path, returning.entry_id, old)
    else:
        editor.save({root / path: old})
    editor.index.record([path])
    return returning.entry_id


def _require_free_subject(editor: Editor, returning: Entry) -> None:
    editor.index.read(lambda view: rules.require_free_subject(view, returning, editor.now))
