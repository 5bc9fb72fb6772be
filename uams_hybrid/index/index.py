"""JOINED"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from uams_hybrid import config
from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.index import build as builds
from uams_hybrid.index.build import Build
from uams_hybrid.index.catalog import Audiences
from uams_hybrid.index.database import INDEX_FAULTS, Bm25Error, require_usable_sqlite
from uams_hybrid.index.view import StaleError, View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.lock import is_held, locked
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.index.updater import Updater

# JOINED: The index of a root: always as fresh as the files, and rebuilt whenever it is damaged.


T = TypeVar("T")

_READER_WAIT_SECONDS = 3.0
_PATIENT_WAIT_SECONDS = 3600.0
_PUBLISHER_WAIT_SECONDS = 10.0
_RETRIES = 4  # for files that change under a request
_REBUILDS = 2
_REBUILD_PAUSE_SECONDS = 60.0  # after one that failed
# Deleted passages still count in BM25's statistics, so past both bounds the index is rebuilt.
_DELETED_SHARE = 0.2
_DELETED_PASSAGES = 200


def index_home(root: Root) -> Path:
    """Return where `index/` and `.locks/` lie: in the root, or in the user's cache if it is read-only."""
    if root.index_elsewhere:
        return root.index_elsewhere
    parts = (root.path / "index", root.write_lock.parent, root.write_lock)
    if os.access(root.path, os.W_OK) and all(os.access(p, os.W_OK) or not os.path.exists(p) for p in parts):
        return root.path
    return config.user_cache_folder() / "roots" / root.key


class _CompactionDue(Exception):
    """The index works, but should be rebuilt unless someone is doing that already."""


