"""The part of `Memory` that shares a root: with other machines by git, and with other tools by UMP."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from uams_hybrid.facade.tending import Tending
from uams_hybrid.store.projects import PathLike

if TYPE_CHECKING:
    from uams_hybrid.facade.ump import Ump
    from uams_hybrid.sync.run import SyncResult


class Sharing(Tending):
    @property
    def ump(self) -> Ump:
        from uams_hybrid.facade.ump import Ump

        return Ump(self)

    def sync(
        self, remote: PathLike | None = None, *, timeout: float = 120.0, sessions: bool | None = None
    ) -> SyncResult:
        """Exchange changes with a git remote, which is remembered. `timeout` is for each network step."""
        from uams_hybrid.sessions.carrying import write_built_handoffs
        from uams_hybrid.sync.run import sync

        return sync(
            self._editor(),
            None if remote is None else os.fspath(remote),
            timeout,
            self._progress,
            write_built_handoffs,
            sessions=sessions,
        )
