"""`Memory.ump`: the operations of the protocol."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from uams_hybrid import __version__
from uams_hybrid.changes.curation import feedback
from uams_hybrid.changes.delete import Choice, delete
from uams_hybrid.changes.editor import editor_for
from uams_hybrid.context import Context
from uams_hybrid.errors import ForbiddenError, NotFoundError
from uams_hybrid.grants import READ
from uams_hybrid.store import usage
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.ump import mapping, protocol, read, recall, write
from uams_hybrid.ump.protocol import Json, checked
from uams_hybrid.ump.read import Reader, find
from uams_hybrid.ump.recall import ScopeFilter, Subscription
from uams_hybrid.ump.signing import Key, owner_key
from uams_hybrid.vocabulary import DELETED, GLOBAL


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
            "writable": not self._context.read_only and (grant is None or grant.role != READ),
        }

    def recall(self, request: Json) -> Json:
        context = self._context
        wanted = self._wanted(checked(protocol.Recall, request).get("scope") or {})
        if not context.exists:
            return {"results": []}
        reader = Reader.of(context, self._key, wanted.scope.get("owner"))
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
        ump_id = checked(protocol.Get, request)["id"]
        reader = Reader.of(self._context, self._key)
        entry, record = self._context.read(lambda view: reader.get(view, ump_id))
        self._context.note_use("opened", [] if entry.status == DELETED else [entry.entry_id])
        return {"record": record}

    def revise(self, request: Json) -> Json:
        editor = editor_for(self._context)
        if isinstance(request, dict) and isinstance(request.get("actor"), str):
            request = request | {"actor": {"agent": request["actor"]}}
        checked(protocol.Revise, request)
        return write.revise(editor, self._key, request["id"], request["patch"], request.get("actor") or {})

    def forget(self, request: Json) -> Json:
        """Delete a memory, so that `Memory.restore` can bring it back, or with `hard` erase it."""
        self._context.require_writable()
        hard = checked(protocol.Forget, request).get("hard", False)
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
        checked(protocol.Feedback, request)
        _, entry = self._context.read(lambda view: find(view, request["id"]))
        if entry.status == DELETED:
            raise NotFoundError("that record was forgotten, and takes no feedback")
        feedback(self._context, entry.entry_id, request["outcome"])
        return {"ok": True}

    def subscribe(self, scope: Json | None = None) -> Callable[[], list[Json]]:
        """Return a function that gives the events since it was last called, whichever process caused them."""
        context = self._context
        wanted = self._wanted(checked(protocol.Scope, scope or {}))
        watch = Subscription(wanted)

        def events() -> list[Json]:
            if not context.exists:
                watch.begin_empty()
                return []
            reader = Reader.of(context, self._key, wanted.scope.get("owner"))
            return context.index.read(
                lambda view: watch.changes(view, reader, self._partitions(with_archives=True))
            )

        events()
        return events

    def rehydrate(self, records: Iterable[Json]) -> str:
        """Return the first of these records that verify, as one block of data for a model's context."""
        reader = Reader.of(self._context, self._key)
        return read.rehydrate(records, reader.owner, reader.now)

    @cached_property
    def _key(self) -> Key:
        return owner_key()

    def _wanted(self, scope: Json) -> ScopeFilter:
        grant = self._context.grant
        project_id = mapping.registered(self._context.registry(), scope.get("project"), is_local=not grant)
        if grant and grant.projects is not None and "project" in scope and project_id is None:
            raise ForbiddenError(f"your token is for {', '.join(sorted(grant.projects))}; name one of those")
        return ScopeFilter(scope, project_id)

    def _partitions(self, *, with_archives: bool) -> list[str]:
        projects = self._context.registry().projects
        return [GLOBAL, *read.partitions_of(projects, with_archives=with_archives)]