class Index:
    """For one thread at a time. Processes share it through the locks."""

    def __init__(
        self, root: Root, progress: Progress = no_progress, audiences: Audiences | None = None
    ) -> None:
        require_usable_sqlite()
        self._audiences = audiences or Audiences(root.path)
        self._root = root
        self._progress = progress
        self.home = index_home(root)
        self.folder = self.home / "index"
        self._lock = self.home / root.write_lock.relative_to(root.path)
        self._build: Build | None = None
        self._spare: Build | None = None
        self._no_rebuild_until = 0.0
        self._left_stale: tuple[str, ...] = ()

    def close(self) -> None:
        self._close_build()
        self._close_spare()

    def read(
        self, request: Callable[[View], T], *, scan_files: bool | None = None, patient: bool = False
    ) -> T:
        """Run `request` on a fresh view, and again if it meets a changed file or a damaged index.

        `scan_files` says whether to look at every file for edits, or only at folders for new and
        removed names. By default the size of the root decides. A `patient` request waits out a long
        write, where another would answer from the index as it is.
        """
        stale: list[str] = []
        retries, rebuilds = _RETRIES, _REBUILDS
        disk_fault: str | None = None
        # A compaction under the write lock would hold up every writer.
        may_compact = not is_held(self._lock)
        while True:
            name = builds.current_name(self.folder)
            try:
                build = self._open(name) if disk_fault is None else self._open_spare()
                is_fresh = self._refresh(build, stale, scan_files, patient=patient, may_compact=may_compact)
                with build.catalog.transaction():
                    answer = request(self._view(build, disk_fault, is_fresh=is_fresh, may_retry=retries > 0))
                if disk_fault is None:
                    self._close_spare()
                return answer
            except StaleError as error:
                stale, retries = error.paths, retries - 1
            except _CompactionDue:
                may_compact = False
                self._try_rebuild(name, is_damaged=False)
            except INDEX_FAULTS as error:
                if disk_fault is not None:
                    raise self._beyond_repair(error) from error
                self._close_build()
                # If the build was only replaced, there is nothing to mend and nobody to wait for.
                if builds.current_name(self.folder) in (name, None):
                    disk_fault = self._try_rebuild(name, is_damaged=True) if rebuilds else str(error)
                    rebuilds -= 1

    @contextmanager
    def leaving_stale(self, top: str) -> Iterator[None]:
        """Let reads overlook changes below a top folder. Hits are still checked against their files."""
        self._left_stale = (top,)
        try:
            yield
        finally:
            self._left_stale = ()

    def record(self, paths: Collection[str]) -> None:
        """Take in files that the caller, who holds the lock, has just changed.

        They are durable already, so a fault here must not fail the write: the next request mends it.
        """
        with suppress(StorageError, *INDEX_FAULTS):
            build = self._build
            if build is None:
                return
            folders = build.catalog.folders()
            in_known_folders = [path for path in paths if path.rpartition("/")[0] in folders]
            # A new folder is found by listing its parent, whose change must therefore stay visible.
            self._updater(build).take(in_known_folders, ours=len(in_known_folders) == len(paths))
            self._refresh(build, [], scan_files=False)

    def rebuild(self) -> None:
        """Index all files afresh, while searches and writes go on with the index that there is."""
        self._close_spare()
        with locked(self._lock.with_name("rebuild.lock"), _PATIENT_WAIT_SECONDS):
            try:
                self._build_anew(is_damaged=False)
            except INDEX_FAULTS as error:
                raise self._beyond_repair(error) from error

    def _try_rebuild(self, name: str | None, *, is_damaged: bool) -> str | None:
        """Replace the build `name`, unless another process does so first. If that fails, return why."""
        if time.monotonic() < self._no_rebuild_until:
            return "the last attempt failed"
        try:
            with locked(self._lock.with_name("rebuild.lock"), _PATIENT_WAIT_SECONDS if is_damaged else 0):
                if builds.current_name(self.folder) in (name, None):
                    self._build_anew(is_damaged=is_damaged)
        except LockTimeoutError as error:
            return str(error)
        except (StorageError, *INDEX_FAULTS) as error:
            self._no_rebuild_until = time.monotonic() + _REBUILD_PAUSE_SECONDS
            return getattr(error.__cause__, "strerror", None) or str(error)
        return None

    def _build_anew(self, *, is_damaged: bool) -> None:
        self._close_build()
        # What killed rebuilds left may be what the disk lacks.
        builds.remove_unused(self.folder)
        try:
            with ExitStack() as publishing:
                with closing(Build.create(self.folder, self._audiences)) as build:
                    self._fill(build)
                    # What was saved meanwhile must not go missing at the swap. With a damaged index nothing
                    # was, and whoever has the lock is waiting for us.
                    if not is_damaged:
                        with suppress(LockTimeoutError):
                            publishing.enter_context(locked(self._lock, _PUBLISHER_WAIT_SECONDS))
                        self._updater(build).reconcile(self._changed_folders(build, scan_files=False))
                build.publish()
        finally:
            builds.remove_unused(self.folder)

    def _fill(self, build: Build) -> None:
        self._updater(build).reconcile(TOP_FOLDERS)
        build.catalog.query("UPDATE state SET swept = ?", time.time())

    def _open(self, name: str | None) -> Build:
        if name is None:
            raise Bm25Error("there is no index yet")
        if self._build is None or self._build.folder.name != name:
            self._close_build()
            self._build = Build(self.folder / name, self._audiences)
        else:
            self._build.require_whole()
        return self._build

    def _open_spare(self) -> Build:
        from uams_hybrid.index.build import SpareBuild

        if self._spare is None:
            self._fill(spare := SpareBuild(self.folder, self._audiences))
            self._spare = spare
        return self._spare

    def _close_build(self) -> None:
        if self._build:
            self._build.close()
            self._build = None

    def _close_spare(self) -> None:
        if self._spare:
            self._spare.close()
            self._spare = None

    def _view(self, build: Build, disk_fault: str | None, *, is_fresh: bool, may_retry: bool) -> View:
        view = View(self._root.path, build, can_retry=is_fresh and may_retry)
        # Between a writer's two commits, BM25 has dropped a changed memory whose new row the catalog lacks.
        if view.can_retry and build.bm25.last_commit().generation != view.generation:
            raise StaleError([])
        view.warnings += self._unreadable(build)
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
        *,
        patient: bool = False,
        may_compact: bool = False,
    ) -> bool:
        """Take in whatever changed. Return False if a busy writer kept us from it."""
        may_sweep = scan_files is None and not self._left_stale
        is_sweep = may_sweep and self._is_large(build) and self._sweep_is_due(build)
        if scan_files is None:
            scan_files = is_sweep or not self._is_large(build)
        folders = self._changed_folders(build, scan_files)
        commit = build.bm25.last_commit()
        if may_compact and commit.deleted > max(_DELETED_PASSAGES, commit.passages * _DELETED_SHARE):
            raise _CompactionDue
        if not (folders or stale or is_sweep) and commit.generation == build.catalog.generation:
            return True
        wait = _PATIENT_WAIT_SECONDS if patient else _READER_WAIT_SECONDS
        try:
            with nullcontext() if build is self._spare else locked(self._lock, wait):
                # Most often it was a writer's own change, which that writer has indexed by now.
                folders = self._changed_folders(build, scan_files, among=folders)
                if folders or build.bm25.last_commit().generation != build.catalog.generation:
                    self._updater(build).reconcile(folders)
                if stale:
                    self._updater(build).take(stale, ours=False)
                if is_sweep:
                    build.catalog.query("UPDATE state SET swept = ?", time.time())
        except LockTimeoutError:
            return False
        return True

    def _is_large(self, build: Build) -> bool:
        return bool(
            build.catalog.column("SELECT total(file_count) FROM folders")[0] > self._root.settings.scan_up_to
        )

    def _sweep_is_due(self, build: Build) -> bool:
        age = time.time() - build.catalog.column("SELECT swept FROM state")[0]
        return not 0 <= age < self._root.settings.sweep_seconds

    def _changed_folders(self, build: Build, scan_files: bool, among: list[str] | None = None) -> list[str]:
        known = build.catalog.folders()

        def has_changed(folder: str) -> bool:
            location, recorded = f"{self._root.path}/{folder}", known[folder]
            stamp = scan.fingerprint_at(location)
            if not recorded.readable:
                return scan.survey(location) is not None or not os.path.lexists(location)
            if stamp != recorded.stamp or stamp == scan.ABSENT or not scan_files:
                return stamp != recorded.stamp
            checksum, subfolders, _ = scan.survey_ahead(location) or (None, [], 0)
            return checksum != recorded.checksum or any(
                f"{folder}/{name}" not in known for name in subfolders
            )

        return [
            folder
            for folder in (known if among is None else among)
            if folder in known and not folder.startswith(self._left_stale) and has_changed(folder)
        ]

    def _unreadable(self, build: Build) -> list[str]:
        return [
            f"{self._root.path / problem.path} {problem.message}; what is shown of it may be out of date"
            for problem in build.catalog.problems("unreadable")[:5]
        ]

    def _updater(self, build: Build) -> Updater:
        # The parsers and the credential patterns stay off the path of a search that finds nothing changed.
        from uams_hybrid.index.updater import Updater

        return Updater(self._root.path, build, self._progress)

    def _cannot_keep(self, reason: object) -> str:
        return f"cannot keep an index in {self.folder} ({reason}); check the free space and permissions there"

    def _beyond_repair(self, error: Exception) -> StorageError:
        return StorageError(f"{self._cannot_keep(error)}. The memories themselves are safe")


# JOINED: Letting requests that wait together share one scan of the files.
#
# A request must show every edit made before it was asked. A scan that began after that has seen them all.


class Scans:
    """One for a root."""

    def __init__(self) -> None:
        self.last_begun = float("-inf")  # of those that were finished


class Ticket:
    """One for a caller. `renew` it whenever the caller asks."""

    def __init__(self, scans: Scans) -> None:
        self.scans = scans
        self.asked = float("inf")

    def renew(self) -> None:
        self.asked = time.monotonic()


class SharingIndex:
    """Stands in for an `Index`."""

    def __init__(self, index: Index, ticket: Ticket) -> None:
        self._whole = index
        self._ticket = ticket

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(self, request: Callable[[View], T], *, scan_files: bool | None = None, **options: Any) -> T:
        scans, begun = self._ticket.scans, time.monotonic()
        if scan_files is not None or self._ticket.asked < scans.last_begun:
            return self._whole.read(request, scan_files=bool(scan_files), **options)

        def scanned(view: View) -> T:
            if view.can_retry and not self._whole._left_stale:
                scans.last_begun = max(scans.last_begun, begun)
            return request(view)

        return self._whole.read(scanned, **options)
