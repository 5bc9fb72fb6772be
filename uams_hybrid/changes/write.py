"""Saving a new entry, and correcting one: a successor takes every field that the caller leaves alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.plan import Plan
from uams_hybrid.changes.projects import place_or_register
from uams_hybrid.conflicts.finder import conflicts_of, needs_dictionary
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.index import dictionary
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.privacy.spans import without_private
from uams_hybrid.result import Result, replace
from uams_hybrid.store import entries
from uams_hybrid.store.entries import OpenFile, is_made_by_hand
from uams_hybrid.store.places import TASKS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import GLOBAL, MEMORY_TYPES, PROJECT_ACTIVE

_CORRECTABLE = ("title", "body", "memory_type", "subject", "tags", "source", "confidence", "valid_until")


class WriteResult(Result):
    outcome: str  # "accepted", or "duplicate" with the entry that was there already
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    entry: Entry
    conflicts: tuple[Conflict, ...] = ()  # likely ones; the entry is saved all the same
    warnings: tuple[str, ...] = ()


def write(
    editor: Editor, draft: rules.Draft, name: ProjectName, *, register: bool = False, operation: str = "write"
) -> WriteResult:
    """Check and save a draft. With `register`, a folder that is in no project becomes one."""
    with editor.attempt(operation, name):
        editor.require_storable_here()
        entry = rules.new_entry(draft, editor.identity, editor.now)
        editor.note_private(draft.title, draft.body, draft.subject, draft.source, *rules.labels(draft.tags))
        editor.note_private(*rules.labels(draft.aliases))
        # A new project has nothing to supersede, so such a write would fail after registering it.
        place = place_or_register(editor, name) if register and not entry.supersedes else editor.place(name)
        wanted = replace(entry, layer=place.layer, project_id=place.project_id)
        # Compiling takes seconds. So it is never done under the lock, and a sync that does it is not awaited.
        if not dictionary.table_path().exists() and editor.read(needs_dictionary, entry.body):
            dictionary.prepare(wait_seconds=0)
        if editor.shared_commit:
            editor.shared_commit.admit(wanted)
        with editor.root.changing():
            outcome, entry, conflicts = editor.read(_examined, wanted)
            if outcome == "accepted":
                entry = _saved(editor, entry, operation)
            else:
                editor.log(editor.event(operation, outcome, entry))
                if _asks_for_more(wanted, entry):
                    editor.warnings.append(
                        "this text is stored already, so nothing was superseded and no field changed; "
                        "to change it, add " + option("supersedes", entry.entry_id)
                    )
    if not entry.is_current(editor.now):
        editor.warnings.append("its " + option("valid_until") + " has passed, so searches leave it out")
    return WriteResult(
        outcome, entry.entry_id, entry.layer, entry.project_id, entry, conflicts, tuple(editor.warnings)
    )


def write_ids_into_notes(editor: Editor, entries: Iterable[Entry]) -> tuple[str, ...]:
    """Write its id into each of `entries` that is a note made by hand, and return the ids of those.

    Until then the id is derived from the path, and would not follow the note. The caller holds the lock.
    """
    named = []
    for entry in entries:
        file = OpenFile.read(editor.root.path, entry.path)
        if entry.entry_id in file.turns or not is_made_by_hand(file.data):
            continue
        # One whose front matter cannot be changed safely goes on being known by its path.
        with suppress(InvalidInputError):
            if not file.field("entryid"):
                editor.save_indexed(file.path, file.named(entry))
            named.append(entry.entry_id)
    return tuple(named)


def _examined(view: View, entry: Entry) -> tuple[str, Entry, tuple[Conflict, ...]]:
    outcome, entry = rules.settle(view, entry)
    if outcome != "accepted":
        return outcome, entry, ()
    layers = (GLOBAL, PROJECT_ACTIVE) if entry.project_id else (GLOBAL,)
    selection = select(view.catalog, Criteria(layers, entry.project_id), entry.created_at)
    return outcome, entry, tuple(conflicts_of(view, entry, selection))


def _saved(editor: Editor, entry: Entry, operation: str) -> Entry:
    root = editor.root
    if entry.supersedes:
        olds = editor.read(lambda view: [view.find(old)[1] for old in entry.supersedes])
        entry = replace(entry, supersedes_notes=write_ids_into_notes(editor, olds))
    path = entries.entry_path(entry, for_kit=root.made_by_kit)
    if editor.shared_commit:
        editor.shared_commit.expect(path, entry)
    editor.save({root.path / path: entries.render_entry(entry, for_kit=root.made_by_kit)})
    editor.log(editor.event(operation, "accepted", entry, related_ids=entry.supersedes))
    if not editor.shared_commit:
        editor.index.record([path])
    return replace(entry, path=str(root.path / path))


def _asks_for_more(wanted: Entry, stored: Entry) -> bool:
    """Tell whether a duplicate was meant to supersede something, or to be filed differently."""
    if wanted.supersedes and not stored.supersedes:
        return True
    if set(wanted.aliases) - set(stored.aliases):
        return True
    is_filed_alike = wanted.subject == stored.subject and wanted.memory_type == stored.memory_type
    return wanted.subject is not None and not is_filed_alike


def correct(editor: Editor, entry_id: str, changes: Mapping[str, Any], plan: Plan) -> WriteResult:
    """`changes` are fields of a `Draft`. None leaves one as it is, and a blank text clears it."""
    if unknown := changes.keys() - _CORRECTABLE:
        raise TypeError(f"correct() takes no {', '.join(sorted(unknown))}")
    with editor.changing("correct"):
        plan.require_unchanged(editor, [entry_id])
        old = editor.find(entry_id)
        editor.require_change(old.project_id)
        if old.ump:
            # Its terms, such as who may read it, would not hold for the new entry.
            raise RuleError(f"{old.entry_id} is a UMP record; revise it over UMP", case="ump")
        if Path(old.path).is_relative_to(editor.root.path / TASKS):
            raise RuleError(f"{old.entry_id} is a task; add another with " + command("task add"), case="task")
        draft = corrected(old, changes)
        new = rules.new_entry(draft, editor.identity, editor.now)
        if all(getattr(new, name) == getattr(old, name) for name in _CORRECTABLE):
            return WriteResult("unchanged", old.entry_id, old.layer, old.project_id, old)
        return write(editor, draft, ProjectName(old.project_id), operation="correct")


def corrected(old: Entry, changes: Mapping[str, Any]) -> rules.Draft:
    given = {name: value for name, value in changes.items() if value not in (None, (), [])}
    # A note made by hand may have a type that a write does not take, or lack the subject that it needs.
    memory_type = old.memory_type if old.memory_type in MEMORY_TYPES else "note"
    source = rules.source_after(old)
    draft = rules.Draft(
        title=old.title if has_own_title(old) else "",
        body=old.body,
        memory_type=memory_type,
        subject=old.subject or (None if memory_type == "note" else old.title),
        tags=old.tags,
        source=source,
        confidence=old.confidence if source and given.get("source", source) == source else None,
        valid_until=old.valid_until,
        supersedes=[old.entry_id],
        user_id=old.user_id,
        subject_guessed=old.subject_guessed and given.get("subject", old.subject) == old.subject,
        aliases=old.aliases,
        inject=rules.inject_after([old]),
    )._replace(**given)
    return draft._replace(title=draft.title.strip() or title_from(without_private(draft.body)))
