"""The lock files that a killed git leaves behind. Git never removes them, and refuses to go on."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 3.0  # editors and other tools take a lock for a moment, without running git
_ABANDONED_SECONDS = 600.0  # where we cannot see whether a git still runs
_PROCESSES = Path("/proc")


def lock_files(root: Path) -> list[Path]:
    return [*root.glob(".git/*.lock"), *root.glob(".git/refs/**/*.lock")]


def clear_stale(root: Path) -> bool:
    """Wait a moment for each lock, and remove it if its git is gone. Tell whether any went, either way."""
    locks = lock_files(root)
    for path in locks:
        with suppress(OSError):
            found = path.stat()
            deadline = min(found.st_mtime, time.time()) + _GRACE_SECONDS
            while time.time() < deadline and path.exists():
                time.sleep(0.02)
            if _is_stale(root, found) and path.stat().st_mtime_ns == found.st_mtime_ns:
                path.unlink()
    return not all(map(os.path.exists, locks))


def _is_stale(root: Path, lock: os.stat_result) -> bool:
    own = _PROCESSES / "self"
    can_see = (own / "cwd").exists()
    if can_see and any(_is_git_in(process, root.resolve()) for process in _PROCESSES.glob("[0-9]*")):
        return False  # such as a `git commit` that waits for its message
    is_ours = can_see and lock.st_uid == own.stat().st_uid
    return is_ours or time.time() - lock.st_mtime > _ABANDONED_SECONDS


def _is_git_in(process: Path, root: Path) -> bool:
    with suppress(OSError):
        if (process / "comm").read_bytes().startswith(b"git"):
            is_named = os.fsencode(root) in (process / "cmdline").read_bytes()
            return is_named or (process / "cwd").readlink().is_relative_to(root)
    return False
