"""Commands that change memories."""

from __future__ import annotations

import sys
from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, project_options
from uams_hybrid.cli.output import show
from uams_hybrid.decoding import decode
from uams_hybrid.vocabulary import MEMORY_TYPES

# Enough for the longest body in any encoding; more than that is refused for its length anyway.
_MAX_INPUT_BYTES = 8_000_000


def given_text(argument: str) -> str:
    """Return the argument, or standard input if it is a dash."""
    if argument != "-":
        return argument
    return decode(sys.stdin.buffer.read(_MAX_INPUT_BYTES) if sys.stdin else b"")[0]


@command("write")
@click.option("--title", required=True)
@click.option("--body", required=True, help="The text; - reads standard input.")
@click.option("--type", "memory_type", metavar="TYPE", help=f"{', '.join(MEMORY_TYPES)}. Default: note.")
@click.option("--subject", help="What it is about, such as storage/orders. Every type but note needs one.")
@click.option("--tag", "tags", multiple=True, help="Repeatable.")
@click.option("--source", help="How you know, such as user-stated or a file's name.")
@click.option(
    "--confidence", metavar="[confirmed|tentative]", help="Default: confirmed if there is a source."
)
@click.option("--valid-until", metavar="TIME", help="Hide it from this time on.")
@click.option(
    "--supersedes", metavar="ID", multiple=True, help="An entry that this one replaces; repeatable."
)
@click.option("--user-id", metavar="ID", help="The person that it is about.")
@project_options
def write(invocation: Invocation, body: str, **options: Any) -> None:
    """Save a memory: global, unless a project is named.

    \b
      uams write --title "Order database" --body "Orders live in PostgreSQL." \\
        --type decision --subject storage/orders --source adr-007 --project-path .
    """
    with invocation.memory() as memory:
        result = memory.write(body=given_text(body), **options)
    show(invocation, result)


@command("archive")
@click.option("--entry-id", metavar="ID", required=True)
@project_options
def archive(invocation: Invocation, **options: Any) -> None:
    """Move a project's entry to its archive."""
    with invocation.memory() as memory:
        result = memory.archive(**options)
    show(invocation, result)
