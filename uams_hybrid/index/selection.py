"""JOINED"""

from __future__ import annotations

import json
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.entry import match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog, subject_key
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName, Registry
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import (
    DELETED,
    GLOBAL,
    HOT,
    KEY_LENGTH,
    LASTING_TYPES,
    PROJECT_ACTIVE,
    PROJECT_ARCHIVE,
    SCOPES,
    SNAPSHOT,
)

# JOINED: The person that a request is for: the one it names, or else the default of `[people]`.


def default_user(root: Root) -> str | None:
    """Return `user_id` of `[people]` in `uams.toml`, or else in the user's own config."""
    user_id = root.table("people").text("user_id") or root.user_table("people").text("user_id")
    return clean_text(user_id or "").strip() or None


def choose_user(root: Root, user_id: str | None, *, all_users: bool = False) -> str | None:
    """Return the person that is named, or the default; with `all_users`, nobody in particular."""
    if user_id is None:
        return None if all_users else default_user(root)
    if all_users:
        raise InvalidInputError("--user-id and --all-users exclude each other; give one of them")
    # Most often a variable that was not set, which must not open everyone's memories.
    if not user_id.strip():
        raise InvalidInputError("the user id is blank; name a person, or leave out --user-id")
    return clean_text(user_id).strip()


# JOINED: The scopes that a request may name, and the layers that each one covers.


class Scope(NamedTuple):
    name: str
    layers: tuple[str, ...]
    project_id: str | None
    warnings: tuple[str, ...]


def resolve_scope(
    registry: Registry,
    scope: str | None,
    name: ProjectName,
    *,
    as_of: datetime | None = None,
    include_archived: bool = False,
    allow_unregistered: bool = False,
) -> Scope:
    """With no scope, cover global and the project: the one named, or else that of the working directory."""
    if scope is not None and scope not in SCOPES:
        raise InvalidInputError(f"{scope[:40]!r} is not a scope; use one of {', '.join(SCOPES)}")
    if scope == SNAPSHOT and as_of is None:
        raise InvalidInputError(f"the scope {SNAPSHOT} needs a time; add --as-of, such as --as-of 2026-05-08")
    try:
        named = registry.resolve(name)
    except NotFoundError:
        if not allow_unregistered or scope is not None or name.project_id is not None:
            raise
        return Scope(
            GLOBAL, (GLOBAL,), None, ("that folder is not a project yet, so only global was searched",)
        )
    if scope == GLOBAL:
        left_out = (f"the scope is global, so the project was left out; use --scope {PROJECT_ACTIVE}",)
        return Scope(GLOBAL, (GLOBAL,), None, left_out if named else ())
    project = named or registry.current()
    if project is None:
        if scope not in (None, SNAPSHOT):
            raise InvalidInputError(
                f"the scope {scope} needs a project; run inside one, or add --project-path or --project-id"
            )
        return Scope(scope or GLOBAL, (GLOBAL,), None, ())
    layers: tuple[str, ...] = (GLOBAL, PROJECT_ACTIVE, *([PROJECT_ARCHIVE] if include_archived else []))
    if scope == PROJECT_ARCHIVE:
        layers = (PROJECT_ARCHIVE,)
    return Scope(scope or PROJECT_ACTIVE, layers, project.project_id, ())


# JOINED: Which memories a request may see, in a form that the engines apply before any cut to the top k.


# The tier that `View.load` gives a memory. Of two, "cold" sorts first.
_TIER = f"""coalesce((
    SELECT min(tier) FROM digest_lines line
    WHERE line.entry_id = memories.entry_id AND key = substr(body_key, 1, {KEY_LENGTH})
    AND NOT pinned AND type NOT IN {LASTING_TYPES}
), '{HOT}')"""
# The inner query has an index, which a token's view of `injectable` could not use.
_KEPT_BACK = f"""SELECT row FROM memories WHERE NOT injectable AND row IN (
    SELECT row FROM main.memories WHERE (NOT injectable OR personal_to IS NOT NULL) AND shelf {IN_LIST}
)"""


class Criteria(NamedTuple):
    layers: tuple[str, ...] = (GLOBAL,)
    project_id: str | None = None
    memory_type: str | None = None
    confidence: str | None = None
    subject: str | None = None
    source: str | None = None
    tags: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None
    include_superseded: bool = False
    include_expired: bool = False
    author: str | None = None
    tier: str | None = None
    about_user: str | None = None  # only what is about this person
    for_user: str | None = None  # that, and what is about nobody
    without_rows: frozenset[int] = frozenset()
    is_unasked: bool = False  # for a brief or a reminder, which leave out what is not injectable


class Selection(NamedTuple):
    """The rows on `shelves`, less `hidden`; and of those, if it is given, `only` these."""

    shelves: tuple[str, ...]
    hidden: frozenset[int] = frozenset()
    only: frozenset[int] | None = None
    superseded: frozenset[int] = frozenset()  # those of `hidden` that lead to a successor
    is_every_shelf: bool = False  # so that the engines can spare themselves a filter

    def allows(self, row: int) -> bool:
        """Tell whether a row on one of the shelves is selected."""
        return row not in self.hidden and (self.only is None or row in self.only)


