"""What is in the trash and can be restored."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries.trash import tombstones_in
from uams_hybrid.index.selection import Scope
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import trash
from uams_hybrid.store.entries import entries_in
from uams_hybrid.text.credentials import mask_credentials, mask_under
from uams_hybrid.vocabulary import DELETED


@dataclass(frozen=True)
class TrashItem(Result):
    """A deleted memory, or a session that was deleted as a whole."""

    name: str  # what `restore` takes
    entry: Entry  # as it was; of a session, its first turn
    deleted_at: datetime
    turns: int  # 0 unless it is a session
    revisions: tuple[str, ...]  # of all that a restore brings back


@dataclass(frozen=True)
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
        if trash.remains_path(view.root / path).is_file():
            groups[session or entry_id].append(row)
            sessions.add(session)
    items = []
    for name, rows in list(groups.items())[page.offset : page.offset + page.limit]:
        if found := list(view.entries(rows if name in sessions else rows[:1]).values()):
            first = as_it_was(view.root, min(found, key=lambda one: one.created_at))
            turns = len(found) if name in sessions else 0
            items.append(TrashItem(name, first, found[0].updated_at, turns, tuple(e.revision for e in found)))
    return Trash(scope.name, len(items), len(groups), page.offset, tuple(items), tuple(view.warnings))


def as_it_was(root: Path, entry: Entry) -> Entry:
    """Give a tombstone the text that its memory had, unless that was erased. It still counts as deleted."""
    remains = trash.remains_of(root, entry) if entry.status == DELETED else None
    for old in entries_in(remains.path, remains.data) if remains else ():
        body = mask_under(old.title, old.body)
        return replace(
            entry,
            title=mask_credentials(old.title) if has_own_title(old) else title_from(body),
            body=body,
            memory_type=mask_credentials(old.memory_type),
            subject=old.subject and mask_credentials(old.subject),
            source=old.source and mask_credentials(old.source),
            tags=tuple(map(mask_credentials, old.tags)),
            confidence=old.confidence,
            pinned=old.pinned,
        )
    return entry
