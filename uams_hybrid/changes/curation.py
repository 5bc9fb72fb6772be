"""A person's decisions about memories: pinning, archiving, and resolving conflicts. The files record them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.rules import Draft
from uams_hybrid.changes.write import write, write_ids_into_notes
from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError, NotFoundError, RuleError
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.privacy.spans import without_private
from uams_hybrid.result import Result
from uams_hybrid.store import files
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.places import TASKS, archived_path
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE

# Any other layer or status is a person's own, such as "waiting for legal", and archiving leaves it.
_OUR_STATES = (None, "active", ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE)


@dataclass(frozen=True)
class EntryChange(Result):
    outcome: str
    entry_id: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArchiveResult(Result):
    outcome: str
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Resolution(Result):
    outcome: str  # "kept", "merged" or "both"
    entry_id: str | None  # the one that is current now; None if both are
    entry_ids: tuple[str, ...]
    warnings: tuple[str, ...] = ()


def set_pinned(editor: Editor, entry_id: str, *, pinned: bool) -> EntryChange:
    operation = "pin" if pinned else "unpin"
    with editor.changing(operation):
        entry = editor.find(entry_id)
        if entry.pinned != pinned:
            editor.edit(operation, entry, {"pinned": pinned or None})
    return EntryChange(f"{operation}ned", entry.entry_id, tuple(editor.warnings))


def archive(editor: Editor, entry_id: str, name: ProjectName) -> ArchiveResult:
    with editor.changing("archive"):
        project = editor.registry().resolve(name)
        entry = editor.find(entry_id)
        entry_id, project_id = entry.entry_id, entry.project_id
        if project_id is None:
            raise RuleError(f"{entry_id} is global and only projects have an archive; supersede it instead")
        if project and project.project_id != project_id:
            raise NotFoundError(f"{entry_id} is not in that project; use " + option("project_id", project_id))
        if entry.status == ARCHIVED:
            raise RuleError(f"{entry_id} is archived already; " + command("get") + " still shows it")
        set_archived(editor, entry, archived=True)
    return ArchiveResult("accepted", entry_id, PROJECT_ARCHIVE, project_id, tuple(editor.warnings))


def set_archived(editor: Editor, entry: Entry, *, archived: bool) -> None:
    """Move a project's entry into its archive, or back. The caller holds the lock."""
    root = editor.root.path
    editor.require_change(entry.project_id)
    write_ids_into_notes(editor, [entry])
    file = OpenFile.read(root, entry.path)
    if file.turns:
        raise RuleError(f"{entry.entry_id} is part of a conversation; supersede or delete it instead")
    layer, status = (PROJECT_ARCHIVE, ARCHIVED) if archived else (PROJECT_ACTIVE, "active")
    target = archived_path(file.path, "archive" if archived else "active")
    if os.path.lexists(root / target):
        raise RuleError(f"{target} is in the way; rename it, or run `uams health --repair` if it is a copy")
    editor.root.require_unlinked([root / target])
    state = {
        key: new for key, new in (("layer", layer), ("status", status)) if file.field(key) in _OUR_STATES
    }
    content = file.with_fields(entry, {"updatedAt": editor.now.isoformat(), **state})
    # The folder alone says whether it is archived, so a crash before the fields follow loses nothing.
    files.move(root / file.path, root / target)
    files.write_file(root / target, content)
    editor.log(editor.event("archive" if archived else "unarchive", "accepted", replace(entry, layer=layer)))
    editor.index.record([file.path, target])


