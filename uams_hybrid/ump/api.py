"""`Memory.ump`: the operations of the protocol."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from uams_hybrid import __version__
from uams_hybrid.changes.curation import feedback
from uams_hybrid.changes.delete import Choice, delete
from uams_hybrid.changes.editor import editor_for
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import ForbiddenError, NotFoundError
from uams_hybrid.grants import ADMIN
from uams_hybrid.imports.export import ExportResult
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.store import usage
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.store.root import Root
from uams_hybrid.store.scaffold import create
from uams_hybrid.ump import files, mapping, protocol, read, recall, schema, write
from uams_hybrid.ump.files import UmpImport
from uams_hybrid.ump.read import Reader, find
from uams_hybrid.ump.recall import ScopeFilter, Subscription
from uams_hybrid.ump.signing import Json, Key, key_path, owner_key
from uams_hybrid.vocabulary import DELETED, GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE


class Ump:
    """The operations of UMP 1.0. Each takes and returns the protocol's own JSON, as dictionaries."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def owner(self) -> str:
        """The did:key of the user, who owns every memory that names no other owner."""
        return self._key.did

    def capabilities(self) -> Json:
        grant = self._context.grant
        return {
            "server": {"name": "uams-hybrid", "version": __version__},
            "ump": protocol.VERSION,
            "conformance": "L3",
            "kinds": list(protocol.KINDS),
            "bindings": ["mcp", "http", "file"],
            "retrieval_signals": list(protocol.SIGNALS),
            "max_recall": protocol.MAX_RECALL,
            "writable": not self._context.read_only and (grant is None or grant.role != "read"),
        }

    def recall(self, request: Json) -> Json:
        context = self._context
        wanted = self._wanted(schema.checked(schema.Recall, request).get("scope") or {})
        if not context.exists:
            return {"results": []}
        reader = self._reader(wanted.scope.get("owner"))
        partitions = self._partitions(with_archives=bool((request.get("filter") or {}).get("valid_at")))
        models = context.semantic() if context.root.table("ump").flag("semantic", False) else None
        results = context.index.read(
            lambda view: recall.recall(view, reader, request, wanted, partitions, models)
        )
        context.note_use(usage.LISTED, list(results))
        return {"results": list(results.values())}

    def remember(self, request: Json) -> Json:
        """Store `request["record"]`, or the request itself if it is a bare record."""
        record = request.get("record", request) if isinstance(request, dict) else request
        return write.remember(editor_for(self._context), self._key, record)

    def get(self, request: Json) -> Json:
        ump_id = schema.checked(schema.Get, request)["id"]
        reader = self._reader()

        def opened(view: View) -> tuple[Entry, Json]:
            row, entry = find(view, ump_id)
            card = reader.card(view, row)
            if entry.status == DELETED and ump_id.startswith(protocol.ID_START):
                return entry, reader.forgotten(card._replace(id=ump_id))  # erasing took the id too
            return entry, reader.shown(view, row, entry)

        entry, record = self._context.read(opened)
        self._context.note_use("opened", [] if entry.status == DELETED else [entry.entry_id])
        return {"record": record}

    def revise(self, request: Json) -> Json:
        editor = editor_for(self._context)
        if isinstance(request, dict) and isinstance(request.get("actor"), str):
            request = request | {"actor": {"agent": request["actor"]}}
        schema.checked(schema.Revise, request)
        return write.revise(editor, self._key, request["id"], request["patch"], request.get("actor") or {})

    def forget(self, request: Json) -> Json:
        """Delete a memory, so that `Memory.restore` can bring it back, or with `hard` erase it."""
        self._context.require_writable()
        hard = schema.checked(schema.Forget, request).get("hard", False)
        # An admin erases other people's private records too, without reading them.
        context = self._context.as_admin() if hard else self._context
        _, entry = context.read(lambda view: find(view, request["id"]))
        editor_for(context).require_change(entry.project_id)
        result: Json = {"result": "erased" if hard else protocol.TOMBSTONED}
        if hard or entry.status != DELETED:
            warnings = delete(
                context,
                Choice((entry.entry_id,), None, None, ProjectName(), False),
                hard=hard,
                confirmed=False,
            ).warnings
            result |= {"warnings": list(warnings)} if hard and warnings else {}
        return result

    def feedback(self, request: Json) -> Json:
        self._context.require_writable()
        entry = self._entry(schema.checked(schema.Feedback, request))
        if entry.status == DELETED:
            raise NotFoundError("that record was forgotten, and takes no feedback")
        feedback(self._context, entry.entry_id, request["outcome"])
        return {"ok": True}

    def subscribe(self, scope: Json | None = None) -> Callable[[], list[Json]]:
        """Return a function that gives the events since it was last called, whichever process caused them."""
        context = self._context
        wanted = self._wanted(schema.checked(schema.Scope, scope or {}))
        watch = Subscription(wanted)

        def events() -> list[Json]:
            if not context.exists:
                watch.begin_empty()
                return []
            reader = self._reader(wanted.scope.get("owner"))
            return context.index.read(
                lambda view: watch.changes(view, reader, self._partitions(with_archives=True))
            )

        events()
        return events

    def rehydrate(self, records: Iterable[Json]) -> str:
        """Return the first of these records that verify, as one block of data for a model's context."""
        reader = self._reader()
        return read.rehydrate(records, reader.owner, reader.now)

    def _import_file(self, path: PathLike, name: ProjectName, *, dry_run: bool) -> UmpImport:
        """Import a file or a folder of them. Each record goes to its own project, unless one is named."""
        context = self._context
        # A preview must not bring the key or the default root into being, so it borrows passing ones.
        key = Key.from_seed(os.urandom(32)) if dry_run and not key_path().exists() else self._key
        with ExitStack() as stack:
            if dry_run and not context.exists:
                create(scratch := Root(stack.enter_context(TemporaryDirectory())))
                context = stack.enter_context(closing(Context(scratch, context.identity, context.open_index)))
            return files.import_file(
                editor_for(context), key, _location(path), name, context.progress, dry_run=dry_run
            )

    def _export_file(self, path: PathLike, name: ProjectName) -> ExportResult:
        """Export all memories, or one project's, with their history but without what was forgotten."""
        context = self._context
        if not context.exists:
            raise NotFoundError(
                f"there is no root at {context.root.path}, so nothing was exported; name yours with "
                + option("root")
            )
        project = context.registry().resolve(name)
        partitions = (
            _shelves_of([project.project_id], True) if project else self._partitions(with_archives=True)
        )
        reader = self._reader()._replace(owner=None)
        records, withheld = context.index.read(
            lambda view: files.exportable(view, reader, partitions), scan_files=True, patient=True
        )
        return files.write(_location(path), records, withheld, context.root.path)

    @cached_property
    def _key(self) -> Key:
        return owner_key()

    def _reader(self, named_owner: str | None = None) -> Reader:
        """A caller speaks for the owner that it names; else, if it is the user or an admin, for the user."""
        grant = self._context.grant
        is_user = grant is None or grant.role == ADMIN
        owner = named_owner or (self.owner if is_user else None)
        return Reader(self._key, self._context.clock(), owner, grant)

    def _wanted(self, scope: Json) -> ScopeFilter:
        grant = self._context.grant
        project_id = mapping.registered(self._context.registry(), scope.get("project"), is_local=not grant)
        if grant and grant.projects is not None and "project" in scope and project_id is None:
            raise ForbiddenError(f"your token is for {', '.join(sorted(grant.projects))}; name one of those")
        return ScopeFilter(scope, project_id)

    def _partitions(self, *, with_archives: bool) -> list[str]:
        projects = self._context.registry().projects
        return [GLOBAL, *_shelves_of([project.project_id for project in projects], with_archives)]

    def _entry(self, request: Json) -> Entry:
        return self._context.read(lambda view: find(view, request["id"]))[1]


def _shelves_of(project_ids: list[str], with_archives: bool) -> list[str]:
    layers = (PROJECT_ACTIVE, PROJECT_ARCHIVE) if with_archives else (PROJECT_ACTIVE,)
    return [Place(layer, project_id).partition_key for project_id in project_ids for layer in layers]


def _location(path: PathLike) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
