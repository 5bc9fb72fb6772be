"""What a running server holds, and one caller's share of it."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import unquote

from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import ForbiddenError, UamsError, UnauthorizedError
from uams_hybrid.grants import READ, Grant
from uams_hybrid.memory import Memory
from uams_hybrid.operations import Operation
from uams_hybrid.remote.client import IDENTITY_HEADER, PROJECT_HEADER, READ_ONLY_HEADER, USAGE_HEADER
from uams_hybrid.server.answers import Guest, outward
from uams_hybrid.server.scheduler import Job, Scheduler
from uams_hybrid.server.tokens import Tokens
from uams_hybrid.store.projects import ProjectName

# Someone waits for each of these, and it takes milliseconds.
_QUICK = ("search", "get", "remind", "advise", "status", "ump.recall", "ump.get")
_FOR_WORKERS = ("search", "get", "remind", "advise", "brief", "triggers")
# The audit log's words, where they are not the operation's name with dashes.
_LOGGED_AS = {"add": "write", "remember": "write", "revise": "write", "forget": "delete"}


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
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("send a token as `Authorization: Bearer`; `uams token create` makes one")
        self.service, self._token = service, token.strip()
        record, only_reads = service.tokens.verify(self._token), headers.get(READ_ONLY_HEADER) == "true"
        self.token_id = record.token_id
        self.grant = Grant(
            record.user,
            READ if only_reads else record.role,
            None if record.projects is None else frozenset(record.projects),
            unquote(headers.get(PROJECT_HEADER, "")) or None,
            server,
            record.expires_at,
            # That of `uams ui` is for someone who has the root's files anyway.
            reads_private=service.tokens.is_lent(record.token_id),
        )
        logs_usage = headers.get(USAGE_HEADER) != "off" and not only_reads
        self._guest = Guest(self.grant, unquote(headers.get(IDENTITY_HEADER, "")), logs_usage)

    async def answer(self, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        return await asyncio.wrap_future(self.submit(operation, arguments))

    def submit(self, operation: Operation, arguments: dict[str, Any]) -> Future[dict[str, Any]]:
        """Have an operation carried out. Its result is JSON, as it may leave this machine."""
        name, scheduler = operation.name, self.service.scheduler
        job = partial(self._guest.answer, name, arguments)
        here = partial(self._audited, name, arguments, job)
        if name == "write" and not self._may_register(arguments):
            return scheduler.submit_entry(here)
        if operation.writes:
            return scheduler.writes.submit(here)
        # A search by meaning mostly waits for the model's process, and would only tie up a worker.
        is_for_worker = name in _FOR_WORKERS and not (arguments.get("semantic") or arguments.get("rerank"))
        lane = scheduler.quick if name in _QUICK else scheduler.slow
        return lane.submit(here, job if is_for_worker else None)

    async def subscribe(self, scope: dict[str, str]) -> Callable[[], Awaitable[list[dict[str, Any]]]]:
        """Return a function that gives UMP's events since it was last called."""

        def subscribe(memory: Memory) -> Callable[[], list[dict[str, Any]]]:
            return self._guest.share_of(memory).ump.subscribe(scope)

        lane = self.service.scheduler.slow
        news = await asyncio.wrap_future(lane.submit(partial(self._audited, "subscribe", {}, subscribe)))
        return lambda: asyncio.wrap_future(lane.submit(news))

    def is_valid(self) -> bool:
        """Tell a stream whether it may go on."""
        try:
            self.service.tokens.verify(self._token)
        except UnauthorizedError:
            return False
        return not self.service.is_stopping

    def _may_register(self, arguments: Mapping[str, Any]) -> bool:
        """Tell a write that may add a project. That takes locks of its own, so it shares no commit."""
        try:
            if arguments.get("register_project"):
                self._guest.share_of(self.service.memory).context.registry().resolve(_project_in(arguments))
        except UamsError:
            return True
        return False

    def _audited(self, name: str, arguments: Mapping[str, Any], job: Job) -> Any:
        """Run `job`, and log what the token is refused before it reaches an editor, which logs its own."""
        try:
            return job(self.service.memory)
        except ForbiddenError as error:
            context = self._guest.share_of(self.service.memory).context
            if context.exists and not context.read_only:
                editor = Editor(context, context.identity)
                ids = (*map(arguments.get, ("entry_id", "task_id", "name")), *arguments.get("entry_ids", ()))
                editor.aim_by(next(filter(None, ids), None), _project_in(arguments))
                word = re.sub("[._]", "-", name.removeprefix("ump.").replace("tasks.", "task."))
                editor.log_refusal(_LOGGED_AS.get(word, word), error)
            raise


def _project_in(arguments: Mapping[str, Any]) -> ProjectName:
    return ProjectName(arguments.get("project_id"), arguments.get("project_path"))
