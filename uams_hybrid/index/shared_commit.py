"""Let writes that wait together share one commit of the index, which costs more than the rest of a write.

Each is still checked, made durable and logged by itself. Nobody may be told of one before `finish`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from uams_hybrid.entry import Entry, body_key
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.store.root import Root


class SharedCommit:
    """For one thread, which holds the write lock from the first write until `finish`."""

    def __init__(self, root: Root, announced: set[str], record: Callable[[list[str]], None]) -> None:
        """Paths are in `announced` while they wait, so that readers need not queue up to index them."""
        self.unindexed: dict[str, Entry] = {}  # by path
        self._announced = announced
        self._root = root
        self._record = record
        self._lock = ExitStack()

    def admit(self, entry: Entry) -> None:
        """Take the lock, and first index the earlier writes if they could refuse `entry` or repeat it."""
        self._lock.enter_context(self._root.changing())
        if any(_may_clash(entry, earlier) for earlier in self.unindexed.values()):
            self._commit()

    def expect(self, path: str, entry: Entry) -> None:
        """Note a file that is about to be saved."""
        self.unindexed[path] = entry
        self._announced.add(path)

    def finish(self) -> None:
        with self._lock:
            self._commit()

    def _commit(self) -> None:
        paths, self.unindexed = list(self.unindexed), {}
        try:
            if paths:
                self._record(paths)
        finally:
            self._announced.difference_update(paths)


def _may_clash(entry: Entry, earlier: Entry) -> bool:
    if entry.supersedes or earlier.supersedes:
        return True
    if entry.subject and earlier.subject and subject_key(entry.subject) == subject_key(earlier.subject):
        return True
    return body_key(entry.body) == body_key(earlier.body)
