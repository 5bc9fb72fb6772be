"""The part of `Memory` that checks and describes a root."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from uams_hybrid import config
from uams_hybrid.facade.access import Access

if TYPE_CHECKING:
    from uams_hybrid.changes.health import Health
    from uams_hybrid.index.listing import IndexResult
    from uams_hybrid.index.view import View
    from uams_hybrid.store.audit import AuditResult
    from uams_hybrid.store.scaffold import Discovery, Status


class Upkeep(Access):
    def index(self, *, semantic: bool = False, rebuild: bool = False) -> IndexResult:
        """Bring the indexes up to date and return when they are. Searches do this by themselves too."""
        from uams_hybrid.index.listing import IndexResult, update_indexes

        whole = self._for_upkeep()
        if not self._exists:
            return IndexResult("keyword")
        result = update_indexes(whole._index, self._semantic() if semantic else None, rebuild=rebuild)
        return replace(result, warnings=self._without_hidden_names(result.warnings))

    def health(self, *, repair: bool = False) -> Health:
        """Name every problem in the root. `repair` rebuilds the index and clears what crashes left."""
        from uams_hybrid.changes import health

        whole = self._for_upkeep()
        if not self._exists:
            return health.Health(healthy=True)
        if repair:
            self._require_writable()
            found = health.repair(self._root, whole._index)
        else:
            found = health.check(self._root, whole._index, may_commit=not self._read_only)
        issues, warnings = map(self._without_hidden_names, (found.issues, found.warnings))
        return replace(found, issues=issues, warnings=warnings)

    def audit(
        self, *, entry_id: str | None = None, outcome: str | None = None, limit: int = 50
    ) -> AuditResult:
        """Return the latest accepted and refused changes, oldest first."""
        from uams_hybrid.store import audit

        read = partial(audit.read, self._root, entry_id=entry_id, outcome=outcome, limit=limit)
        grant = self._grant
        if grant is None or not self._exists:
            return read()
        from uams_hybrid.changes.history import without_hidden
        from uams_hybrid.facade.remote_reports import visible_events

        def visible(view: View, events: list[audit.AuditEvent]) -> list[audit.AuditEvent]:
            shown = without_hidden(view, events)
            return shown if grant.projects is None else visible_events(view, grant, shown)

        return self._index.read(lambda view: read(visible=partial(visible, view)))

    def status(self, *, identity: str | None = None) -> Status:
        from uams_hybrid.privacy.exclusions import unknown_in
        from uams_hybrid.store.scaffold import status

        identity = config.choose_identity(identity or self._identity)
        if self._grant is None:
            found = status(self._root, identity)
            return replace(
                found, warnings=(*(one.message for one in unknown_in(self._root)), *found.warnings)
            )
        from uams_hybrid.facade import remote_reports

        return remote_reports.status(self._root, self._registry(), self._grant, identity)

    def discover(self) -> Discovery:
        from uams_hybrid.store.scaffold import discover

        if self._grant is None:
            return discover(self._root)
        from uams_hybrid.facade import remote_reports

        return remote_reports.discover(self._root, self._grant)

    def _without_hidden_names(self, messages: tuple[str, ...]) -> tuple[str, ...]:
        """A file's name tells of its title, which an admin may not read if the record is private."""
        if self._grant is None or not messages:
            return messages
        query = (
            "SELECT path FROM main.memories JOIN main.files USING (file) "
            "WHERE private_to IS NOT NULL AND row NOT IN (SELECT row FROM memories)"
        )
        for path in map(os.fsdecode, self._index.read(lambda view: view.catalog.column(query))):
            folder = path.rpartition("/")[0]
            messages = tuple(message.replace(path, f"{folder}/(a private record)") for message in messages)
        return messages
