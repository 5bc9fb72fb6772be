"""Correcting a memory. A new entry supersedes it, with every field that the caller leaves alone."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.plan import Plan
from uams_hybrid.changes.write import WriteResult, write
from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.errors import RuleError
from uams_hybrid.messages import command
from uams_hybrid.privacy.spans import without_private
from uams_hybrid.store.places import TASKS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import MEMORY_TYPES

_FIELDS = ("title", "body", "memory_type", "subject", "tags", "source", "confidence", "valid_until")


def correct(editor: Editor, entry_id: str, changes: Mapping[str, Any], plan: Plan) -> WriteResult:
    """`changes` are fields of a `Draft`. None leaves one as it is, and a blank text clears it."""
    if unknown := changes.keys() - _FIELDS:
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
        if all(getattr(new, name) == getattr(old, name) for name in _FIELDS):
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
