"""Ids, times, paths and amounts as every command words them for a person."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

Fields = dict[str, Any]

_ID_LENGTH = 8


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
    advice = "Global memories only; for a project's, be in its folder or add --project-path."
    was_chosen = click.get_current_context().params.get("scope")
    return [advice] if fields["scope"] == "global" and not was_chosen else []


def saved_line(entry: Fields) -> str:
    facts = dotted(entry["memoryType"], entry["subject"], "project" if entry["projectId"] else "global")
    return f"{short_id(entry['entryId'])}  {one_line(entry['title'])}  ({facts})"


def conflict_line(conflict: Fields) -> str:
    return f"{conflict['kind']}  {short_ids(conflict['entryIds'])}  {conflict['reason']}"


def conflict_lines(conflicts: list[Fields]) -> list[str]:
    return [*map(conflict_line, conflicts), *settling_advice(conflicts)]


def settling_advice(conflicts: list[Fields]) -> list[str]:
    ids = short_ids(conflicts[0]["entryIds"]) if len(conflicts) == 1 else "ID ID"
    return [f"To settle it: uams resolve {ids} --keep ID (or --merge TEXT, or --both)"] if conflicts else []


def event_line(event: Fields) -> str:
    who = event["aiIdentity"] or ""
    if event.get("user") and not who.endswith(f"@{event['user']}"):
        who += f"@{event['user']}"
    ids = short_ids([event["entryId"]] if event["entryId"] else event["relatedIds"][:3])
    facts = (moment(event["timestamp"]), who, event["operation"], event["outcome"], ids, event["reason"])
    return "  ".join(filter(None, facts))
