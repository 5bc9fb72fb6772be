"""From the filters of a request to a search, a list or a reading."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.selection import Criteria, Scope, choose_user
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.store import usage
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.times import parse_time
from uams_hybrid.vocabulary import GLOBAL, PROJECT_ARCHIVE, TIERS

if TYPE_CHECKING:
    from uams_hybrid.index.listing import ListResult, ReadResult
    from uams_hybrid.search.results import SearchResult


def search(
    context: Context,
    query: str,
    kb: str | Sequence[str],
    limit: int,
    semantic: bool,
    rerank: bool,
    explain: bool,
    min_relevance: float,
    given: Mapping[str, Any],
) -> SearchResult:
    from uams_hybrid.search import search

    bases = _several(kb)
    covered, criteria = _select(context, given, bases)
    now = criteria.as_of or context.clock().astimezone()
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
            context.root.decay.half_lives,
            in_documents=bool(bases),
        )
    )
    if not context.exists:
        return search.SearchResult(request.query, covered.name, "keyword", False, 0, ())
    models = context.semantic() if semantic or rerank else None
    result = context.read(lambda view: search.search(_warned(view, covered.warnings), request, models))
    context.note_use(usage.LISTED, [] if bases else [hit.entry_id for hit in result])
    return result


def read(
    context: Context, archive_query: str | None, originals: bool, given: Mapping[str, Any]
) -> ReadResult:
    from uams_hybrid.index.listing import ReadResult, read_entries

    covered, criteria = _select(context, {"all_users": True, **given})
    return context.read(
        lambda view: read_entries(
            _warned(view, covered.warnings),
            covered.name,
            criteria,
            archive_query,
            context.clock(),
            originals=originals,
        ),
        ReadResult(covered.name, 0, ()),
    )


def page(
    context: Context, limit: int, offset: int, include_chatter: bool, given: Mapping[str, Any]
) -> ListResult:
    from uams_hybrid.index.listing import ListResult, Page, list_entries

    if (tier := given.get("tier")) and tier.lower() not in TIERS:
        raise InvalidInputError(f"the tier must be one of {', '.join(TIERS)}")
    page = Page.checked(limit, offset)
    covered, criteria = _select(context, given)
    criteria = criteria._replace(about_user=given.get("user_id") and criteria.for_user)
    return context.read(
        lambda view: list_entries(
            _warned(view, covered.warnings),
            covered.name,
            criteria,
            page,
            context.clock(),
            include_chatter=include_chatter,
        ),
        ListResult(covered.name, offset=page.offset),
    )


def _select(context: Context, given: Mapping[str, Any], bases: Sequence[str] = ()) -> tuple[Scope, Criteria]:
    rest = dict(given)
    name = ProjectName(*(rest.pop(key, None) for key in ProjectName._fields))
    scope, moment = rest.pop("scope", None), parse_time(rest.pop("as_of", None), "--as-of")
    options = {key: rest.pop(key, False) for key in ("include_archived", "allow_unregistered")}
    if bases:
        from uams_hybrid.store.knowledge import find_base, shelf_of

        for key in ("scope", "memory_type", "confidence", "subject", "user_id", "as_of"):
            if given.get(key) is not None:
                raise InvalidInputError(
                    option(key)
                    + " is for memories, and "
                    + option("kb")
                    + " searches documents; leave one out"
                )
        context.scope(GLOBAL, ProjectName())
        covered = Scope(KB, tuple(shelf_of(find_base(context.root.path, base)) for base in bases), None, ())
    else:
        covered = context.scope(scope, name, as_of=moment, **options)
    person = choose_user(context.root, rest.pop("user_id", None), all_users=rest.pop("all_users", False))
    return covered, _criteria(covered, for_user=person, as_of=moment, **rest)


Time = str | datetime | None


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
