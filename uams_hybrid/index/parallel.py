"""Spread work on many files over the processor's cores.

The workers are fresh interpreters: forking is unsafe beside tantivy's threads, and `multiprocessing` would
run the caller's own script again in each of them. A worker ends when its input does, so none outlives us.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(os.cpu_count() or 1, 4)  # one process stores their results, and cannot keep up with more
_AHEAD = 3 * WORKERS  # results that may wait in memory
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def mapped(function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """Yield the result for each batch in order. What a worker fails at is done in this process."""
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(batch: T) -> R:
        worker = idle.get()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((function, batch), worker.stdin)
            worker.stdin.flush()
            return cast(R, pickle.load(worker.stdout))
        finally:
            idle.put(worker)

    def result(batch: T, answer: Future[R]) -> R:
        return function(batch) if answer.exception() else answer.result()

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(WORKERS))
        try:
            for _ in range(WORKERS):
                idle.put(worker := _start())
                stack.callback(_stop, worker)
        except OSError:
            yield from map(function, batches)
            return
        waiting: deque[tuple[T, Future[R]]] = deque()
        for batch in batches:
            waiting.append((batch, threads.submit(ask, batch)))
            if len(waiting) > _AHEAD:
                yield result(*waiting.popleft())
        while waiting:
            yield result(*waiting.popleft())


def serve() -> None:
    import gc

    gc.set_threshold(200_000)
    while True:  # until the input ends
        function, batch = pickle.load(sys.stdin.buffer)
        sys.stdout.buffer.write(pickle.dumps(function(batch)))
        sys.stdout.buffer.flush()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _SERVE, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
