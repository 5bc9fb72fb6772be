"""Commands that set up a root."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import FOLDER
from uams_hybrid.cli.phrases import Fields, short_path, table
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

    \b
      uams init
      uams init --uams-root ~/notes/memory --default --git
    """
    identity = invocation.identity if identity is None else identity
    show(
        invocation,
        Memory.init(invocation.uams_root, identity=identity, forwarders=not no_copy_pkg, **options),
        as_text=_initialized,
    )


@command("register-project")
@click.option(
    "--project-path", type=FOLDER, metavar="DIR", required=True, help="Its top folder; . is this one."
)
@click.option(
    "--workspace-alias",
    "aliases",
    type=FOLDER,
    metavar="DIR",
    multiple=True,
    help="Another folder of it; repeatable.",
)
@click.option("--project-id", metavar="ID", help="Default: a random one.")
def register_project(invocation: Invocation, **options: Any) -> None:
    """Give a folder, with its subfolders and worktrees, memories of its own.

    \b
      uams register-project --project-path . --project-id shop
    """
    with invocation.memory() as memory:
        result = memory.register_project(**options)
    show(invocation, result, as_text=_registered)


@command("merge-projects")
@click.argument("source")
@click.argument("target")
def merge_projects(invocation: Invocation, source: str, target: str) -> None:
    """Make two projects one: TARGET gets the memories and folders of SOURCE.

    Each is a project's id, or one of its folders. The id of SOURCE goes on working.

    \b
      uams merge-projects ~/code/shop-old ~/code/shop
    """
    with invocation.memory() as memory:
        result = memory.merge_projects(source, target)
    show(invocation, result, as_text=_merged)


@command("discover")
def discover(invocation: Invocation) -> None:
    """Tell an agent where the memory is and how to call it.

    \b
      uams discover --format json
    """
    with invocation.memory() as memory:
        result = memory.discover()
    show(invocation, result, as_text=_discovered)


def _initialized(fields: Fields) -> str:
    said = "Created the root" if fields["outcome"] == "created" else "There is a root at"
    rows = [
        ("for agents", ", ".join(map(short_path, fields["discoveryFiles"]))),
        (
            "preferences",
            f"fill in {short_path(fields['preferencesTemplate'])}, and copy it to memory/global/",
        ),
        ("kit's engine", fields["kitBackup"] and f"kept in {short_path(fields['kitBackup'])}"),
    ]
    return f"{said} {short_path(fields['uamsRoot'])}\n{table(rows)}"


def _registered(fields: Fields) -> str:
    project = fields["project"]
    said = {"registered": "Registered", "existing": "Known already:"}.get(fields["outcome"], "Updated")
    aliases = [f"  also {short_path(alias)}" for alias in project["normalizedWorkspaceAliases"]]
    folder = short_path(project["normalizedProjectPath"])
    return "\n".join([f"{said} {folder}, as the project {project['projectId']}", *aliases])


def _merged(fields: Fields) -> str:
    return f"Merged into the project {fields['project']['projectId']}. Files moved: {fields['moved']}"


def _discovered(fields: Fields) -> str:
    rows = [
        ("root", fields["canonicalRoot"]),
        ("version", fields["uamsVersion"]),
        ("call", fields["entryCommand"]),
        ("commands", " ".join(fields["commands"])),
        ("pointers", ", ".join(fields["discoveryFiles"])),
    ]
    return f"{table(rows)}\n{fields['boundary']}"
