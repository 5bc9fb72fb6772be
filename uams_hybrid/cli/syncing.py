"""The command that syncs a root through git."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.cli.phrases import Fields, conflict_lines


@command("sync")
@click.option("--remote", metavar="URL", help="A git repository for this root alone. It is remembered.")
@click.option("--timeout", default=120.0, metavar="SECONDS", help="For each step on the network (120).")
@click.option(
    "--sessions/--no-sessions",
    default=None,
    help="Also send raw prompts and answers, or stop that. This machine remembers it.",
)
def sync(invocation: Invocation, **options: Any) -> None:
    """Exchange memories with your other machines through a git remote.

    \b
      uams sync --remote git@example.com:me/memory.git   # once on each machine
      uams sync
    """
    with invocation.memory() as memory:
        result = memory.sync(**options)
    show(invocation, result, as_text=_as_text)


def _as_text(fields: Fields) -> str:
    lines = [f"Up to date with {fields['remote']}"]
    if fields["outcome"] == "synced":
        lines = [
            f"Synced with {fields['remote']}. Files received: {fields['received']}, sent: {fields['sent']}"
        ]
    return "\n".join([*lines, *conflict_lines(fields["conflicts"])])
