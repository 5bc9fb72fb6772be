"""Commands that find memories."""

from __future__ import annotations

from typing import Any

import click

from uams_hybrid.cli.options import (
    Invocation,
    all_users_option,
    combined,
    command,
    detail_option,
    history_options,
    paging_options,
    project_options,
    scope_option,
)
from uams_hybrid.cli.output import show, warn
from uams_hybrid.cli.parsing import Choice, Completed
from uams_hybrid.result import Result
from uams_hybrid.vocabulary import CONFIDENCES, MEMORY_TYPES, TIERS

_filters = combined(
    all_users_option,
    scope_option(),
    project_options,
    click.option(
        "--type",
        "memory_type",
        type=Completed(MEMORY_TYPES),
        metavar="TYPE",
        help="Only this type, such as decision.",
    ),
    click.option(
        "--confidence",
        type=Choice(CONFIDENCES, case_sensitive=False),
        metavar="LEVEL",
        help="Only confirmed, or only tentative.",
    ),
    click.option("--subject", help="Only subjects that contain this."),
    click.option("--source", help="Only sources that contain this."),
    click.option("--tag", "tags", multiple=True, help="Only entries with this tag; repeatable."),
    click.option("--since", metavar="TIME", help="Only entries from this time on, such as 2026-05-08."),
    click.option("--until", metavar="TIME", help="Only entries up to this time or through this day."),
    history_options,
)


@command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--semantic", is_flag=True, help="Also by meaning, with a local model.")
@click.option("--rerank", is_flag=True, help="Reorder the best hits with a cross-encoder (slower).")
@click.option("--kb", metavar="NAME", multiple=True, help="Search this knowledge base instead; repeatable.")
@click.option("--limit", default=8, metavar="N", show_default=True, help="The most hits to show.")
@click.option("--min-relevance", default=0.0, metavar="X", help="Leave out hits below this, from 0 to 1.")
@click.option("--explain", is_flag=True, help="Show each signal's part of the score.")
@detail_option
@click.option("--user-id", metavar="ID", help="Leave out what is about other people. Default: uams.toml.")
@_filters
def search(invocation: Invocation, words: tuple[str, ...], detail: str | None, **options: Any) -> None:
    """Find memories by a question or by keywords.

    \b
      uams search "which database do orders use"
      uams search "金额怎么存" --semantic
      uams search "deploy" --type decision --since 2026-05-01
    """
    invocation.scan_ahead()
    with invocation.memory() as memory:
        result = memory.search(" ".join(words), **options)
    _show_found(invocation, result, detail, options["memory_type"])


@command("get")
@click.argument("entry_id", metavar="ID")
@detail_option
def get(invocation: Invocation, entry_id: str, detail: str | None) -> None:
    """Show one entry by its id, or by the start of its id.

    \b
      uams get 3aaffd74
    """
    with invocation.memory() as memory:
        entry = memory.get(entry_id)
    show(invocation, entry, detail)


@command("list")
@paging_options
@detail_option
@click.option("--author", metavar="NAME", help="Only what this agent wrote.")
@click.option("--tier", type=Choice(TIERS, case_sensitive=False), help="Only this tier.")
@click.option("--user-id", metavar="ID", help="Only what is about this person.")
@_filters
@click.option("--include-chatter", is_flag=True, help="Also the turns of captured sessions.")
def list_entries(invocation: Invocation, detail: str | None, **options: Any) -> None:
    """List memories, newest first, a page at a time.

    \b
      uams list --author claude --since 2026-05-01
      uams list --user-id mei --limit 50 --offset 50
    """
    invocation.scan_ahead()
    with invocation.memory() as memory:
        result = memory.list(**options)
    _show_found(invocation, result, detail, options["memory_type"])


@command("read")
@scope_option("project")
@project_options
@click.option("--archive-query", metavar="TEXT", help="Only titles that contain this.")
@click.option("--originals", is_flag=True, help="Whole memories instead of summaries and digests.")
@history_options
def read(invocation: Invocation, **options: Any) -> None:
    """Show all current memories, or those of an earlier time.

    \b
      uams read --scope global
      uams read --as-of 2026-05-08
    """
    with invocation.memory() as memory:
        result = memory.read(**options)
    show(invocation, result)


def _show_found(invocation: Invocation, result: Result, detail: str | None, memory_type: str | None) -> None:
    # Files made by hand may have any type, so an unknown one is no reason to refuse.
    if invocation.format == "text" and memory_type and not result.to_json()["count"]:
        from uams_hybrid.messages import did_you_mean

        if memory_type.lower() not in MEMORY_TYPES:
            warn(f"--type is not one of the usual types{did_you_mean(memory_type, MEMORY_TYPES)}")
    show(invocation, result, detail)
