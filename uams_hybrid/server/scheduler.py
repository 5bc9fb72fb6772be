"""Running the library's work for many callers, in three lanes: quick reads, other reads, and writes.

No lane waits for another. Within one, work takes turns unless it is slow, since threads that run side by side
mostly wait for each other. Waiting writes share a commit.

One Python process uses only one core, so common reads go to worker processes. A worker is started only while
requests wait for each other, and ends when its input does, so also when the server is killed. Whatever it
fails at, the server does again itself.
"""

from __future__ import annotations

import gc
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from queue import LifoQueue
from typing import Any, TypeVar

from uams_hybrid.errors import UamsError
from uams_hybrid.memory import Memory, new_context

T = TypeVar("T")
Job = Callable[[Memory], Any]  # for a worker it is pickled, and so is its result, which is never None

# Past this, work is waiting for a model or another process, or is just long, and the next goes on beside it.
_TURN_SECONDS = 0.5
_READERS, _WRITERS = 12, 4  # threads
_MOST_WORKERS = 8
_CROWD = 2  # requests that wait behind the one whose turn it is
_COMMIT_SECONDS = 1.0  # for so long, further writes may join one that holds the lock
# A commit costs as much as several writes, and makes each reader open the index anew.
_GATHER_SECONDS = 0.3  # so a crowded server waits this long for more writes to share it
_IDLE_SECONDS = 600.0  # after which a worker is ended
_PAUSE_SECONDS = 60.0  # after one that failed to start


class Lane:
    def __init__(self, memory: Memory, workers: Workers | None, *, is_slow: bool = False) -> None:
        """The lane of writes has no `workers`."""
        self._context = memory.context
        self._workers = workers
        self._is_slow = is_slow
        self._queue = ThreadPoolExecutor(1)
        # Each thread has an open index with its caches, so the one that was used last is used next.
        self._threads: LifoQueue[ThreadPoolExecutor] = LifoQueue()
        for _ in range(_READERS if workers else _WRITERS):
            self._threads.put(ThreadPoolExecutor(1))
        self._waiting: deque[Callable[[], None]] = deque()

    @property
    def is_crowded(self) -> bool:
        return len(self._waiting) >= _CROWD

    def submit(self, function: Callable[[], T], job: Job | None = None) -> Future[T]:
        """Run `function` in its turn. A worker may run `job` in its place."""
        outcome: Future[T] = Future()
        # A write may read what it has just changed, so no earlier look at the files will do for it.
        asked = time.monotonic() if self._workers else float("inf")

        def work(thread: ThreadPoolExecutor, worker: Worker | None) -> None:
            # Nobody has been told yet that these are saved.
            answer, overlooked = None, frozenset(self._context.unindexed if self._workers else ())
            try:
                if self._workers and worker:
                    answer = self._workers.ask(worker, (job, asked, overlooked))
                if outcome.set_running_or_notify_cancel():
                    with self._context.answering(asked, overlooked):
                        _attempt(function if answer is None else lambda: answer)(outcome)
            finally:
                self._threads.put(thread)

        def take_turn() -> None:
            thread, worker = self._threads.get(), None
            if self._workers and job:
                worker = self._workers.take(_TURN_SECONDS, is_crowded=self.is_crowded, is_slow=self._is_slow)
            running = thread.submit(work, thread, worker)
            if not worker:
                wait([running], _TURN_SECONDS)

        def pass_on_fault(turn: Future[None]) -> None:
            """As when no thread can be started. Otherwise its caller would wait for ever."""
            if fault := turn.exception():
                outcome.set_exception(fault)

        self._waiting.append(take_turn)
        turn = self._queue.submit(lambda: self._waiting.popleft()())
        turn.add_done_callback(pass_on_fault)
        return outcome


