"""Commands that report on a root and keep it in order."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import Invocation, command
from uams_hybrid.cli.output import show


@command("status")
def status(invocation: Invocation) -> None:
    """Show the root, the identity and the projects."""
    with invocation.memory() as memory:
        result = memory.status()
    show(invocation, result)


@command("health")
@click.option("--repair", is_flag=True, help="Rebuild the index and clear what crashes left behind.")
def health(invocation: Invocation, repair: bool) -> None:
    """Name every file that has a problem."""
    with invocation.memory() as memory:
        result = memory.health(repair=repair)
    show(invocation, result)


@command("index")
@click.option("--semantic", is_flag=True, help="Also fetch the model and embed what is new.")
@click.option("--rebuild", is_flag=True, help="Index every file afresh. Vectors are reused.")
def index(invocation: Invocation, **options: Any) -> None:
    """Bring the indexes up to date now, instead of at the next search."""
    with invocation.memory() as memory:
        result = memory.index(**options)
    show(invocation, result)


@command("audit")
@click.option("--entry-id", metavar="ID", help="Only events about this entry.")
@click.option("--outcome", help="Only this outcome, such as accepted, duplicate or refused.")
@click.option("--limit", default=50, show_default=True, help="How many of the latest events.")
def audit(invocation: Invocation, **options: Any) -> None:
    """Show who changed what, and what was refused."""
    with invocation.memory() as memory:
        result = memory.audit(**options)
    show(invocation, result)
