"""Decide which memories a request covers.

A caller's `Filters` are checked and become `Criteria`. `select` evaluates those in the catalog, and gives a
`Selection` of rows, which BM25 and the vectors apply before they cut to the top k.

To add a filter, give `Filters` a field and `_conditions` a line.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from uams_hybrid.entry import Entry, match_key
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog, subject_key
from uams_hybrid.messages import option
from uams_hybrid.result import replace
from uams_hybrid.store.places import KB, Place
from uams_hybrid.store.projects import PathLike, Project, ProjectName, Registry
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import parse_time, utc_now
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
    TIERS,
)

AnyEntry = TypeVar("AnyEntry", bound=Entry)
Condition = tuple[str, object]  # a test in SQL on the table `memories`, and the value for its one `?`

ALL_PROJECTS = "all-projects"  # the name of the scope that `all_projects` gives

_NOT_FOR_DOCUMENTS = ("scope", "memory_type", "confidence", "subject", "user_id", "as_of", "file")
_ABOUT_USER_OR_NOBODY = "(user_id IS NULL OR user_id = ?)"
# The tier that `View.load` gives a memory. Of two, "cold" sorts first.
_TIER = f"""coalesce((
    SELECT min(tier) FROM digest_lines line
    WHERE line.entry_id = memories.entry_id AND key = substr(body_key, 1, {KEY_LENGTH})
    AND NOT pinned AND type NOT IN {LASTING_TYPES}
), '{HOT}')"""
# The inner query has an index, which a token's view of `injectable` could not use.
NOT_INJECTABLE = f"""SELECT row FROM memories WHERE NOT injectable AND row IN (
    SELECT row FROM main.memories
    WHERE (NOT injectable OR personal_to IS NOT NULL) AND partition_key {IN_LIST}
)"""
# Steps from one partition to the next in the index, where DISTINCT would read every row.
# It reads `main`, since a token's view hides partitions that the engines still hold.
_OTHER_PARTITION = f"""WITH RECURSIVE used (partition_key) AS (
    SELECT min(partition_key) FROM main.memories UNION ALL
    SELECT (SELECT min(partition_key) FROM main.memories WHERE partition_key > used.partition_key)
    FROM used WHERE partition_key IS NOT NULL
) SELECT 1 FROM used WHERE partition_key NOT {IN_LIST} LIMIT 1"""


class Filters(NamedTuple):
    """The filters of `search`, `list` and `read`, under their public names and as the caller gave them."""

    kb: str | Sequence[str] = ()
    scope: str | None = None
    project_id: str | None = None
    project_path: PathLike | None = None
    workspace_path: PathLike | None = None
    allow_unregistered: bool = False
    all_projects: bool = False
    file: str | None = None  # it takes the index to tell; see `sessions/file_history.py`
    user_id: str | None = None
    all_users: bool = False
    author: str | None = None
    memory_type: str | None = None
    confidence: str | None = None
    subject: str | None = None
    source: str | None = None
    tags: Sequence[str] = ()
    tier: str | None = None
    since: str | datetime | None = None
    until: str | datetime | None = None
    as_of: str | datetime | None = None
    include_archived: bool = False
    include_superseded: bool = False
    include_expired: bool = False


class Scope(NamedTuple):
    """A scope's name, and the layers and the project that it covers."""

    name: str
    layers: tuple[str, ...]
    project_id: str | None = None
    warnings: tuple[str, ...] = ()
    project_names: Mapping[str, str] = {}  # by id, of all that it covers, if it was widened to all


