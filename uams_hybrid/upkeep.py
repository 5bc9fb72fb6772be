"""Reports on a whole root: status, health and the audit log. A server's caller sees only its own part."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from uams_hybrid import __version__, config
from uams_hybrid.changes import history as lineage
from uams_hybrid.changes.history import EventFilter, titles_for
from uams_hybrid.context import Context
from uams_hybrid.errors import UamsError
from uams_hybrid.grants import Grant
from uams_hybrid.index.index import Index
from uams_hybrid.index.listing import IndexResult, update_indexes
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.sessions import saved_in_projects
from uams_hybrid.index.view import View
from uams_hybrid.result import Result, replace
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.store import audit, files, frontmatter, git, scaffold
from uams_hybrid.store.audit import AuditEvent, AuditResult
from uams_hybrid.store.checkouts import LOCAL_KEY, key_digest
from uams_hybrid.store.entries import OpenFile, derived_id
from uams_hybrid.store.places import MEMORY, archived_path
from uams_hybrid.store.projects import Project, ProjectName, Registry
from uams_hybrid.store.root import Root, unknown_settings
from uams_hybrid.store.scaffold import Discovery, Status
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import GLOBAL

_PATIENCE = 60.0  # seconds, for the first look at a long history
_FILE_PROBLEMS = ("unreadable", "malformed", "credential", "link")
_CHANGED_BY_ARCHIVING = ("layer", "status", "updatedat")


class CallerStatus(Status, kw_only=True):
    user: str
    role: str
    all_projects: bool  # whether the token is for all, and so may also change global memories
    expires_at: datetime | None
    project_names: dict[str, str]  # by id, since most ids say nothing to a person
    local_key_digests: tuple[str, ...]  # by which a client knows the projects whose keys are folders


def status(context: Context, identity: str | None) -> Status:
    root, grant = context.root, context.grant
    identity = config.choose_identity(identity or context.identity)
    if grant is None:
        found = scaffold.status(root, identity)
        from uams_hybrid.sessions.pausing import notices

        unknown = (one.message for one in unknown_settings(root))
        return replace(found, warnings=(*notices(), *unknown, *found.warnings))
    registry = context.registry()
    current = registry.current()
    return CallerStatus(
        uams_root=grant.server,
        uams_version=__version__,
        ai_identity=identity,
        uams_authoritative=root.authoritative,
        registered_projects=tuple(map(_without_folders, registry.projects)),
        current_project_id=current.project_id if current else None,
        kit_compatible=root.made_by_kit,
        user=grant.user,
        role=grant.role,
        all_projects=grant.projects is None,
        expires_at=grant.expires_at,
        project_names={project.project_id: _name(project) for project in registry.projects},
        local_key_digests=tuple(
            key_digest(key)
            for one in registry.projects
            for key in one.repository_keys
            if key.startswith(LOCAL_KEY)
        ),
    )


def discover(context: Context) -> Discovery:
    found, grant = scaffold.discover(context.root), context.grant
    if grant is None:
        return found
    command = f"uams --server {grant.server} --ai-identity <identity>"
    return replace(found, canonical_root=grant.server, entry_command=command, discovery_files=())


def index(context: Context, *, semantic: bool, rebuild: bool) -> IndexResult:
    whole = context.as_admin()
    if not context.exists:
        return IndexResult("keyword")
    result = update_indexes(whole.index, context.semantic() if semantic else None, rebuild=rebuild)
    return replace(result, warnings=_without_hidden_names(context, result.warnings))


def health(context: Context, *, repair: bool) -> Health:
    whole = context.as_admin()
    if not context.exists:
        return Health(healthy=True)
    if repair:
        context.require_writable()
        found = _repair(context.root, whole.index)
    else:
        found = _check(context.root, whole.index, may_commit=not context.read_only)
    issues, warnings = (_without_hidden_names(context, texts) for texts in (found.issues, found.warnings))
    return replace(found, issues=issues, naming_gone_code=_naming_gone_code(context), warnings=warnings)


def audit_log(
    context: Context,
    entry_id: str | None,
    outcome: str | None,
    wanted: EventFilter,
    limit: int,
    *,
    titles: bool,
) -> AuditResult:
    read = partial(audit.read, context.root, entry_id=entry_id, outcome=outcome, limit=limit)
    if not ((context.grant or titles) and context.exists):
        return read(visible=lambda events: list(filter(wanted.allows, events)))

    def visible(view: View, events: list[AuditEvent]) -> list[AuditEvent]:
        chosen = list(filter(wanted.allows, events))
        return _visible_events(view, context.grant, lineage.without_hidden(view, chosen))

    def named(view: View) -> AuditResult:
        found = read(visible=partial(visible, view))
        return replace(found, titles=titles_for(view, found.events)) if titles else found

    return context.read(named)


def history(context: Context, entry_id: str) -> lineage.History:
    def visible(view: View) -> lineage.History:
        whole = lineage.history(view, context.root, entry_id)
        return replace(whole, events=tuple(_visible_events(view, context.grant, list(whole.events))))

    return context.read(visible)


def _naming_gone_code(context: Context) -> tuple[CodeMention, ...]:
    if context.grant:
        return ()
    code, now = CodeCheck(context, ProjectName(), _PATIENCE), context.clock()
    saved = context.index.read(lambda view: view.entries(saved_in_projects(view.catalog)), scan_files=False)
    checked = ((entry, *code.fields(entry)) for entry in saved.values() if entry.is_current(now))
    return tuple(
        CodeMention(entry.entry_id, entry.title, entry.path, gone, moved)
        for entry, gone, moved in checked
        if gone
    )


def _name(project: Project) -> str:
    return (project.normalized_project_path or next(iter(project.repository_keys), "")).rpartition("/")[2]


def _without_folders(project: Project) -> Project:
    return replace(
        project,
        normalized_project_path="",
        normalized_workspace_aliases=(),
        memory_location="",
        repository_keys=tuple(key for key in project.repository_keys if not key.startswith(LOCAL_KEY)),
    )


def _visible_events(view: View, grant: Grant | None, events: list[AuditEvent]) -> list[AuditEvent]:
    """Return the events of the caller's projects, of global entries, and its own refusals."""
    if grant is None or grant.projects is None:
        return events

    def is_visible(event: AuditEvent) -> bool:
        if event.project_id is not None or event.target_layer == GLOBAL:
            return grant.sees(event.project_id)
        if event.outcome == "refused":
            return event.user == grant.user
        return any(map(view.has, event.related_ids))

    return [
        replace(event, related_ids=tuple(filter(view.has, event.related_ids))) if event.related_ids else event
        for event in filter(is_visible, events)
    ]


