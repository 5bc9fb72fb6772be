"""Keep a long-lived process's index fresh from a watch on the files, and by scans only where that fails.

A request must show every edit that was made before it was asked. A look that began after that has seen them
all, so requests that wait together share one.
"""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.index import Index, Reported
from uams_hybrid.index.view import View
from uams_hybrid.store import scan
from uams_hybrid.store.files import is_on_network
from uams_hybrid.store.places import TOP_FOLDERS

if TYPE_CHECKING:
    from uams_hybrid.store.watch import Watch

T = TypeVar("T")

_MOST_PATHS = 5000
# No event tells of an edit through a hard link elsewhere, and a watch that failed may work later.
_RENEWAL_SECONDS = 600.0


class Freshness:
    """What one process knows of the changes that the index may lack. Its threads share it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._guard = threading.Lock()
        self._watch: Watch | None = None
        self._renewed = self._last_look = float("-inf")
        self._catalog: Path | None = None
        # Each path has a mark of its latest event. A top folder stands for any file below it.
        self._touched: dict[str, object] = {}

    def close(self) -> None:
        with self._guard:
            if self._watch:
                self._watch.close()
            self._watch, self._renewed = None, float("-inf")

    def listen(self) -> bool:
        """Take in the events so far, and tell whether there is a watch."""
        with self._guard:
            if time.monotonic() - self._renewed > _RENEWAL_SECONDS:
                self._renew()
            elif self._watch:
                paths = self._watch.changes()
                if paths is None or len(paths) + len(self._touched) > _MOST_PATHS:
                    self._renew()
                else:
                    self._touched |= dict.fromkeys(paths, object())
            return self._watch is not None

    def has_looked_since(self, moment: float, catalog: Catalog) -> bool:
        return moment < self._last_look and catalog.path == self._catalog

    def touched(self, catalog: Catalog) -> dict[str, object]:
        """Return the paths that may differ from this catalog."""
        with self._guard:
            # A rebuild may have missed an edit, and a catalog in memory belongs to one thread.
            if catalog.path != self._catalog:
                self._catalog = catalog.path if catalog.path.exists() else None
                self._last_look = float("-inf")
                self._touch_everything()
            return dict(self._touched)

    def settle(self, catalog: Catalog, indexed: dict[str, object], look: float | None) -> None:
        """Forget these paths, unless they were touched again. `look` is when a complete one began."""
        with self._guard:
            if catalog.path == self._catalog:
                self._last_look = max(self._last_look, look or self._last_look)
                for path, mark in indexed.items():
                    if self._watch and self._touched.get(path) is mark:
                        del self._touched[path]

    def _touch_everything(self) -> None:
        self._touched = dict.fromkeys(TOP_FOLDERS, object())

    def _renew(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch, self._renewed = None, time.monotonic()
        self._touch_everything()
        # Nobody reports what another machine writes to a network drive.
        if sys.platform == "linux" and not is_on_network(self.root):
            from uams_hybrid.store.watch import Watch

            with suppress(OSError):
                self._watch = Watch(self.root)


class WatchedIndex:
    """A proxy of an `Index` for one request, which was `asked` at that moment of the monotonic clock."""

    def __init__(self, index: Index, freshness: Freshness, asked: float, overlooked: Set[str]) -> None:
        self._overlooked = overlooked
        self._whole = index
        self._freshness = freshness
        self._asked = asked

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(
        self,
        request: Callable[[View], T],
        *,
        scan_files: bool | None = None,
        reported: Reported | None = None,
        **options: Any,
    ) -> T:
        if scan_files or reported:
            return self._whole.read(request, scan_files=scan_files, reported=reported, **options)
        freshness, begun, ignored = self._freshness, time.monotonic(), self._whole._left_stale
        is_watched, may_scan = freshness.listen(), scan_files is None
        heeded: dict[str, object] | None = None  # the paths that the look covers

        def from_watch(catalog: Catalog) -> list[str] | None:
            nonlocal heeded
            heeded = None
            if may_scan and freshness.has_looked_since(self._asked, catalog):
                return []
            paths = {
                path: mark
                for path, mark in freshness.touched(catalog).items()
                if not (path.startswith(ignored) or path in self._overlooked)
            }
            if paths.keys().isdisjoint(TOP_FOLDERS):
                return _changed_folders(catalog, freshness.root, heeded := paths)
            heeded = paths if may_scan else None
            return None

        def settling(view: View) -> T:
            if view.can_retry and heeded is not None and not self._whole.arrivals.are_awaited():
                freshness.settle(view.catalog, heeded, None if ignored else begun)
            return request(view)

        # A watch that has lost track is made up for by a look at every file, whatever their number.
        scan_files = may_scan if is_watched else scan_files
        return self._whole.read(settling, scan_files=scan_files, reported=from_watch, **options)


def _changed_folders(catalog: Catalog, root: Path, touched: Iterable[str]) -> list[str]:
    """Return the indexed folders that hold the real changes. Most events are of writes that are indexed."""
    changed = {path.rpartition("/")[0] for path in touched if _differs(catalog, root, path)}
    known = catalog.folders() if changed else {}
    nearest = set()
    for folder in changed:
        while folder and folder not in known:
            folder = folder.rpartition("/")[0]
        nearest.add(folder)
    return sorted(nearest - {""})


def _differs(catalog: Catalog, root: Path, path: str) -> bool:
    indexed = catalog.file(path)
    try:
        status = os.lstat(f"{root}/{path}")
    except OSError:
        return indexed is not None
    if indexed:
        return indexed.fingerprint != scan.fingerprint(status)
    return stat.S_ISDIR(status.st_mode) or path.lower().endswith((".md", ".markdown"))
