"""The part of `Memory` that finds and shows memories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.facade.access import Access, Time
from uams_hybrid.index.selection import Criteria, Scope, choose_user
from uams_hybrid.index.view import View
from uams_hybrid.store import usage
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.times import parse_time
from uams_hybrid.vocabulary import GLOBAL, PROJECT_ARCHIVE, TIERS

if TYPE_CHECKING:
    from uams_hybrid.facade.knowledge import Knowledge
    from uams_hybrid.index.listing import ListResult, ReadResult
    from uams_hybrid.search.results import SearchResult


class Finding(Access):
    @property
    def kb(self) -> Knowledge:
        from uams_hybrid.facade.knowledge import Knowledge

        return Knowledge(self)

    def search(
        self,
        query: str,
        *,
        kb: str | Sequence[str] = (),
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
        user_id: str | None = None,
        all_users: bool = False,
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
        """Find the memories that best answer `query`. Without a model, `semantic` falls back and says why.

        A search for one person finds what is about them, and what is about nobody. With `kb`, it
        searches those knowledge bases instead of the memories.
        """
        from uams_hybrid.search import search

        moment = parse_time(as_of, "--as-of")
        if bases := _several(kb):
            of_memories = {"scope": scope, "type": memory_type, "confidence": confidence, "subject": subject}
            covered = self._shelves(bases, of_memories | {"user-id": user_id, "as-of": as_of})
        else:
            covered = self._scope(
                scope,
                ProjectName(project_id, project_path, workspace_path),
                as_of=moment,
                include_archived=include_archived,
                allow_unregistered=allow_unregistered,
            )
        criteria = _criteria(
            covered,
            memory_type=memory_type,
            confidence=confidence,
            subject=subject,
            source=source,
            tags=tags,
            for_user=choose_user(self._root, user_id, all_users=all_users),
            since=since,
            until=until,
            as_of=moment,
            include_superseded=include_superseded,
            include_expired=include_expired,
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
                in_documents=bool(bases),
            )
        )
        if not self._exists:
            return search.SearchResult(request.query, covered.name, "keyword", False, 0, ())
        models = self._semantic() if semantic or rerank else None
        result = self._index.read(
            lambda view: search.search(_warned(view, covered.warnings), request, models)
        )
        self._note_use(usage.LISTED, [] if bases else [hit.entry_id for hit in result])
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
        from uams_hybrid.index.listing import ReadResult, read_entries

        moment = parse_time(as_of, "--as-of")
        name = ProjectName(project_id, project_path, workspace_path)
        covered = self._scope(scope, name, as_of=moment, include_archived=include_archived)
        criteria = _criteria(
            covered,
            as_of=moment,
            include_superseded=include_superseded,
            include_expired=include_expired,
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

    def list(
        self,
        *,
        limit: int = 20,
        offset: int = 0,
        scope: str | None = None,
        project_id: str | None = None,
        project_path: PathLike | None = None,
        workspace_path: PathLike | None = None,
        allow_unregistered: bool = False,
        user_id: str | None = None,
        all_users: bool = False,
        author: str | None = None,
        memory_type: str | None = None,
        confidence: str | None = None,
        subject: str | None = None,
        source: str | None = None,
        tags: Sequence[str] = (),
        tier: str | None = None,
        since: Time = None,
        until: Time = None,
        as_of: Time = None,
        include_archived: bool = False,
        include_superseded: bool = False,
        include_expired: bool = False,
        include_chatter: bool = False,
    ) -> ListResult:
        """Return one page of a scope's memories, newest first, and their total.

        `user_id` keeps only what is about that person; the default person only hides other people's.
        """
        from uams_hybrid.index.listing import ListResult, Page, list_entries

        if tier and tier.lower() not in TIERS:
            raise InvalidInputError(f"the tier must be one of {', '.join(TIERS)}")
        page = Page.checked(limit, offset)
        person = choose_user(self._root, user_id, all_users=all_users)
        moment = parse_time(as_of, "--as-of")
        covered = self._scope(
            scope,
            ProjectName(project_id, project_path, workspace_path),
            as_of=moment,
            include_archived=include_archived,
            allow_unregistered=allow_unregistered,
        )
        criteria = _criteria(
            covered,
            memory_type=memory_type,
            confidence=confidence,
            subject=subject,
            source=source,
            tags=tags,
            author=author,
            tier=tier,
            about_user=user_id and person,
            for_user=person,
            since=since,
            until=until,
            as_of=moment,
            include_superseded=include_superseded,
            include_expired=include_expired,
        )
        if not self._exists:
            return ListResult(covered.name, offset=page.offset)
        return self._index.read(
            lambda view: list_entries(
                _warned(view, covered.warnings),
                covered.name,
                criteria,
                page,
                self._clock(),
                include_chatter=include_chatter,
            )
        )

    def get(self, entry_id: str) -> Entry:
        """Return the entry or digest with this id or unique prefix. Opening an entry counts as using it."""
        entry = self._entry(entry_id)
        self._note_use("opened", [] if entry.covers else [entry.entry_id])
        return entry

    def _shelves(self, names: Sequence[str], filters_of_memories: Mapping[str, object]) -> Scope:
        """Return the scope of these knowledge bases. Like global memories, they belong to no project."""
        from uams_hybrid.store.knowledge import find_base, shelf_of

        if given := [name for name, value in filters_of_memories.items() if value is not None]:
            raise InvalidInputError(
                f"--{given[0]} is for memories, and --kb searches documents; leave one out"
            )
        self._scope(GLOBAL, ProjectName())
        return Scope(KB, tuple(shelf_of(find_base(self.root, name)) for name in names), None, ())


def _criteria(
    scope: Scope, *, tags: Sequence[str] = (), since: Time = None, until: Time = None, **others: Any
) -> Criteria:
    """Return the filters of a request, confined to its scope. An archive shows all that it holds."""
    if scope.name == PROJECT_ARCHIVE:
        others |= {"include_superseded": True, "include_expired": True}
    return Criteria(
        scope.layers,
        scope.project_id,
        tags=_several(tags),
        since=parse_time(since, "--since"),
        until=parse_time(until, "--until", whole_day=True),
        **others,
    )


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _warned(view: View, warnings: Sequence[str]) -> View:
    view.warnings += warnings
    return view
