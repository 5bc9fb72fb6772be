"""What every change goes through: the lock, the caller's rights, the audit log."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from uams_hybrid import config
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import RuleError, StorageError, SubjectTakenError, UamsError
from uams_hybrid.index.index import Reported
from uams_hybrid.index.view import View
from uams_hybrid.privacy.exclusions import Exclusions, working_folders
from uams_hybrid.privacy.spans import remark_on_private
from uams_hybrid.store import audit, digests, files, git
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.places import Place, place_of, stays_inside
from uams_hybrid.store.projects import ProjectName, Registry, registry_for
from uams_hybrid.store.root import Root, unknown_settings
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import decode, encode_derived

P = ParamSpec("P")
T = TypeVar("T")


class Editor:
    """Makes one change as `identity`, and for a caller of the server within its `grant`."""

    def __init__(self, context: Context, identity: str) -> None:
        self.root = context.root
        self.index = context.index
        self.shared_commit = context.shared_commit
        self.grant = grant = context.grant
        self._agent = identity
        self.identity = grant.signed(identity) if grant else identity
        self.now = context.clock().astimezone(UTC)
        self.warnings = [] if grant else [unknown.message for unknown in unknown_settings(self.root)]
        # The memory and the place that the change was last known to be for. A refusal is logged with them.
        self._target: Entry | None = None
        self._project_id: str | None = None

    def read(self, request: Callable[Concatenate[View, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `request` with a view of the index, without first looking at every file for edits."""
        # The files that wait for a shared commit would be taken for news, and indexed one by one.
        is_waiting = self.shared_commit and self.shared_commit.unindexed
        reported: Reported | None = (lambda _: []) if is_waiting else None
        return self.index.read(
            lambda view: request(view, *args, **kwargs), scan_files=False, reported=reported
        )

    def find(self, entry_id: str, *, deleted: bool = False) -> Entry:
        return self.aim_at(self.index.read(lambda view: view.find(entry_id, deleted=deleted))[1])

    def aim_at(self, entry: Entry) -> Entry:
        self._target = entry
        return entry

    def aim_by(self, entry_id: str | None, name: ProjectName | None) -> None:
        """Aim at what a caller named, as far as it exists and the caller may see it."""
        with suppress(UamsError):
            if name and (project := self.registry().resolve(name)):
                self._project_id = project.project_id
            if entry_id:
                self.find(entry_id, deleted=True)

    def save(self, contents: Mapping[Path, bytes]) -> None:
        for path in contents if self.grant else ():
            self.require_change(place_of(path.relative_to(self.root.path).as_posix()).project_id)
        self.root.require_unlinked(contents)
        files.write_files(contents)

    def save_indexed(self, path: str, data: bytes) -> None:
        self.save({self.root.path / path: data})
        self.index.record([path])

    def edit(
        self, operation: str, entry: Entry, changes: dict[str, object], related: Sequence[str] = ()
    ) -> None:
        """Set some fields of an entry in its file. The caller holds the lock."""
        self.require_change(entry.project_id)
        file = OpenFile.read(self.root.path, entry.path)
        files.write_file(self.root.path / file.path, file.with_fields(entry, changes))
        self.log(self.event(operation, "accepted", entry, related_ids=tuple(related)))
        self.index.record([file.path])

    def registry(self) -> Registry:
        return registry_for(self.root.path, self.grant)

    def require_change(self, project_id: str | None) -> None:
        if self.grant:
            self.grant.require_change(project_id)

    def require_storable_here(self) -> None:
        """Refuse new text from a process that works in an excluded folder."""
        if not self.grant:
            Exclusions.current(self.root).refuse(*working_folders())

    def note_private(self, *texts: str | None) -> None:
        if (remark := remark_on_private(*texts)) and remark not in self.warnings:
            self.warnings.append(remark)

    def place(self, name: ProjectName) -> Place:
        """Return where a change that names this project, or none, may write."""
        self.root.require_authoritative()
        if not self.grant and (name.project_path or name.workspace_path):
            Exclusions.current(self.root).refuse(name.project_path, name.workspace_path)
        project = self.registry().resolve(name)
        self._project_id = project.project_id if project else None
        self.require_change(self._project_id)
        if project and not stays_inside(project.project_id):
            raise RuleError(
                f"the id {project.project_id!r} cannot be a folder; change it in registry/projects.json"
            )
        return Place.active(project.project_id if project else None)

    @contextmanager
    def attempt(self, operation: str, name: ProjectName | None = None) -> Iterator[None]:
        """Log an error that ends the operation as its refusal, in the project `name` if that is known."""
        try:
            yield
        except UamsError as error:
            self.aim_by(None, name)
            self.log_refusal(operation, error)
            raise

    def log_refusal(self, operation: str, error: UamsError) -> None:
        """Record an error once, and by its code: its message may repeat the user's text."""
        if vars(error).get("_is_audited"):
            return
        vars(error)["_is_audited"] = True
        related = error.entry_ids if isinstance(error, SubjectTakenError) else ()
        details = {"reason": error.code, "related_ids": related, "project_id": self._project_id}
        with suppress(StorageError):
            audit.record(self.root, self.event(operation, "refused", self._target, **details))

    @contextmanager
    def changing(self, operation: str) -> Iterator[None]:
        """Like `attempt`, and under the write lock."""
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
            self.warnings.append("saved, but not in the audit log: " + error.message)
        git.commit_soon(self.root.path)


def editor_for(context: Context, identity: str | None = None) -> Editor:
    """Start a change, or refuse it if the caller may make none."""
    author = config.choose_identity(identity or context.identity)
    context.require_writable()
    return Editor(context, author)


def read_digest(root: Root, path: str) -> str | None:
    file = root.path / path
    with files.writing(file):
        return decode(file.read_bytes())[0] if file.exists() else None


def save_digests(editor: Editor, texts: Mapping[str, str | None]) -> None:
    """Write each digest whole or not at all; None removes one."""
    root = editor.root.path
    written = {root / path: text for path, text in texts.items() if text is not None}
    editor.save(
        {
            file: encode_derived(text, file.read_bytes() if file.exists() else b"")
            for file, text in written.items()
        }
    )
    files.remove([root / path for path, text in texts.items() if text is None])
    editor.index.record(list(texts))


def drop_digest_lines(editor: Editor, paths: list[str], drop: Callable[[digests.Line], bool]) -> None:
    save_digests(editor, digests_without(editor.root, paths, drop))


def digests_without(
    root: Root, paths: list[str], drop: Callable[[digests.Line], bool]
) -> dict[str, str | None]:
    return {path: digests.changed(read_digest(root, path) or "", drop) for path in paths}
