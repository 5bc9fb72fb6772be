"""The routes: each operation as `POST /api/<name>`, those of UMP, MCP, and the files of the web page.

The gate has checked the token before any of them runs, and all reach the memory through its `Caller`.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from uams_hybrid.arguments import HTTP, checked
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.grants import READ
from uams_hybrid.mcp.server import TOOL_SETS, build_server
from uams_hybrid.mcp.tools import Tool
from uams_hybrid.operations import OPERATIONS, Operation
from uams_hybrid.remote.client import REPOSITORY
from uams_hybrid.remote.memory import StandIn
from uams_hybrid.result import Answer
from uams_hybrid.server.gate import RateLimitedError, json_reply, message_for
from uams_hybrid.server.service import Caller
from uams_hybrid.ump.protocol import Json

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

_LARGEST_NUMBER = 10**9
_PROJECT = {
    "type": "string",
    "description": "The project's git remote (`git remote get-url origin`), or its id.",
}
# Not the system's table, which on Windows may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}

_POLL_SECONDS = 0.5
_IDLE_SHARE = 10  # a subscriber waits at least this many times as long as its last look took
_LONGEST_WAIT_SECONDS = 5
_KEEPALIVE_SECONDS = 15
_STREAMS_PER_TOKEN = 16
_MANIFEST_KEYS = ("ump", "conformance", "bindings", "kinds", "retrieval_signals")


async def _body(request: Request) -> dict[str, Any]:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        value = json.loads(await request.body() or b"{}", parse_constant=refuse)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInputError('the body must be one JSON object in UTF-8, such as {"query": "deploys"}')
    return value


async def _answer(operation: Operation, request: Request) -> Response:
    fields = await request.state.caller.answer(operation, _arguments(operation, await _body(request)))
    if "warnings" in fields:
        fields["warnings"] = [message_for(request.headers, warning) for warning in fields["warnings"]]
    return json_reply(fields)


def _arguments(operation: Operation, given: dict[str, Any]) -> dict[str, Any]:
    """Check the arguments of a request. As in MCP, null is the same as leaving one out."""
    known = {
        REPOSITORY if one.name == "project_path" else one.name: one for one in operation.arguments_on(HTTP)
    }
    if unknown := [key for key in given if key not in known]:
        raise InvalidInputError(
            f"{operation.name} takes no {unknown[0][:40]!r} here; it takes {', '.join(known) or 'nothing'}"
        )
    arguments = {}
    for key, argument in known.items():
        if (value := given.get(key)) is not None:
            arguments[argument.name] = checked(key, value, argument.schema)
        elif argument.required:
            raise InvalidInputError(f"{operation.name} needs {key}")
        if isinstance(value, int | float) and abs(value) > _LARGEST_NUMBER:
            raise InvalidInputError(f"{key} must be at most {_LARGEST_NUMBER:,}")
    return arguments


async def _ump_answer(verb: str, request: Request) -> Response:
    given = dict(request.path_params) or await _body(request)
    return json_reply(await request.state.caller.answer(OPERATIONS[f"ump.{verb}"], {"request": given}))


async def _capabilities(request: Request) -> Response:
    return json_reply(request.app.state.service.memory.ump.capabilities())


async def _manifest(request: Request) -> Response:
    ump = request.app.state.service.memory.ump
    known = {key: value for key, value in ump.capabilities().items() if key in _MANIFEST_KEYS}
    return json_reply(
        known | {"endpoint": f"{request.url.scheme}://{request.url.netloc}/ump", "owner": ump.owner}
    )


class _Subscribe:
    """No plain endpoint, since a stream counts against its token for as long as the answer goes on."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        caller, query = request.state.caller, request.query_params
        streams = caller.service.streams
        if streams[caller.token_id] >= _STREAMS_PER_TOKEN:
            raise RateLimitedError(f"this token has {_STREAMS_PER_TOKEN} streams open; close one")
        streams[caller.token_id] += 1
        try:
            # Before the answer starts, so that no change after it is missed.
            news = await caller.subscribe(
                {key: query[key] for key in ("owner", "project", "agent") if query.get(key)}
            )
            stream = StreamingResponse(
                _stream(caller, news), 200, {"X-Accel-Buffering": "no"}, "text/event-stream"
            )
            await stream(scope, receive, send)
        finally:
            streams[caller.token_id] -= 1


async def _stream(caller: Caller, news: Callable[[], Awaitable[list[Json]]]) -> AsyncIterator[bytes]:
    yield b": subscribed\n\n"
    last_sent, wait = time.monotonic(), _POLL_SECONDS
    while True:
        await asyncio.sleep(wait)
        started = time.monotonic()
        events = await news()
        # After the look, so that nothing saved since a revocation goes out.
        if not caller.is_valid():
            return
        now = time.monotonic()
        wait = min(max(_POLL_SECONDS, _IDLE_SHARE * (now - started)), _LONGEST_WAIT_SECONDS)
        if events or now - last_sent > _KEEPALIVE_SECONDS:
            last_sent = now
            yield b"".join(map(_event, events)) or b": waiting\n\n"


def _event(event: Json) -> bytes:
    # In ASCII, for readers that also end a line at U+2028.
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class _Mcp:
    """MCP over streamable HTTP. It keeps no sessions, so each request stands on its own token."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        caller, tools = request.state.caller, TOOL_SETS.get(request.query_params.get("tools", "uams"))
        if tools is None:
            raise InvalidInputError(f"tools must be one of {', '.join(TOOL_SETS)}")
        memory = cast("Memory", StandIn(partial(_carry_out, caller)))
        # Here any folder stands for the caller's current project.
        folder = "." if caller.grant.at_hand or len(caller.grant.projects or ()) == 1 else None
        server = build_server(
            memory, read_only=caller.grant.role == READ, tools=list(map(_served, tools)), folder=folder
        )
        # The gate has checked Host, Origin and size.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=2**31
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _carry_out(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> Answer:
    try:
        return Answer(caller.submit(operation, arguments).result())
    except UamsError as error:
        error.args = (caller.service.outward(error.message),)
        raise


def _served(tool: Tool) -> Tool:
    properties = {name: _PROJECT if name == "project_path" else s for name, s in tool.properties.items()}
    return tool._replace(properties=properties)


def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix])


# These hold no memory, so they need no token.
_OPEN = [
    Route("/.well-known/ump.json", _manifest),
    Route("/ump/capabilities", _capabilities),
    *(
        Route("/" if path.name == "index.html" else f"/{path.name}", partial(_file, path), name=path.name)
        for path in sorted(Path(__file__).with_name("page").glob("*"))
        if path.suffix in _TYPES
    ),
]
PUBLIC = frozenset(route.path for route in _OPEN)
ROUTES = [
    *(
        Route(f"/api/{name}", partial(_answer, operation), methods=["POST"], name=name)
        for name, operation in OPERATIONS.items()
        if operation.is_served
    ),
    *(
        Route(f"/ump/{verb}", partial(_ump_answer, verb), methods=["POST"], name=verb)
        for verb in ("recall", "remember", "revise", "forget", "feedback")
    ),
    Route("/ump/memory/{id}", partial(_ump_answer, "get"), name="record"),
    Route("/ump/subscribe", _Subscribe(), methods=["GET"], name="subscribe"),
    Route("/mcp", _Mcp(), methods=["POST"], name="mcp"),
    *_OPEN,
]
