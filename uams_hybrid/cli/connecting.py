"""The command that agents connect to."""

from __future__ import annotations

import sys

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import warn
from uams_hybrid.cli.parsing import Choice


@command("mcp")
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
@click.option(
    "--tools",
    type=Choice(("uams", "ump", "all")),
    default="uams",
    help="Offer our own tools (the default), those of the Universal Memory Protocol, or both.",
)
def mcp(invocation: Invocation, read_only: bool, tools: str) -> None:
    """Serve the memory to an agent over MCP, on standard input and output.

    \b
      uams mcp --ai-identity claude
      uams mcp --read-only --tools all
    """
    memory = invocation.open_memory(read_only=read_only, for_agent=True)
    if sys.stdin and sys.stdin.isatty():
        warn("this waits for an agent's client; `uams install` connects yours")
    from uams_hybrid.mcp.server import TOOL_SETS, serve

    serve(memory, read_only=read_only, tools=TOOL_SETS[tools])
