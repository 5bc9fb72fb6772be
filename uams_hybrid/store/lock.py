"""A lock between processes, which the system releases when its holder dies.

The kit locks the same way and keeps its lock files for ever, so we neither truncate nor remove one.
"""

from __future__ import annotations

import _thread
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError
from uams_hybrid.store.files import make_folder, open_no_follow, writing

WRITE_LOCK = "write.lock"

_POLL_SECONDS = 0.005
_MOST_WAITERS = 32  # a waiting thread cannot be cancelled, and the holder may hang


class _HeldByThread(_thread._local):  # `threading.local`, whose module a hook need not import
    def __init__(self) -> None:
        self.paths: set[Path] = set()


_held = _HeldByThread()

if sys.platform == "win32":
    import msvcrt

    _EXCLUSIVE = 2

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _lock(descriptor: int) -> None:
        """Wait for the same first byte. `msvcrt.locking` would only look once a second."""
        import ctypes

        handle, overlapped = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), (ctypes.c_uint64 * 4)()
        if not ctypes.windll.kernel32.LockFileEx(handle, _EXCLUSIVE, 0, 1, 0, overlapped):
            raise ctypes.WinError()
else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def is_held(path: Path) -> bool:
    """Tell whether this thread holds the lock at `path`."""
    return path in _held.paths


def holds_a_write_lock() -> bool:
    """Tell whether this thread keeps the writers of some root waiting."""
    return any(path.name == WRITE_LOCK for path in _held.paths)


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
        with writing(path):
            if not (_try_lock(descriptor) or (wait_seconds > 0 and _wait_for_lock(descriptor, wait_seconds))):
                raise LockTimeoutError(
                    f"another process has held {path} for {wait_seconds:g} s; try again when it is done"
                )
        _held.paths.add(path)
        yield
    finally:
        _held.paths.discard(path)
        os.close(descriptor)


def _wait_for_lock(descriptor: int, seconds: float) -> bool:
    """Wait in the system's queue, since polling starves some waiters. A thread adds the time-out."""
    import threading

    deadline, has_lock = time.monotonic() + seconds, threading.Event()

    def wait_in_line(duplicate: int) -> None:
        # The lock belongs to both descriptors, and ends when both are closed.
        with suppress(OSError):
            _lock(duplicate)
            has_lock.set()
        os.close(duplicate)

    if sum(thread.name == __name__ for thread in threading.enumerate()) < _MOST_WAITERS:
        waiter = threading.Thread(target=wait_in_line, name=__name__, args=(os.dup(descriptor),), daemon=True)
        waiter.start()
        waiter.join(seconds)
        if waiter.is_alive() or has_lock.is_set():
            return has_lock.is_set()
    while time.monotonic() < deadline:
        if _try_lock(descriptor):
            return True
        time.sleep(_POLL_SECONDS)
    return False
