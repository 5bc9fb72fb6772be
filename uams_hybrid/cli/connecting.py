"""The command that agents connect to."""

from __future__ import annotations

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.memory import Memory


@command("mcp")
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
def mcp(invocation: Invocation, read_only: bool) -> None:
    """Serve the memory to an agent over MCP, on standard input and output."""
    memory = Memory.open(invocation.uams_root, identity=invocation.identity, read_only=read_only)
    from uams_hybrid.mcp.server import serve

    serve(memory, read_only=read_only)
