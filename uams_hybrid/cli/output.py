"""Printing a result in the format that was asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from uams_hybrid.cli.options import Invocation
from uams_hybrid.result import Result, as_json_text, with_detail
from uams_hybrid.text.terminal import harmless


def show(
    invocation: Invocation,
    result: Result,
    detail: str | None = None,
    *,
    as_text: Callable[[dict[str, Any]], str] | None = None,
) -> None:
    """Print `result`. With no `detail`, JSON has everything and the other formats what suits the command.

    `as_text` renders the JSON fields for a person. Without it, the result must hold memories or be one.
    """
    fields = result.to_json()
    if invocation.format == "json":
        printed = harmless(as_json_text(with_detail(fields, detail)))
    elif invocation.format == "agent":
        from uams_hybrid.agent_format import render

        printed = render(fields, detail, invocation.budget)
    else:
        from uams_hybrid.cli import text

        warn(*fields.get("warnings", ()))
        printed = harmless(as_text(fields)) if as_text else text.render(fields, detail)
    print(printed)


def warn(*warnings: str) -> None:
    for warning in warnings:
        print(f"warning: {harmless(warning)}", file=sys.stderr)
