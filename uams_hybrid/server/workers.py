"""Processes that answer the common reads, since one Python process uses only one core.

A worker is started only while requests wait for each other, so a quiet server stays one process. It ends
when its input does, so also when the server is killed. Whatever it fails at, the server does again itself.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from uams_hybrid.errors import UamsError
from uams_hybrid.memory import Memory, new_context

Job = Callable[[Memory], Any]  # it is pickled, and so is its result, which is never None

_IDLE_SECONDS = 600.0
_PAUSE_SECONDS = 60.0  # after one that failed to start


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
        self._no_start_until = 0.0
        self._changed = threading.Condition()

    def take(self, seconds: float, *, is_crowded: bool) -> Worker | None:
        """Return an idle worker, waiting that long for one if any is busy. Hand it back with `release`."""
        with self._changed:
            now = time.monotonic()
            while self._idle and now - self._idle[0].last_used > _IDLE_SECONDS:
                self._idle.pop(0).stop()
                self._count -= 1
            if is_crowded and not self._idle and self._count < self._most and now > self._no_start_until:
                self._no_start_until = now + _PAUSE_SECONDS
                threading.Thread(target=self._start, daemon=True).start()
            self._changed.wait_for(lambda: self._idle or not self._count, seconds)
            return self._idle.pop() if self._idle else None

    def release(self, worker: Worker) -> None:
        with self._changed:
            if worker.is_alive:
                self._idle.append(worker)
            else:
                self._count -= 1
            self._changed.notify()

    def _start(self) -> None:
        with suppress(OSError):
            worker = Worker()
            if worker.ask(self._setup):
                with self._changed:
                    self._count, self._no_start_until = self._count + 1, 0.0
                self.release(worker)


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
