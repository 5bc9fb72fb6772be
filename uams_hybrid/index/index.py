"""The index of a root: always as fresh as the files, and rebuilt whenever it is damaged."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from uams_hybrid import config
from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.index import build as builds
from uams_hybrid.index.build import Build
from uams_hybrid.index.faults import INDEX_FAULTS, Bm25Error
from uams_hybrid.index.view import StaleError, View
from uams_hybrid.progress import Progress, no_progress
from uams_hybrid.store import lookahead, scan
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import Root

if TYPE_CHECKING:
    from uams_hybrid.index.updater import Updater

T = TypeVar("T")

_READER_WAIT_SECONDS = 3.0
_PATIENT_WAIT_SECONDS = 3600.0
_ATTEMPTS = 4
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


class Index:
    """For one thread at a time. Processes share it through the locks."""

    def __init__(self, root: Root, progress: Progress = no_progress) -> None:
        self._root = root
        self._progress = progress
        self.home = index_home(root)
        self.folder = self.home / "index"
        self._lock = self.home / root.write_lock.relative_to(root.path)
        self._build: Build | None = None
        self._left_stale: tuple[str, ...] = ()

    def close(self) -> None:
        if self._build:
            self._build.close()
            self._build = None

    def read(
        self, request: Callable[[View], T], *, scan_files: bool | None = None, patient: bool = False
    ) -> T:
        """Run `request` on a fresh view, and again if it meets a changed file or a damaged index.

        `scan_files` says whether to look at every file for edits, or only at folders for new and
        removed names. By default the size of the root decides. A `patient` request waits out a long
        write, where another would answer from the index as it is.
        """
        stale: list[str] = []
        for attempts_left in reversed(range(_ATTEMPTS)):
            name = builds.current_name(self.folder)
            try:
                build = self._open(name)
                is_fresh = self._refresh(build, stale, scan_files, patient=patient)
                with build.catalog.transaction():
                    view = View(self._root.path, build, can_retry=is_fresh and attempts_left > 0)
                    view.warnings += self._unreadable(build)
                    if not is_fresh:
                        view.warnings.append("another process is writing; the latest edits may not show yet")
                    return request(view)
            except StaleError as error:
                stale = error.paths
            except INDEX_FAULTS as error:
                if not attempts_left:
                    raise self._beyond_repair(error) from error
                self.rebuild(only_instead_of=(name, None))
        raise AssertionError("the last attempt returns or raises")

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

    def rebuild(self, *, only_instead_of: Collection[str | None] | None = None) -> None:
        """Index all files afresh; with `only_instead_of`, not if another process does so first.

        The write lock is not needed: what is written meanwhile shows as a changed folder afterwards.
        """
        self.close()
        with locked(self._lock.with_name("rebuild.lock"), _PATIENT_WAIT_SECONDS):
            if only_instead_of and builds.current_name(self.folder) not in only_instead_of:
                return
            try:
                build = Build.create(self.folder)
                try:
                    self._updater(build).reconcile(TOP_FOLDERS)
                    build.catalog.query("UPDATE state SET swept = ?", time.time())
                finally:
                    build.close()
                build.publish()
            except INDEX_FAULTS as error:
                raise self._beyond_repair(error) from error
            finally:
                builds.remove_unused(self.folder)

    def _open(self, name: str | None) -> Build:
        if name is None:
            raise Bm25Error("there is no index yet")
        if self._build is None or self._build.folder.name != name:
            self.close()
            self._build = Build(self.folder / name)
        return self._build

    def _refresh(
        self, build: Build, stale: list[str], scan_files: bool | None, *, patient: bool = False
    ) -> bool:
        """Take in whatever changed. Return False if a busy writer kept us from it."""
        may_sweep = scan_files is None and not self._left_stale
        is_sweep = may_sweep and self._is_large(build) and self._sweep_is_due(build)
        if scan_files is None:
            scan_files = is_sweep or not self._is_large(build)
        folders = self._changed_folders(build, scan_files)
        commit = build.bm25.last_commit()
        if commit.deleted > max(_DELETED_PASSAGES, commit.passages * _DELETED_SHARE):
            raise Bm25Error("too many deleted passages")
        if not (folders or stale or is_sweep) and commit.generation == build.catalog.generation:
            return True
        try:
            with locked(self._lock, _PATIENT_WAIT_SECONDS if patient else _READER_WAIT_SECONDS):
                if build.bm25.last_commit().generation != build.catalog.generation:
                    raise Bm25Error("a writer died between its two commits")
                # Most often it was a writer's own change, which that writer has indexed by now.
                if folders := self._changed_folders(build, scan_files, among=folders):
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
            checksum, subfolders, _ = lookahead.survey(location) or (None, [], 0)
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

    def _beyond_repair(self, error: Exception) -> StorageError:
        return StorageError(
            f"cannot keep an index in {self.folder} ({error}); check the free space and permissions there. "
            "The memories themselves are safe"
        )
