"""A hook's time limit, and what is salvaged when it runs out."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.moment = time.monotonic() + seconds
        self.rescue: Callable[[], None] | None = None  # while turns are being saved: puts them in the outbox

    def give_up(self, agent: str, root: str | None) -> None:
        """Log the timeout, queue the unsaved turns, and hand unfinished indexing to a background process."""
        from uams_hybrid.errors import LockTimeoutError
        from uams_hybrid.hooks.state import note_fault
        from uams_hybrid.processes import start_detached

        message = f"a hook gave up after {self._seconds:g} s; if this recurs, run `uams health`"
        note_fault(agent, LockTimeoutError(message))
        if rescue := self.rescue:
            rescue()
        # Most likely a large index is being built, which no hook would ever live to finish.
        if "uams_hybrid.index.updater" in sys.modules:
            flags = [] if root is None else ["--uams-root", root]
            start_detached("uams_hybrid", "index", *flags)
