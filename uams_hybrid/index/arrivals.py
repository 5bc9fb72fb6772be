"""Files that a sync has just brought in bulk, and is indexing into a new build without the write lock.

Everyone else passes them over meanwhile. The next writer would otherwise index them all, holding the lock.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.store import files
from uams_hybrid.store.lock import is_held, locked

_WAIT_SECONDS = 3600.0


class Arrivals:
    """The list counts only while its writer holds `lock`, so a killed sync hides nothing."""

    def __init__(self, lock: Path) -> None:
        self._lock = lock
        self._list = lock.with_suffix(".json")

    @contextmanager
    def announced(self, paths: Collection[str]) -> Iterator[None]:
        with locked(self._lock, _WAIT_SECONDS):
            files.write_file(self._list, json.dumps({"paths": list(paths)}).encode())
            try:
                yield
            finally:
                files.remove([self._list])

    def are_awaited(self) -> bool:
        """Tell whether another process or thread is indexing some."""
        if is_held(self._lock) or not self._list.exists():
            return False
        with suppress(LockTimeoutError), locked(self._lock, 0):
            files.remove([self._list])  # it names titles, which may be erased later
            return False
        return True

    def awaited(self) -> frozenset[str]:
        return frozenset(files.read_json(self._list).get("paths", ()) if self.are_awaited() else ())

    def wait(self) -> None:
        if self.are_awaited():
            with locked(self._lock, _WAIT_SECONDS):
                pass
