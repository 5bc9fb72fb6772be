"""The index of a root: always as fresh as the files, and rebuilt whenever it is damaged.

A pointer file names the build in use, so a rebuild replaces it in one step while searches go on.
"""

from __future__ import annotations

import _thread
import gc
import math
import os
import sqlite3
import sys
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from uams_hybrid import config
from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.builds import PATIENT_WAIT_SECONDS, Arrivals, Build, Builds
from uams_hybrid.index.catalog import Annotator, Catalog
from uams_hybrid.index.database import require_usable_sqlite
from uams_hybrid.index.searcher import Bm25Error
from uams_hybrid.index.view import StaleError, View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.files import writing
from uams_hybrid.store.lock import is_held, locked
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.index.updater import Updater

T = TypeVar("T")
# Returns the folders that have changed, or None if it cannot tell.
Reported = Callable[[Catalog], list[str] | None]

# Raise this whenever the same files would be indexed differently; older builds are then replaced.
INDEX_VERSION = 31

_INDEX_FAULTS = (sqlite3.DatabaseError, Bm25Error)  # the answer to either is a rebuild
_READER_WAIT_SECONDS = 3.0
_PUBLISHER_WAIT_SECONDS = 10.0
_RETRIES = 4  # for files that change under a request
_REBUILDS = 2
_REBUILD_PAUSE_SECONDS = 60.0  # after one that failed
# Deleted passages still count in BM25's statistics, so past both bounds the index is rebuilt.
_DELETED_SHARE = 0.2
_DELETED_PASSAGES = 200
# Windows neither replaces nor deletes a file that is open.
_CLASHES = 8  # so many faults of a request are put down to that there, and not to damage
_CLASH_PAUSE_SECONDS = 0.05
_RELEASE_SECONDS = 0.5  # how often a process looks whether its build was replaced


class _CompactionDue(Exception):
    """The index works, but should be rebuilt unless someone is doing that already."""


