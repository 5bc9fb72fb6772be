"""Moving a memory between global and a project, with its id and all that it replaced or was replaced by."""

from __future__ import annotations

import os
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor, drop_digest_lines
from uams_hybrid.changes.plan import Effect, Plan
from uams_hybrid.changes.projects import place_or_register
from uams_hybrid.changes.write import write_ids_into_notes
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, RuleError, SubjectTakenError
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.changes import linked_ids
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.result import Result, replace
from uams_hybrid.store import files, trash
from uams_hybrid.store.entries import OpenFile, edit_file, entries_in
from uams_hybrid.store.places import Place, place_of
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import ARCHIVED, DELETED, GLOBAL, MOVED, PROJECT_ACTIVE, PROJECT_ARCHIVE


class MoveResult(Result):
    outcome: str  # "moved", "preview", or "unchanged" if it was there already
    entry_id: str
    resolved_project_id: str | None  # where it is now
    moved_ids: tuple[str, ...] = ()  # with those of its history
    warnings: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()


def move(editor: Editor, entry_id: str, name: ProjectName, plan: Plan, *, is_global: bool) -> MoveResult:
    with editor.attempt("move"):
        name.refuse_beside(is_global=is_global)
        if not is_global and name == ProjectName():
            raise InvalidInputError(
                "say where to, with " + option("is_global") + " or " + option("project_path")
            )
        entry_id = editor.find(entry_id, deleted=bool(plan.seen)).entry_id
        is_known = is_global or plan.dry_run
        target = (editor.place(name) if is_known else place_or_register(editor, name)).project_id
    with editor.changing("move"):
        plan.require_unchanged(editor, [entry_id])
        editor.find(entry_id)  # refuses what is deleted
        away = [
            one for one in editor.index.read(lambda view: _chain(view, entry_id)) if one.project_id != target
        ]
        for one in away:
            _require_movable(editor, one, target)
        plan.note("moved", (one for one in away if one.entry_id != entry_id and one.status != DELETED))
        if away and not plan.dry_run:
            _move(editor, away, target)
    ids = tuple(dict.fromkeys(one.entry_id for one in away if one.status != DELETED))
    outcome = plan.outcome("moved") if away else "unchanged"
    return MoveResult(outcome, entry_id, target, ids, tuple(editor.warnings), plan.effects)


def _chain(view: View, entry_id: str) -> list[Entry]:
    """Return all that is linked to a memory, tombstones too, each before what it supersedes.

    Links count across projects here, to finish a move that was interrupted, or overtaken by a sync.
    """
    ids, edge = {entry_id}, {entry_id}
    while edge := linked_ids(view.catalog, edge) - ids:
        ids |= edge
    if view.hides(ids):
        raise RuleError(
            "part of its history is hidden from your token, so it cannot move; ask an admin", case="hidden"
        )
    chain = queries.with_ids(view, ids, with_trash=True)
    try:
        order = list(TopologicalSorter({one.entry_id: one.supersedes for one in chain}).static_order())
    except CycleError:
        return chain[::-1]
    return sorted(chain, key=lambda one: -order.index(one.entry_id))


def _require_movable(editor: Editor, entry: Entry, target: str | None) -> None:
    editor.require_change(entry.project_id)
    if entry.status == DELETED:
        return
    # A turn that an entry replaced stays with its session, and so the entry must too.
    if OpenFile.read(editor.root.path, entry.path).turns:
        raise RuleError(
            f"{entry.entry_id} is part of a conversation, which stays in its project; "
            "save what it says with " + command("add"),
            case="turn",
        )
    if entry.ump:
        raise RuleError(
            f"{entry.entry_id} is a UMP record, whose signature covers its scope; store it anew there",
            case="ump",
        )
    if entry.status == ARCHIVED and target is None and not entry.superseded_by:
        raise RuleError(
            f"{entry.entry_id} is archived and only projects have an archive; restore it first",
            case="archived",
        )
    try:
        editor.read(rules.require_free_subject, replace(entry, project_id=target), editor.now)
    except SubjectTakenError as error:
        raise SubjectTakenError(
            f"its subject belongs to {' and '.join(error.entry_ids)} there; keep one with "
            + command("resolve")
            + ", or delete one, and move it then",
            error.entry_ids,
        ) from error


