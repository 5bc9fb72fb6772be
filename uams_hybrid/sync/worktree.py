"""The shared files of the root as they are now, and whether a path may be written. No link is followed."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import NamedTuple

from uams_hybrid.store import files, kit, scan
from uams_hybrid.sync import paths
from uams_hybrid.sync.repository import Changes, Repository, Tree


class Snapshot(NamedTuple):
    tree: Tree
    unseen: dict[str, str]  # files and folders that were passed over, and why

    def overlooks(self, path: str) -> bool:
        return bool(self.unseen) and any(place in self.unseen for place in (path, *folders_of(path)))


def folders_of(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


class Worktree:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root
        self._notes = repository.folder / "uams" / "seen.json"
        # Path -> fingerprint and content, so that a file that has not changed is not read again.
        self._seen = kit.read_json(self._notes)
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
                    waiting += filter(_is_of_interest, (f"{path}/{n}" for n in os.listdir(self._root / path)))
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

    def keep_notes(self, synced: Tree) -> None:
        notes = {path: self._seen[path] for path in sorted(synced) if path in self._seen}
        files.write_if_changed(self._notes, json.dumps(notes).encode())

    def blocked(self, now: Snapshot, changes: Changes) -> set[str]:
        """Return the paths that cannot be changed, since something that we do not manage is in the way."""
        new = sorted(path for path, content in changes.items() if content and path not in now.tree)
        in_the_way = {
            folder
            for folder in {folder for path in new for folder in folders_of(path)}
            if changes.get(folder) or self._is_no_folder(folder)
        }
        found = {path for path in changes if now.overlooks(path)}
        found |= {
            path
            for path in new
            if os.path.lexists(self._root / path) or not in_the_way.isdisjoint(folders_of(path))
        }
        if os.path.exists(self._root / ".GIT"):  # the disk ignores case
            first = {path.casefold(): path for path in reversed(new)}
            found |= set(new) - set(first.values())
        return found

    def is_as_in(self, tree: Tree, wanted: Iterable[str]) -> bool:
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


def _is_of_interest(path: str) -> bool:
    if paths.is_in_shared_folder(path):
        return not paths.is_hidden(path)
    return path in paths.FOLDERS or path in paths.FILES
