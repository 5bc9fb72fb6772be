"""What a running server holds, and one caller's share of it."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

from starlette.requests import HTTPConnection

from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import ForbiddenError, UnauthorizedError
from uams_hybrid.grants import READ, Grant
from uams_hybrid.memory import Memory
from uams_hybrid.operations import Operation
from uams_hybrid.remote.client import IDENTITY_HEADER, PROJECT_HEADER, READ_ONLY_HEADER, USAGE_HEADER
from uams_hybrid.server.answers import Guest, outward
from uams_hybrid.server.scheduler import Lane, Scheduler
from uams_hybrid.server.tokens import Tokens
from uams_hybrid.store.projects import ProjectName

T = TypeVar("T")

# By the audit log's words. Someone waits for each of these, and it takes milliseconds.
_QUICK = ("search", "get", "remind", "advise", "recall", "status")
_FOR_WORKERS = ("search", "get", "remind", "advise", "brief", "triggers")
_OPERATIONS = {"add": "write", "remember": "write", "revise": "write", "forget": "delete"}


class Service:
    def __init__(self, memory: Memory) -> None:
        memory.context.watch_files()
        self.memory = memory  # with no limit
        self.tokens = Tokens(memory.root)
        self.is_stopping = False
        self.scheduler = Scheduler(memory)
        self.streams: Counter[str] = Counter()  # those that are open, by token id
        self.outward = partial(outward, memory.root)


class Caller:
    """Someone whose token was accepted."""

    def __init__(self, service: Service, headers: Mapping[str, str], server: str) -> None:
        scheme, _, self._token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("send a token as `Authorization: Bearer`; `uams token create` makes one")
        record, self.claims = service.tokens.verify(self._token.strip())
        self.token_id = record.token_id
        self.grant = Grant(
            record.user,
            READ if headers.get(READ_ONLY_HEADER) == "true" else record.role,
            None if record.projects is None else frozenset(record.projects),
            unquote(headers.get(PROJECT_HEADER, "")) or None,
            server,
            record.expires_at,
            # That of `uams ui` is for someone who has the root's files anyway.
            reads_private=service.tokens.is_lent(record.token_id),
        )
        logs_usage = headers.get(USAGE_HEADER) != "off" and headers.get(READ_ONLY_HEADER) != "true"
        self._guest = Guest(self.grant, unquote(headers.get(IDENTITY_HEADER, "")), logs_usage)
        self.memory = self._guest.share_of(service.memory)
        self.outward = service.outward
        self._service = service

    async def answer(self, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        """Carry out an operation, and return its JSON as it may leave this machine."""
        name, scheduler = operation.name, self._service.scheduler
        job = partial(self._guest.answer, name, arguments)
        here = self._audited(name, partial(job, self._service.memory), arguments)
        if name == "write" and not arguments.get("register_project"):
            return await asyncio.wrap_future(scheduler.submit_entry(here))
        # A search by meaning mostly waits for the model's process, and would only tie up a worker.
        is_for_worker = name in _FOR_WORKERS and not (arguments.get("semantic") or arguments.get("rerank"))
        lane = self._lane(name, writes=operation.writes)
        return await asyncio.wrap_future(lane.submit(here, job if is_for_worker else None))

    async def run(self, method: str, function: Callable[[], T], *, writes: bool = False) -> T:
        return await asyncio.wrap_future(self.submit(method, function, writes=writes))

    def submit(self, method: str, function: Callable[[], T], *, writes: bool = False) -> Future[T]:
        return self._lane(method, writes=writes).submit(self._audited(method, function))

    def _lane(self, method: str, *, writes: bool) -> Lane:
        scheduler = self._service.scheduler
        if writes:
            return scheduler.writes
        return scheduler.quick if _operation(method) in _QUICK else scheduler.slow

    def _audited(
        self, method: str, function: Callable[[], T], arguments: Mapping[str, Any] = {}
    ) -> Callable[[], T]:
        """If the token does not allow what `function` does, have the audit log name `method`."""

        def audited() -> T:
            try:
                return function()
            except ForbiddenError as error:
                self._audit_refusal(method, error, arguments)
                raise

        return audited

    def is_valid(self) -> bool:
        """Tell a stream whether it may go on."""
        try:
            self._service.tokens.verify(self._token.strip())
        except UnauthorizedError:
            return False
        return not self._service.is_stopping

    def _audit_refusal(self, method: str, error: ForbiddenError, arguments: Mapping[str, Any]) -> None:
        """Log what was refused before it reached an editor, which logs its own refusals."""
        context = self.memory.context
        if context.exists and not context.read_only:
            editor = Editor(context, context.identity)
            ids = (*map(arguments.get, ("entry_id", "task_id", "name")), *arguments.get("entry_ids", ()))
            project = ProjectName(arguments.get("project_id"), arguments.get("project_path"))
            editor.aim_by(next(filter(None, ids), None), project)
            editor.log_refusal(_operation(method), error)


def _operation(method: str) -> str:
    """Return the audit log's word for a method or a tool."""
    name = re.sub(r"^(uams|ump)[._]", "", method).replace("tasks.", "task.")
    return _OPERATIONS.get(name) or re.sub("[._]", "-", name)


def service_of(request: HTTPConnection) -> Service:
    service: Service = request.app.state.service
    return service


def caller_of(request: HTTPConnection) -> Caller:
    caller: Caller = request.scope["uams.caller"]
    return caller
