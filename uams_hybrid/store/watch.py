"""Learn from Linux which of a root's files have changed, so that a long-lived process need not scan them.

The system queues an event before the call that caused it returns. So whoever empties the queue at the start
of a request knows of every earlier edit. Libraries that hand events over from a thread cannot promise that.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inotify_simple import INotify, flags

from uams_hybrid.store.places import TOP_FOLDERS

_EDITS = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
_NAMES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_LOSSES = flags.Q_OVERFLOW | flags.IGNORED | flags.UNMOUNT | flags.DELETE_SELF | flags.MOVE_SELF
_MASK = _EDITS | _NAMES | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR


class Watch:
    """Raises OSError if the system has no watches left."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._identity = self._root_identity()
        self._events = INotify()
        self._folders: dict[int, str] = {}
        try:
            self._folders[self._events.add_watch(root, _MASK)] = ""
            for top in TOP_FOLDERS:
                list(self._add(top))
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._events.close()

    def changes(self) -> set[str] | None:
        """Return the paths that were touched since the last call, or None if this watch has lost track."""
        with suppress(OSError):
            return self._changes()
        return None

    def _changes(self) -> set[str] | None:
        touched = set()
        for watched, mask, _, name in self._events.read(timeout=0):
            if mask & _LOSSES:
                return None
            folder = self._folders[watched]
            if name[:1] in ("", ".") or not (folder or name in TOP_FOLDERS):
                continue
            path = f"{folder}/{name}" if folder else name
            if mask & flags.ISDIR and mask & flags.ATTRIB:
                if self._is_readable(path) != (path in self._folders.values()):
                    return None
            elif not folder or (mask & flags.ISDIR and not mask & flags.CREATE):
                return None
            else:
                touched.update([path, *self._add(path)] if mask & flags.ISDIR else [path])
        # No event tells that a folder above the root was renamed, or that a link to it now leads elsewhere.
        return touched if self._root_identity() == self._identity else None

    def _add(self, folder: str) -> Iterator[str]:
        """Watch a folder and all below it, and yield what is in them already."""
        # One that is gone, or becomes readable, causes an event in its parent.
        if not self._is_readable(folder):
            return
        with suppress(FileNotFoundError, NotADirectoryError):
            self._folders[self._events.add_watch(self._root / folder, _MASK)] = folder
            with os.scandir(self._root / folder) as items:
                visible = [item for item in items if item.name[0] != "."]
            for item in visible:
                yield (path := f"{folder}/{item.name}")
                if item.is_dir(follow_symlinks=False):
                    yield from self._add(path)

    def _is_readable(self, folder: str) -> bool:
        return os.access(self._root / folder, os.R_OK | os.X_OK)

    def _root_identity(self) -> tuple[int, int]:
        status = os.stat(self._root)
        return status.st_dev, status.st_ino
