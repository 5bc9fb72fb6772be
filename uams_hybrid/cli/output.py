"""Printing a result in the format that was asked for."""

from __future__ import annotations

import sys

from uams_hybrid.cli.options import Invocation
from uams_hybrid.cli.terminal import harmless
from uams_hybrid.result import Result
from uams_hybrid.showing import as_json_text, with_detail


def show(invocation: Invocation, result: Result, detail: str | None = None) -> None:
    """Print `result`. With no `detail`, JSON has everything and the other formats what suits the command."""
    fields = result.to_json()
    if invocation.format == "json":
        text = harmless(as_json_text(with_detail(fields, detail)))
    elif invocation.format == "agent":
        from uams_hybrid.cli.agent_format import render

        text = render(fields, detail, invocation.budget)
    else:
        from uams_hybrid.cli import text_format

        for warning in fields.pop("warnings", ()):
            print(f"warning: {harmless(warning)}", file=sys.stderr)
        text = text_format.render(fields, detail)
    print(text)
