"""The one way in for changes: checked and written under the lock, then audited and indexed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uams_hybrid.conflicts.finder import Conflict, conflicts_of
from uams_hybrid.credentials import mask_credentials
from uams_hybrid.entry import Entry
from uams_hybrid.errors import (
    NotFoundError,
    RuleError,
    StorageError,
    SubjectTakenError,
    UamsError,
)
from uams_hybrid.govern import collisions, rules
from uams_hybrid.index.index import Index
from uams_hybrid.index.selection import Criteria, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store import audit, documents, files, git, projects
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import Place, archived_path, place_of, stays_inside
from uams_hybrid.store.projects import PathLike, Project, ProjectName, Registry, registry_for
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE

if TYPE_CHECKING:
    from uams_hybrid.grants import Grant

_OUR_STATES = (None, "active", ARCHIVED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE)


@dataclass(frozen=True)
class WriteResult(Result):
    outcome: str  # "accepted", or "duplicate" with the entry that was there already
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    entry: Entry
    conflicts: tuple[Conflict, ...] = ()  # likely ones; the entry is saved all the same
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArchiveResult(Result):
    outcome: str
    entry_id: str
    target_layer: str
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class RegisterResult(Result):
    outcome: str  # "registered", "existing" or "aliases-updated"
    project: Project
    warnings: tuple[str, ...] = ()


class Editor:
    """Makes one change as `identity`, and for a caller of the server within its `grant`."""

    def __init__(
        self, root: Root, index: Index, identity: str, now: datetime, grant: Grant | None = None
    ) -> None:
        self.root = root
        self.index = index
        self.grant = grant
        self._agent = identity
        self.identity = grant.signed(identity) if grant else identity
        self.now = now.astimezone(UTC)
        self.warnings: list[str] = []

    def write(self, draft: rules.Draft, name: ProjectName, *, register: bool) -> WriteResult:
        with self.attempt("write"):
            entry = rules.new_entry(draft, self.identity, self.now)
            # A new project has nothing to supersede, so such a write would fail after registering it.
            place = self.place_registering(name) if register and not entry.supersedes else self.place(name)
            wanted = replace(entry, layer=place.layer, project_id=place.project_id)
            with self.root.changing():
                outcome, entry, conflicts = self.index.read(partial(_examined, wanted), scan_files=False)
                if outcome == "accepted":
                    path = documents.entry_path(entry, for_kit=self.root.made_by_kit)
                    content = documents.render_entry(entry, for_kit=self.root.made_by_kit)
                    self.save({self.root.path / path: content})
                    entry = replace(entry, path=str(self.root.path / path))
                    self.log(self.event("write", outcome, entry, related_ids=entry.supersedes))
                    self.index.record([path])
                else:
                    self.log(self.event("write", outcome, entry))
                    if _asks_for_more(wanted, entry):
                        self.warnings.append(
                            "this text is stored already, so nothing was superseded and no field changed; "
                            f"to change it, add --supersedes {entry.entry_id}"
                        )
        if not entry.is_current(self.now):
            self.warnings.append("its --valid-until has passed, so searches leave it out")
        return WriteResult(
            outcome, entry.entry_id, entry.layer, entry.project_id, entry, conflicts, tuple(self.warnings)
        )

    def archive(self, entry_id: str, name: ProjectName) -> ArchiveResult:
        with self.changing("archive"):
            project = self.registry().resolve(name)
            _, entry = self.index.read(lambda view: view.find(entry_id))
            _require_archivable(entry, project)
            self.move(entry, to_archive=True)
        return ArchiveResult(
            "accepted", entry.entry_id, PROJECT_ARCHIVE, entry.project_id, tuple(self.warnings)
        )

    def move(self, entry: Entry, *, to_archive: bool) -> None:
        """Move a project's entry into its archive, or back. The caller holds the lock."""
        self.require_change(entry.project_id)
        file = OpenFile.read(self.root.path, entry.path)
        if file.turns:
            raise RuleError(f"{entry.entry_id} is part of a conversation; supersede or delete it instead")
        layer, status, folder = (
            (PROJECT_ARCHIVE, ARCHIVED, "archive") if to_archive else (PROJECT_ACTIVE, "active", "active")
        )
        target = archived_path(file.path, folder)
        if os.path.lexists(self.root.path / target):
            raise RuleError(
                f"{target} is in the way; rename it, or run `uams health --repair` if it is a copy"
            )
        self.root.require_unlinked([self.root.path / target])
        changes: dict[str, object] = {"updatedAt": self.now.isoformat()}
        # A person's own "status: waiting for legal" is not ours to replace.
        changes |= {
            key: new for key, new in (("layer", layer), ("status", status)) if file.field(key) in _OUR_STATES
        }
        content = file.with_fields(entry, changes)
        # The move alone decides, so a crash before the fields follow loses nothing.
        files.move(self.root.path / file.path, self.root.path / target)
        files.write_file(self.root.path / target, content)
        self.log(
            self.event("archive" if to_archive else "unarchive", "accepted", replace(entry, layer=layer))
        )
        self.index.record([file.path, target])

    def save(self, contents: Mapping[Path, bytes]) -> None:
        for path in contents if self.grant else ():
            self.require_change(place_of(path.relative_to(self.root.path).as_posix()).project_id)
        self.root.require_unlinked(contents)
        files.write_files(contents)

    def edit(
        self, operation: str, entry: Entry, changes: dict[str, object], related: Sequence[str] = ()
    ) -> None:
        """Set some fields of an entry in its file. The caller holds the lock."""
        self.require_change(entry.project_id)
        file = OpenFile.read(self.root.path, entry.path)
        files.write_file(self.root.path / file.path, file.with_fields(entry, changes))
        self.log(self.event(operation, "accepted", entry, related_ids=tuple(related)))
        self.index.record([file.path])

    def register(self, path: PathLike, aliases: Sequence[PathLike], project_id: str | None) -> RegisterResult:
        with self.attempt("register-project"):
            if self.grant:
                raise RuleError("folders are registered on the server's own machine; ask its owner")
            outcome, project = self._register(path, aliases, project_id)
        return RegisterResult(outcome, project, tuple(self.warnings))

    def registry(self) -> Registry:
        return registry_for(self.root.path, self.grant)

    def require_change(self, project_id: str | None) -> None:
        if self.grant:
            self.grant.require_change(project_id)

    def place(self, name: ProjectName) -> Place:
        """Return where a change that names this project, or none, may write."""
        self.root.require_authoritative()
        project = self.registry().resolve(name)
        self.require_change(project.project_id if project else None)
        if project and not stays_inside(project.project_id):
            raise RuleError(
                f"the id {project.project_id!r} cannot be a folder; change it in registry/projects.json"
            )
        return Place.active(project.project_id if project else None)

    @contextmanager
    def attempt(self, operation: str) -> Iterator[None]:
        try:
            yield
        except UamsError as error:
            self.log_refusal(operation, error)
            raise

    def log_refusal(self, operation: str, error: UamsError) -> None:
        """Record an error once, and by its code: its message may repeat the user's text."""
        if vars(error).get("_is_audited"):
            return
        vars(error)["_is_audited"] = True
        related = error.entry_ids if isinstance(error, SubjectTakenError) else ()
        with suppress(StorageError):
            audit.record(self.root, self.event(operation, "refused", reason=error.code, related_ids=related))

    @contextmanager
    def changing(self, operation: str) -> Iterator[None]:
        with self.attempt(operation), self.root.changing():
            self.root.require_authoritative()
            yield

    def event(
        self, operation: str, outcome: str, entry: Entry | None = None, **details: Any
    ) -> audit.AuditEvent:
        if entry:
            details |= {
                "entry_id": entry.entry_id,
                "target_layer": entry.layer,
                "project_id": entry.project_id,
            }
        user = self.grant.user if self.grant else None
        return audit.new_event(
            mask_credentials(self._agent).lower(), operation, outcome, user=user, **details
        )

    def log(self, *events: audit.AuditEvent) -> None:
        """Record changes that are durable already, and so must not be reported as failed."""
        try:
            audit.record(self.root, *events)
        except StorageError as error:
            self.warnings.append(f"saved, but not in the audit log: {error}")
        git.commit_soon(self.root.path)

    def _register(
        self, path: PathLike, aliases: Sequence[PathLike], project_id: str | None, *, in_passing: bool = False
    ) -> tuple[str, Project]:
        rules.refuse_credentials(
            [("project id", project_id), *(("path", os.fspath(folder)) for folder in (path, *aliases))]
        )
        with self.root.changing(projects.KIT_LOCK):
            registry = Registry(self.root.path)
            outcome, project = registry.plan(path, aliases, project_id)
            if outcome != "existing":
                registry.save(project, in_passing=in_passing)
                self.log(self.event("register-project", outcome, project_id=project.project_id))
        return outcome, project

    def register_named(self, name: str) -> Project:
        """Return the project with this id or repository, which is made if need be. No folder is read."""
        from uams_hybrid.store import granted_projects

        if self.grant and self.grant.projects is not None:
            self.require_change(None)
        with self.root.changing(projects.KIT_LOCK):
            registry = Registry(self.root.path)
            if known := granted_projects.named(registry, name):
                return known
            rules.refuse_credentials([("project", granted_projects.key_from(name))])
            project = granted_projects.new_project(registry, name)
            registry.save(project)
            self.log(self.event("register-project", "registered", project_id=project.project_id))
        self.warnings.append(f"registered {project.project_id} as a new project")
        return project

    def place_at_hand(self, name: ProjectName, *, is_global: bool = False) -> Place:
        """Return the place of the project that is named, or else of the one that the caller works in."""
        name.refuse_beside(is_global=is_global)
        if is_global:
            return self.place(name)
        if name == ProjectName() and self.grant:
            current = self.registry().current()
            name = ProjectName(current.project_id) if current else ProjectName(None, self.grant.at_hand)
        elif name == ProjectName() and (Registry(self.root.path).current() or checkout_of(Path.cwd())):
            name = ProjectName(project_path=Path.cwd())
        return self.place_registering(name)

    def place_registering(self, name: ProjectName) -> Place:
        """Like `place`, but a `project_path` that is in no project becomes one."""
        try:
            return self.place(name)
        except NotFoundError:
            if name.project_id is not None or name.project_path is None:
                raise
        if self.grant:
            return Place.active(self.register_named(os.fspath(name.project_path)).project_id)
        folder = Path(projects.normalize_path(name.project_path))
        checkout = checkout_of(folder)
        # The project is the whole repository, unless that is the home folder with its dotfiles.
        home = Path.home().resolve()
        if checkout and not home.is_relative_to(checkout.main_top):
            folder = checkout.main_top
        if home.is_relative_to(folder):
            # As a project it would swallow every later one.
            self.warnings.append(f"{folder} is too wide to be a project, so the entry is global")
            return Place.active(None)
        _, project = self._register(folder, (), None, in_passing=checkout is None)
        missing = "" if os.path.isdir(folder) else ", although there is no such folder; check the path"
        self.warnings.append(f"registered {folder} as a new project{missing}")
        return Place.active(project.project_id)


def _examined(entry: Entry, view: View) -> tuple[str, Entry, tuple[Conflict, ...]]:
    outcome, entry = collisions.settle(view, entry)
    if outcome != "accepted":
        return outcome, entry, ()
    layers = (GLOBAL, PROJECT_ACTIVE) if entry.project_id else (GLOBAL,)
    selection = select(view.catalog, Criteria(layers, entry.project_id), entry.created_at)
    return outcome, entry, tuple(conflicts_of(view, entry, selection))


def _asks_for_more(wanted: Entry, stored: Entry) -> bool:
    if wanted.supersedes and not stored.supersedes:
        return True
    return wanted.subject is not None and (wanted.subject, wanted.memory_type) != (
        stored.subject,
        stored.memory_type,
    )


def _require_archivable(entry: Entry, project: Project | None) -> None:
    if entry.project_id is None:
        raise RuleError(f"{entry.entry_id} is global and only projects have an archive; supersede it instead")
    if project and project.project_id != entry.project_id:
        raise NotFoundError(f"{entry.entry_id} is not in that project; use --project-id {entry.project_id}")
    if entry.status == "archived":
        raise RuleError(f"{entry.entry_id} is archived already; `uams get` still shows it")
