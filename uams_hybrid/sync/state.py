"""How far this root has got with its remote, kept so that a sync may be killed at any moment.

A merge needs to know which version of the remote each file descends from. New contents are first written
beside the journal and then renamed into place, so whichever is still there has not been applied.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from uams_hybrid.store import files, root
from uams_hybrid.sync.repository import Changes, Repository, Tree

_SENT_KEPT = 5
_LASTING = ("memory/global/entries", "memory/projects")  # folders that stay when they are empty


class State:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root
        self._path = repository.folder / "uams" / "state.json"
        self._staging = self._path.with_name("staging")
        stored = root.read_json(self._path)
        self.base: str | None = stored.get("base")  # the last commit of the remote that was taken in
        self.exceptions: Changes = stored.get("exceptions", {})  # files that descend from another version
        self.sent: list[str] = stored.get("sent", [])  # commits that may have reached the remote
        self.must_erase: bool = stored.get("mustErase", False)  # the indexes hold text that was erased
        self.remote: str | None = stored.get("remote")  # the one that the next two are about
        self.sessions: bool | None = stored.get(
            "sessions"
        )  # whether raw sessions are sent; None if undecided
        self.restrictions: list[str] = stored.get(
            "restrictions", []
        )  # the exclusions that the remote has had
        # For each path being changed: whether it is removed, and the remote's version.
        self._journal: list[tuple[str, bool, str | None]] = stored.get("journal", [])

    def save(self) -> None:
        stored = {
            "base": self.base,
            "exceptions": self.exceptions,
            "sent": self.sent[-_SENT_KEPT:],
            "mustErase": self.must_erase,
            "remote": self.remote,
            "sessions": self.sessions,
            "restrictions": self.restrictions,
            "journal": self._journal,
        }
        files.write_if_changed(self._path, json.dumps(stored).encode())

    def recover(self) -> None:
        """Account for the part of a merge that a killed sync had applied."""
        if self._journal:
            for number, (path, is_removal, theirs) in enumerate(self._journal):
                if not os.path.lexists(self._root / path if is_removal else self._staging / str(number)):
                    self.exceptions[path] = theirs
            self._journal = []
            self.save()
        shutil.rmtree(self._staging, ignore_errors=True)

    def stage(self, changes: list[tuple[str, str | None]], times: Mapping[str, float]) -> None:
        """Write the new contents out of sight, each with its modification time if `times` has one."""
        shutil.rmtree(self._staging, ignore_errors=True)
        files.write_files(
            {
                self._staging / str(number): self._repository.read(content)
                for number, (_, content) in enumerate(changes)
                if content
            }
        )
        for number, (_, content) in enumerate(changes):
            if content and content in times:
                with suppress(OSError):
                    os.utime(self._staging / str(number), (times[content], times[content]))

    def apply(self, changes: list[tuple[str, str | None]], theirs: Tree) -> None:
        """Put what was staged in place, in its order. The caller holds the write lock, then calls `reach`."""
        self._journal = [(path, content is None, theirs.get(path)) for path, content in changes]
        self.save()
        folders = {(self._root / path).parent for path, content in changes if content}
        for folder in folders:
            files.make_folder(folder)
        for number, (path, content) in enumerate(changes):
            if content:
                _replace(self._staging / str(number), self._root / path)
        # What a removed file held may live on in a new one, which must be on disk first.
        for folder in folders:
            files.sync_folder(folder)
        removed = [path for path, content in changes if content is None]
        files.remove([self._root / path for path in removed])
        for emptied in {Path(path).parent for path in removed}:
            self._prune(emptied)

    def reach(self, commit: str | None, exceptions: Changes) -> None:
        self.base, self.exceptions, self._journal = commit, exceptions, []
        self.save()

    def _prune(self, folder: Path) -> None:
        with suppress(OSError):
            while len(folder.parts) > 1 and folder.as_posix() not in _LASTING:
                os.rmdir(self._root / folder)
                folder = folder.parent


def _replace(staged: Path, target: Path) -> None:
    with files.writing(target):
        with suppress(FileNotFoundError):
            os.chmod(staged, os.stat(target).st_mode & 0o777)
        files.when_free(os.replace, staged, target)
