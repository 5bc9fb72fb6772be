"""What every operation works with: the root, its index, the clock, and who is calling."""

from __future__ import annotations

import _thread
import weakref
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

from uams_hybrid import config
from uams_hybrid.entry import Entry, body_key
from uams_hybrid.errors import NotFoundError, ReadOnlyError
from uams_hybrid.grants import ADMIN, WRITE, Grant
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, Filters, Scope, resolve_filters, resolve_scope
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import usage
from uams_hybrid.store.projects import PathLike, ProjectName, Registry, registry_for
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now

if TYPE_CHECKING:
    from uams_hybrid.index.semantic.client import Semantic, Transport
    from uams_hybrid.index.watching import Freshness

T = TypeVar("T")

# How long a warm model may take to answer.
_SECONDS_OF_A_HOOK = 0.3
_SECONDS_OF_A_SEARCH = 2.0


class ProjectArguments(TypedDict, total=False):
    """The keywords by which a caller may name a project."""

    project_id: str | None
    project_path: PathLike | None
    workspace_path: PathLike | None


class _OfThread(_thread._local):  # `threading.local`, without the time that its module takes to load
    index: Index | None = None
    asked = float("inf")
    overlooked: Set[str] = frozenset()
    commit: SharedCommit | None = None


class Context:
    """A server's caller has a `grant`. The index, the registry and the `Editor` obey it."""

    def __init__(
        self,
        root: Root,
        identity: str,
        open_index: Callable[[Root, Progress], Index],
        *,
        read_only: bool = False,
        progress: Progress = no_progress,
        clock: Callable[[], datetime] = utc_now,
        transport: Transport | None = None,
        logs_usage: bool = True,
    ) -> None:
        self.root = root
        self.identity = identity
        self.read_only = read_only
        self.open_index = open_index
        self.progress = progress
        self.clock = clock
        self.grant: Grant | None = None
        self._transport = transport
        self._prefers_meaning = False
        self._logs_usage = logs_usage and not read_only
        self.unindexed: set[str] = set()  # the files of writes that wait for a shared commit
        self._freshness: Freshness | None = None
        self._of_thread = _OfThread()
        self._indexes: weakref.WeakSet[Index] = weakref.WeakSet()

    def close(self) -> None:
        for index in list(self._indexes):
            index.close()
        if self._freshness:
            self._freshness.close()

    def watch_files(self) -> None:
        """Learn of changes from the system from now on, as befits a process that answers many requests."""
        from uams_hybrid.index.watching import Freshness

        self._freshness = self._freshness or Freshness(self.root.path)

    @contextmanager
    def answering(self, asked: float, overlooked: Set[str] = frozenset()) -> Iterator[None]:
        """Let this thread's reads overlook some files, and edits since that moment of the monotonic clock."""
        self._of_thread.asked, self._of_thread.overlooked = asked, overlooked
        try:
            yield
        finally:
            del self._of_thread.asked, self._of_thread.overlooked

    @contextmanager
    def sharing_commit(self) -> Iterator[None]:
        """Index the entries that this thread writes only at the end. It must do nothing else meanwhile."""
        self._of_thread.commit = commit = SharedCommit(
            self.root, self.unindexed, lambda paths: self.index.record(paths)
        )
        try:
            yield
        finally:
            del self._of_thread.commit
            commit.finish()

    @property
    def shared_commit(self) -> SharedCommit | None:
        return self._of_thread.commit

    def limited_to(self, grant: Grant, *, identity: str | None = None, logs_usage: bool = True) -> Context:
        """Return the context of one caller of the server. It shares the open indexes with this one."""
        if grant.projects is not None:
            # A sync may have merged a granted project into another id.
            projects = Registry(self.root.path).projects
            merged = (one.project_id for one in projects if grant.projects.intersection(one.former_ids))
            grant = grant._replace(projects=grant.projects.union(merged))
        limited = self._with_grant(grant)
        limited.identity = config.choose_identity(identity or config.DEFAULT_IDENTITY)
        limited._logs_usage = self._logs_usage and logs_usage
        return limited

    def as_admin(self) -> Context:
        """Return a context for work on the whole root, private records too. The result must not show them."""
        self.require(ADMIN, everywhere=True)
        return self._with_grant(self.grant and self.grant._replace(reads_private=True))

    def as_owner(self) -> Context:
        """Drop the grant of someone who has the root's files anyway, for what needs local folders."""
        is_owner = self.grant and self.grant.reads_private and self.grant.role == ADMIN
        return self._with_grant(None) if is_owner else self

    def _with_grant(self, grant: Grant | None) -> Context:
        other = object.__new__(Context)
        vars(other).update(vars(self), grant=grant)
        return other

    def require(self, role: str, *, everywhere: bool = False) -> None:
        """Refuse a caller of the server who lacks `role` or, with `everywhere`, is limited to projects."""
        if self.grant:
            self.grant.require(role, everywhere=everywhere)

    def require_writable(self) -> None:
        self.require(WRITE)
        if self.read_only:
            raise ReadOnlyError("this memory was opened read-only; open it without that option to change it")
        if not self.exists:
            from uams_hybrid.store.scaffold import create

            create(self.root)
        self.root.require_writable()

    @property
    def exists(self) -> bool:
        """False for a default root that nothing was written to yet; reading must not create it."""
        self.root.require()
        return self.root.exists

    @property
    def index(self) -> Index:
        if (index := self._of_thread.index) is None:
            index = self._of_thread.index = self.open_index(self.root, self.progress)
            self._indexes.add(index)
        if index.is_large:
            self.watch_files()
        if self._freshness:
            from uams_hybrid.index.watching import WatchedIndex

            index = cast(
                Index, WatchedIndex(index, self._freshness, self._of_thread.asked, self._of_thread.overlooked)
            )
        if self.grant is None or self.grant.reads_private:
            return index
        from uams_hybrid.index.access import LimitedIndex

        return cast(Index, LimitedIndex(index, self.grant))

    def read(self, request: Callable[[View], T], if_empty: T | None = None) -> T:
        """Run a request on the index. Where there is no root yet, return `if_empty`, or else refuse."""
        if self.exists:
            return self.index.read(request)
        if if_empty is None:
            raise NotFoundError(
                f"nothing is stored in {self.root.path} yet; `uams write` saves a first entry"
            )
        return if_empty

    def entry(self, name: str) -> Entry:
        from uams_hybrid.index.listing import entry_or_digest

        return self.read(lambda view: entry_or_digest(view, name, self.clock()))

    def registry(self) -> Registry:
        return registry_for(self.root.path, self.grant)

    def scope(self, scope: str | None, name: ProjectName, **options: Any) -> Scope:
        """Return what a request may read. Every read of a project starts here."""
        return resolve_scope(self.registry(), scope, name, **options)

    def wide_scope(self, name: ProjectName, *, all_projects: bool) -> Scope:
        """Return global with all projects, or else with the one that is named or at hand."""
        if not all_projects:
            return self.scope(None, name, allow_unregistered=True)
        found = self.criteria(Filters(all_projects=True))
        return Scope(found.scope, found.layers, project_names=found.project_names)

    def criteria(self, filters: Filters) -> Criteria:
        return resolve_filters(self.root, self.registry(), filters, self.clock())

    def semantic(self) -> Semantic:
        from uams_hybrid.index.semantic.client import Semantic, WorkerLink

        transport = self._transport or WorkerLink(self.root, self.index.home, self.progress)
        return Semantic(transport, self.root.settings.wait_seconds, self.progress)

    def warm_semantic(self, seconds: float = _SECONDS_OF_A_HOOK) -> Semantic:
        """Return models that raise ModelError at once while they are cold, and then start to load."""
        from uams_hybrid.index.semantic.client import Semantic, WarmLink

        return Semantic(self._transport or WarmLink(self.root, self.index.home, seconds), 0, self.progress)

    def prefer_meaning(self) -> None:
        """Let the searches of this long-lived process use the model unless they are told not to."""
        from uams_hybrid.index.semantic.client import keep_warm

        self._prefers_meaning = True
        keep_warm(self.root)

    def unasked_semantic(self) -> Semantic | None:
        """Return the models for a search that neither asks for them nor declines them."""
        if not self._prefers_meaning:
            return None
        from uams_hybrid.index.semantic.hub import is_ready

        return self.warm_semantic(_SECONDS_OF_A_SEARCH) if is_ready(self.root.settings) else None

    def note_use(self, kind: str, entry_ids: Sequence[str]) -> bool:
        """Log that these memories were used, and tell whether that was written."""
        is_wanted = self._logs_usage and bool(entry_ids)
        return is_wanted and usage.record(self.root.path, kind, entry_ids, self.clock())


