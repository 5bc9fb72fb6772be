"""The changes to stored memories whose reach depends on the caller's rights."""

from __future__ import annotations

from dataclasses import replace

from uams_hybrid.changes import delete as deleting
from uams_hybrid.changes import restore as restoring
from uams_hybrid.changes.verdicts import EntryChange
from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError, ReadOnlyError
from uams_hybrid.grants import ADMIN
from uams_hybrid.vocabulary import FEEDBACK_OUTCOMES


def delete(context: Context, choice: deleting.Choice, *, hard: bool, yes: bool) -> deleting.DeleteResult:
    if not (hard or choice[0]):
        context.require(ADMIN)
    # Erasing rewrites the digests and indexes of the whole root, and reaches others' private records.
    editor = (context.as_admin() if hard else context).editor()
    result = deleting.delete(editor, choice, hard=hard, confirmed=yes)
    if not (context.grant and hard):
        return result
    hidden = context.read(lambda view: view.hides([one.entry_id for one in result.deleted]))
    shown = (replace(one, title=None) if one.entry_id in hidden else one for one in result.deleted)
    return replace(result, deleted=tuple(shown))


def restore(context: Context, name: str, version: str | None) -> restoring.RestoreResult:
    editor = context.editor()
    if context.grant and context.grant.projects is not None:
        # Only an entry of its own: a decay run, and git's history, reach into every project.
        with editor.attempt("restore"):
            _, entry = context.read(lambda view: view.find(name, deleted=True))
            editor.require_change(entry.project_id)
        name = entry.entry_id
    return restoring.restore(editor, name, version)


def feedback(context: Context, entry_id: str, outcome: str) -> EntryChange:
    if outcome not in FEEDBACK_OUTCOMES:
        raise InvalidInputError(f"the outcome must be one of {', '.join(FEEDBACK_OUTCOMES)}")
    entry = context.entry(entry_id)
    context.require_writable()
    if not context.note_use(outcome, entry.covers or [entry.entry_id]):
        folder = context.root.path / "usage"
        raise ReadOnlyError(f"cannot write to {folder}; check its permissions and the free space")
    return EntryChange(outcome, entry.entry_id)