def _without_hidden_names(context: Context, messages: tuple[str, ...]) -> tuple[str, ...]:
    """A file's name tells of its title, which an admin may not read if the record is private."""
    if context.grant is None or not messages:
        return messages
    for path in context.read(View.hidden_private_paths):
        folder = path.rpartition("/")[0]
        messages = tuple(message.replace(path, f"{folder}/(a private record)") for message in messages)
    return messages


class CodeMention(Result):
    """A saved memory that names code which is gone. It may well need a successor, but is no fault."""

    entry_id: str
    title: str
    path: str
    gone_from_code: tuple[str, ...]
    moved_in_code: dict[str, str]


class Health(Result):
    healthy: bool
    repaired: bool = False
    issues: tuple[str, ...] = ()  # each is "kind: where: what"
    entry_count: int = 0
    current_entry_count: int = 0  # as in the kit: all that are not archived
    archive_entry_count: int = 0
    naming_gone_code: tuple[CodeMention, ...] = ()
    warnings: tuple[str, ...] = ()


def _check(root: Root, index: Index, *, repaired: bool = False, may_commit: bool = True) -> Health:
    def inspect(view: View) -> tuple[Health, set[str]]:
        total, archived = queries.count_all_and_archived(view)
        notes = {path for path in queries.live_paths(view) if path.startswith(f"{MEMORY}/")}
        return Health(False, repaired, tuple(_issues(view, root)), total, total - archived, archived), notes

    found, notes = index.read(inspect, scan_files=True)
    stops, warnings = _check_git(root.path, notes, may_commit=may_commit and index.home == root.path)
    issues = (*stops, *found.issues)
    return replace(found, healthy=not issues, issues=issues, warnings=tuple(warnings))


