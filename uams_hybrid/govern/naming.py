"""Writing a note's id into its file. Until then the id is that of its path, and would not follow the note."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.govern.editor import Editor
from uams_hybrid.store import documents
from uams_hybrid.store.editing import OpenFile


def name_notes(editor: Editor, entries: Iterable[Entry]) -> tuple[str, ...]:
    """Return the ids of those of `entries` that are notes made by hand. The caller holds the lock."""
    named = []
    for entry in entries:
        file = OpenFile.read(editor.root.path, entry.path)
        if entry.entry_id in file.turns or not documents.is_made_by_hand(file.data):
            continue
        # One whose front matter cannot be changed safely goes on being known by its path.
        with suppress(InvalidInputError):
            if not file.field("entryid"):
                editor.save({editor.root.path / file.path: file.named(entry)})
                editor.index.record([file.path])
            named.append(entry.entry_id)
    return tuple(named)
