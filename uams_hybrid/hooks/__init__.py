"""JOINED"""

from __future__ import annotations

import _thread
import os
import sys
import time
from collections.abc import Callable

# JOINED: The moment at which a hook is ended, wherever it is.


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.moment = time.monotonic() + seconds
        # Set while a turn is being saved. The thread that ends the hook calls it to keep the turn.
        self.rescue: Callable[[], None] | None = None


# JOINED: `uams hook`: the face that agent clients call at each event.
#
# Whatever happens, it ends within its deadline with exit code 0 and nothing on stderr, since a client would
# take anything else as an order to block the user's prompt.


DEADLINE_SECONDS = 6.0

_FLAGS = ("--agent", "--uams-root", "--server")
_MOST_BYTES = 32 * 2**20


def main(arguments: list[str]) -> None:
    """Answer the event on standard input, and end the process."""
    deadline = Deadline(DEADLINE_SECONDS)
    finishing = _thread.allocate_lock()
    options = _options(arguments)
    agent = options.get("--agent", "claude")
    answer = b""

    def give_up() -> None:
        time.sleep(DEADLINE_SECONDS)
        with finishing:
            try:
                _overdue(agent, options, deadline)
            finally:
                os._exit(0)

    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        _thread.start_new_thread(give_up, ())
        from uams_hybrid.hooks.handling import handle

        payload = sys.stdin.buffer.read(_MOST_BYTES)
        answer = handle(payload, agent, options, deadline).encode()
    except BaseException as error:
        from uams_hybrid.hooks import state

        state.note_fault(agent, error)
    finally:
        try:
            with finishing:
                while answer:
                    answer = answer[os.write(1, answer) :]
        finally:
            # All that was saved is on disk already, and tidying up Python takes longer than a capture.
            os._exit(0)


def _options(arguments: list[str]) -> dict[str, str]:
    """Read the flags that we know. One from a later release, or a typing error, must not stop a prompt."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return {flag: words[at + 1] for at, flag in enumerate(words[:-1]) if flag in _FLAGS}


def _overdue(agent: str, options: dict[str, str], deadline: Deadline) -> None:
    import subprocess

    from uams_hybrid.errors import LockTimeoutError
    from uams_hybrid.hooks import state

    late = LockTimeoutError(f"a hook gave up after {DEADLINE_SECONDS:g} s; if this recurs, run `uams health`")
    state.note_fault(agent, late)
    if rescue := deadline.rescue:
        rescue()
    # Most likely a large index is being built, which no hook would ever live to finish.
    if "uams_hybrid.index.updater" in sys.modules:
        root = ["--uams-root", options["--uams-root"]] if "--uams-root" in options else []
        subprocess.Popen(
            [sys.executable, "-P", "-m", "uams_hybrid", "index", *root],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