class Scheduler:
    def __init__(self, memory: Memory, cores: int | None = None) -> None:
        cores = cores or _usable_cores()
        self.workers = Workers(memory, min(cores, _MOST_WORKERS) if cores > 1 else 0)
        self.quick = Lane(memory, self.workers)
        self.slow = Lane(memory, self.workers, is_slow=True)
        self.writes = Lane(memory, None)
        self._context = memory.context
        self._unwritten: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._committer = ThreadPoolExecutor(1)

    def submit_entry(self, write: Callable[[], T]) -> Future[T]:
        """Run a `Memory.write`, together with any others that are waiting by its turn."""
        outcome: Future[T] = Future()
        self._unwritten.append((write, outcome))
        self._committer.submit(self._take_turn)
        return outcome

    def _take_turn(self) -> None:
        """All waiting entries have one place in the lane, so a claim waits for one commit at most."""
        if self._unwritten:
            time.sleep(_GATHER_SECONDS if self.quick.is_crowded else 0)
            self.writes.submit(self._write_together).result()

    def _write_together(self) -> None:
        done: list[Callable[[], None]] = []
        until = math.inf
        try:
            with self._context.sharing_commit():
                while self._unwritten and time.monotonic() < until:
                    write, outcome = self._unwritten.popleft()
                    if outcome.set_running_or_notify_cancel():
                        done.append(partial(_attempt(write), outcome))
                    until = min(until, time.monotonic() + _COMMIT_SECONDS)
        finally:
            for tell in done:
                tell()


class Worker:
    def __init__(self) -> None:
        self.last_used = time.monotonic()
        self.is_alive = True
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server, which first finishes the requests in hand
        )

    def ask(self, message: object) -> Any:
        """Return the answer, or None if there is none."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            return None
        finally:
            self.last_used = time.monotonic()

    def stop(self) -> None:
        self.is_alive = False
        self._process.kill()
        self._process.communicate()


class Workers:
    def __init__(self, memory: Memory, most: int) -> None:
        context = memory.context
        # With the settings that the server started with.
        self._setup = context.root, context.identity, context.read_only
        self._most = most
        self._count = 0
        self._idle: list[Worker] = []  # the longest unused first
        self._at_slow_work: set[Worker] = set()
        self._no_start_until = 0.0
        self._changed = threading.Condition()

    def take(self, seconds: float, *, is_crowded: bool, is_slow: bool = False) -> Worker | None:
        """Return an idle worker, waiting that long for a busy one. `ask` hands it back.

        Slow work gets half of the workers at most, and quick work never waits for those.
        """

        def is_free() -> bool:
            return bool(self._idle) and not (is_slow and len(self._at_slow_work) >= self._most // 2)

        def is_in_vain() -> bool:
            return self._count == (0 if is_slow else len(self._at_slow_work))

        with self._changed:
            now = time.monotonic()
            while self._idle and now - self._idle[0].last_used > _IDLE_SECONDS:
                self._idle.pop(0).stop()
                self._count -= 1
            if is_crowded and not self._idle and self._count < self._most and now > self._no_start_until:
                self._no_start_until = now + _PAUSE_SECONDS
                threading.Thread(target=self._start, daemon=True).start()
            self._changed.wait_for(lambda: is_free() or is_in_vain(), seconds)
            if not is_free():
                return None
            if is_slow:
                self._at_slow_work.add(self._idle[-1])
                self._changed.notify_all()
            return self._idle.pop()

    def ask(self, worker: Worker, message: object) -> Any:
        try:
            return worker.ask(message)
        finally:
            self._release(worker)

    def _release(self, worker: Worker) -> None:
        with self._changed:
            self._at_slow_work.discard(worker)
            if worker.is_alive:
                self._idle.append(worker)
            else:
                self._count -= 1
            self._changed.notify_all()

    def _start(self) -> None:
        with suppress(OSError):
            worker = Worker()
            if worker.ask(self._setup):
                with self._changed:
                    self._count, self._no_start_until = self._count + 1, 0.0
                self._release(worker)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _attempt(function: Callable[[], T]) -> Callable[[Future[T]], None]:
    """Run `function`, and return what hands its result or its error to a future."""
    try:
        return partial(Future.set_result, result=function())
    except BaseException as error:
        return partial(Future.set_exception, exception=error)


def _work() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble them

    def send(answer: object) -> None:
        answers.write(pickle.dumps(answer))
        answers.flush()

    root, identity, read_only = pickle.load(sys.stdin.buffer)
    memory = Memory(new_context(root, identity, read_only=read_only))
    memory.context.watch_files()
    memory.context.prefer_meaning()
    with suppress(UamsError):
        memory.context.read(lambda _: None)
    gc.freeze()
    gc.set_threshold(200_000)
    send(True)
    while True:
        job, asked, overlooked = pickle.load(sys.stdin.buffer)
        answer = None
        with suppress(Exception), memory.context.answering(asked, overlooked):
            answer = job(memory)
        send(answer)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _work()
    os._exit(0)
