"""Commands that keep memory clean as it ages, and that undo."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from uams_hybrid.cli import tending_text as text
from uams_hybrid.cli.options import (
    Invocation,
    all_users_option,
    command,
    hard_option,
    project_options,
    scope_option,
)
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import Choice
from uams_hybrid.cli.phrases import Fields
from uams_hybrid.errors import NotFoundError
from uams_hybrid.vocabulary import FEEDBACK_OUTCOMES, PROJECT_ARCHIVE, SNAPSHOT

if TYPE_CHECKING:
    from uams_hybrid.memory import Memory

_MOST_TITLES = 20
_entry_argument = click.argument("entry_id", metavar="ID")


@command("conflicts")
@click.option("--semantic", is_flag=True, help="Also use embeddings and an NLI model (slower).")
@scope_option(PROJECT_ARCHIVE, SNAPSHOT)
@project_options
def conflicts(invocation: Invocation, **options: Any) -> None:
    """List memories that contradict, repeat or override each other.

    \b
      uams conflicts
      uams conflicts --scope global --semantic
    """
    with invocation.memory() as memory:
        result = memory.conflicts(**options)
        titles = _titles(memory, result.to_json()["conflicts"]) if invocation.format == "text" else {}
    show(invocation, result, as_text=lambda fields: text.conflicts(fields, titles))


@command("resolve")
@click.argument("entry_ids", metavar="ID...", nargs=-1, required=True)
@click.option("--keep", metavar="ID", help="This one supersedes the others.")
@click.option("--merge", metavar="TEXT", help="A new entry with this body supersedes them all.")
@click.option(
    "--title",
    help="The title for --merge. Default: the newest entry's own title, or else the start of the text.",
)
@click.option("--both", is_flag=True, help="They all hold; stop reporting them.")
def resolve(invocation: Invocation, entry_ids: tuple[str, ...], **options: Any) -> None:
    """Settle a conflict. The answer is stored in the files.

    \b
      uams resolve 3aaffd74 91be02c1 --keep 91be02c1
      uams resolve 3aaffd74 91be02c1 --merge "Port 8080; 9090 in staging."
    """
    with invocation.memory() as memory:
        result = memory.resolve(*entry_ids, **options)
    show(invocation, result, as_text=text.resolution)


@command("feedback")
@_entry_argument
@click.option("--outcome", type=Choice(FEEDBACK_OUTCOMES), default="followed", help="Default: followed.")
def feedback(invocation: Invocation, **options: Any) -> None:
    """Say whether a memory helped, which keeps it hot for longer.

    \b
      uams feedback 3aaffd74
      uams feedback 3aaffd74 --outcome contradicted
    """
    with invocation.memory() as memory:
        result = memory.feedback(**options)
    show(invocation, result, as_text=text.change)


@command("pin")
@_entry_argument
def pin(invocation: Invocation, entry_id: str) -> None:
    """Keep a memory from ever fading.

    \b
      uams pin 3aaffd74
    """
    with invocation.memory() as memory:
        result = memory.pin(entry_id)
    show(invocation, result, as_text=text.change)


@command("unpin")
@_entry_argument
def unpin(invocation: Invocation, entry_id: str) -> None:
    """Let a pinned memory fade again.

    \b
      uams unpin 3aaffd74
    """
    with invocation.memory() as memory:
        result = memory.unpin(entry_id)
    show(invocation, result, as_text=text.change)


@command("decay")
@click.option("--apply", is_flag=True, help="Write the summaries and digests; without this, only show them.")
def decay(invocation: Invocation, apply: bool) -> None:
    """Summarize what has not been used for long. The originals stay, and stay searchable.

    \b
      uams decay
      uams decay --apply
    """
    with invocation.memory() as memory:
        result = memory.decay(apply=apply)
    show(invocation, result, as_text=text.decay)


@command("delete")
@click.argument("entry_ids", metavar="[ID...]", nargs=-1)
@click.option("--author", metavar="NAME", help="All that this agent wrote.")
@click.option("--user-id", metavar="ID", help="All that is about this person.")
@all_users_option
@project_options
@click.option(
    "--yes", is_flag=True, help="Delete what the preview of --author, --user-id or a project shows."
)
@hard_option
def delete(invocation: Invocation, entry_ids: tuple[str, ...], **options: Any) -> None:
    """Delete memories. `uams restore` brings them back, unless --hard.

    \b
      uams delete 3aaffd74
      uams delete --author cursor          # a preview; --yes does it
    """
    with invocation.memory() as memory:
        result = memory.delete(*entry_ids, **options)
    show(invocation, result, as_text=text.deletion)


@command("restore")
@click.argument("name", metavar="ID")
@click.option("--version", metavar="COMMIT", help="A version that `uams history` lists.")
def restore(invocation: Invocation, **options: Any) -> None:
    """Bring back an entry, a digest's originals or a whole decay run.

    \b
      uams restore 3aaffd74
      uams restore run-20260508-a1b2c3
    """
    with invocation.memory() as memory:
        result = memory.restore(**options)
    show(invocation, result, as_text=text.restoration)


@command("origin")
@_entry_argument
def origin(invocation: Invocation, entry_id: str) -> None:
    """Show who wrote a memory, from which source, and what it replaced.

    \b
      uams origin 3aaffd74
    """
    with invocation.memory() as memory:
        result = memory.origin(entry_id)
    show(invocation, result, as_text=text.origin)


@command("history")
@_entry_argument
def history(invocation: Invocation, entry_id: str) -> None:
    """Show a memory's chain, its audit events, and its versions in git.

    \b
      uams history 3aaffd74
    """
    with invocation.memory() as memory:
        result = memory.history(entry_id)
    show(invocation, result)


@command("stats")
def stats(invocation: Invocation) -> None:
    """Show tiers, growth and the number of conflicts.

    \b
      uams stats
    """
    with invocation.memory() as memory:
        result = memory.stats()
    show(invocation, result, as_text=text.stats)


def _titles(memory: Memory, found: list[Fields]) -> dict[str, str]:
    titles = {}
    for entry_id in [entry_id for conflict in found for entry_id in conflict["entryIds"]][:_MOST_TITLES]:
        # Unlike `get`, this does not count as a use of the memory.
        with suppress(NotFoundError):
            titles[entry_id] = memory.origin(entry_id).to_json()["title"]
    return titles
