"""Where a memory came from, and what became of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from uams_hybrid.changes.trashed import as_it_was
from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.changes import supersession_chain
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import audit, trash
from uams_hybrid.store.root import Root
from uams_hybrid.store.versions import versions_of
from uams_hybrid.text.credentials import mask_credentials, mask_under

_MOST_EVENTS = 200


@dataclass(frozen=True)
class Link(Result):
    entry_id: str
    title: str
    status: str
    ai_identity: str | None
    created_at: datetime


@dataclass(frozen=True)
class Origin(Link):
    source: str | None
    source_line: int | None
    external_id: str | None
    session: str | None
    confidence: str
    path: str
    supersedes: tuple[Link, ...]  # the whole chain before it, oldest first
    superseded_by: tuple[Link, ...]  # and the whole chain after it
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileVersion(Result):
    version: str
    timestamp: datetime
    title: str
    body: str


@dataclass(frozen=True)
class History(Result):
    entry_id: str
    entries: tuple[Entry, ...]  # its chain of supersession, oldest first
    events: tuple[audit.AuditEvent, ...]
    versions: tuple[FileVersion, ...]  # from git, newest first
    warnings: tuple[str, ...] = ()
    in_trash: bool = False  # deleted and not erased, so `restore` brings it back


def origin(view: View, entry_id: str) -> Origin:
    row, entry = view.find(entry_id, deleted=True)
    return Origin(
        **vars(_link(entry)),
        source=entry.source,
        source_line=entry.source_line,
        external_id=entry.external_id,
        session=entry.session,
        confidence=entry.confidence,
        path=entry.path,
        supersedes=tuple(map(_link, supersession_chain(view, row, later=False))),
        superseded_by=tuple(map(_link, supersession_chain(view, row, later=True))),
    )


def history(view: View, root: Root, entry_id: str) -> History:
    row, entry = view.find(entry_id, deleted=True)
    chain = (*supersession_chain(view, row, later=False), entry, *supersession_chain(view, row, later=True))
    visible = partial(without_hidden, view)
    log = audit.read(root, entry_id=entry.entry_id, outcome=None, limit=_MOST_EVENTS, visible=visible)
    path = Path(entry.path).relative_to(root.path).as_posix()
    committed = tuple(
        FileVersion(
            old.commit[:12],
            old.time,
            mask_credentials(old.entry.title),
            mask_under(old.entry.title, old.entry.body),
        )
        for old in ([] if entry.status == "deleted" else versions_of(root.path, entry.entry_id, path))
        if view.sees(old.entry)
    )
    shown = tuple(as_it_was(root.path, one) for one in chain)
    return History(entry.entry_id, shown, log.events, committed, in_trash=trash.can_restore(entry))


def without_hidden(view: View, events: list[audit.AuditEvent]) -> list[audit.AuditEvent]:
    """Leave out the events of memories that the view hides, and the ids of those from all other events."""
    hidden = view.hides({name for event in events for name in (event.entry_id or "", *event.related_ids)})
    shown = []
    for event in events:
        related = tuple(name for name in event.related_ids if name not in hidden)
        is_only_of_hidden = event.related_ids and not (event.entry_id or related)
        if event.entry_id not in hidden and not is_only_of_hidden:
            shown.append(replace(event, related_ids=related) if related != event.related_ids else event)
    return shown


def _link(entry: Entry) -> Link:
    return Link(entry.entry_id, entry.title, entry.status, entry.ai_identity, entry.created_at)
