"""What the server says of itself and of its log, to one caller."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from uams_hybrid import __version__
from uams_hybrid.grants import Grant
from uams_hybrid.index.view import View
from uams_hybrid.store import scaffold
from uams_hybrid.store.audit import AuditEvent
from uams_hybrid.store.checkouts import LOCAL_KEY, key_digest
from uams_hybrid.store.projects import Project, Registry
from uams_hybrid.store.root import Root
from uams_hybrid.store.scaffold import Discovery, Status
from uams_hybrid.vocabulary import GLOBAL


@dataclass(frozen=True, kw_only=True)
class CallerStatus(Status):
    user: str
    role: str
    all_projects: bool  # whether the token is for all, and so may also change global memories
    expires_at: datetime | None
    project_names: dict[str, str]  # by id, since most ids say nothing to a person
    local_key_digests: tuple[str, ...]  # by which a client knows the projects whose keys are folders


def status(root: Root, registry: Registry, grant: Grant, identity: str) -> CallerStatus:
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


def discover(root: Root, grant: Grant) -> Discovery:
    return replace(
        scaffold.discover(root),
        canonical_root=grant.server,
        entry_command=f"uams --server {grant.server} --ai-identity <identity>",
        discovery_files=(),
    )


def visible_events(view: View, grant: Grant, events: list[AuditEvent]) -> list[AuditEvent]:
    """Return the events of the caller's projects, of global entries, and its own refusals."""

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
