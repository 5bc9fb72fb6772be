"""A record's `consent`: how long it is kept, whether it may be exported, and what is redacted for others."""

from __future__ import annotations

import copy
import json
import re
from datetime import datetime, timedelta
from typing import Any

from uams_hybrid.entry import Entry

REDACTED = "[redacted]"

_NUMBER = r"(\d{1,12}(?:\.\d{1,9})?)"
DURATION = re.compile(
    rf"P(?!$)(?:{_NUMBER}Y)?(?:{_NUMBER}M)?(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
    rf"(?:T(?!$)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?",
    re.ASCII,
)
_DAY = 86_400
_UNIT_SECONDS = (365 * _DAY, 30 * _DAY, 7 * _DAY, _DAY, 3600, 60, 1)
# A record is not valid without these, so they are blanked and not removed.
BLANKED = {
    "body": {"text": REDACTED},
    "body.text": REDACTED,
    "scope.owner": REDACTED,
    "provenance.actor": REDACTED,
    "provenance.method": REDACTED,
}


def kept_until(record: dict[str, Any]) -> datetime | None:
    """Return when the record's retention ends, if it ever does."""
    duration = DURATION.fullmatch(record.get("consent", {}).get("retention", ""))
    if duration is None:
        return None
    seconds = sum(float(n or 0) * unit for n, unit in zip(duration.groups(), _UNIT_SECONDS, strict=True))
    try:
        return datetime.fromisoformat(record["time"]["created"]) + timedelta(seconds=seconds)
    except OverflowError:
        return None


def is_exportable(record: dict[str, Any]) -> bool:
    return bool(record.get("consent", {}).get("exportable", True))


def redacted(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record without the paths in `consent.redact`. If it differs, it needs a new signature."""
    paths = [path.removeprefix("$.") for path in record.get("consent", {}).get("redact", ())]
    result = copy.deepcopy(record) if paths else record
    for path in paths:
        _remove(result, path.split("."), BLANKED.get(path))
    return result


def may_leave(entry: Entry, now: datetime) -> bool:
    """Tell whether this entry may be exported or synced as it is, with its record unredacted."""
    if entry.ump is None:
        return True
    try:
        record = json.loads(entry.ump)
        end = kept_until(record)
        record["body"]["text"] = entry.body
        return is_exportable(record) and redacted(record) == record and not (end and end <= now)
    except (ValueError, TypeError, KeyError, AttributeError):
        return False


def _remove(node: Any, keys: list[str], blank: object) -> None:
    key, *rest = keys
    if isinstance(node, list) and key.isdecimal() and len(key) < 10:
        if int(key) < len(node) and rest:
            _remove(node[int(key)], rest, blank)
        elif int(key) < len(node):
            node[int(key)] = REDACTED  # removing it would shift what the other paths mean
    elif isinstance(node, list):
        for item in node:
            _remove(item, keys, blank)
    elif isinstance(node, dict) and key in node:
        if rest:
            _remove(node[key], rest, blank)
        elif blank:
            node[key] = copy.copy(blank)
        else:
            del node[key]
