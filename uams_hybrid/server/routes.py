"""The routes of our own: each operation as `POST /api/<name>`, MCP, and the files of the web page."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from uams_hybrid.arguments import HTTP, checked
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.grants import READ
from uams_hybrid.mcp.server import TOOL_SETS, build_server
from uams_hybrid.mcp.tools import Call, Tool
from uams_hybrid.operations import OPERATIONS, Operation
from uams_hybrid.remote.client import REPOSITORY
from uams_hybrid.remote.memory import Answer
from uams_hybrid.server.replies import json_object, json_reply, message_for
from uams_hybrid.server.service import Caller, caller_of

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
    ".json": "application/json",
}


async def _answer(operation: Operation, request: Request) -> Response:
    caller = caller_of(request)
    arguments = _arguments(operation, await json_object(request))
    fields = await caller.answer(operation, arguments)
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


class _Mcp:
    """MCP over streamable HTTP. It keeps no sessions, so each request stands on its own token."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        caller, tools = caller_of(request), TOOL_SETS.get(request.query_params.get("tools", "uams"))
        if tools is None:
            raise InvalidInputError(f"tools must be one of {', '.join(TOOL_SETS)}")
        served = [_served(caller, tool) for tool in tools]
        # Here any folder stands for the caller's current project.
        folder = "." if caller.grant.at_hand or len(caller.grant.projects or ()) == 1 else None
        server = build_server(caller.memory, read_only=caller.grant.role == READ, tools=served, folder=folder)
        # The gate has checked Host, Origin and size.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=2**31
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _served(caller: Caller, tool: Tool) -> Tool:
    """Return `tool` as it runs on the server's threads, and tells nothing of the server's folders."""

    def carry_out(call: Call) -> Answer:
        try:
            work = partial(tool.carry_out, call)
            result = caller.submit(tool.name, work, writes=tool.writes(call.arguments)).result()
        except UamsError as error:
            error.args = (caller.outward(error.message),)
            raise
        return Answer(caller.outward(result))

    properties = {name: _PROJECT if name == "project_path" else s for name, s in tool.properties.items()}
    return tool._replace(carry_out=carry_out, properties=properties)


def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix])


_PAGE = [
    Route("/" if path.name == "index.html" else f"/{path.name}", partial(_file, path), name=path.name)
    for path in sorted(Path(__file__).with_name("page").glob("*"))
    if path.suffix in _TYPES
]
# The page's files hold no memory, so they need no token.
PUBLIC = tuple(route.path for route in _PAGE)
ROUTES = [
    *(
        Route(f"/api/{name}", partial(_answer, operation), methods=["POST"], name=name)
        for name, operation in OPERATIONS.items()
        if operation.is_served
    ),
    Route("/mcp", _Mcp(), methods=["POST"], name="mcp"),
    *_PAGE,
]
