"""The versions of a root that a merge starts from, and the result that its steps build up."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from uams_hybrid.entry import Entry
from uams_hybrid.result import replace
from uams_hybrid.store import trash
from uams_hybrid.store.entries import entries_in
from uams_hybrid.sync import paths
from uams_hybrid.sync.file_merge import field
from uams_hybrid.sync.repository import Repository, Tree


class Sides:
    """The trees of one merge. `ours` is the root's files, and `theirs` the remote's latest commit.

    `synced` is the last commit that both have. `base` is what our files descend from: the same tree, except
    where a killed sync had got further, or a file of the remote could not be taken.
    """

    def __init__(self, repository: Repository, synced: Tree, base: Tree, ours: Tree, theirs: Tree) -> None:
        self.repository = repository
        self.synced = synced
        self.base = base
        self.ours = ours
        self.theirs = theirs
        self.result = dict(ours)
        self.refused: set[str] = set()  # paths where the remote's version is unusable
        self.edited_and_deleted: set[str] = set()  # one side did each; the edit is in the result
        self.remote_erased = False  # the remote has erased something
        self.had_erased_text = False  # and this side may have had that text
        self.erased: list[Entry] = []  # what of that we still have
        self.trashed: list[str] = []  # files that one side just removed; they are in the trash
        self.warnings: list[str] = []

    @property
    def is_one_sided(self) -> bool:
        """Whether the result is just what one side has. Any oddity in it is then not the merge's to mend."""
        return self.result in (self.ours, self.theirs)

    def find(self, tree: Tree, path: str) -> bytes | None:
        return self.repository.read(tree[path]) if path in tree else None

    def read(self, tree: Tree, path: str) -> bytes:
        """Return a file's content; a missing file is empty."""
        return self.find(tree, path) or b""

    def versions(self, path: str) -> tuple[bytes | None, bytes | None, bytes | None]:
        return self.find(self.base, path), self.find(self.ours, path), self.find(self.theirs, path)

    def field(self, tree: Tree, path: str, key: str) -> str | None:
        return field(self.read(tree, path), key)

    def memories(self, tree: Tree, path: str) -> list[Entry]:
        """Return the memories in a file, or the one whose remains it is."""
        data = self.read(tree, path)
        if not paths.is_remains(path):
            return entries_in(path, data)
        tombstone = self.read(tree, paths.tombstone_path(path))
        file = trash.opened_remains(field(tombstone, "formerpath") or path, data)
        entry_id = field(tombstone, "entryid")
        return [replace(one, entry_id=entry_id or one.entry_id) for one in entries_in(file.path, file.data)]

    def changed(self, tree: Tree, is_wanted: Callable[[str], bool]) -> list[str]:
        """Return the paths of some kind that were added or changed in `tree` since the last sync."""
        return [path for path in tree if tree[path] != self.synced.get(path) and is_wanted(path)]

    def modified(self, path: str) -> datetime | None:
        """Return when our file was last changed, which is the date of a note that names none."""
        with suppress(OSError):
            return datetime.fromtimestamp(os.stat(self.repository.root / path).st_mtime, UTC)
        return None

    def put(self, path: str, data: bytes | None) -> None:
        """Set a file of the result; None removes it."""
        if data is None:
            self.remove(path)
        else:
            self.result[path] = self.repository.hold(data)

    def remove(self, *unwanted: str) -> None:
        for path in unwanted:
            self.result.pop(path, None)
