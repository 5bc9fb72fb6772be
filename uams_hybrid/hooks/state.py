"""What hooks keep in the user's cache: each session's state, and a log of calls and faults for `uams doctor`.

Any of it may be lost. That costs a repeated brief or a slower event, never a turn.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.errors import StorageError, UamsError
from uams_hybrid.sessions.steps import StepHistory
from uams_hybrid.store.lock import locked
from uams_hybrid.store.told import state_path

_LOCK_WAIT_SECONDS = 4.0
_MAX_LIST_LENGTH = 500
_MAX_LOG_BYTES = 100_000


class State(StepHistory):
    """What hooks remember of a session between its events. The attributes are the keys of its JSON file."""

    __slots__ = ("_path", "_saved")  # these two stay out of the file

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.folder = ""  # where the last turn was captured
        self.project_id: str | None = None  # of that folder
        self.configured_at = 0.0  # when that folder's git config, and so perhaps its remote, last changed
        self.first_folder = ""  # where the session started
        self.is_briefed = False
        self.unbriefed_events = 0  # those since the brief was first asked for in vain
        self.captured = 0  # about how many characters were stored of it
        self.is_muted = False  # from a pause until the first prompt after it
        self.seen: list[str] = []  # ids of the memories that the model has in its context
        self.last_prompt = ""  # a checksum
        self.typed = ""  # a checksum of the last prompt, if it was stored as the person's
        self.logged_prompt = ""  # names the last prompt of Cline's, so that its log gives each only once
        self.scheduled: list[str] = []  # checksums of the prompts that the client is going to send itself
        self.prompt_ids: list[str] = []  # the client's ids of the latest prompts
        self.read_to = 0  # how many bytes of the transcript have been read
        self.is_background = False  # Cursor says so only when the session starts
        self.triggers = ""  # those on which the memory has advice; one string is quicker to read than a list
        self.triggers_at = 0.0  # when they were asked for
        # For the agent ("") and each subagent: the triggers that it set off, and the ids that it was shown.
        self.advised: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, TypeError):
            vars(self).update(json.loads(path.read_bytes()) if path else {})
        self._path, self._saved = path, json.dumps(vars(self))

    def save(self) -> None:
        self.seen, self.failing = self.seen[-_MAX_LIST_LENGTH:], self.failing[-_MAX_LIST_LENGTH:]
        if self._path and (text := json.dumps(vars(self))) != self._saved:
            with suppress(OSError):
                self._path.write_text(text)
                self._saved = text


@contextmanager
def session_state(memory_name: str, session: str) -> Iterator[State]:
    """Load a session's state under a lock, and save it afterwards. Of two copies of an event, one waits."""
    path = state_path(memory_name, session)
    with ExitStack() as stack:
        # Without a cache we repeat ourselves, which is better than capturing nothing.
        with suppress(StorageError):
            stack.enter_context(locked(path.with_suffix(".lock"), _LOCK_WAIT_SECONDS))
        yield (state := State(path))
        state.save()


def note_fault(agent: str, error: BaseException) -> None:
    """Log an error. This never raises."""
    with suppress(Exception):
        fault = {"time": time.time(), "agent": agent[:64], "message": _describe(error)}
        log = _folder() / "faults.jsonl"
        log.parent.mkdir(0o700, parents=True, exist_ok=True)
        is_full = log.exists() and log.stat().st_size > _MAX_LOG_BYTES
        with open(log, "w" if is_full else "a", encoding="utf-8") as file:
            file.write(json.dumps(fault) + "\n")


def faults(since: float) -> list[tuple[float, str, str]]:
    """Return the time, client and message of each fault since then, oldest first."""
    found = []
    with suppress(OSError):
        for line in (_folder() / "faults.jsonl").read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                fault = json.loads(line)
                found.append((float(fault["time"]), str(fault["agent"]), str(fault["message"])))
    return [fault for fault in found if fault[0] >= since]


def note_call(agent: str) -> None:
    with suppress(OSError):
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        (_folder() / f"called-by-{agent}").touch()


def last_call(agent: str) -> float | None:
    """Return when a session of this client last started, or None if none ever did."""
    with suppress(OSError):
        return (_folder() / f"called-by-{agent}").stat().st_mtime
    return None


def _describe(error: BaseException) -> str:
    """Return our own error's message, and only the type and line of another, which may quote the prompt."""
    if isinstance(error, UamsError):
        from uams_hybrid.text.terminal import shown_reason

        return shown_reason(error.message)
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    place = f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}" if frame else ""
    return f"{type(error).__name__}{place}"


def _folder() -> Path:
    return config.user_cache_folder() / "hooks"
