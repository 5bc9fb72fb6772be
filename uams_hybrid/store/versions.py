"""The earlier versions of a memory that git holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.errors import StorageError
from uams_hybrid.store import git
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.conversations import ERASED
from uams_hybrid.store.entries import OpenFile, parse_file
from uams_hybrid.store.places import LIVE_FOLDERS

_MAX_COMMITS = 200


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


def versions_of(root: Path, entry_id: str, present: Entry | None) -> list[Version]:
    """Return the committed versions of the memories whose ids start with `entry_id`, newest first.

    Those of a turn from before some of its words were erased are left out.
    """
    if not (
        git.is_repository(root) and git.run(root, "rev-parse", "-q", "--verify", "HEAD", may_say_no=True)
    ):
        return []
    # A file that has been renamed or deleted is found by the id in it.
    paths = {path for _, _, path in _changes(root, ["HEAD"], f"-S{entry_id}", LIVE_FOLDERS)}
    paths |= {Path(present.path).relative_to(root).as_posix()} if present else set()
    found: list[Version] = []
    latest = [f"--max-count={_MAX_COMMITS}", "HEAD"]
    for commit, when, path in _changes(root, latest, "--diff-filter=AM", sorted(paths)):
        data = git.run(root, "cat-file", "blob", f"{commit}:{path}")
        for entry, _ in parse_file(path, data, when).memories:
            if entry.entry_id.startswith(entry_id):
                version = Version(commit, when, entry, OpenFile(path, data))
                # Of commits that left the memory as it was, the earliest is the one that made it so.
                if found and found[-1].content == version.content:
                    found.pop()
                found.append(version)
    cuts = max((one.body.count(ERASED) for one in (present, *(one.entry for one in found)) if one), default=0)
    return [one for one in found if not one.file.turns or one.entry.body.count(ERASED) == cuts]


def is_in_history(root: Path, entry_id: str, path: str | None) -> bool:
    """Tell whether any git repository that the root lies in has ever held this memory."""
    if checkout_of(root) is None:
        return False
    with suppress(StorageError):
        every = ["--all", "--reflog"]
        by_path = path and git.run(root, "rev-list", "--max-count=1", *every, "--", path)
        return bool(by_path or _changes(root, every, f"-S{entry_id}", LIVE_FOLDERS))
    return True  # git could not be asked, so assume the worst


def _changes(
    root: Path, commits: Sequence[str], choice: str, paths: Sequence[str]
) -> list[tuple[str, datetime, str]]:
    """Return (commit, time, path) for each changed file. `git log` would vary with the user's settings."""
    listed = git.run(root, "rev-list", "--timestamp", *commits, "--", *paths).decode() if paths else ""
    times = {commit: int(seconds) for seconds, commit in map(str.split, listed.splitlines())}
    if not times:
        return []
    options = ("--stdin", "--root", "-r", "--no-renames", "--name-only", "-z", choice)
    feed = "".join(f"{commit}\n" for commit in times).encode()
    changes, commit = [], ""
    for name in map(os.fsdecode, git.run(root, "diff-tree", *options, "--", *paths, feed=feed).split(b"\0")):
        if name in times:
            commit = name
        elif name:
            changes.append((commit, datetime.fromtimestamp(times[commit], UTC), name))
    return changes
