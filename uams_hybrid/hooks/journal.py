"""What hooks note for `uams doctor`, in the user's cache: their faults, and when each client last called."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.errors import UamsError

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
