"""Looking back: where a memory came from, what became of it, the audit log's events, and the trash."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries.changes import supersession_chain, tombstones_in, with_ids
from uams_hybrid.index.selection import Scope
from uams_hybrid.index.view import View
from uams_hybrid.result import Result, replace
from uams_hybrid.store import audit, trash
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.root import Root
from uams_hybrid.store.trash import as_it_was
from uams_hybrid.store.versions import versions_of
from uams_hybrid.text.credentials import mask_credentials, mask_under
from uams_hybrid.vocabulary import DELETED

_MOST_EVENTS = 200
_NAMED_OF_AN_EVENT = 3


class Link(Result):
    entry_id: str
    title: str
    status: str
    ai_identity: str | None
    created_at: datetime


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


class FileVersion(Result):
    version: str
    timestamp: datetime
    title: str
    body: str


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
    committed = tuple(
        FileVersion(
            old.commit[:12],
            old.time,
            mask_credentials(old.entry.title),
            mask_under(old.entry.title, old.entry.body),
        )
        for old in ([] if entry.status == DELETED else versions_of(root.path, entry.entry_id, entry))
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


class TrashItem(Result):
    """A deleted memory, or a session that was deleted as a whole."""

    name: str  # what `restore` takes
    entry: Entry  # as it was; of a session, its first turn
    deleted_at: datetime
    turns: int  # 0 unless it is a session
    revisions: tuple[str, ...]  # of all that a restore brings back


class Trash(Result):
    """One page of `total` items, the last deleted first."""

    scope: str
    count: int = 0
    total: int = 0
    offset: int = 0
    deleted: tuple[TrashItem, ...] = ()
    warnings: tuple[str, ...] = ()


def list_trash(view: View, scope: Scope, page: Page) -> Trash:
    groups: dict[str, list[int]] = defaultdict(list)
    sessions = set()
    projects = ["", *(scope.project_names or [scope.project_id or ""])]
    for row, path, entry_id, session in tombstones_in(view.catalog, projects):
        if trash.has_remains(view.root / path):
            groups[session or entry_id].append(row)
            sessions.add(session)
    items = []
    for name, rows in list(groups.items())[page.offset : page.offset + page.limit]:
        if found := list(view.entries(rows if name in sessions else rows[:1]).values()):
            first = as_it_was(view.root, min(found, key=lambda one: one.created_at))
            turns = len(found) if name in sessions else 0
            items.append(TrashItem(name, first, found[0].updated_at, turns, tuple(e.revision for e in found)))
    return Trash(scope.name, len(items), len(groups), page.offset, tuple(items), tuple(view.warnings))
