"""Letting requests that wait together share one scan of the files.

A request must show every edit made before it was asked. A scan that began after that has seen them all.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar

from uams_hybrid.index.index import Index
from uams_hybrid.index.view import View

T = TypeVar("T")


class Scans:
    """One for a root."""

    def __init__(self) -> None:
        self.last_begun = float("-inf")  # of those that were finished


class Ticket:
    """One for a caller. `renew` it whenever the caller asks."""

    def __init__(self, scans: Scans) -> None:
        self.scans = scans
        self.asked = float("inf")

    def renew(self) -> None:
        self.asked = time.monotonic()


class SharingIndex:
    """Stands in for an `Index`."""

    def __init__(self, index: Index, ticket: Ticket) -> None:
        self._whole = index
        self._ticket = ticket

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def read(self, request: Callable[[View], T], *, scan_files: bool | None = None, **options: Any) -> T:
        scans, begun = self._ticket.scans, time.monotonic()
        if scan_files is not None or self._ticket.asked < scans.last_begun:
            return self._whole.read(request, scan_files=bool(scan_files), **options)

        def scanned(view: View) -> T:
            if view.can_retry and not self._whole._left_stale:
                scans.last_begun = max(scans.last_begun, begun)
            return request(view)

        return self._whole.read(scanned, **options)
