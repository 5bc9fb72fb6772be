"""The versions of a memory that git holds."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.errors import StorageError
from uams_hybrid.store import git
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.documents import read_document
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.trash import HOMES

_MOST_COMMITS = 200


class Version(NamedTuple):
    commit: str
    time: datetime
    entry: Entry
    file: OpenFile

    @property
    def content(self) -> bytes | str:
        return own_content(self.file, self.entry.entry_id)


def own_content(file: OpenFile, entry_id: str) -> bytes | str:
    """Return the part of a file that is this memory's: a turn's text, or all the bytes."""
    return file.turn_text(entry_id) if entry_id in file.turns else file.data


def versions(root: Path, entry_id: str, present_path: str | None) -> list[Version]:
    """Return the committed versions of the memories whose ids start with `entry_id`, newest first."""
    if not git.is_repository(root) or not git.run(root, "rev-list", "--max-count=1", "--all"):
        return []
    # A file that has been renamed or deleted is found by the id in it.
    named = git.run(
        root, "log", f"-S{entry_id}", "--no-renames", "--name-only", "-z", "--format=", "--", *HOMES
    )
    paths = {os.fsdecode(path.strip(b"\n")) for path in named.split(b"\0")} | {present_path}
    found: list[Version] = []
    for commit, time, path in _changes(root, sorted(filter(None, paths))):
        data = git.run(root, "cat-file", "blob", f"{commit}:{path}")
        for entry, _ in read_document(path, data, time).memories:
            if entry.entry_id.startswith(entry_id):
                version = Version(commit, time, entry, OpenFile(path, data))
                # Of commits that left the memory as it was, the earliest is the one that made it so.
                if found and found[-1].content == version.content:
                    found.pop()
                found.append(version)
    return found


def is_in_history(root: Path, entry_id: str, path: str | None) -> bool:
    """Tell whether any git repository that the root lies in has ever held this memory."""
    if checkout_of(root) is None:
        return False
    with suppress(StorageError):
        latest = ("log", "--all", "--reflog", "--max-count=1", "--format=%h")
        by_id = git.run(root, *latest, f"-S{entry_id}", "--", *HOMES)
        return bool(by_id or (path and git.run(root, *latest, "--", path)))
    return True  # git could not be asked, so assume the worse


def _changes(root: Path, paths: list[str]) -> list[tuple[str, datetime, str]]:
    if not paths:
        return []
    options = (f"--max-count={_MOST_COMMITS}", "--no-renames", "--diff-filter=AM", "--name-only", "-z")
    changes = []
    for block in git.run(root, "log", *options, "--format=%x01%H %cI", "--", *paths).split(b"\x01")[1:]:
        heading, *names = (os.fsdecode(part.strip(b"\n")) for part in block.split(b"\0"))
        commit, time = heading.split()
        changes += [(commit, datetime.fromisoformat(time), name) for name in names if name]
    return changes
