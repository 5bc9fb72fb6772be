"""JOINED"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.errors import StorageError, UamsError
from uams_hybrid.sessions.turns import Run
from uams_hybrid.store.lock import locked

# JOINED: What hooks note for `uams doctor`, in the user's cache: their faults, and when each client last called.


_MOST_BYTES = 100_000


def folder() -> Path:
    return config.user_cache_folder() / "hooks"


def note_fault(agent: str, error: BaseException) -> None:
    """Log an error. Only our own have their message logged, since another's may quote the prompt."""
    with suppress(Exception):
        from uams_hybrid.showing import shown_reason

        frame = error.__traceback__
        while frame and frame.tb_next:
            frame = frame.tb_next
        place = (
            f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}" if frame else ""
        )
        message = (
            shown_reason(error.message) if isinstance(error, UamsError) else f"{type(error).__name__}{place}"
        )
        log = folder() / "faults.jsonl"
        log.parent.mkdir(0o700, parents=True, exist_ok=True)
        is_full = log.exists() and log.stat().st_size > _MOST_BYTES
        with open(log, "w" if is_full else "a", encoding="utf-8") as file:
            file.write(json.dumps({"time": time.time(), "agent": agent[:64], "message": message}) + "\n")


def faults(since: float) -> list[tuple[float, str, str]]:
    """Return the time, client and message of each fault since then, oldest first."""
    found = []
    with suppress(OSError):
        for line in (folder() / "faults.jsonl").read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                fault = json.loads(line)
                found.append((float(fault["time"]), str(fault["agent"]), str(fault["message"])))
    return [fault for fault in found if fault[0] >= since]


def note_call(agent: str) -> None:
    with suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        (folder() / f"called-by-{agent}").touch()


def last_call(agent: str) -> float | None:
    """Return when a session of this client last started, or None if none ever did."""
    try:
        return (folder() / f"called-by-{agent}").stat().st_mtime
    except OSError:
        return None


# JOINED: What hooks remember of a session between its events. It lies in the user's cache, and may be lost.


_WAIT_SECONDS = 4.0
_KEPT_SECONDS = 30 * 86400
_MOST_REMEMBERED = 500


class State(Run):
    def __init__(self) -> None:
        super().__init__()
        self.folder = ""  # the one that the user worked in at the last event
        self.project_id: str | None = None  # of that folder
        self.configured_at = 0.0  # when its repository's settings, and so its address, last changed
        self.first_folder = ""  # the one in which the session started
        self.is_briefed = False
        self.seen: list[str] = []  # ids of memories that the model has in its context
        self.last_prompt = ""  # a checksum
        self.typed = ""  # likewise, if that prompt was taken for the person's
        self.scheduled: list[str] = []  # checksums of the prompts that the client is going to send itself
        self.prompt_ids: list[str] = []  # the client's, of the latest prompts
        self.read_to = 0  # the byte of the transcript
        self.is_background = False  # Cursor says so only when the session starts


def checksum(text: str) -> str:
    data = text.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


@contextmanager
def remembered(memory_name: str, session: str) -> Iterator[State]:
    """Lend a session's state to one hook at a time, so that of two doubled events one sees the other."""
    path = folder() / "sessions" / f"{checksum(f'{memory_name} {session}')}.json"
    state = State()
    with ExitStack() as stack:
        # Without a cache we repeat ourselves, which is better than capturing nothing.
        with suppress(StorageError):
            stack.enter_context(locked(path.with_suffix(".lock"), _WAIT_SECONDS))
        with suppress(OSError, ValueError, TypeError):
            vars(state).update(json.loads(path.read_bytes()))
        before = json.dumps(vars(state))
        yield state
        state.seen, state.failing = state.seen[-_MOST_REMEMBERED:], state.failing[-_MOST_REMEMBERED:]
        if (after := json.dumps(vars(state))) != before:
            with suppress(OSError):
                path.write_text(after)


def forget_old_sessions() -> None:
    with suppress(OSError):
        for item in os.scandir(folder() / "sessions"):
            if item.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(item.path)
