"""Commands that change memories."""

from __future__ import annotations

import sys
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, entry_options, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.cli.parsing import Completed
from uams_hybrid.cli.phrases import Fields, conflict_lines, saved_line, short_id, short_path
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import CONFIDENCES, MEMORY_TYPES

# Enough for the longest body in any encoding; more than that is refused for its length anyway.
_MAX_INPUT_BYTES = 8_000_000


def given_text(argument: str) -> str:
    """Return the argument, or standard input if it is a dash."""
    if argument != "-":
        return argument
    return decode(sys.stdin.buffer.read(_MAX_INPUT_BYTES) if sys.stdin else b"")[0]


@command("write")
@click.option("--title", required=True, help="One line.")
@click.option("--body", required=True, help="The text; - reads standard input.")
@click.option(
    "--type",
    "memory_type",
    type=Completed(MEMORY_TYPES),
    metavar="TYPE",
    help=f"{', '.join(MEMORY_TYPES)}. Default: note.",
)
@click.option("--subject", help="What it is about, such as storage/orders. Every type but note needs one.")
@click.option("--source", help="How you know, such as user-stated or a file's name.")
@click.option(
    "--confidence",
    type=Completed(CONFIDENCES),
    metavar="LEVEL",
    help="confirmed or tentative. Default: confirmed if there is a source.",
)
@entry_options
@project_options
def write(invocation: Invocation, body: str, **options: Any) -> None:
    """Save a memory: global, unless a project is named.

    \b
      uams write --title "Order database" --body "Orders live in MySQL." \\
        --type decision --subject storage/orders --project-path .
    """
    with invocation.memory() as memory:
        result = memory.write(body=given_text(body), **options)
    show(invocation, result, as_text=_saved)


@command("archive")
@click.argument("named", metavar="ID", required=False)
@click.option("--entry-id", metavar="ID", help="The same as the argument.")
@project_options
def archive(invocation: Invocation, named: str | None, entry_id: str | None, **options: Any) -> None:
    """Move a project's entry to its archive.

    \b
      uams archive 3aaffd74
    """
    ids = [given for given in (named, entry_id) if given is not None]
    if len(ids) != 1:
        raise click.UsageError("Name one entry, as ID or with --entry-id.", click.get_current_context())
    with invocation.memory() as memory:
        result = memory.archive(ids[0], **options)
    show(invocation, result, as_text=_archived)


def _saved(fields: Fields) -> str:
    said = "Saved" if fields["outcome"] == "accepted" else "Known already:"
    lines = [f"{said} {saved_line(fields['entry'])}", short_path(fields["entry"]["path"])]
    return "\n".join([*lines, *conflict_lines(fields["conflicts"])])


def _archived(fields: Fields) -> str:
    entry_id = short_id(fields["entryId"])
    return f"Archived {entry_id}. To undo it: uams restore {entry_id}"
