"""Turns that wait in the user's cache, already masked, until a root or a server can take them."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

from uams_hybrid import config
from uams_hybrid.errors import (
    CredentialError,
    InvalidInputError,
    LockTimeoutError,
    ReadOnlyError,
    UnreachableError,
)
from uams_hybrid.hooks import state
from uams_hybrid.hooks.state import checksum
from uams_hybrid.store import files

Parcel = dict[str, Any]  # agent, session, folder, turns, all the session's `folders`, and `root` if known
Send = Callable[[Parcel], None]


def post(box: str, send: Send, parcel: Parcel | None, until: float) -> None:
    """Send what waits in `box`, oldest first, and then `parcel`. Whatever cannot go now is kept.

    One that is sent twice is stored once.
    """
    is_sent = parcel is None
    try:
        for path in waiting(box):
            if time.monotonic() > until:
                return
            with suppress(FileNotFoundError):
                if _is_done_with(send, _read(path)):
                    path.unlink()
        is_sent = _is_done_with(send, parcel)
    except Exception as error:
        state.note_fault(parcel["agent"] if parcel else "outbox", error)
    finally:
        if parcel and not is_sent:
            keep(box, parcel)


def keep(box: str, parcel: Parcel) -> None:
    files.write_file(_folder(box) / f"{time.time_ns()}-{os.getpid()}.json", json.dumps(parcel).encode())


def waiting(box: str) -> list[Path]:
    try:
        names = os.listdir(_folder(box))
    except OSError:
        return []
    return [_folder(box) / name for name in sorted(names) if name.endswith(".json")]


def count() -> int:
    return len(list(config.outbox_folder().glob("*/*.json")))


def _is_done_with(send: Send, parcel: Parcel | None) -> bool:
    """Raise a fault that every parcel would meet. One that is this parcel's own must not hold up the rest."""
    try:
        if parcel:
            send(parcel)
    except Exception as error:
        is_disk_full = getattr(error.__cause__, "errno", None) in (ENOSPC, EDQUOT)
        if is_disk_full or isinstance(error, LockTimeoutError | ReadOnlyError | UnreachableError):
            raise
        state.note_fault(parcel["agent"] if parcel else "outbox", error)
        # These are about the turns themselves, and would be said again.
        return isinstance(error, InvalidInputError | CredentialError)
    return True


def _read(path: Path) -> Parcel | None:
    try:
        parcel: Parcel = json.loads(path.read_bytes())
    except ValueError:
        return None
    return parcel


def _folder(box: str) -> Path:
    return config.outbox_folder() / checksum(box)
