"""Running the library's work for many callers, in three lanes: quick reads, other reads, and writes.

No lane waits for another. Within one, work takes turns unless it is slow, since threads that run side by side
mostly wait for each other. Common reads go to worker processes, and waiting writes share a commit.
"""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from uams_hybrid.memory import Memory
from uams_hybrid.server.workers import Job, Worker, Workers

T = TypeVar("T")

# Past this, work is waiting for a model or another process, or is just long, and the next goes on beside it.
_TURN_SECONDS = 0.5
_READERS, _WRITERS = 12, 4  # threads
_MOST_WORKERS = 8
_CROWD = 2  # requests that wait behind the one whose turn it is
_COMMIT_SECONDS = 1.0  # for so long, further writes may join one that holds the lock


class Lane:
    def __init__(self, memory: Memory, threads: int, workers: int = 0, *, only_reads: bool = True) -> None:
        self._context = memory.context
        self._only_reads = only_reads
        self._queue = ThreadPoolExecutor(1)
        self._threads = ThreadPoolExecutor(threads)
        self._workers = Workers(memory, workers)
        self._waiting: deque[Callable[[], None]] = deque()

    def submit(self, function: Callable[[], T], job: Job | None = None) -> Future[T]:
        """Run `function` in its turn. A worker may run `job` in its place."""
        outcome: Future[T] = Future()
        # A write may read what it has just changed, so no earlier look at the files will do for it.
        asked = time.monotonic() if self._only_reads else float("inf")

        def work(worker: Worker | None) -> None:
            # Nobody has been told yet that these are saved.
            answer, overlooked = None, frozenset(self._context.unindexed if self._only_reads else ())
            if worker:
                try:
                    answer = worker.ask((job, asked, overlooked))
                finally:
                    self._workers.release(worker)
            if outcome.set_running_or_notify_cancel():
                with self._context.answering(asked, overlooked):
                    _attempt(function if answer is None else lambda: answer)(outcome)

        def take_turn() -> None:
            is_crowded = len(self._waiting) >= _CROWD
            worker = self._workers.take(_TURN_SECONDS, is_crowded=is_crowded) if job else None
            running = self._threads.submit(work, worker)
            if not worker:
                wait([running], _TURN_SECONDS)

        self._waiting.append(take_turn)
        self._queue.submit(lambda: self._waiting.popleft()())
        return outcome


class Scheduler:
    def __init__(self, memory: Memory, cores: int | None = None) -> None:
        cores = cores or _usable_cores()
        workers = min(cores, _MOST_WORKERS) if cores > 1 else 0
        self.quick = Lane(memory, _READERS, workers)
        self.slow = Lane(memory, _READERS, workers // 2)
        self.writes = Lane(memory, _WRITERS, only_reads=False)
        self._context = memory.context
        self._unwritten: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def submit_entry(self, write: Callable[[], T]) -> Future[T]:
        """Run a `Memory.write`, together with any others that are waiting by its turn."""
        outcome: Future[T] = Future()
        self._unwritten.append((write, outcome))
        self.writes.submit(partial(self._write_together, outcome))
        return outcome

    def _write_together(self, own: Future[Any]) -> None:
        def is_waiting() -> bool:
            return not (own.running() or own.done())

        # The turn of a write that has joined an earlier one would let later writes pass all other changes.
        if not is_waiting():
            return
        done: list[Callable[[], None]] = []
        until = math.inf
        try:
            with self._context.sharing_commit(), suppress(IndexError):
                while is_waiting() or time.monotonic() < until:
                    write, outcome = self._unwritten.popleft()
                    if outcome.set_running_or_notify_cancel():
                        done.append(partial(_attempt(write), outcome))
                    until = min(until, time.monotonic() + _COMMIT_SECONDS)
        finally:
            for tell in done:
                tell()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _attempt(function: Callable[[], T]) -> Callable[[Future[T]], None]:
    """Run `function`, and return what hands its result or its error to a future."""
    try:
        return partial(Future.set_result, result=function())
    except BaseException as error:
        return partial(Future.set_exception, exception=error)
