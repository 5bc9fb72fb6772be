"""The moment at which a hook is ended, wherever it is."""

from __future__ import annotations

import time
from collections.abc import Callable


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.moment = time.monotonic() + seconds
        # Set while a turn is being saved. The thread that ends the hook calls it to keep the turn.
        self.rescue: Callable[[], None] | None = None
