"""Commands that keep memory clean as it ages, and that undo."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.vocabulary import FEEDBACK_OUTCOMES, SCOPES

_entry_argument = click.argument("entry_id", metavar="ID")


@command("conflicts")
@click.option("--semantic", is_flag=True, help="Also use embeddings and an NLI model (slower).")
@click.option("--scope", type=click.Choice(SCOPES[:4]), help="Default: global and the current project.")
@project_options
def conflicts(invocation: Invocation, **options: Any) -> None:
    """List memories that contradict, repeat or override each other."""
    with invocation.memory() as memory:
        result = memory.conflicts(**options)
    show(invocation, result)


@command("resolve")
@click.argument("entry_ids", metavar="ID...", nargs=-1, required=True)
@click.option("--keep", metavar="ID", help="This one supersedes the others.")
@click.option("--merge", metavar="TEXT", help="A new entry with this body supersedes them all.")
@click.option("--title", help="The title for --merge. Default: the newest entry's.")
@click.option("--both", is_flag=True, help="They all hold; stop reporting them.")
def resolve(invocation: Invocation, entry_ids: tuple[str, ...], **options: Any) -> None:
    """Settle a conflict. The answer is stored in the files.

    \b
      uams resolve 3aaffd74 91be02c1 --keep 91be02c1
    """
    with invocation.memory() as memory:
        result = memory.resolve(*entry_ids, **options)
    show(invocation, result)


@command("feedback")
@_entry_argument
@click.option("--outcome", type=click.Choice(FEEDBACK_OUTCOMES), default="followed", show_default=True)
def feedback(invocation: Invocation, **options: Any) -> None:
    """Say that a memory helped, which keeps it hot for longer; or that it did not."""
    with invocation.memory() as memory:
        result = memory.feedback(**options)
    show(invocation, result)


@command("pin")
@_entry_argument
def pin(invocation: Invocation, entry_id: str) -> None:
    """Keep a memory from ever fading."""
    with invocation.memory() as memory:
        result = memory.pin(entry_id)
    show(invocation, result)


@command("unpin")
@_entry_argument
def unpin(invocation: Invocation, entry_id: str) -> None:
    """Let a pinned memory fade again."""
    with invocation.memory() as memory:
        result = memory.unpin(entry_id)
    show(invocation, result)


@command("decay")
@click.option("--apply", is_flag=True, help="Write the summaries and digests; without this, only show them.")
def decay(invocation: Invocation, apply: bool) -> None:
    """Summarize what has not been used for long. The originals stay, and stay searchable."""
    with invocation.memory() as memory:
        result = memory.decay(apply=apply)
    show(invocation, result)


@command("delete")
@click.argument("entry_ids", metavar="[ID...]", nargs=-1)
@click.option("--author", metavar="NAME", help="All that this agent wrote.")
@click.option("--user-id", metavar="ID", help="All that is about this person.")
@click.option("--all-users", is_flag=True, help="Ignore the default person of uams.toml.")
@project_options
@click.option(
    "--yes", is_flag=True, help="Delete what the preview of --author, --user-id or a project shows."
)
@click.option("--hard", is_flag=True, help="Erase the text everywhere. This cannot be undone.")
def delete(invocation: Invocation, entry_ids: tuple[str, ...], **options: Any) -> None:
    """Delete memories. `uams restore` brings them back, unless --hard."""
    with invocation.memory() as memory:
        result = memory.delete(*entry_ids, **options)
    show(invocation, result)


@command("restore")
@click.argument("name", metavar="ID")
@click.option("--version", metavar="COMMIT", help="A version that `uams history` lists.")
def restore(invocation: Invocation, **options: Any) -> None:
    """Bring back an entry, a digest's originals or a whole decay run."""
    with invocation.memory() as memory:
        result = memory.restore(**options)
    show(invocation, result)


@command("origin")
@_entry_argument
def origin(invocation: Invocation, entry_id: str) -> None:
    """Show who wrote a memory, from which source, and what it replaced."""
    with invocation.memory() as memory:
        result = memory.origin(entry_id)
    show(invocation, result)


@command("history")
@_entry_argument
def history(invocation: Invocation, entry_id: str) -> None:
    """Show a memory's chain, its audit events, and its versions in git."""
    with invocation.memory() as memory:
        result = memory.history(entry_id)
    show(invocation, result)


@command("stats")
def stats(invocation: Invocation) -> None:
    """Show tiers, growth and the number of conflicts."""
    with invocation.memory() as memory:
        result = memory.stats()
    show(invocation, result)
