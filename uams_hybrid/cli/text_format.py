"""Memories as a person reads them, in colour on a terminal."""

from __future__ import annotations

import os
import re
import sys
from textwrap import indent
from typing import Any

import click

from uams_hybrid.cli.phrases import (
    Fields,
    day,
    dotted,
    event_line,
    moment,
    one_line,
    paging_line,
    scope_advice,
    short_id,
    short_ids,
    short_path,
    table,
)
from uams_hybrid.text.terminal import harmless

_IN_HEADING = (
    *("title", "body", "snippet", "line", "signals", "highlights", "schemaVersion", "contentDigest"),
    *("layer", "memoryType", "aiIdentity", "tier", "pinned"),
)
_PLACES = {"project-active": "project", "project-archive": "archived"}
_OPENING_LENGTH = 160


def render(fields: Fields, detail: str | None) -> str:
    """Return the text for a result that holds memories, or is one."""
    if "entries" not in fields:
        return _entry(fields, full=detail != "simple")
    if "versions" in fields:
        return _history(fields)
    if "chatterLeftOut" in fields:
        return _page(fields, detail)
    entries = [_entry(entry, full=detail == "detail") for entry in fields["entries"]]
    advice = " --semantic also searches by meaning and across languages." if _could_widen(fields) else ""
    return "\n\n".join(entries) or "\n".join([f"Nothing found.{advice}", *scope_advice(fields)])


def _could_widen(fields: Fields) -> bool:
    # With warnings, --semantic may have been given, and have fallen back.
    return fields.get("mode") == "keyword" and not fields["warnings"]


def _page(fields: Fields, detail: str | None) -> str:
    entries = [
        _entry(entry | {"snippet": _opening(entry["body"])}, full=detail == "detail")
        for entry in fields["entries"]
    ]
    closing = [paging_line(fields), *scope_advice(fields)]
    if fields["chatterLeftOut"]:
        closing.append(f"--include-chatter adds {fields['chatterLeftOut']:,} said in sessions.")
    return "\n\n".join([*entries, "\n".join(closing)])


def _opening(body: str) -> str:
    text = one_line(body[: 4 * _OPENING_LENGTH])
    return text if len(text) <= _OPENING_LENGTH else f"{text[:_OPENING_LENGTH]}…"


def _entry(entry: Fields, *, full: bool) -> str:
    title = " ".join(entry["title"].splitlines())
    lines = [f"{_styled(title, bold=True)}  {_styled(_facts(entry), fg='cyan')}"]
    text = entry["body"] if full or "snippet" not in entry else entry["snippet"]
    if text != entry["title"]:
        lines.append(indent(harmless(text.rstrip("\n")), "  "))
    if signals := entry.get("signals"):
        parts = " + ".join(f"{name} {part:.3f}" for name, part in signals.items())
        lines.append(f"  score {entry['score']:.3f} = {parts}; relevance {entry['relevance']:.2f}")
    if full:
        rest = table(_field(key, value) for key, value in entry.items() if value and key not in _IN_HEADING)
        lines += ["", _styled(indent(rest, "  "), dim=True)]
    elif "line" in entry:
        lines.append(_styled(f"  {short_path(entry['path'])}:{entry['line']}", dim=True))
    return "\n".join(lines)


def _facts(entry: Fields) -> str:
    if "kb" in entry:
        page = entry["page"] and f"page {entry['page']}"
        return dotted(short_id(entry["entryId"]), f"{entry['kb']}/{entry['file']}", page)
    return dotted(
        short_id(entry["entryId"]),
        entry["memoryType"],
        day(entry["createdAt"]),
        entry["aiIdentity"] and f"by {entry['aiIdentity']}",
        "deleted" if entry["status"] == "deleted" else _PLACES.get(entry["layer"]),
        entry["supersededBy"] and "superseded",
        entry["userId"] and f"about {entry['userId']}",
        entry["tier"] != "hot" and entry["tier"],
        entry["pinned"] and "pinned",
        entry["covers"] and f"stands for {len(entry['covers'])}",
        entry.get("disputedBy") and f"disputed by {short_ids(entry['disputedBy'])}",
        entry.get("via") and f"replaces {short_id(entry['via'])}",
    )


def _field(key: str, value: Any) -> tuple[str, object]:
    if key in ("createdAt", "updatedAt", "validUntil"):
        value = moment(value)
    elif key == "path":
        value = short_path(value)
    label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()
    return label, ", ".join(value) if isinstance(value, list) else value


def _history(fields: Fields) -> str:
    versions = [
        f"{version['version']}  {moment(version['timestamp'])}  {one_line(version['body'])[:60]}"
        for version in fields["versions"]
    ]
    if versions:
        versions.append(f"To go back to one: uams restore {short_id(fields['entryId'])} --version COMMIT")
    logs = ("\n".join(map(event_line, fields["events"])), "\n".join(versions))
    entries = (_entry(entry, full=False) for entry in fields["entries"])
    return "\n\n".join([*entries, *(harmless(log) for log in logs if log)])


def _styled(text: str, **style: Any) -> str:
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(harmless(text), **style) if has_colour else harmless(text)