class SharedCommit:
    """One commit of the index for writes that wait together. It costs more than the rest of a write.

    Each is still checked, made durable and logged by itself, but nobody may be told of one before `finish`.
    It is for one thread, which holds the write lock from the first write until then.
    """

    def __init__(self, root: Root, announced: set[str], record: Callable[[list[str]], None]) -> None:
        """Paths are in `announced` while they wait, so that readers need not queue up to index them."""
        self.unindexed: dict[str, Entry] = {}  # by path
        self._announced = announced
        self._root = root
        self._record = record
        self._lock = ExitStack()

    def admit(self, entry: Entry) -> None:
        """Take the lock, and first index the earlier writes if they could refuse `entry` or repeat it."""
        self._lock.enter_context(self._root.changing())
        if any(_may_clash(entry, earlier) for earlier in self.unindexed.values()):
            self._commit()

    def expect(self, path: str, entry: Entry) -> None:
        """Note a file that is about to be saved."""
        self.unindexed[path] = entry
        self._announced.add(path)

    def finish(self) -> None:
        with self._lock:
            self._commit()

    def _commit(self) -> None:
        paths, self.unindexed = list(self.unindexed), {}
        try:
            if paths:
                self._record(paths)
        finally:
            self._announced.difference_update(paths)


def _may_clash(entry: Entry, earlier: Entry) -> bool:
    if entry.supersedes or earlier.supersedes:
        return True
    if entry.subject and earlier.subject and subject_key(entry.subject) == subject_key(earlier.subject):
        return True
    return body_key(entry.body) == body_key(earlier.body)
