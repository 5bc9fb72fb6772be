"""Memories as a person reads them, and the words for ids, times, paths and amounts that all commands use."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from textwrap import indent
from typing import Any

from uams_hybrid.cli.invocation import Fields
from uams_hybrid.text.code_names import gone_remark
from uams_hybrid.text.terminal import harmless

_BOLD, _DIM, _YELLOW, _CYAN = "1", "2", "33", "36"  # ANSI codes
_ID_LENGTH = 8
_IN_HEADING = (
    *("title", "body", "snippet", "line", "signals", "highlights", "schemaVersion", "contentDigest"),
    *("layer", "memoryType", "aiIdentity", "tier", "pinned", "goneFromCode", "movedInCode", "projectName"),
    *("glosses", "asked"),
)
_PLACES = {"project-active": "project", "project-archive": "archived"}
_OPENING_LENGTH = 160
_NEIGHBOUR_LENGTH = 1200


def render(fields: Fields) -> str:
    """Return the text for a result that holds memories, or is one."""
    detail = fields["asked"].get("detail")
    if "entries" not in fields:
        return _entry(fields, full=detail != "simple")
    if "versions" in fields:
        return _history(fields)
    if "earlier" in fields:
        return _neighbours(fields, detail)
    if "chatterLeftOut" in fields:
        return _page(fields, detail)
    entries = [_entry(entry, full=detail == "detail") for entry in fields["entries"]]
    advice = " --semantic also searches by meaning." if _could_widen(fields) else ""
    return "\n\n".join(entries) or "\n".join([f"Nothing found.{advice}", *scope_advice(fields)])


def short_id(entry_id: str) -> str:
    return entry_id[:_ID_LENGTH]


def short_ids(ids: Iterable[str]) -> str:
    return " ".join(map(short_id, ids))


def moment(time: str) -> str:
    """Return an ISO 8601 time in the local zone, to the minute."""
    # A time may be too near the ends of the calendar to convert.
    with suppress(ValueError, OverflowError, OSError):
        time = datetime.fromisoformat(time).astimezone().isoformat()
    return time[:16].replace("T", " ")


def day(time: str) -> str:
    return moment(time)[:10]


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    is_inside = os.name != "nt" and len(home) > 1 and path.startswith(f"{home}/")
    return f"~{path[len(home) :]}" if is_inside else path


def amount(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def memories(count: int) -> str:
    return amount(count, "memory", "memories")


def one_line(text: str) -> str:
    return " ".join(text.split())


def dotted(*facts: object) -> str:
    """Join the facts that are there."""
    return " · ".join(str(fact) for fact in facts if fact)


def table(rows: Iterable[tuple[str, object]]) -> str:
    """Align labels and values, and leave out the rows that have no value."""
    filled = [(label, value) for label, value in rows if value]
    width = max((len(label) for label, _ in filled), default=0)
    return "\n".join(f"{label:<{width}}  {value}" for label, value in filled)


def paging_line(fields: Fields) -> str:
    """Say which part of a list is shown, and how to get the next."""
    start, total = fields["offset"], fields["total"]
    end = start + fields["count"]
    if start == end:
        return f"Nothing on this page; there are {total:,} in all." if total else "Nothing found."
    more = f"; --offset {end} shows the next" if end < total else ""
    return f"{start + 1:,} to {end:,} of {total:,}{more}."


def scope_advice(fields: Fields) -> list[str]:
    """Outside a project's folder its memories would seem to be gone."""
    advice = "Global memories only, since this folder has no project; --project-path names one."
    return [advice] if fields["scope"] == "global" and not fields["asked"].get("scope") else []


def event_line(event: Fields) -> str:
    who = event["aiIdentity"] or ""
    if event.get("user") and not who.endswith(f"@{event['user']}"):
        who += f"@{event['user']}"
    ids = short_ids([event["entryId"]] if event["entryId"] else event["relatedIds"][:3])
    ids = ids or event.get("token") or ""
    facts = (moment(event["timestamp"]), who, event["operation"], event["outcome"], ids, event["reason"])
    return "  ".join(filter(None, facts))


def _could_widen(fields: Fields) -> bool:
    # With warnings, --semantic may have been given, and have fallen back.
    return fields.get("mode") == "keyword" and bool(fields["query"]) and not fields["warnings"]


