"""Turns that wait in the user's cache, already masked, for a busy or full root or an absent server."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

from uams_hybrid.errors import LockTimeoutError, UamsError, UnreachableError
from uams_hybrid.hooks import journal
from uams_hybrid.hooks.state import checksum
from uams_hybrid.store import files

Parcel = dict[str, Any]  # agent, session, folder and turns


def may_pass(error: UamsError) -> bool:
    """Any other refusal would be given again, and would hold up every turn behind it."""
    is_disk_full = getattr(error.__cause__, "errno", None) in (ENOSPC, EDQUOT)
    return is_disk_full or isinstance(error, LockTimeoutError | UnreachableError)


def keep(memory_name: str, parcel: Parcel) -> None:
    journal.folder().mkdir(0o700, parents=True, exist_ok=True)
    files.write_file(
        _folder(memory_name) / f"{time.time_ns()}-{os.getpid()}.json", json.dumps(parcel).encode()
    )


def waiting(memory_name: str) -> list[Path]:
    try:
        names = os.listdir(_folder(memory_name))
    except OSError:
        return []
    return [_folder(memory_name) / name for name in sorted(names) if name.endswith(".json")]


def send_waiting(memory_name: str, send: Callable[[Parcel], None], until: float) -> bool:
    """Send the oldest first, and tell whether all are gone. One that is sent twice is stored once."""
    for path in waiting(memory_name):
        if time.monotonic() > until:
            return False
        try:
            with suppress(FileNotFoundError, ValueError):
                send(json.loads(path.read_bytes()))
        except UamsError as error:
            if may_pass(error):
                raise
            journal.note_fault("outbox", error)
        path.unlink(missing_ok=True)
    return True


def _folder(memory_name: str) -> Path:
    return journal.folder() / "outbox" / checksum(memory_name)
