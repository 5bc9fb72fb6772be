"""Queues of turns, already masked, that wait in the user's cache until a root or a server can take them.

A queue is a folder, named by a checksum of its destination, with one file for each batch.
"""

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
from uams_hybrid.hooks.state import note_fault
from uams_hybrid.store import files
from uams_hybrid.store.told import checksum

# The turns of one event: agent, session, turns, folder, cwd, the session's `folders`, and `root` if known.
Batch = dict[str, Any]
Send = Callable[[Batch], None]


def flush(queue: str, send: Send, batch: Batch | None, until: float) -> None:
    """Send what waits in `queue`, oldest first, and then `batch`. Whatever cannot go now stays queued.

    A batch may be sent twice, which is harmless: its turns are stored once.
    """
    is_sent = False
    try:
        for path in waiting(queue):
            if time.monotonic() > until:
                return
            with suppress(FileNotFoundError):
                if _try_sending(send, _read(path)):
                    path.unlink()
        is_sent = _try_sending(send, batch)
    except Exception as error:
        note_fault(batch["agent"] if batch else "outbox", error)
    finally:
        if batch and not is_sent:
            enqueue(queue, batch)


def enqueue(queue: str, batch: Batch) -> None:
    files.write_file(_folder(queue) / f"{time.time_ns()}-{os.getpid()}.json", json.dumps(batch).encode())


def waiting(queue: str) -> list[Path]:
    folder = _folder(queue)
    with suppress(OSError):
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]
    return []


def count() -> int:
    return len(list(config.outbox_folder().glob("*/*.json")))


def _try_sending(send: Send, batch: Batch | None) -> bool:
    """Tell whether the batch may leave its queue. Raise only a fault that every batch would meet."""
    if not batch:
        return True
    try:
        send(batch)
    except Exception as error:
        is_disk_full = getattr(error.__cause__, "errno", None) in (ENOSPC, EDQUOT)
        if is_disk_full or isinstance(error, LockTimeoutError | ReadOnlyError | UnreachableError):
            raise
        note_fault(batch["agent"], error)
        # These refuse the turns themselves, so trying again is pointless.
        return isinstance(error, InvalidInputError | CredentialError)
    return True


def _read(path: Path) -> Batch | None:
    with suppress(ValueError):
        batch: Batch = json.loads(path.read_bytes())
        return batch
    return None


def _folder(queue: str) -> Path:
    return config.outbox_folder() / checksum(queue)
