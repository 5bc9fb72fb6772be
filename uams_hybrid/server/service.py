"""What a running server holds, and one caller's share of it."""

from __future__ import annotations

import asyncio
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from starlette.requests import HTTPConnection

from uams_hybrid.changes.editor import Editor
from uams_hybrid.errors import ForbiddenError, UnauthorizedError
from uams_hybrid.grants import READ, Grant
from uams_hybrid.index.index import Scans, Ticket
from uams_hybrid.memory import Memory
from uams_hybrid.messages import with_texts
from uams_hybrid.remote.client import IDENTITY_HEADER, PROJECT_HEADER, READ_ONLY_HEADER, USAGE_HEADER
from uams_hybrid.result import Result
from uams_hybrid.server.scheduler import Scheduler
from uams_hybrid.server.tokens import Tokens

T = TypeVar("T")

# What people and agents wrote goes out as it is, whatever it mentions.
_STORED_TEXT = (
    *("title", "body", "snippet", "subject", "query", "text", "quote", "record", "lines", "note"),
    *("tags", "question", "answer", "inReplyTo", "heading", "topic", "description"),
    *("goal", "done", "deadEnds", "openQuestions", "nextSteps", "outcome"),
)
_OPERATIONS = {"add": "write", "remember": "write", "revise": "write", "forget": "delete"}


class Service:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory  # with no limit
        self.tokens = Tokens(memory.root)
        self.is_stopping = False
        self.scheduler = Scheduler()
        self.scans = Scans()
        self.streams: Counter[str] = Counter()  # those that are open, by token id

    def outward(self, value: Any) -> Any:
        """Return a result as JSON, or a message, without this machine's folders: paths become relative."""
        if isinstance(value, Result):
            value = value.to_json()
        if isinstance(value, str):
            return with_texts(value, self._without_folders)
        if isinstance(value, dict):
            return {key: item if key in _STORED_TEXT else self.outward(item) for key, item in value.items()}
        return [self.outward(item) for item in value] if isinstance(value, list) else value

    def _without_folders(self, text: str) -> str:
        root, home = str(self.memory.root), str(Path.home())
        text = text.replace(root + os.sep, "").replace(root, "the server's root")
        return text.replace(home + os.sep, "~/") if len(home) > 1 else text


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
        self._ticket = Ticket(service.scans)
        context = service.memory.context.limited_to(
            self.grant,
            identity=unquote(headers.get(IDENTITY_HEADER, "")),
            logs_usage=headers.get(USAGE_HEADER) != "off" and headers.get(READ_ONLY_HEADER) != "true",
            ticket=self._ticket,
        )
        self.memory = Memory(context)
        self.outward = service.outward
        self._service = service

    async def run(self, method: str, function: Callable[[], T], *, writes: bool = False) -> T:
        return await asyncio.wrap_future(self.submit(method, function, writes=writes))

    def submit(self, method: str, function: Callable[[], T], *, writes: bool = False) -> Future[T]:
        """Run `function` in its turn. If the token does not allow it, the audit log names `method`."""

        def audited() -> T:
            try:
                return function()
            except ForbiddenError as error:
                self._audit_refusal(method, error)
                raise

        self._ticket.renew()
        return self._service.scheduler.submit(audited, writes=writes)

    def is_valid(self) -> bool:
        """Tell a stream whether it may go on."""
        try:
            self._service.tokens.verify(self._token.strip())
        except UnauthorizedError:
            return False
        return not self._service.is_stopping

    def _audit_refusal(self, method: str, error: ForbiddenError) -> None:
        """Log what was refused before it reached an editor, which logs its own refusals."""
        context = self.memory.context
        if context.exists and not context.read_only:
            Editor(context, context.identity).log_refusal(_operation(method), error)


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
