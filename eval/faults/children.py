"""Processes forked from a parent that has imported everything, so that none spends its life starting up.

The parent itself never opens a root: neither threads nor SQLite connections survive a fork.
Windows cannot fork, so there a child is a new interpreter, which gets its work pickled.
"""

import gc
import os
import pickle
import select
import subprocess
import sys
import tempfile
import time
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
SIGKILL = 9  # Windows has no such signal, but `os.kill` ends a process there at once, with this code
KILLED = SIGKILL if sys.platform == "win32" else -SIGKILL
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
        if name != "store.watch" or sys.platform == "linux":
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
        self._process = _Process(work, (its_input, its_output, self._errors.fileno()))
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
        with suppress(OSError):  # it has ended
            os.write(self._input, data)

    def close_input(self) -> None:
        if self._input >= 0:
            os.close(self._input)
            self._input = -1

    def has_spoken(self, seconds: float) -> bool:
        return bool(self._unread or is_readable(self._output, seconds))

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
        """Kill it. Its children go too, unless on Windows or in a session of their own, as `git push` is."""
        if self.code is None:
            with suppress(ProcessLookupError, PermissionError):
                self._process.kill()
            self.wait()

    def wait(self) -> int:
        if self.code is None:
            self.code = self._process.wait()
        return self.code

    def _read(self) -> bool:
        require(is_readable(self._output, self._patience), f"a process was silent for {self._patience} s")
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


def is_readable(pipe: int, seconds: float) -> bool:
    """Wait until a pipe has something to read, or is closed."""
    if sys.platform != "win32":
        return bool(select.select([pipe], [], [], seconds)[0])
    import _winapi
    import msvcrt

    deadline = time.monotonic() + seconds
    with suppress(BrokenPipeError):
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, 0.02))
    return True


class _Forked:
    def __init__(self, work: Callable[[], object], streams: tuple[int, int, int]) -> None:
        def in_child() -> None:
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

        self._pid = os.fork()
        if self._pid == 0:
            _live(in_child)
        with suppress(OSError):
            os.setpgid(self._pid, self._pid)

    def kill(self) -> None:
        os.killpg(self._pid, SIGKILL)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


class _Spawned(subprocess.Popen[bytes]):
    def __init__(self, work: Callable[[], object], streams: tuple[int, int, int]) -> None:
        import cloudpickle

        with tempfile.NamedTemporaryFile(delete=False) as file:
            cloudpickle.dump(work, file)
        command = [sys.executable, "-m", __name__, file.name]
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        super().__init__(command, stdin=streams[0], stdout=streams[1], stderr=streams[2], env=env)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, SIGKILL)


_Process = _Spawned if sys.platform == "win32" else _Forked


def _live(work: Callable[[], object]) -> None:
    code = 1
    try:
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


if __name__ == "__main__":
    pickled = Path(sys.argv[1]).read_bytes()
    os.unlink(sys.argv[1])
    _live(pickle.loads(pickled))
