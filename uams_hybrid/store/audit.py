"""The audit log: who changed what, or was refused. It holds ids and codes, never a title or a body."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from uams_hybrid.result import Result, camel_case
from uams_hybrid.store.files import append_line, read_json_lines
from uams_hybrid.store.root import Root, copy_name
from uams_hybrid.times import read_time, utc_now

_KIT_LOGS = ("policy-decisions.jsonl", "access-rejections.jsonl")


class AuditEvent(Result, kw_only=True):
    event_id: str
    timestamp: datetime
    ai_identity: str | None = None
    user: str | None = None  # whose token it was, if the change came through the server
    operation: str | None = None
    outcome: str = "refused"  # the kit's log of rejections does not say so on each line
    reason: str | None = None
    entry_id: str | None = None
    related_ids: tuple[str, ...] = ()
    target_layer: str | None = None
    project_id: str | None = None
    token: str | None = None  # the id, user and role of one that was made or revoked


class AuditResult(Result):
    count: int
    events: tuple[AuditEvent, ...]
    warnings: tuple[str, ...] = ()
    titles: dict[str, str] | None = None  # by id, if they were asked for


def new_event(identity: str, operation: str, outcome: str, **details: Any) -> AuditEvent:
    return AuditEvent(
        event_id=f"audit-{uuid.uuid4()}",
        timestamp=utc_now(),
        ai_identity=identity,
        operation=operation,
        outcome=outcome,
        **details,
    )


def record(root: Root, *events: AuditEvent) -> None:
    if not events:
        return
    lines = (
        json.dumps({key: value for key, value in event.to_json().items() if value}, ensure_ascii=False)
        for event in events
    )
    name = f"{events[0].timestamp:%Y-%m}-{copy_name(root.path)}.jsonl"
    append_line(root.path / "audit" / "events" / name, "\n".join(lines))


def read(
    root: Root,
    *,
    entry_id: str | None,
    outcome: str | None,
    limit: int,
    visible: Callable[[list[AuditEvent]], list[AuditEvent]] = list,
) -> AuditResult:
    """Return the last `limit` events that match, ours and the kit's, oldest first."""
    folder = root.path / "audit"
    logs = [*(folder / name for name in _KIT_LOGS), *sorted(folder.glob("events/*.jsonl"))]
    # Most lines need no parsing to tell that they are of other memories. JSON may escape an unusual id.
    holding = entry_id.encode() if entry_id and re.fullmatch(r"[\w-]+", entry_id, re.ASCII) else b""
    events = visible([_event(line) for log in logs for line in read_json_lines(log, holding)])
    if outcome is not None:
        events = [event for event in events if event.outcome == outcome]
    if entry_id is not None:
        events = [event for event in events if _concerns(event, entry_id)]
    latest = sorted(events, key=lambda event: event.timestamp)[-max(limit, 1) :]
    return AuditResult(len(latest), tuple(latest))


def _concerns(event: AuditEvent, id_start: str) -> bool:
    return any(entry_id.startswith(id_start) for entry_id in (event.entry_id or "", *event.related_ids))


def _event(line: dict[str, Any]) -> AuditEvent:
    values: dict[str, Any] = {"event_id": ""}
    values |= {
        name: str(value) for name in AuditEvent.__annotations__ if (value := line.get(camel_case(name)))
    }
    related = line.get("relatedIds")
    values["related_ids"] = tuple(map(str, related)) if isinstance(related, list) else ()
    values["timestamp"] = read_time(values.get("timestamp", "")) or datetime.fromtimestamp(0, UTC)
    return AuditEvent(**values)
