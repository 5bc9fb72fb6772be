"""Commands that set up a root."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.memory import Memory


@command("init")
@click.option("--identity", metavar="NAME", help="The agent to list first in UAMS_ENTRY.json.")
@click.option(
    "--force", is_flag=True, help="Replace the kit's engine, keeping a backup, and the UAMS_ENTRY files."
)
@click.option("--no-copy-pkg", is_flag=True, help="Leave out the scripts in uams/adapters.")
@click.option("--default", is_flag=True, help="Use this root from now on when none is named.")
@click.option("--git", is_flag=True, help="Keep a history of every change in git.")
def init(invocation: Invocation, identity: str | None, no_copy_pkg: bool, **options: Any) -> None:
    """Create a memory root, or add what it lacks. Safe to repeat.

    It comes with templates/preferences.md: fill that in and copy it into memory/global/.
    """
    identity = invocation.identity if identity is None else identity
    show(
        invocation,
        Memory.init(invocation.uams_root, identity=identity, forwarders=not no_copy_pkg, **options),
    )


@command("register-project")
@click.option("--project-path", metavar="DIR", required=True)
@click.option(
    "--workspace-alias", "aliases", metavar="DIR", multiple=True, help="Another folder of it; repeatable."
)
@click.option("--project-id", metavar="ID", help="Default: a random one.")
def register_project(invocation: Invocation, **options: Any) -> None:
    """Give a folder, with its subfolders and worktrees, memories of its own."""
    with invocation.memory() as memory:
        result = memory.register_project(**options)
    show(invocation, result)


@command("discover")
def discover(invocation: Invocation) -> None:
    """Tell an agent where the memory is and how to call it."""
    with invocation.memory() as memory:
        result = memory.discover()
    show(invocation, result)
