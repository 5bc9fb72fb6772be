"""The part of `Memory` that checks and describes a root."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from uams_hybrid import config
from uams_hybrid.facade.access import Access

if TYPE_CHECKING:
    from uams_hybrid.govern.health import Health
    from uams_hybrid.index.reports import IndexResult
    from uams_hybrid.store.audit import AuditResult
    from uams_hybrid.store.discovery import Discovery, Status


class Upkeep(Access):
    def index(self, *, semantic: bool = False, rebuild: bool = False) -> IndexResult:
        """Bring the indexes up to date and return when they are. Searches do this by themselves too."""
        from uams_hybrid.index.reports import IndexResult, update_indexes

        self._require("admin", everywhere=True)
        if not self._exists:
            return IndexResult("keyword")
        return update_indexes(self._index, self._semantic() if semantic else None, rebuild=rebuild)

    def health(self, *, repair: bool = False) -> Health:
        """Name every problem in the root. `repair` rebuilds the index and clears what crashes left."""
        from uams_hybrid.govern import health

        self._require("admin", everywhere=True)
        if not self._exists:
            return health.Health(healthy=True)
        if repair:
            self._require_writable()
            return health.repair(self._root, self._index)
        return health.check(self._root, self._index)

    def audit(
        self, *, entry_id: str | None = None, outcome: str | None = None, limit: int = 50
    ) -> AuditResult:
        """Return the latest accepted and refused changes, oldest first."""
        from uams_hybrid.store import audit

        read = partial(audit.read, self._root, entry_id=entry_id, outcome=outcome, limit=limit)
        grant = self._grant
        if grant is None or grant.projects is None:
            return read()
        from uams_hybrid.facade.remote_reports import visible_events

        return self._index.read(lambda view: read(visible=partial(visible_events, view, grant)))

    def status(self, *, identity: str | None = None) -> Status:
        from uams_hybrid.store.discovery import status

        identity = config.choose_identity(identity or self._identity)
        if self._grant is None:
            return status(self._root, identity)
        from uams_hybrid.facade import remote_reports

        return remote_reports.status(self._root, self._registry(), self._grant, identity)

    def discover(self) -> Discovery:
        from uams_hybrid.store.discovery import discover

        if self._grant is None:
            return discover(self._root)
        from uams_hybrid.facade import remote_reports

        return remote_reports.discover(self._root, self._grant)
