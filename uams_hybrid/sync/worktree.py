"""The root's shared files on disk: reading them, and replacing them so that a kill loses nothing."""

from __future__ import annotations

import json
import os
import shutil
import stat
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store import files, scan
from uams_hybrid.sync import paths
from uams_hybrid.sync.repository import Changes, Repository, Tree

_SENT_KEPT = 5
_LASTING = ("memory/global/entries", "memory/projects")  # folders that stay when they are empty


class Snapshot(NamedTuple):
    tree: Tree
    unseen: dict[str, str]  # files and folders that were passed over, and why

    def overlooks(self, path: str) -> bool:
        return bool(self.unseen) and any(place in self.unseen for place in (path, *_folders_of(path)))


class Worktree:
    """Reads the shared files as they are now. No link is followed."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root
        self._cache = repository.folder / "uams" / "seen.json"
        # Path -> fingerprint and content, so that a file that has not changed is not read again.
        self._seen = files.read_json(self._cache)
        self._held: set[str] = set()

    def snapshot(self, in_git: Container[str]) -> Snapshot:
        """Look at every shared file. Contents that are not `in_git` are held by the repository object."""
        found = Snapshot({}, {})
        waiting = sorted({path.partition("/")[0] for path in (*paths.FOLDERS, *paths.FILES)})
        while waiting:
            path = waiting.pop()
            try:
                status = os.lstat(f"{self._root}/{path}")
                if stat.S_ISDIR(status.st_mode):
                    inside = (f"{path}/{name}" for name in os.listdir(self._root / path))
                    waiting += filter(paths.is_in_shared_place, inside)
                elif not stat.S_ISREG(status.st_mode):
                    found.unseen[path] = "is a link or a special file"
                elif status.st_size > scan.MAX_FILE_BYTES:
                    found.unseen[path] = f"is over {scan.MAX_FILE_BYTES >> 20} MB"
                elif not paths.is_shared(path):
                    found.unseen[path] = "is named like a key, or in a way that other systems refuse"
                else:
                    found.tree[path] = self._content(path, scan.fingerprint(status), in_git)
            except FileNotFoundError:
                continue
            except OSError as error:
                found.unseen[path] = f"cannot be read ({error.strerror})"
        return found

    def save_cache(self, synced: Tree) -> None:
        known = {path: self._seen[path] for path in sorted(synced) if path in self._seen}
        files.write_if_changed(self._cache, json.dumps(known).encode())

    def blocked(self, now: Snapshot, changes: Changes) -> set[str]:
        """Return the paths that cannot be changed, since something that we do not manage is in the way."""
        new = sorted(path for path, content in changes.items() if content and path not in now.tree)
        in_the_way = {
            folder
            for folder in {folder for path in new for folder in _folders_of(path)}
            if changes.get(folder) or self._is_no_folder(folder)
        }
        found = {path for path in changes if now.overlooks(path)}
        found |= {
            path
            for path in new
            if os.path.lexists(self._root / path) or not in_the_way.isdisjoint(_folders_of(path))
        }
        if os.path.exists(self._root / ".GIT"):  # the disk ignores case
            first = {path.casefold(): path for path in reversed(new)}
            found |= set(new) - set(first.values())
        return found

    def matches(self, tree: Tree, wanted: Iterable[str]) -> bool:
        """Tell whether these files are still as `tree` has them."""
        for path in wanted:
            content = None
            with suppress(OSError):
                content = self._repository.id_of((self._root / path).read_bytes())
            if content != tree.get(path):
                return False
        return True

    def _is_no_folder(self, path: str) -> bool:
        try:
            return not stat.S_ISDIR(os.lstat(self._root / path).st_mode)
        except OSError:
            return False

    def _content(self, path: str, fingerprint: int, in_git: Container[str]) -> str:
        match self._seen.get(path):
            case [seen, str(content)] if seen == fingerprint and (content in in_git or content in self._held):
                return content
        file = scan.read_file(f"{self._root}/{path}")
        content = self._repository.id_of(file.data)
        if content not in in_git:
            self._held.add(self._repository.hold(file.data))
        self._seen[path] = [file.fingerprint, content]
        return content


class SyncState:
    """How far this root has got with its remote, kept so that a sync may be killed at any moment.

    A merge must know which version of the remote each file descends from. New contents are first written
    beside the journal and then renamed into place, so whichever is still there has not been applied.
    """

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root
        self._path = repository.folder / "uams" / "state.json"
        self._staging = self._path.with_name("staging")
        stored = files.read_json(self._path)
        self.base: str | None = stored.get("base")  # the last commit of the remote that was taken in
        self.overrides: Changes = stored.get("exceptions", {})  # files that descend from another version
        self.sent: list[str] = stored.get("sent", [])  # commits that may have reached the remote
        self.must_erase: bool = stored.get("mustErase", False)  # the indexes hold text that was erased
        self.remote: str | None = stored.get("remote")  # the one that the next two are about
        self.sessions: bool | None = stored.get("sessions")  # whether raw ones are sent; None if undecided
        self.restrictions: list[str] = stored.get("restrictions", [])  # the exclusions that it has had
        # For each path being changed: whether it is removed, and the remote's version.
        self._journal: list[tuple[str, bool, str | None]] = stored.get("journal", [])

    def save(self) -> None:
        stored = {
            "base": self.base,
            "exceptions": self.overrides,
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
                    self.overrides[path] = theirs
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

    def size_of(self, number: int) -> int:
        """Return the bytes of a staged change: its new content, or else those of the file that it removes."""
        path, is_removal, _ = self._journal[number]
        with suppress(OSError):
            return os.stat(self._root / path if is_removal else self._staging / str(number)).st_size
        return 0

    def begin(self, changes: list[tuple[str, str | None]], theirs: Tree) -> None:
        """Journal the changes that were staged. `set_base` ends that, or `recover` if some were not made."""
        self._journal = [(path, content is None, theirs.get(path)) for path, content in changes]
        self.save()

    def apply(self, changes: list[tuple[str, str | None]], first: int) -> None:
        """Put in place a run of the staged changes, from the number `first`. The caller holds the lock."""
        folders = {(self._root / path).parent for path, content in changes if content}
        for folder in folders:
            files.make_folder(folder)
        for number, (path, content) in enumerate(changes, first):
            if content:
                _replace(self._staging / str(number), self._root / path)
        # What a removed file held may live on in a new one, which must be on disk first.
        for folder in folders:
            files.sync_folder(folder)
        removed = [path for path, content in changes if content is None]
        files.remove([self._root / path for path in removed])
        for emptied in {Path(path).parent for path in removed}:
            self._prune(emptied)

    def set_base(self, commit: str | None, overrides: Changes) -> None:
        self.base, self.overrides, self._journal = commit, overrides, []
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
        files.retry_while_open(os.replace, staged, target)


def _folders_of(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]
