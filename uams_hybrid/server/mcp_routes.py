"""MCP over streamable HTTP. It keeps no sessions, so each request stands on its own token."""

from __future__ import annotations

from functools import partial
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.grants import READ
from uams_hybrid.mcp.definition import Tool
from uams_hybrid.mcp.schemas import text
from uams_hybrid.mcp.server import TOOL_SETS, build_server
from uams_hybrid.remote.memory import Answer
from uams_hybrid.server.service import Caller, caller_of

_PROJECT = text("The project's git remote (`git remote get-url origin`), or its id.")


class _Endpoint:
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

    def call(*values: Any, **arguments: Any) -> Answer:
        try:
            work = partial(tool.call, *values, **arguments)
            result = caller.submit(tool.name, work, writes=tool.writes(arguments)).result()
        except UamsError as error:
            error.args = (caller.outward(error.message),)
            raise
        return Answer(caller.outward(result))

    properties = {name: _PROJECT if name == "project_path" else s for name, s in tool.properties.items()}
    return tool._replace(call=call, properties=properties)


ROUTES = [Route("/mcp", _Endpoint(), methods=["POST"], name="mcp")]
