"""A lock between processes, which the system releases when its holder dies.

The kit locks the same way and keeps its lock files for ever, so we neither truncate nor remove one.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.store.files import make_folder, open_no_follow, writing

_POLL_SECONDS = 0.005

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _wait(descriptor: int, seconds: float) -> None:
        time.sleep(_POLL_SECONDS)
else:
    import fcntl

    # A waiting thread cannot be cancelled, so their number is capped in case the holder hangs.
    _waiter_slots = threading.BoundedSemaphore(32)

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _wait(descriptor: int, seconds: float) -> None:
        """Wait in the system's queue, since polling starves some waiters. A thread adds the time-out."""

        def wait_in_line(duplicate: int) -> None:
            # The lock belongs to both descriptors, and ends when both are closed.
            with suppress(OSError):
                fcntl.flock(duplicate, fcntl.LOCK_EX)
            os.close(duplicate)
            _waiter_slots.release()

        if not _waiter_slots.acquire(blocking=False):
            time.sleep(_POLL_SECONDS)
            return
        waiter = threading.Thread(target=wait_in_line, args=(os.dup(descriptor),), daemon=True)
        waiter.start()
        waiter.join(seconds)


class _HeldByThread(threading.local):
    def __init__(self) -> None:
        self.paths: set[Path] = set()


_held = _HeldByThread()


def is_held(path: Path) -> bool:
    """Tell whether this thread holds the lock at `path`."""
    return path in _held.paths


@contextmanager
def locked(path: Path, wait_seconds: float) -> Iterator[None]:
    """Hold the lock at `path`. A thread that holds it already may take it again."""
    if is_held(path):
        yield
        return
    make_folder(path.parent)
    with writing(path.parent):
        descriptor = open_no_follow(path, os.O_RDWR | os.O_CREAT)
    try:
        deadline = time.monotonic() + wait_seconds
        with writing(path):
            while not _try_lock(descriptor):
                if (left := deadline - time.monotonic()) <= 0:
                    raise LockTimeoutError(
                        f"another process has held {path} for {wait_seconds:g} s; try again when it is done"
                    )
                _wait(descriptor, left)
        _held.paths.add(path)
        yield
    finally:
        _held.paths.discard(path)
        os.close(descriptor)
