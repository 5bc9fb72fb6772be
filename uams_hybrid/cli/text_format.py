"""Results as a person reads them."""

from __future__ import annotations

import os
import re
import sys
from textwrap import indent
from typing import Any

import click

from uams_hybrid.terminal import harmless

Fields = dict[str, Any]

_IN_HEADING = ("title", "body", "snippet", "line", "signals", "highlights", "schemaVersion", "contentDigest")
_OPENING_LENGTH = 160


def render(fields: Fields, detail: str | None) -> str:
    if "versions" in fields:
        return _history(fields)
    if "chatterLeftOut" in fields:
        return _page(fields, detail)
    if "entries" in fields:
        entries = [_entry(entry, full=detail == "detail") for entry in fields["entries"]]
        return "\n\n".join(entries) or "Nothing found."
    if "body" in fields:
        return _entry(fields, full=detail != "simple")
    if "entry" in fields:
        said = "Saved" if fields["outcome"] == "accepted" else "Not saved again; the same text is"
        lines = [
            f"{said} {_styled(fields['entryId'], bold=True)}",
            _styled(fields["entry"]["path"], dim=True),
        ]
        return "\n".join([*lines, *map(_conflict, fields["conflicts"])])
    if "mode" in fields and "conflicts" in fields:
        return "\n".join(map(_conflict, fields["conflicts"])) or "No conflicts."
    if "growth" in fields:
        months = [
            f"{month['month']}: {month['added']} added, {month['total']} in all" for month in fields["growth"]
        ]
        return _listing(fields | {"growth": months})
    if "applied" in fields:
        return _decay(fields)
    if "events" in fields:
        return "\n".join(map(_event, fields["events"])) or "Nothing logged."
    return _listing(fields)


def paging_line(fields: Fields) -> str:
    """Say which part of a list is shown, and how to get the next."""
    start, total = fields["offset"], fields["total"]
    end = start + fields["count"]
    if start == end:
        return f"Nothing on this page; there are {total:,} in all." if total else "Nothing found."
    more = f"; --offset {end} shows the next" if end < total else ""
    return f"{start + 1:,} to {end:,} of {total:,}{more}."


def _page(fields: Fields, detail: str | None) -> str:
    entries = [
        _entry(entry | {"snippet": _opening(entry["body"])}, full=detail == "detail")
        for entry in fields["entries"]
    ]
    closing = paging_line(fields)
    if fields["chatterLeftOut"]:
        closing += f" --include-chatter adds {fields['chatterLeftOut']:,} said in sessions."
    return "\n\n".join([*entries, closing])


def _opening(body: str) -> str:
    text = " ".join(body[: 4 * _OPENING_LENGTH].split())
    return text if len(text) <= _OPENING_LENGTH else f"{text[:_OPENING_LENGTH]}…"


def _entry(entry: Fields, *, full: bool) -> str:
    facts = [entry["entryId"][:8], entry["memoryType"], entry["createdAt"][:10], entry["aiIdentity"]]
    facts += [entry["projectId"] and entry["layer"], entry["supersededBy"] and "superseded"]
    facts.append(entry["userId"] and f"about {entry['userId']}")
    facts += [entry["tier"] != "hot" and entry["tier"], entry["pinned"] and "pinned"]
    if "kb" in entry:
        facts = [facts[0], f"{entry['kb']}/{entry['file']}", entry["page"] and f"page {entry['page']}"]
    if entry["covers"]:
        facts.append(f"stands for {len(entry['covers'])}")
    if entry.get("disputedBy"):
        facts.append(f"disputed by {_short_ids(entry['disputedBy'])}")
    if entry.get("via"):
        facts.append(f"replaces {entry['via'][:8]}")
    title = " ".join(entry["title"].splitlines())
    lines = [f"{_styled(title, bold=True)}  {_styled(' · '.join(filter(None, facts)), fg='cyan')}"]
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


def _short_ids(ids: list[str]) -> str:
    return " ".join(entry_id[:8] for entry_id in ids)


def _conflict(conflict: Fields) -> str:
    kind = _styled(conflict["kind"], fg="yellow")
    return f"{kind}  {harmless(_short_ids(conflict['entryIds']))}  {harmless(conflict['reason'])}"


def _decay(fields: Fields) -> str:
    digests = [
        f"{digest['digestId'][:8]}  {digest['tier']}  {digest['period']} {digest['topic']}  "
        f"+{digest['added']} -{digest['removed']}"
        for digest in fields["digests"]
    ]
    if not digests:
        advice = "Nothing to do."
    elif not fields["applied"]:
        advice = "This is a preview; add --apply to write it."
    else:
        advice = f"To undo it: uams restore {fields['runId']}" if fields["runId"] else "Done."
    return f"{_listing(fields | {'digests': digests, 'applied': None, 'runId': None})}\n{advice}"


def _history(fields: Fields) -> str:
    versions = [
        harmless(f"{version['version']}  {version['time'][:19]}  {' '.join(version['body'].split())[:60]}")
        for version in fields["versions"]
    ]
    parts = [
        *(_entry(entry, full=False) for entry in fields["entries"]),
        "\n".join(map(_event, fields["events"])),
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(versions)]))


def _event(event: Fields) -> str:
    who = event["aiIdentity"] or ""
    if event.get("user") and not who.endswith(f"@{event['user']}"):
        who += f"@{event['user']}"
    facts = (who, *(event[key] for key in ("operation", "outcome", "entryId", "reason")))
    return harmless("  ".join([event["timestamp"][:19], *filter(None, facts)]))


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
