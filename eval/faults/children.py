"""Processes forked from a parent that has imported everything, so that none spends its life starting up.

The parent itself never opens a root: neither threads nor SQLite connections survive a fork.
"""

import gc
import os
import pickle
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

import uams_hybrid

T = TypeVar("T")

# Only what hangs takes this long, however busy the machine is.
PATIENCE_SECONDS = 240
_PACKAGES = (
    "store",
    "index",
    "search",
    "changes",
    "conflicts",
    "imports",
    "sync",
    "sessions",
    "hooks",
)


class Fault(Exception):
    """The product broke a promise."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Fault(complaint)


def warm_up(*others: str) -> None:
    from uams_hybrid.text.tokens import index_terms

    source = Path(uams_hybrid.__file__).parent
    names = [f"{name}.{file.stem}" for name in _PACKAGES for file in (source / name).glob("[!_]*.py")]
    for name in (*names, "memory", "cli.app", "cli.commands", "cli.reports", *others):
        import_module(f"uams_hybrid.{name}")
    index_terms("load the dictionaries 加载词典")


class Child:
    """Runs `work` in a process group of its own, with pipes for its standard input and output."""

    def __init__(self, work: Callable[[], object], patience: float = PATIENCE_SECONDS) -> None:
        self._patience = patience
        self.code: int | None = None
        self._unread = b""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the child
        (its_input, self._input), (self._output, its_output) = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            _live(work, (its_input, its_output, self._errors.fileno()))
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)
        os.close(its_input)
        os.close(its_output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self.close_input()
        os.close(self._output)
        self._errors.close()

    def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            os.write(self._input, data)

    def close_input(self) -> None:
        if self._input >= 0:
            os.close(self._input)
            self._input = -1

    def has_spoken(self, seconds: float) -> bool:
        return bool(self._unread or select.select([self._output], [], [], seconds)[0])

    def line(self) -> bytes:
        while b"\n" not in self._unread:
            if not self._read():
                raise Fault(f"a process ended with {self.wait()}: {self.errors()}")
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def rest(self) -> bytes:
        while self._read():
            pass
        self.wait()
        return self._unread

    def result(self) -> Any:
        """Return what `work` gave to `reply`."""
        printed = self.rest()
        require(self.code == 0, f"a process ended with {self.code}: {self.errors()}")
        return pickle.loads(printed)

    def errors(self) -> str:
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace").strip()[-3000:]

    def kill(self) -> None:
        """Kill it with its children, but for those in a session of their own, such as `git push`."""
        if self.code is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self) -> int:
        if self.code is None:
            self.code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.code

    def _read(self) -> bool:
        is_ready = select.select([self._output], [], [], self._patience)[0]
        require(is_ready, f"a process was silent for {self._patience} s")
        part = os.read(self._output, 1 << 16)
        self._unread += part
        return bool(part)


def reply(value: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(value))
    sys.stdout.buffer.flush()


def apart(work: Callable[[], T], patience: float = PATIENCE_SECONDS) -> T:
    """Return what `work` returns in a new process."""
    with Child(lambda: reply(work()), patience) as child:
        result: T = child.result()
        return result


def _live(work: Callable[[], object], streams: tuple[int, int, int]) -> None:
    code = 1
    try:
        os.setpgid(0, 0)
        # The parent's garbage must not close descriptors whose numbers are ours by then.
        gc.freeze()
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        os.closerange(3, 1024)
        sys.stdin, sys.stdout, sys.stderr = (
            open(number, mode, encoding="utf-8", closefd=False)  # noqa: SIM115
            for number, mode in enumerate("rww")
        )
        work()
        code = 0
    except SystemExit as leaving:
        code = int(leaving.code or 0)
    except Fault as fault:
        print(fault, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)
