"""Results as a person reads them."""

from __future__ import annotations

import os
import re
import sys
from textwrap import indent
from typing import Any

import click

from uams_hybrid.cli.terminal import harmless

Fields = dict[str, Any]

_IN_HEADING = ("title", "body", "snippet", "line", "signals", "schemaVersion", "contentDigest")


def render(fields: Fields, detail: str | None) -> str:
    if "entries" in fields:
        entries = [_entry(entry, full=detail == "detail") for entry in fields["entries"]]
        return "\n\n".join(entries) or "Nothing found."
    if "body" in fields:
        return _entry(fields, full=detail != "simple")
    if "entry" in fields:
        said = "Saved" if fields["outcome"] == "accepted" else "Not saved again; the same text is"
        return f"{said} {_styled(fields['entryId'], bold=True)}\n{_styled(fields['entry']['path'], dim=True)}"
    if "events" in fields:
        return "\n".join(map(_event, fields["events"])) or "Nothing logged."
    return _listing(fields)


def _entry(entry: Fields, *, full: bool) -> str:
    facts = [entry["entryId"][:8], entry["memoryType"], entry["createdAt"][:10], entry["aiIdentity"]]
    facts += [entry["projectId"] and entry["layer"], entry["supersededBy"] and "superseded"]
    if entry.get("via"):
        facts.append(f"replaces {entry['via'][:8]}")
    lines = [f"{_styled(entry['title'], bold=True)}  {_styled(' · '.join(filter(None, facts)), fg='cyan')}"]
    text = entry["body"] if full or "snippet" not in entry else entry["snippet"]
    if text != entry["title"]:
        lines.append(indent(harmless(text), "  "))
    if signals := entry.get("signals"):
        parts = " + ".join(f"{name} {part:.3f}" for name, part in signals.items())
        lines.append(f"  score {entry['score']:.3f} = {parts}; relevance {entry['relevance']:.2f}")
    if full:
        rest = {key: value for key, value in entry.items() if value and key not in _IN_HEADING}
        lines.append(_styled(indent(_listing(rest), "  "), dim=True))
    elif "line" in entry:
        lines.append(_styled(f"  {entry['path']}:{entry['line']}", dim=True))
    return "\n".join(lines)


def _event(event: Fields) -> str:
    keys = ("aiIdentity", "operation", "outcome", "entryId", "reason")
    return harmless("  ".join([event["timestamp"][:19], *(event[key] for key in keys if event[key])]))


def _listing(fields: Fields) -> str:
    lines = []
    for key, value in fields.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()
        if value in (None, []):
            continue
        if isinstance(value, dict | list):
            items = [value] if isinstance(value, dict) else value
            texts = [_listing(item) if isinstance(item, dict) else harmless(str(item)) for item in items]
            lines += [f"{name}:", *("  - " + indent(text, "    ").lstrip() for text in texts)]
        else:
            shown = ("no", "yes")[value] if isinstance(value, bool) else harmless(str(value))
            lines.append(f"{name}: {shown}")
    return "\n".join(lines)


def _styled(text: str, **style: Any) -> str:
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(harmless(text), **style) if has_colour else harmless(text)