class Criteria(NamedTuple):
    """Checked filters, ready to be evaluated in the catalog."""

    layers: tuple[str, ...] = (GLOBAL,)
    project_id: str | None = None
    scope: str = GLOBAL  # its name, which results repeat; with `KB`, the layers are knowledge bases
    warnings: tuple[str, ...] = ()  # about the scope
    conditions: tuple[Condition, ...] = ()
    as_of: datetime | None = None
    include_superseded: bool = False
    include_expired: bool = False
    for_user: str | None = None  # leave out what is about other people
    about_user: str | None = None  # a listing also leaves out what is about nobody
    without_rows: frozenset[int] = frozenset()
    injectable_only: bool = False  # for a brief or a reminder, which leave out what is not injectable
    project_names: Mapping[str, str] = {}  # as in a `Scope`

    @property
    def partition_keys(self) -> tuple[str, ...]:
        layers = set(self.layers)
        if self.as_of and PROJECT_ACTIVE in layers:
            layers.add(PROJECT_ARCHIVE)  # what is archived now may have been active then
        return tuple(
            Place(layer, project).partition_key
            for layer in layers
            for project in ([None] if layer == GLOBAL else self.project_names or [self.project_id])
        )

    def among(self, rows: Collection[int]) -> "Criteria":
        return self._replace(conditions=(*self.conditions, (f"row {IN_LIST}", list(rows))))

    def with_projects(self, entries: Iterable[AnyEntry]) -> tuple[AnyEntry, ...]:
        """Give each entry the name of its project, if all projects are covered."""
        named = ((entry, self.project_names.get(entry.project_id or "")) for entry in entries)
        return tuple(replace(entry, project_name=name) if name else entry for entry, name in named)


class Selection(NamedTuple):
    """The rows in some partitions, less `hidden`; and of those, if it is given, `only` these."""

    partitions: tuple[str, ...]  # the keys of the partitions
    hidden: frozenset[int] = frozenset()
    only: frozenset[int] | None = None
    superseded: frozenset[int] = frozenset()  # those of `hidden` that lead to a successor
    has_every_partition: bool = False  # so the engines need no filter by partition

    def allows(self, row: int) -> bool:
        """Tell whether a row in one of the partitions is selected."""
        return row not in self.hidden and (self.only is None or row in self.only)


def resolve_filters(
    root: Root, registry: Registry, filters: Filters, now: datetime | None = None
) -> Criteria:
    """Check and parse a caller's filters. The registry decides which projects the caller may name."""
    if filters.tier and filters.tier.lower() not in TIERS:
        raise InvalidInputError(f"the tier must be one of {', '.join(TIERS)}")
    now = now or utc_now()
    as_of = parse_time(filters.as_of, option("as_of"), now=now)
    if _as_tuple(filters.kb):
        scope = _knowledge_scope(root, registry, filters)
    elif filters.all_projects:
        scope = _widest_scope(registry, filters, as_of)
    else:
        scope = resolve_scope(
            registry,
            filters.scope,
            ProjectName(filters.project_id, filters.project_path, filters.workspace_path),
            as_of=as_of,
            include_archived=filters.include_archived,
            allow_unregistered=filters.allow_unregistered,
        )
    user = choose_user(root, filters.user_id, all_users=filters.all_users)
    is_archive = scope.name == PROJECT_ARCHIVE  # it shows all that it holds
    return Criteria(
        scope.layers,
        scope.project_id,
        scope.name,
        scope.warnings,
        _conditions(filters, now),
        as_of,
        include_superseded=filters.include_superseded or is_archive,
        include_expired=filters.include_expired or is_archive,
        for_user=user,
        about_user=filters.user_id and user,
        project_names=scope.project_names,
    )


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
        advice = "add " + option("as_of") + ", such as " + option("as_of", "2026-05-08")
        raise InvalidInputError(f"the scope {SNAPSHOT} needs a time; " + advice)
    try:
        named = registry.resolve(name)
    except NotFoundError:
        if not allow_unregistered or scope is not None or name.project_id is not None:
            raise
        warning = "that folder is not a project yet, so only global was searched"
        return Scope(GLOBAL, (GLOBAL,), warnings=(warning,))
    if scope == GLOBAL:
        warning = "the scope is global, so the project was left out; use " + option("scope", PROJECT_ACTIVE)
        return Scope(GLOBAL, (GLOBAL,), warnings=(warning,) if named else ())
    project = named or registry.current()
    if project is None:
        if scope not in (None, SNAPSHOT):
            advice = "run inside one, or add " + option("project_path") + " or " + option("project_id")
            raise InvalidInputError(f"the scope {scope} needs a project; " + advice)
        return Scope(scope or GLOBAL, (GLOBAL,))
    layers: tuple[str, ...] = (GLOBAL, PROJECT_ACTIVE, *([PROJECT_ARCHIVE] if include_archived else []))
    if scope == PROJECT_ARCHIVE:
        layers = (PROJECT_ARCHIVE,)
    return Scope(scope or PROJECT_ACTIVE, layers, project.project_id)


