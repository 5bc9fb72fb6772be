"""Commands that bring memories in from files, and out again."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command, project_options
from uams_hybrid.cli.output import show


@command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--source", help="What the lines' ids belong to. Default: the file's path.")
@project_options
def import_files(invocation: Invocation, paths: tuple[str, ...], **options: Any) -> None:
    """Import memories from JSON Lines files.

    Each line has "text", and may have "id", "title", "time", "session" and "tags".
    Importing again adds nothing twice. Credentials are masked.
    """
    with invocation.memory() as memory:
        result = memory.import_files(*paths, **options)
    show(invocation, result)