def _move(editor: Editor, chain: list[Entry], target: str | None) -> None:
    root = editor.root.path
    write_ids_into_notes(editor, [one for one in chain if one.status != DELETED])
    copies = {old: new for one in chain for old, new in _copies(editor, one, target).items()}
    # A digest is read in its own project, and must not go on telling what has left it.
    ids = {one.entry_id for one in chain}
    drop_digest_lines(
        editor, editor.read(queries.digest_paths, "entry_id", ids), lambda line: line.entry_id in ids
    )
    # The newest is copied first and removed last, so at no moment is something that it replaced current.
    for path, data in copies.values():
        editor.save({root / path: data})
    for path in reversed(copies):
        files.remove([root / path])
    place = Place.active(target)
    moved = (replace(one, layer=place.layer, project_id=target) for one in chain if one.status != DELETED)
    editor.log(*(editor.event("move", "accepted", one) for one in moved))
    editor.index.record([*copies, *(path for path, _ in copies.values())])


def _copies(editor: Editor, entry: Entry, target: str | None) -> dict[str, tuple[str, bytes]]:
    """Return, by its present path, the new path and content of each file of a memory."""
    root = editor.root.path
    file = OpenFile.read(root, entry.path)
    if entry.status != DELETED:
        if not file.field("entryid"):
            raise RuleError(
                f"{entry.path} is known only by its path; give it `entryId: {entry.entry_id}` first"
            )
        path = _free_path(root, moved_path(file.path, target), entry)
        return {file.path: (path, file.with_fields(entry, moved_fields(file, entry, path)))}
    path, former = moved_path(file.path, target), trash.former_path(root, entry)
    remains = trash.remains_of(root, entry)
    if remains and remains.turns:
        former = None  # a turn goes back into its session
    copies = {
        file.path: (
            path,
            edit_file(file.data, {"formerPath": moved_path(former, target)}) if former else file.data,
        )
    }
    if remains:
        old, new = (trash.remains_path(Path(one)).as_posix() for one in (file.path, path))
        copies[old] = (new, OpenFile.read(root, old).data)
    return copies


def moved_fields(file: OpenFile, entry: Entry, path: str) -> dict[str, object]:
    place = place_of(path)
    changes: dict[str, object] = {}
    # Any other layer is a person's own word.
    if file.field("layer") in (GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE):
        changes |= {"layer": place.layer, "projectId": place.project_id}
    elif file.field("projectid"):
        changes["projectId"] = place.project_id
    if file.field("status") == ARCHIVED and place.layer == GLOBAL:
        changes["status"] = "active"
    if entry.source and (entry.external_id or entry.source_line) and not entry.source.endswith(MOVED):
        # Or the next import would take this memory's place for that of its whole source.
        changes |= {"source": entry.source + MOVED, "sourceLine": None}
    return changes


def moved_path(path: str, project_id: str | None) -> str:
    is_archived = project_id and place_of(path).layer == PROJECT_ARCHIVE
    place = Place(PROJECT_ARCHIVE, project_id) if is_archived else Place.active(project_id)
    return f"{place.folder(path.partition('/')[0])}/{path.rpartition('/')[2]}"


def _free_path(root: Path, path: str, entry: Entry) -> str:
    """Return `path`, or another if a different memory lies there. A copy is one from an interrupted move."""
    stem, _, suffix = path.rpartition(".")
    for candidate in (path, f"{stem}--{entry.content_digest[:12]}.{suffix}"):
        if not os.path.lexists(root / candidate):
            return candidate
        there = entries_in(candidate, OpenFile.read(root, candidate).data)
        if [(one.entry_id, one.body) for one in there] == [(entry.entry_id, entry.body)]:
            return candidate
    raise RuleError(f"{root / path} is in the way; rename it and try again")
