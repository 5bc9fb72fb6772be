"""Running the library's work for many callers, one at a time unless one of them is slow.

Threads that scan files and take the write lock side by side mostly wait for each other, and for Python's own
lock. Taking turns answers several times as many requests, and in the order in which they came.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")

# Past this, work is waiting for a model or another process, or is just long, and the next goes on beside it.
_TURN_SECONDS = 0.5
_READERS, _WRITERS = 12, 4


class _Lane:
    def __init__(self, width: int) -> None:
        self._width = width
        self._threads = ThreadPoolExecutor(width)
        self._running: list[Future[Any]] = []

    def take_turn(self, work: Callable[[], None]) -> None:
        self._running = [other for other in self._running if not other.done()] + [self._threads.submit(work)]
        # Work that cannot start yet holds up nobody in the other lane.
        if len(self._running) <= self._width:
            wait(self._running[-1:], _TURN_SECONDS)


class Scheduler:
    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1)
        # Apart, so that writers who wait for the lock cannot use up the readers' threads.
        self._readers, self._writers = _Lane(_READERS), _Lane(_WRITERS)

    def submit(self, function: Callable[[], T], *, writes: bool) -> Future[T]:
        outcome: Future[T] = Future()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function())
                except BaseException as error:
                    outcome.set_exception(error)

        self._queue.submit((self._writers if writes else self._readers).take_turn, work)
        return outcome