def choose_user(root: Root, user_id: str | None, *, all_users: bool = False) -> str | None:
    """Return the person that a request is for: the one named, or the default, or with `all_users` nobody."""
    if user_id is None:
        return None if all_users else default_user(root)
    if all_users:
        both = option("user_id") + " and " + option("all_users")
        raise InvalidInputError(both + " exclude each other; give one of them")
    # Most often a variable that was not set, which must not open everyone's memories.
    if not user_id.strip():
        raise InvalidInputError("the user id is blank; name a person, or leave out " + option("user_id"))
    return clean_text(user_id).strip()


def default_user(root: Root) -> str | None:
    """Return `user_id` of `[people]` in `uams.toml`, or else in the user's own config."""
    user_id = root.table("people").text("user_id") or root.user_table("people").text("user_id")
    return clean_text(user_id or "").strip() or None


def select(catalog: Catalog, criteria: Criteria, now: datetime) -> Selection:
    """Evaluate `criteria` in the catalog."""
    partitions = criteria.partition_keys
    superseded, expired = _outdated_rows(catalog, criteria, now)
    conditions = _all_conditions(criteria)
    left_out = criteria.without_rows
    if criteria.injectable_only:
        left_out |= frozenset(catalog.column(NOT_INJECTABLE, partitions))
        if not criteria.for_user:  # what an application's users said is for their own conversations
            left_out |= frozenset(catalog.column("SELECT row FROM memories WHERE user_id > '' AND chatter"))
    if user := criteria.for_user:
        # The engines take a list of rows either way, so they get the shorter one.
        of_others = "FROM memories WHERE user_id != ?"
        count = catalog.value(f"SELECT count(*) {of_others}", user)
        if count and 2 * count > catalog.value("SELECT count(*) FROM memories"):
            conditions.append((_ABOUT_USER_OR_NOBODY, user))
        elif count:
            left_out |= frozenset(catalog.column(f"SELECT row {of_others}", user))
    only = None
    if conditions:
        matching, values = _matching([(f"partition_key {IN_LIST}", partitions), *conditions])
        only = frozenset(catalog.column(f"SELECT row {matching}", *values))
    return Selection(
        partitions,
        hidden=left_out.union(superseded, expired),
        only=only,
        superseded=frozenset(superseded) - left_out,
        has_every_partition=not catalog.query(_OTHER_PARTITION, [*partitions, DELETED]),
    )


def selected_rows(catalog: Catalog, selection: Selection) -> list[int]:
    """Return the whole selection: global memories first, then in the order of their files."""
    rows = catalog.column(
        f"SELECT row FROM memories JOIN files USING (file) WHERE partition_key {IN_LIST} "
        "ORDER BY partition_key, path, line",
        selection.partitions,
    )
    return [row for row in rows if selection.allows(row)]


def listing_query(catalog: Catalog, criteria: Criteria, now: datetime) -> tuple[str, list[object]]:
    """Return `criteria` as `FROM ... WHERE ...` with its values, so that SQLite can count, sort and page."""
    superseded, expired = _outdated_rows(catalog, criteria, now)
    # The + has SQLite read the table in order, which is three times as quick as by the index of partitions.
    conditions = [(f"+partition_key {IN_LIST}", criteria.partition_keys), *_all_conditions(criteria)]
    if superseded or expired:
        conditions.append((f"row NOT {IN_LIST}", superseded + expired))
    if criteria.for_user:
        conditions.append(
            ("user_id = ?" if criteria.about_user else _ABOUT_USER_OR_NOBODY, criteria.for_user)
        )
    return _matching(conditions)


