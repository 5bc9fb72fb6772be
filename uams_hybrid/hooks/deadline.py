"""A hook's time limit, and what is salvaged when it runs out."""

from __future__ import annotations

import time
from collections.abc import Callable


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.moment = time.monotonic() + seconds
        self.rescue: Callable[[], None] | None = None  # while turns are being saved: puts them in the outbox
        self.prepare: Callable[[], None] | None = None  # starts a process that indexes and prepares the brief
        self.should_prepare = False  # even if the hook ends in time

    def give_up(self, agent: str) -> None:
        """Log the timeout, queue the unsaved turns, and leave the slow work to a background process."""
        from uams_hybrid.errors import LockTimeoutError
        from uams_hybrid.hooks.state import note_fault

        message = f"a hook gave up after {self._seconds:g} s; if this recurs, run `uams health`"
        note_fault(agent, LockTimeoutError(message))
        if rescue := self.rescue:
            rescue()
        # Or else each later prompt would begin the same work, and none would live to finish it.
        if prepare := self.prepare:
            prepare()