def select(catalog: Catalog, criteria: Criteria, now: datetime) -> Selection:
    shelves = shelves_of(criteria)
    superseded, expired = outdated(catalog, criteria, now)
    tests = conditions(criteria)
    left_out = criteria.without_rows
    if criteria.is_unasked:
        left_out |= frozenset(catalog.column(_KEPT_BACK, json.dumps(shelves)))
    if criteria.for_user:
        # The engines take a list of rows either way, so they get the shorter one.
        others = "FROM memories WHERE user_id != ?"
        if catalog.column(
            f"SELECT 2 * count(*) > (SELECT count(*) FROM memories) {others}", criteria.for_user
        )[0]:
            tests.append(("(user_id IS NULL OR user_id = ?)", criteria.for_user))
        else:
            left_out |= frozenset(catalog.column(f"SELECT row {others}", criteria.for_user))
    only = None
    if tests:
        where = " AND ".join(test for test, _ in tests)
        values = (json.dumps(shelves), *(value for _, value in tests))
        only = frozenset(
            catalog.column(f"SELECT row FROM memories WHERE shelf {IN_LIST} AND {where}", *values)
        )
    return Selection(
        shelves,
        left_out.union(superseded, expired),
        only,
        frozenset(superseded) - left_out,
        set(shelves) >= set(_shelves_in_use(catalog)) - {DELETED},
    )


def shelves_of(criteria: Criteria) -> tuple[str, ...]:
    layers = set(criteria.layers)
    if criteria.as_of and PROJECT_ACTIVE in layers:
        layers.add(PROJECT_ARCHIVE)  # what is archived now may have been active then
    return tuple(Place(layer, None if layer == GLOBAL else criteria.project_id).shelf for layer in layers)


def outdated(catalog: Catalog, criteria: Criteria, now: datetime) -> tuple[list[int], list[int]]:
    """Return the superseded rows that `criteria` leave out, and those that hold no longer or not yet."""
    moment = (criteria.as_of or now).timestamp()
    superseded: list[int] = []
    if not criteria.include_superseded:
        superseded = catalog.column(
            f"SELECT old.row FROM {SUPERSESSIONS} WHERE +old.shelf {IN_LIST} AND new.created <= ? "
            "AND (new.valid_from IS NULL OR new.valid_from <= ?)",
            json.dumps(shelves_of(criteria)),
            moment if criteria.as_of else float("inf"),
            moment,
        )
    expired: list[int] = []
    if not criteria.include_expired:
        expired = catalog.column("SELECT row FROM memories WHERE valid_until <= ?", moment)
        expired += catalog.column("SELECT row FROM memories WHERE valid_from > ?", moment)
    return superseded, expired


def selected_rows(catalog: Catalog, selection: Selection) -> list[int]:
    """Return the whole selection: global memories first, then in the order of their files."""
    rows = catalog.column(
        f"SELECT row FROM memories JOIN files USING (file) WHERE shelf {IN_LIST} ORDER BY shelf, path, line",
        json.dumps(selection.shelves),
    )
    return [row for row in rows if selection.allows(row)]


def conditions(criteria: Criteria) -> list[tuple[str, object]]:
    """Return the filters of `criteria` as SQL on `memories`, each with its one value."""
    texts = [
        ("type = ?", criteria.memory_type),
        ("confidence = ?", criteria.confidence),
        ("instr(subject, ?)", criteria.subject and subject_key(clean_text(criteria.subject))),
        ("instr(source, ?)", criteria.source),
        ("author = ?", criteria.author),
        (f"{_TIER} = ?", criteria.tier),
        *(("instr(tags, char(10) || ? || char(10))", tag) for tag in criteria.tags),
    ]
    times = [
        ("created >= ?", criteria.since),
        ("created <= ?", criteria.until),
        ("created <= ?", criteria.as_of),
        (
            "(archived IS NULL OR archived > ?)",
            None if PROJECT_ARCHIVE in criteria.layers else criteria.as_of,
        ),
    ]
    return [
        *((condition, match_key(clean_text(text))) for condition, text in texts if text and text.strip()),
        *((condition, moment.timestamp()) for condition, moment in times if moment),
        *([("user_id = ?", criteria.about_user)] if criteria.about_user else []),
    ]


def _shelves_in_use(catalog: Catalog) -> list[str]:
    # Steps from one shelf to the next in the index, where DISTINCT would read every row.
    # `main`, since a limited view hides shelves that the engines still hold.
    return catalog.column(
        "WITH RECURSIVE used (shelf) AS (SELECT min(shelf) FROM main.memories UNION ALL "
        "SELECT (SELECT min(shelf) FROM main.memories WHERE shelf > used.shelf) FROM used "
        "WHERE shelf IS NOT NULL) "
        "SELECT shelf FROM used WHERE shelf IS NOT NULL"
    )