def _page(fields: Fields, detail: str | None) -> str:
    entries = [
        _entry(entry | {"snippet": _opening(entry["body"])}, full=detail == "detail")
        for entry in fields["entries"]
    ]
    closing = [paging_line(fields), *scope_advice(fields)]
    if fields["chatterLeftOut"]:
        closing.append(f"--include-chatter adds {fields['chatterLeftOut']:,} said in sessions.")
    return "\n\n".join([*entries, "\n".join(closing)])


def _neighbours(fields: Fields, detail: str | None) -> str:
    """Show turns as a conversation. The one asked for is marked, and only it is never shortened."""
    blocks = [f"… {amount(fields['earlier'], 'earlier turn')}"] if fields["earlier"] else []
    for entry in fields["entries"]:
        is_asked, text = entry["entryId"] == fields["entryId"], entry["body"].rstrip("\n")
        if not (is_asked or detail == "detail") and len(text) > _NEIGHBOUR_LENGTH:
            text = f"{text[:_NEIGHBOUR_LENGTH]}… ({len(text) - _NEIGHBOUR_LENGTH:,} more characters)"
        is_turn = entry["session"] and entry["memoryType"] != "handoff"
        facts = dotted(short_id(entry["entryId"]), moment(entry["createdAt"])) if is_turn else _facts(entry)
        is_titled = not (is_turn or text.startswith(entry["title"].removesuffix("…")))
        heading = dotted(facts, is_turn and entry["supersededBy"] and "superseded")
        heading = _styled(f"{'> ' * is_asked}{heading}", f"{_CYAN};{_BOLD}" if is_asked else _CYAN)
        text = f"{one_line(entry['title'])}\n{text}" if is_titled else text
        blocks.append(f"{heading}\n{indent(harmless(text), '  ')}")
    blocks += [f"… {amount(fields['later'], 'later turn')}"] if fields["later"] else []
    return "\n\n".join(blocks)


def _opening(body: str) -> str:
    text = one_line(body[: 4 * _OPENING_LENGTH])
    return text if len(text) <= _OPENING_LENGTH else f"{text[:_OPENING_LENGTH]}…"


def _entry(entry: Fields, *, full: bool) -> str:
    title = " ".join(entry["title"].splitlines())
    lines = [f"{_styled(title, _BOLD)}  {_styled(_facts(entry), _CYAN)}"]
    text = entry["body"] if full or "snippet" not in entry else entry["snippet"]
    if text != entry["title"]:
        lines.append(indent(harmless(text.rstrip("\n")), "  "))
    if remark := gone_remark(entry.get("goneFromCode", ()), entry.get("movedInCode", {})):
        lines.append(_styled(f"  {remark}", _YELLOW))
    if signals := entry.get("signals"):
        parts = " + ".join(f"{name} {part:.3f}" for name, part in signals.items())
        lines.append(f"  score {entry['score']:.3f} = {parts}; relevance {entry['relevance']:.2f}")
    if glosses := entry.get("glosses"):
        lines.append(f"  translated: {', '.join(glosses)}")
    if full:
        rest = table(_field(key, value) for key, value in entry.items() if value and key not in _IN_HEADING)
        lines += ["", _styled(indent(rest, "  "), _DIM)]
    elif "line" in entry:
        lines.append(_styled(f"  {short_path(entry['path'])}:{entry['line']}", _DIM))
    return "\n".join(lines)


def _facts(entry: Fields) -> str:
    if "kb" in entry:
        page = entry["page"] and f"page {entry['page']}"
        return dotted(short_id(entry["entryId"]), f"{entry['kb']}/{entry['file']}", page)
    is_named = "projectName" in entry and entry["layer"] == "project-active"
    place = None if is_named else _PLACES.get(entry["layer"])
    return dotted(
        short_id(entry["entryId"]),
        entry["memoryType"],
        day(entry["createdAt"]),
        entry["aiIdentity"] and f"by {entry['aiIdentity']}",
        entry.get("projectName") and f"in {entry['projectName']}",
        "deleted" if entry["status"] == "deleted" else place,
        entry["supersededBy"] and "superseded",
        entry.get("feedback") and f"marked {entry['feedback']}",
        entry["userId"] and f"about {entry['userId']}",
        entry["tier"] != "hot" and entry["tier"],
        entry["pinned"] and "pinned",
        entry["covers"] and f"stands for {len(entry['covers'])}",
        entry.get("disputedBy") and f"disputed by {short_ids(entry['disputedBy'])}",
        entry.get("replacedBy") and f"seems replaced by {short_id(entry['replacedBy'])}",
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


def _styled(text: str, code: str) -> str:
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{code}m{harmless(text)}\x1b[0m" if has_colour else harmless(text)
