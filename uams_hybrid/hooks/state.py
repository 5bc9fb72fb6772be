"""What hooks remember of a session between its events. It lies in the user's cache, and may be lost."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from uams_hybrid.errors import StorageError
from uams_hybrid.hooks import journal
from uams_hybrid.ingest.steps import Run
from uams_hybrid.store.lock import locked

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
    path = journal.folder() / "sessions" / f"{checksum(f'{memory_name} {session}')}.json"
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
        for item in os.scandir(journal.folder() / "sessions"):
            if item.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(item.path)
