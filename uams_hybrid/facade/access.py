"""What every method of `Memory` stands on: the root, its index, and the ways to change it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from uams_hybrid import config
from uams_hybrid.entry import Entry
from uams_hybrid.errors import NotFoundError, ReadOnlyError
from uams_hybrid.index.catalog import Audiences
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Scope, resolve_scope
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import usage
from uams_hybrid.store.projects import ProjectName, Registry, registry_for
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now

if TYPE_CHECKING:
    from uams_hybrid.changes.editor import Editor
    from uams_hybrid.grants import Grant
    from uams_hybrid.index.index import Ticket
    from uams_hybrid.index.semantic.client import Semantic, Transport

Time = str | datetime | None


class Access:
    def __init__(
        self,
        root: Root,
        identity: str,
        *,
        read_only: bool = False,
        progress: Progress = no_progress,
        clock: Callable[[], datetime] = utc_now,
        transport: Transport | None = None,
        logs_usage: bool = True,
    ) -> None:
        self._root = root
        self._identity = identity
        self._read_only = read_only
        self._progress = progress
        self._clock = clock
        self._transport = transport
        self._logs_usage = logs_usage and not read_only
        self._grant: Grant | None = None
        self._ticket: Ticket | None = None
        self._of_thread = threading.local()
        self._indexes: weakref.WeakSet[Index] = weakref.WeakSet()

    @property
    def root(self) -> Path:
        return self._root.path

    def close(self) -> None:
        for index in list(self._indexes):
            index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _exists(self) -> bool:
        """False for a default root that nothing was written to yet; reading must not create it."""
        self._root.require()
        return self._root.exists

    @property
    def _index(self) -> Index:
        if not hasattr(self._of_thread, "index"):
            self._of_thread.index = Index(
                self._root, self._progress, Audiences(self.root, _is_personal, _revised_by)
            )
            self._indexes.add(self._of_thread.index)
        index: Index = self._of_thread.index
        if self._ticket:
            from uams_hybrid.index.index import SharingIndex

            index = cast(Index, SharingIndex(index, self._ticket))
        if self._grant is None or self._grant.reads_private:
            return index
        from uams_hybrid.index.access import LimitedIndex

        return cast(Index, LimitedIndex(index, self._grant))

    def _for_upkeep(self) -> Self:
        """Return this memory for an admin's work on the whole root. The result must show no private text."""
        self._require("admin", everywhere=True)
        whole = copy(self)
        whole._grant = self._grant and self._grant._replace(reads_private=True)
        return whole

    def _registry(self) -> Registry:
        return registry_for(self.root, self._grant)

    def _require(self, role: str, *, everywhere: bool = False) -> None:
        """Refuse a caller of the server who lacks `role` or, with `everywhere`, is limited to projects."""
        if self._grant:
            self._grant.require(role, everywhere=everywhere)

    def _scope(self, scope: str | None, name: ProjectName, **options: Any) -> Scope:
        """Return what a request may read. Every read of a project starts here."""
        return resolve_scope(self._registry(), scope, name, **options)

    def _require_writable(self) -> None:
        self._require("write")
        if self._read_only:
            raise ReadOnlyError("this memory was opened read-only; open it without that option to change it")
        if not self._exists:
            from uams_hybrid.store.scaffold import create

            create(self._root)
        self._root.require_writable()

    def _editor(self, identity: str | None = None) -> Editor:
        from uams_hybrid.changes.editor import Editor

        author = config.choose_identity(identity or self._identity)
        self._require_writable()
        return Editor(self._root, self._index, author, self._clock(), self._grant)

    def _semantic(self) -> Semantic:
        from uams_hybrid.index.semantic.client import Semantic, WorkerLink

        transport = self._transport or WorkerLink(self._root, self._index.home, self._progress)
        return Semantic(transport, self._root.settings.wait_seconds, self._progress)

    def _stored(self) -> Index:
        """Return the index for a request that names an entry."""
        if not self._exists:
            raise NotFoundError(f"nothing is stored in {self.root} yet; `uams write` saves a first entry")
        return self._index

    def _entry(self, name: str) -> Entry:
        from uams_hybrid.index.listing import entry_or_digest

        return self._stored().read(lambda view: entry_or_digest(view, name, self._clock()))

    def _note_use(self, kind: str, entry_ids: Sequence[str]) -> bool:
        return (
            self._logs_usage and bool(entry_ids) and usage.record(self.root, kind, entry_ids, self._clock())
        )


def _is_personal(entry: Entry) -> bool:
    # Only what came through a server is asked about, so other roots never load these rules.
    from uams_hybrid.sessions.statements import is_personal

    return is_personal(entry)


def _revised_by(entry: Entry) -> str | None:
    from uams_hybrid.ump.mapping import revised_by

    return revised_by(entry)