def _conditions(filters: Filters, now: datetime) -> tuple[Condition, ...]:
    """Translate the filters that test a memory's own fields. A blank one tests nothing."""
    texts = [
        ("type = ?", filters.memory_type),
        ("confidence = ?", filters.confidence),
        ("instr(subject, ?)", filters.subject and subject_key(clean_text(filters.subject))),
        ("instr(source, ?)", filters.source),
        ("author = ?", filters.author),
        (f"{_TIER} = ?", filters.tier),
        *(("instr(tags, char(10) || ? || char(10))", tag) for tag in _as_tuple(filters.tags)),
    ]
    since = parse_time(filters.since, option("since"), now=now)
    until = parse_time(filters.until, option("until"), whole_day=True, now=now)
    times = [("created >= ?", since), ("created <= ?", until)]
    return (
        *((test, match_key(clean_text(text))) for test, text in texts if text and text.strip()),
        *((test, moment.timestamp()) for test, moment in times if moment),
    )


def _all_conditions(criteria: Criteria) -> list[Condition]:
    """Return the conditions of `criteria`, with those that take a snapshot at its `as_of`."""
    conditions = list(criteria.conditions)
    if criteria.as_of:
        conditions.append(("created <= ?", criteria.as_of.timestamp()))
        if PROJECT_ARCHIVE not in criteria.layers:
            conditions.append(("(archived IS NULL OR archived > ?)", criteria.as_of.timestamp()))
    return conditions


def _matching(conditions: Sequence[Condition]) -> tuple[str, list[object]]:
    tests, values = zip(*conditions, strict=True)
    return f"FROM memories WHERE {' AND '.join(tests)}", list(values)


def _outdated_rows(catalog: Catalog, criteria: Criteria, now: datetime) -> tuple[list[int], list[int]]:
    """Return the superseded rows that `criteria` leave out, and those that hold no longer or not yet."""
    moment = (criteria.as_of or now).timestamp()
    superseded: list[int] = []
    if not criteria.include_superseded:
        superseded = catalog.column(
            f"SELECT old.row FROM {SUPERSESSIONS} WHERE +old.partition_key {IN_LIST} AND new.created <= ? "
            "AND (new.valid_from IS NULL OR new.valid_from <= ?)",
            criteria.partition_keys,
            moment if criteria.as_of else float("inf"),
            moment,
        )
    expired: list[int] = []
    if not criteria.include_expired:
        expired = catalog.column("SELECT row FROM memories WHERE valid_until <= ?", moment)
        expired += catalog.column("SELECT row FROM memories WHERE valid_from > ?", moment)
    return superseded, expired


def _widest_scope(registry: Registry, filters: Filters, as_of: datetime | None) -> Scope:
    """Cover every project that the registry shows to the caller, wherever the caller stands."""
    if filters.scope == GLOBAL:
        both = option("all_projects") + " and " + option("scope", GLOBAL)
        raise InvalidInputError(both + " exclude each other; give one of them")
    if not registry.projects:
        return Scope(ALL_PROJECTS, (GLOBAL,))
    any_project = ProjectName(registry.projects[0].project_id)
    scope = resolve_scope(
        registry, filters.scope, any_project, as_of=as_of, include_archived=filters.include_archived
    )
    return Scope(filters.scope or ALL_PROJECTS, scope.layers, project_names=_names_of(registry.projects))


def _names_of(projects: Sequence[Project]) -> dict[str, str]:
    """Name each project as a person would: by its folder or repository, or else by its id."""
    names = {}
    for project in projects:
        places = (project.normalized_project_path, *project.repository_keys, project.project_id)
        names[project.project_id] = next(filter(None, places)).rstrip("/").rpartition("/")[2]
    counts = Counter(names.values())
    return {key: name if counts[name] == 1 else f"{name} ({key[:13]})" for key, name in names.items()}


def _knowledge_scope(root: Root, registry: Registry, filters: Filters) -> Scope:
    """Return the scope of some knowledge bases. Like global memories, they belong to no project."""
    from uams_hybrid.store.knowledge import find_base, partition_key

    for name in _NOT_FOR_DOCUMENTS:
        if getattr(filters, name) is not None:
            clash = option(name) + " is for memories, and " + option("kb") + " searches documents"
            raise InvalidInputError(clash + "; leave one out")
    resolve_scope(registry, GLOBAL, ProjectName())  # refuses whoever may not read global memories
    return Scope(KB, tuple(partition_key(find_base(root.path, name)) for name in _as_tuple(filters.kb)))


def _as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