class Index:
    """For one thread at a time. Processes share it through the locks."""

    def __init__(
        self,
        root: Root,
        progress: Progress = no_progress,
        audiences: Audiences | None = None,
        annotate: Annotator = lambda _: (),
    ) -> None:
        require_usable_sqlite()
        self._audiences = audiences or Audiences(root.path)
        self._annotate = annotate
        self._root = root
        self._progress = progress
        self.home = index_home(root)
        self.folder = self.home / "index"
        self._builds = Builds(self.folder, INDEX_VERSION)
        self._lock = self.home / root.write_lock.relative_to(root.path)
        self._rebuild_lock = self._lock.with_name("rebuild.lock")
        self.arrivals = Arrivals(self._lock.with_name("arriving.lock"))
        self._build: Build | None = None
        self._in_use = _thread.RLock()
        self._fallback: Build | None = None
        self._no_rebuild_until = 0.0
        self._left_stale: tuple[str, ...] = ()
        self._scanned: dict[tuple[str, ...], float] = {}  # when all files were last seen, but for these tops
        self._scans_once = False
        self.is_large = False  # too large to look at every file for each request; known after the first
        if sys.platform == "win32":
            import threading

            threading.Thread(target=_release_replaced_builds, args=[weakref.ref(self)], daemon=True).start()

    def close(self) -> None:
        self._close_build()
        self._close_fallback()

    def read(
        self,
        request: Callable[[View], T],
        *,
        scan_files: bool | None = None,
        patient: bool = False,
        reported: Reported | None = None,
    ) -> T:
        """Run `request` on a fresh view, and again if it meets a changed file or a damaged index.

        `scan_files` says whether to look at every file for edits, or only at folders for new and
        removed names. By default the size of the root decides. A `patient` request waits out a long
        write, where another would answer from the index as it is. What is `reported` spares the looking.
        """
        stale: list[str] = []
        retries, rebuilds = _RETRIES, _REBUILDS
        clashes = _CLASHES if sys.platform == "win32" else 0
        disk_fault: str | None = None
        # A compaction under the write lock would hold up every writer.
        may_compact = not is_held(self._lock)
        while True:
            name = self._builds.current()
            try:
                with self._in_use:
                    build = self._open(name) if disk_fault is None else self._open_fallback()
                    is_fresh = self._refresh(
                        build, stale, scan_files, reported, patient=patient, may_compact=may_compact
                    )
                    with build.catalog.transaction():
                        answer = request(
                            self._view(build, disk_fault, is_fresh=is_fresh, may_retry=retries > 0)
                        )
                if disk_fault is None:
                    self._close_fallback()
                return answer
            except StaleError as error:
                stale, retries = error.paths, retries - 1
            except _CompactionDue:
                may_compact = False
                self._try_rebuild(name, is_damaged=False)
            except _INDEX_FAULTS as error:
                if disk_fault is not None:
                    raise self._beyond_repair(error) from error
                self._close_build()
                if name and clashes:
                    clashes -= 1
                    time.sleep(_CLASH_PAUSE_SECONDS)
                # If the build was only replaced, there is nothing to mend and nobody to wait for.
                elif self._builds.current() in (name, None):
                    disk_fault = self._try_rebuild(name, is_damaged=True) if rebuilds else str(error)
                    rebuilds -= 1

    def scan_once(self) -> None:
        """Let the requests from now on share one new look at every file, since they answer one event."""
        self._scans_once, self._scanned = True, {}

    @contextmanager
    def ignoring_changes_in(self, top: str) -> Iterator[None]:
        """Let reads overlook changes below a top folder. Hits are still checked against their files."""
        self._left_stale = (top,)
        try:
            yield
        finally:
            self._left_stale = ()

    def record(self, paths: Collection[str]) -> None:
        """Index files that the caller, who holds the lock, has just changed.

        They are durable already, so a fault here must not fail the write: the next request mends it.
        """
        with self._in_use, suppress(StorageError, *_INDEX_FAULTS):
            build = self._build
            if build is None:
                return
            folders = build.catalog.folders()
            in_known_folders = [path for path in paths if path.rpartition("/")[0] in folders]
            # A new folder is found by listing its parent, whose change must therefore stay visible.
            self._updater(build).update_files(in_known_folders, ours=len(in_known_folders) == len(paths))
            self._refresh(build, [], scan_files=False)

    def rebuild(self) -> None:
        """Index all files afresh, while searches and writes go on with the index that there is."""
        self._close_fallback()
        with locked(self._rebuild_lock, PATIENT_WAIT_SECONDS):
            try:
                self._builds.remove_unused(of_other_copies=True)
                self._build_anew(is_damaged=False)
            except _INDEX_FAULTS as error:
                raise self._beyond_repair(error) from error

    def compact(self) -> bool:
        """Move to new files that hold nothing of what was deleted. Neither engine overwrites that.

        Tell whether the old files are gone.
        """
        fresh = self.read(
            lambda view: view.catalog.path.parent.name if view.can_retry else None,
            scan_files=True,
            patient=True,
        )
        try:
            with locked(self._rebuild_lock, PATIENT_WAIT_SECONDS):
                self._builds.remove_unused(of_other_copies=True)
                # Any other build may still take what was deleted for current, and the copy would hold it.
                self._build_anew(is_damaged=False, source=fresh if fresh == self._builds.current() else None)
        except _INDEX_FAULTS:
            self.rebuild()
        self._close_fallback()
        with locked(self._rebuild_lock, PATIENT_WAIT_SECONDS):
            return self._builds.erase_unused()

    @contextmanager
    def receiving(self, paths: Collection[str]) -> Iterator[None]:
        """Index many files that the caller now puts in place, in a new build, and hold up no writer."""
        with locked(self._rebuild_lock, PATIENT_WAIT_SECONDS), self.arrivals.announced(paths):
            yield
            # The files are durable, and the next request mends the index.
            with suppress(StorageError, *_INDEX_FAULTS):
                self._build_anew(is_damaged=False, source=self._builds.current())

    def _try_rebuild(self, name: str | None, *, is_damaged: bool) -> str | None:
        """Replace the build `name`, unless another process does so first. If that fails, return why."""
        if time.monotonic() < self._no_rebuild_until:
            return "the last attempt failed"
        try:
            with locked(self._rebuild_lock, PATIENT_WAIT_SECONDS if is_damaged else 0):
                if self._builds.current() in (name, None):
                    self._build_anew(is_damaged=is_damaged, source=None if is_damaged else name)
        except LockTimeoutError as error:
            return str(error)
        except (StorageError, *_INDEX_FAULTS) as error:
            self._no_rebuild_until = time.monotonic() + _REBUILD_PAUSE_SECONDS
            return getattr(error.__cause__, "strerror", None) or str(error)
        return None

    def _build_anew(self, *, is_damaged: bool, source: str | None = None) -> None:
        """Publish a new build, filled from the files or else from the build `source`."""
        self._close_build()
        # What killed rebuilds left may be what the disk lacks.
        self._builds.remove_unused()
        folder = self._builds.new_folder()
        try:
            with writing(self.folder):
                folder.mkdir(parents=True)
                build = Build(folder, create=True)
            with ExitStack() as publishing:
                with closing(build):
                    with build.catalog.filling():
                        self._fill(build, source)
                    # What was saved meanwhile must not go missing at the swap. With a damaged index nothing
                    # was, and whoever has the lock is waiting for us.
                    if not is_damaged:
                        with suppress(LockTimeoutError):
                            publishing.enter_context(locked(self._lock, _PUBLISHER_WAIT_SECONDS))
                        self._updater(build).update_folders(self._changed_folders(build, scan_files=False))
                self._builds.publish(folder.name)
        finally:
            self._builds.remove_unused()

    def _fill(self, build: Build, source: str | None = None) -> None:
        if source is None:
            self._updater(build).fill()
        else:
            with closing(Build(self.folder / source)) as old:
                self._updater(build).copy_from(old.catalog.path, old.bm25)
            self._updater(build).update_folders(self._changed_folders(build, scan_files=True))

    def _open(self, name: str | None) -> Build:
        if name is None:
            raise Bm25Error("there is no index yet")
        if self._build is None or self._build.folder.name != name:
            self._close_build()
            self._build = Build(self.folder / name)
        else:
            # Its files are mapped, and may have been cut short since the last request.
            self._build.catalog.require_whole()
            self._build.bm25.unmap_if_cut()
        return self._build

    def _open_fallback(self) -> Build:
        """Return a build in memory, so that a full disk does not hide the memories.

        The model worker finds no catalog at its path, so searches go by keyword.
        """
        if self._fallback is None:
            self._fill(build := Build(self.folder / "in-memory", create=True, in_memory=True))
            self._fallback = build
        return self._fallback

    def _close_build(self) -> None:
        build, self._build = self._build, None
        if build:
            build.close()

    def _close_replaced_build(self) -> str | None:
        """Return the name of the current one. Any thread may call this."""
        with self._in_use:
            current, build = self._builds.current(), self._build
            if build and build.folder.name != current:
                self._close_build()
        return current

    def _close_fallback(self) -> None:
        if self._fallback:
            self._fallback.close()
            self._fallback = None

    def _view(self, build: Build, disk_fault: str | None, *, is_fresh: bool, may_retry: bool) -> View:
        view = View(self._root.path, build.catalog, build.bm25, can_retry=is_fresh and may_retry)
        # Between a writer's two commits, BM25 has dropped a changed memory whose new row the catalog lacks.
        if view.can_retry and build.bm25.last_commit().generation != view.generation:
            raise StaleError([])
        for path, _, message in build.catalog.problems("unreadable")[:5]:
            view.warnings.append(
                f"{self._root.path / path} {message}; what is shown of it may be out of date"
            )
        if self.arrivals.are_awaited():
            view.warnings.append("a sync is indexing what it has received, which does not show yet")
        if not is_fresh:
            view.warnings.append("another process is writing; the latest edits may not show yet")
        if disk_fault is not None:
            view.warnings.append(f"{self._cannot_keep(disk_fault)}. Until then commands are slow")
        return view

    def _refresh(
        self,
        build: Build,
        stale: list[str],
        scan_files: bool | None,
        reported: Reported | None = None,
        *,
        patient: bool = False,
        may_compact: bool = False,
    ) -> bool:
        """Index whatever changed. Return False if a busy writer kept us from it."""
        begun, folders = time.monotonic(), reported(build.catalog) if reported else None
        if scan_files is None:
            scan_files = self._scan_is_due(build)
        if folders is None:
            reported, folders = None, self._changed_folders(build, scan_files)
        scanned = {self._left_stale: begun} if scan_files and not reported else {}
        stale = [*stale, *build.catalog.read_in_other_zones()]
        commit = build.bm25.last_commit()
        if may_compact and commit.deleted > max(_DELETED_PASSAGES, commit.passages * _DELETED_SHARE):
            raise _CompactionDue
        if not (folders or stale) and commit.generation == build.catalog.generation:
            self._scanned |= scanned
            return True
        wait = PATIENT_WAIT_SECONDS if patient else _READER_WAIT_SECONDS
        try:
            with nullcontext() if build is self._fallback else locked(self._lock, wait):
                # Most often it was a writer's own change, which that writer has indexed by now.
                among, still = (None, reported(build.catalog)) if reported else (folders, None)
                folders = self._changed_folders(build, scan_files, among) if still is None else still
                if folders or build.bm25.last_commit().generation != build.catalog.generation:
                    self._updater(build).update_folders(folders, self.arrivals.awaited())
                if stale:
                    self._updater(build).update_files(stale, ours=False)
        except LockTimeoutError:
            return False
        self._scanned |= scanned
        return True

    def _scan_is_due(self, build: Build) -> bool:
        """A process's first request looks at every file. In a large root, later ones do so now and then."""
        last = max(self._scanned.get(ignored, -math.inf) for ignored in ((), self._left_stale))
        if self._scans_once:
            return last == -math.inf
        settings = self._root.settings
        self.is_large = build.catalog.value("SELECT total(file_count) FROM folders") > settings.scan_up_to
        return not self.is_large or time.monotonic() - last >= settings.sweep_seconds

    def _changed_folders(self, build: Build, scan_files: bool, among: list[str] | None = None) -> list[str]:
        known = build.catalog.folders()

        def has_changed(folder: str) -> bool:
            location, recorded = f"{self._root.path}/{folder}", known[folder]
            stamp = scan.fingerprint_at(location)
            if not recorded.readable:
                return scan.survey(location) is not None or not os.path.lexists(location)
            if stamp != recorded.stamp or stamp == scan.ABSENT or not scan_files:
                return stamp != recorded.stamp
            checksum, subfolders = scan.survey_ahead(location) or (None, [])
            return checksum != recorded.checksum or any(
                f"{folder}/{name}" not in known for name in subfolders
            )

        return [
            folder
            for folder in (known if among is None else among)
            if folder in known and not folder.startswith(self._left_stale) and has_changed(folder)
        ]

    def _updater(self, build: Build) -> Updater:
        # The parsers and the credential patterns stay off the path of a search that finds nothing changed.
        from uams_hybrid.index.preparing import Preparer
        from uams_hybrid.index.updater import Updater

        preparer = Preparer(self._root.path, self._audiences, self._annotate)
        return Updater(self._root.path, build.catalog, build.bm25, preparer, self._progress)

    def _cannot_keep(self, reason: object) -> str:
        return f"cannot keep an index in {self.folder} ({reason}); check the free space and permissions there"

    def _beyond_repair(self, error: Exception) -> StorageError:
        return StorageError(f"{self._cannot_keep(error)}. The memories themselves are safe")


def _release_replaced_builds(reference: weakref.ref[Index]) -> None:
    """Let an erasure remove the old build, which an idle agent or server would keep open for ever."""
    last = None
    time.sleep(_RELEASE_SECONDS)
    while index := reference():
        current = index._close_replaced_build()
        del index
        if last not in (current, None):
            gc.collect()  # a searcher in the garbage keeps its files mapped
        last = current
        time.sleep(_RELEASE_SECONDS)


def index_home(root: Root) -> Path:
    """Return where `index/` and `.locks/` lie: in the root, or in the user's cache if it is read-only."""
    if root.index_elsewhere:
        return root.index_elsewhere
    parts = (root.path / "index", root.write_lock.parent, root.write_lock)
    if os.access(root.path, os.W_OK) and all(os.access(p, os.W_OK) or not os.path.exists(p) for p in parts):
        return root.path
    return config.user_cache_folder() / "roots" / root.key
