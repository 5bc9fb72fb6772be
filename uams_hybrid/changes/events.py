"""Choosing events of the audit log, and naming their memories. The log itself holds only ids."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.changes.trashed import as_it_was
from uams_hybrid.index.queries.changes import with_ids
from uams_hybrid.index.view import View
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.vocabulary import DELETED

_NAMED_OF_AN_EVENT = 3


class EventFilter(NamedTuple):
    operation: str | None = None
    author: str | None = None  # an agent, a user, or `agent@user`
    project_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def allows(self, event: AuditEvent) -> bool:
        names = (event.ai_identity, event.user, f"{event.ai_identity}@{event.user}")
        return (
            (not self.operation or event.operation == self.operation)
            and (not self.author or self.author.strip().lower() in names)
            and (not self.project_id or event.project_id == self.project_id)
            and (self.since or event.timestamp) <= event.timestamp <= (self.until or event.timestamp)
        )


def titles_for(view: View, events: Iterable[AuditEvent]) -> dict[str, str]:
    """Return, by id, the titles of the first memories of each event. Hidden and erased ones have none."""
    ids = {
        one for event in events for one in (event.entry_id, *event.related_ids[:_NAMED_OF_AN_EVENT]) if one
    }
    # What is there again comes last, and so wins over its tombstone.
    found = sorted(with_ids(view, ids, with_trash=True), key=lambda entry: entry.status != DELETED)
    shown = (as_it_was(view.root, entry) for entry in found)
    return {entry.entry_id: entry.title for entry in shown if entry.status != DELETED or entry.body}
