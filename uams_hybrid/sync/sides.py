"""The three versions of a root that a merge starts from, and its result."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from uams_hybrid.entry import Entry
from uams_hybrid.store import trash
from uams_hybrid.store.entries import entries_in
from uams_hybrid.sync import notes
from uams_hybrid.sync.repository import Repository, Tree


class Sides:
    """`settled` is the last commit that was taken in whole; `base` also has what was taken in since."""

    def __init__(self, repository: Repository, settled: Tree, base: Tree, ours: Tree, theirs: Tree) -> None:
        self.repository = repository
        self.settled = settled
        self.base = base
        self.ours = ours
        self.theirs = theirs
        self.result = dict(ours)
        self.refused: set[str] = set()  # paths where the remote's version is unusable
        self.edited_and_deleted: set[str] = set()  # one side did each; the edit is in the result
        self.has_erased = False  # the remote has erased something
        self.knew_erased = False  # and this side may have had that text
        self.erased: list[Entry] = []  # what of that we still have
        self.trashed: list[str] = []  # files that one side just removed; they are in the trash
        self.warnings: list[str] = []

    def read(self, tree: Tree, path: str) -> bytes | None:
        return self.repository.read(tree[path]) if path in tree else None

    def memories(self, tree: Tree, path: str) -> list[Entry]:
        """Return the memories in a file, or the one whose remains it is."""
        data = self.read(tree, path) or b""
        if not path.endswith(".deleted"):
            return entries_in(path, data)
        tombstone = self.read(tree, notes.tombstone_path(path)) or b""
        file = trash.opened_remains(notes.field(tombstone, "formerpath") or path, data)
        entry_id = notes.field(tombstone, "entryid")
        return [
            replace(entry, entry_id=entry_id or entry.entry_id) for entry in entries_in(file.path, file.data)
        ]

    def modified(self, path: str) -> datetime | None:
        """Return when our file was last changed, which is the date of a note that names none."""
        with suppress(OSError):
            return datetime.fromtimestamp(os.stat(self.repository.root / path).st_mtime, UTC)
        return None

    def put(self, path: str, data: bytes | None) -> None:
        if data is None:
            self.result.pop(path, None)
        else:
            self.result[path] = self.repository.hold(data)

    def news(self, tree: Tree) -> Iterable[tuple[str, bytes]]:
        """Yield the files that a side has added or changed."""
        for path, content in tree.items():
            if self.settled.get(path) != content:
                yield path, self.repository.read(content)
