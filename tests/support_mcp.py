"""Talking to the real MCP server with the SDK's client."""

import json
import os
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters
from support import COMMAND


@asynccontextmanager
async def connected(root, *flags):
    arguments = [*COMMAND[1:], "mcp", "--uams-root", str(root), "--ai-identity", "codex", *flags]
    async with Client(
        StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
    ) as client:
        yield client


async def call(client, tool, **arguments):
    """Return a tool's JSON, as a program asks for it."""
    return json.loads(await answer(client, tool, **{"detail": "detail"} | arguments))


async def answer(client, tool, **arguments):
    result = await client.call_tool(f"uams_{tool}", arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(f"uams_{tool}", arguments)
    assert result.is_error
    return result.content[0].text
