"""The library's one entrance. The CLI and the MCP server are thin faces on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Self

from uams_hybrid import config
from uams_hybrid.entry import Entry
from uams_hybrid.index.scopes import resolve_scope
from uams_hybrid.index.selection import Criteria
from uams_hybrid.index.view import View
from uams_hybrid.progress import Progress, no_progress
from uams_hybrid.store import usage
from uams_hybrid.store.projects import PathLike, ProjectName, Registry
from uams_hybrid.store.root import Root
from uams_hybrid.tending import Tending
from uams_hybrid.times import parse_time, utc_now
from uams_hybrid.vocabulary import PROJECT_ARCHIVE

# Each method imports what it alone needs: a search must not pay for the rest at start-up.
if TYPE_CHECKING:
    from uams_hybrid.govern.editor import ArchiveResult, RegisterResult, WriteResult
    from uams_hybrid.govern.health import Health
    from uams_hybrid.index.reports import IndexResult, ReadResult
    from uams_hybrid.ingest.importer import ImportResult
    from uams_hybrid.rank.results import SearchResult
    from uams_hybrid.store.audit import AuditResult
    from uams_hybrid.store.discovery import Discovery, Status
    from uams_hybrid.store.scaffold import InitResult

Time = str | datetime | None


class Memory(Tending):
    """A memory root, opened with `Memory.open`. Threads and processes may share one root freely.

    A project is named by `project_id`, or by any folder of it as `project_path` or `workspace_path`.
    Every error raised on purpose is a `UamsError`.
    """

    @classmethod
    def open(
        cls,
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        read_only: bool = False,
        progress: Progress = no_progress,
        clock: Callable[[], datetime] = utc_now,
    ) -> Self:
        """Open `root`; by default `UAMS_ROOT`, the root in the user's config, or `~/.uams`.

        A root that is named must exist. The default one appears on the first write.
        """
        found = Root(root)
        found.require()
        return cls(
            found, config.choose_identity(identity), read_only=read_only, progress=progress, clock=clock
        )

    @staticmethod
    def init(
        root: PathLike | None = None,
        *,
        identity: str | None = None,
        force: bool = False,
        forwarders: bool = True,
        default: bool = False,
        git: bool = False,
    ) -> InitResult:
        """Create a root, or add what it lacks. `force` puts our forwarders in place of the kit's engine."""
        from uams_hybrid.store.scaffold import init

        return init(
            Root(root),
            config.choose_identity(identity),
            forwarders=forwarders,
            force=force,
            default=default,
            with_git=git,
        )

    def search(
        self,
        query: str,
        *,
        limit: int = 8,
        semantic: bool = False,
        rerank: bool = False,
        explain: bool = False,
        min_relevance: float = 0.0,
        scope: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        allow_unregistered: bool = False,
        memory_type: str | None = None,
        confidence: str | None = None,
        subject: str | None = None,
        source: str | None = None,
        tags: Sequence[str] = (),
        since: Time = None,
        until: Time = None,
        as_of: Time = None,
        include_archived: bool = False,
        include_superseded: bool = False,
        include_expired: bool = False,
    ) -> SearchResult:
        """Find the memories that best answer `query`. Without a model, `semantic` falls back and says why."""
        from uams_hybrid.rank import search

        moment = parse_time(as_of, "--as-of")
        covered = resolve_scope(
            Registry(self.root),
            scope,
            ProjectName(project_id, project_path, workspace_path),
            as_of=moment,
            include_archived=include_archived,
            allow_unregistered=allow_unregistered,
        )
        criteria = Criteria(
            layers=covered.layers,
            project_id=covered.project_id,
            memory_type=memory_type,
            confidence=confidence,
            subject=subject,
            source=source,
            tags=(tags,) if isinstance(tags, str) else tuple(tags),
            since=parse_time(since, "--since"),
            until=parse_time(until, "--until", whole_day=True),
            as_of=moment,
            include_superseded=include_superseded or scope == PROJECT_ARCHIVE,
            include_expired=include_expired or scope == PROJECT_ARCHIVE,
        )
        now = moment or self._clock().astimezone()
        request = search.checked(
            search.Request(
                query,
                covered.name,
                criteria,
                limit,
                semantic,
                rerank,
                explain,
                min_relevance,
                now,
                self._root.decay.half_lives,
            )
        )
        if not self._exists:
            return search.SearchResult(request.query, covered.name, "keyword", False, 0, ())
        models = self._semantic() if semantic or rerank else None
        result = self._index.read(
            lambda view: search.search(_warned(view, covered.warnings), request, models)
        )
        self._note_use(usage.LISTED, [hit.entry_id for hit in result])
        return result

    def read(
        self,
        *,
        scope: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        archive_query: str | None = None,
        originals: bool = False,
        as_of: Time = None,
        include_archived: bool = False,
        include_superseded: bool = False,
        include_expired: bool = False,
    ) -> ReadResult:
        """Return a scope's current memories: warm ones by summary and cold by digest, unless `originals`."""
        from uams_hybrid.index.reports import ReadResult, read_entries

        moment = parse_time(as_of, "--as-of")
        name = ProjectName(project_id, project_path, workspace_path)
        covered = resolve_scope(
            Registry(self.root), scope, name, as_of=moment, include_archived=include_archived
        )
        criteria = Criteria(
            layers=covered.layers,
            project_id=covered.project_id,
            as_of=moment,
            include_superseded=include_superseded or scope == PROJECT_ARCHIVE,
            include_expired=include_expired or scope == PROJECT_ARCHIVE,
        )
        if not self._exists:
            return ReadResult(covered.name, 0, ())
        return self._index.read(
            lambda view: read_entries(
                _warned(view, covered.warnings),
                covered.name,
                criteria,
                archive_query,
                self._clock(),
                originals=originals,
            )
        )

    def get(self, entry_id: str) -> Entry:
        """Return the entry or digest with this id or unique prefix. Opening an entry counts as using it."""
        entry = self._entry(entry_id)
        self._note_use("opened", [] if entry.covers else [entry.entry_id])
        return entry

    def write(
        self,
        title: str,
        body: str,
        *,
        memory_type: str | None = None,
        subject: str | None = None,
        tags: Sequence[str] = (),
        source: str | None = None,
        confidence: str | None = None,
        valid_until: Time = None,
        supersedes: Sequence[str] = (),
        user_id: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        register_project: bool = False,
        identity: str | None = None,
    ) -> WriteResult:
        """Save an entry, globally unless a project is named. On return it is durable and findable."""
        from uams_hybrid.govern.rules import Draft

        draft = Draft(
            title, body, memory_type, subject, tags, source, confidence, valid_until, supersedes, user_id
        )
        name = ProjectName(project_id, project_path, workspace_path)
        return self._editor(identity).write(draft, name, register=register_project)

    def archive(
        self,
        entry_id: str,
        *,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ArchiveResult:
        """Move a project's entry to its archive. If a project is named, the entry must be in it."""
        return self._editor().archive(entry_id, ProjectName(project_id, project_path, workspace_path))

    def register_project(
        self, project_path: PathLike, *, aliases: Sequence[PathLike] = (), project_id: str | None = None
    ) -> RegisterResult:
        return self._editor().register(project_path, aliases, project_id)

    def import_files(
        self,
        *paths: PathLike,
        source: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
    ) -> ImportResult:
        """Import JSON Lines files. A memory's identity is (source, id), so repeating this adds nothing."""
        from uams_hybrid.ingest.importer import import_files

        name = ProjectName(project_id, project_path, workspace_path)
        return import_files(self._editor(), paths, source, name, self._progress)

    def index(self, *, semantic: bool = False, rebuild: bool = False) -> IndexResult:
        """Bring the indexes up to date and return when they are. Searches do this by themselves too."""
        from uams_hybrid.index.reports import IndexResult, update_indexes

        if not self._exists:
            return IndexResult("keyword")
        return update_indexes(self._index, self._semantic() if semantic else None, rebuild=rebuild)

    def health(self, *, repair: bool = False) -> Health:
        """Name every problem in the root. `repair` rebuilds the index and clears what crashes left."""
        from uams_hybrid.govern import health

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

        return audit.read(self._root, entry_id=entry_id, outcome=outcome, limit=limit)

    def status(self, *, identity: str | None = None) -> Status:
        from uams_hybrid.store.discovery import status

        return status(self._root, config.choose_identity(identity or self._identity))

    def discover(self) -> Discovery:
        from uams_hybrid.store.discovery import discover

        return discover(self._root)


def _warned(view: View, warnings: Sequence[str]) -> View:
    view.warnings += warnings
    return view