def resolve(
    editor: Editor,
    entry_ids: Sequence[str],
    *,
    keep: str | None,
    merge: str | None,
    title: str | None,
    both: bool,
) -> Resolution:
    """Settle a conflict: keep one entry, replace all by the text `merge`, or record that `both` hold."""
    with editor.changing("resolve"):
        if [keep is not None, merge is not None, both].count(True) != 1:
            ways = option("keep", "ID") + ", " + option("merge", "TEXT") + " and " + option("both")
            raise InvalidInputError("say how to resolve it, with one of " + ways)
        named = [*([keep] if keep is not None else []), *entry_ids]
        entries = editor.index.read(lambda view: _current(view, named, editor))
        ids = tuple(sorted(entry.entry_id for entry in entries))
        if merge is not None and any(Path(e.path).is_relative_to(editor.root.path / TASKS) for e in entries):
            raise RuleError("tasks cannot be merged; say whose claim stands with " + option("keep", "ID"))
        notes = write_ids_into_notes(editor, entries[1:] if keep else entries) if merge is None else ()
        if both:
            _record_that_all_hold(editor, entries)
            return Resolution("both", None, ids, tuple(editor.warnings))
        if merge is None:
            _keep(editor, entries[0], entries[1:], notes)
            return Resolution("kept", entries[0].entry_id, ids, tuple(editor.warnings))
    # The write checks again, under its own lock, that nothing has replaced them meanwhile.
    return Resolution("merged", _merge(editor, entries, merge, title), ids, tuple(editor.warnings))


def _current(view: View, named: list[str], editor: Editor) -> list[Entry]:
    entries = list(dict(view.find(entry_id) for entry_id in named).values())
    if len(entries) < 2:
        raise InvalidInputError("name at least two entries; " + command("conflicts") + " lists their ids")
    for entry in entries:
        if not entry.is_current(editor.now):
            raise RuleError(
                f"{entry.entry_id} is no longer current; "
                + command("conflicts")
                + " shows what is left to do"
            )
    return entries


def _record_that_all_hold(editor: Editor, entries: list[Entry]) -> None:
    oldest_first = sorted(entries, key=lambda entry: entry.created_at)
    for at, entry in enumerate(oldest_first):
        if new := {older.entry_id for older in oldest_first[:at]}.difference(entry.compatible_with):
            compatible = sorted(new.union(entry.compatible_with))
            editor.edit("resolve", entry, {"compatibleWith": compatible}, sorted(new))


def _keep(editor: Editor, kept: Entry, others: list[Entry], notes: Sequence[str]) -> None:
    """Let `kept` supersede the others of its scope, and override or archive those of another."""
    beside = {other.entry_id for other in others if other.project_id == kept.project_id}
    elsewhere = [other for other in others if other.project_id != kept.project_id]
    if kept.project_id and any(other.project_id for other in elsewhere):
        raise RuleError("entries of different projects never meet, so there is nothing to resolve")
    changes: dict[str, object] = {"supersedes": sorted(beside.union(kept.supersedes))} if beside else {}
    if not kept.pinned and any(other.pinned for other in others if other.entry_id in beside):
        changes["pinned"] = True
    if named := beside.intersection(notes):
        changes["supersedesNotes"] = sorted(named.union(kept.supersedes_notes))
    if kept.project_id and elsewhere:
        # Other projects still need the global entry.
        changes["compatibleWith"] = sorted({*kept.compatible_with, *(one.entry_id for one in elsewhere)})
        editor.warnings.append("the global entry stays, and is overridden in this project only")
    if changes:
        editor.edit("resolve", kept, changes, [other.entry_id for other in others])
    if not kept.project_id:
        for override in elsewhere:
            set_archived(editor, override, archived=True)
            editor.warnings.append(f"the project's entry {override.entry_id} was archived")


def _merge(editor: Editor, entries: list[Entry], body: str, title: str | None) -> str:
    if len({entry.user_id for entry in entries}) > 1:
        raise RuleError("these are about different people, and cannot become one; use " + option("both"))
    expiries = [entry.valid_until for entry in entries if entry.valid_until]
    newest = max(entries, key=lambda entry: entry.created_at)
    model = next((entry for entry in (newest, *entries) if entry.subject), newest)
    draft = Draft(
        title=title or (newest.title if has_own_title(newest) else title_from(without_private(body))),
        body=body,
        memory_type=model.memory_type if model.subject else None,
        subject=model.subject,
        tags=[tag for entry in entries for tag in entry.tags],
        source=newest.source,
        confidence=None,
        valid_until=max(expiries) if len(expiries) == len(entries) else None,
        supersedes=[entry.entry_id for entry in entries],
        user_id=newest.user_id,
    )
    written = write(editor, draft, ProjectName(newest.project_id))
    if written.outcome == "duplicate":
        raise RuleError(f"{written.entry_id} says that already; use " + option("keep", written.entry_id))
    return written.entry_id