def _repair(root: Root, index: Index) -> Health:
    """Remove what interrupted writers left behind, rebuild the index, and check again."""
    with root.changing():
        leftovers = [*files.leftovers(root.path), *index.read(_half_archived, scan_files=True)]
        files.remove(leftovers)
    was_damaged = not index.read(queries.is_index_intact)
    index.rebuild()
    return _check(root, index, repaired=was_damaged or bool(leftovers))


def _issues(view: View, root: Root) -> Iterator[str]:
    for kind in _FILE_PROBLEMS:
        for problem in view.catalog.problems(kind):
            yield f"{kind}: {problem.path}: {problem.message}"
    if not queries.is_index_intact(view):
        yield "search-index-mismatch: index: it is damaged; run `uams health --repair`"
    for (first, _), (second, _), *_ in queries.files_sharing_an_id(view):
        yield f"duplicate-id: {first}: {second} has the same id; give one of them an entryId of its own"
    for entry_id in queries.ids_in_supersession_cycles(view):
        yield f"supersession-circle: {entry_id}: its successors supersede each other; edit one of their files"
    # A link of format 1 knows a note by its path alone, so a new note there inherits the successor.
    for entry_id, path in queries.newer_than_successor(view):
        if entry_id == derived_id(archived_path(path)):
            yield (
                f"superseded-path: {path}: it is hidden, though newer than its successor; "
                f"to show it, run `uams restore {entry_id}`"
            )
    registered = {project.project_id for project in Registry(root.path).projects}
    for project_id in queries.project_ids(view):
        if project_id not in registered:
            yield (
                f"unregistered-project: memory/projects/{project_id}: no search reaches it; "
                f"run `uams register-project --project-id {project_id} --project-path FOLDER`"
            )


def _check_git(root: Path, paths: set[str], *, may_commit: bool) -> tuple[list[str], list[str]]:
    """Return issues and warnings about the history that `uams init --git` asked for.

    Commits happen in the background, so only making one here shows what stops them.
    """
    if not git.keeps_history(root):
        return [], []
    try:
        if may_commit:
            git.commit(root)
        left_out = sorted(paths - git.trackable_files(root, MEMORY))
    except UamsError as error:
        return ["history-stopped: .git: " + error.message], []
    if not left_out:
        return [], []
    cause = "look for an ignore rule (`git check-ignore -v` there names it) or a repository inside the root"
    if len(left_out) == len(paths):
        return [f"history-stopped: {MEMORY}: git passes over every memory; {cause}"], []
    return [], [f"git keeps no history of {len(left_out):,} of the files, such as {left_out[0]}; {cause}"]


def _half_archived(view: View) -> list[Path]:
    """Return the active copies that the kit leaves behind when it is stopped while archiving."""

    def fields_and_body(path: str) -> object:
        text = decode(OpenFile.read(view.root, path).data)[0]
        matter = frontmatter.parse(text)
        lasting = {key: value for key, value in matter.fields.items() if key not in _CHANGED_BY_ARCHIVING}
        return (lasting, text[matter.body_start :]) if matter.is_json else path

    return [
        view.root / path
        for copies in queries.files_sharing_an_id(view)
        for path, key in copies
        if archived_path(path) != path
        and (archived_path(path), key) in copies
        and fields_and_body(path) == fields_and_body(archived_path(path))
    ]
