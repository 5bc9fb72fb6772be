"""From an entry to its record and back.

An entry that came over UMP keeps the rest of its record in the field `ump`. Any other has its record derived.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from uams_hybrid.decoding import clean_text
from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.govern import rules
from uams_hybrid.ump import consent, names, schema
from uams_hybrid.ump.names import spell_time
from uams_hybrid.ump.signing import Json
from uams_hybrid.vocabulary import ARCHIVED, CONFIDENCES, HANDOFF, MEMORY_TYPES

DEFAULT_CONFIDENCE = 0.6
_CONFIRMED = 0.9
_KIND_OF_TYPE = {
    **dict.fromkeys(("bug", "audit"), "episodic"),
    **dict.fromkeys(("build", "deployment"), "procedural"),
    **dict.fromkeys(("task", HANDOFF), "working"),
}


def trimmed(text: str) -> str:
    """Return text as it survives a `.ump.md` file."""
    return re.sub(r"\A\s*\n", "", text).rstrip()


def stored_record(entry: Entry) -> Json | None:
    """Return the record in the entry's file, with the text as it is now. None if there is no sound one."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError, InvalidInputError):
        record = json.loads(entry.ump or "")
        if clean_text(record["body"].get("text", "")) != entry.body:
            record["body"]["text"] = entry.body
        return schema.checked(schema.Record, record)
    return None


def revised_by(entry: Entry) -> str | None:
    """Return the id of the entry that `revise` made this one from, if it did."""
    record = stored_record(entry) or {}
    if record.get("provenance", {}).get("method") != "revise" or not record.get("supersedes"):
        return None
    return next((old for old in names.entry_ids(record["supersedes"][0]) if old in entry.supersedes), None)


def record_of(entry: Entry, owner: str) -> Json:
    """Return all that the entry by itself says. Any signature in it may be out of date."""
    record = stored_record(entry) if entry.ump else None
    if record is None:
        record = _derived(entry, owner)
    else:
        if entry.entry_id not in names.entry_ids(record["id"]):
            record["id"] = names.record_id(entry.entry_id)  # a copy of the file
        if entry.valid_until != hidden_from(record):
            record["time"]["valid_to"] = None
            close(record, entry.valid_until)
    if entry.status == ARCHIVED:
        close(record, entry.updated_at)
    return record


def _derived(entry: Entry, owner: str) -> Json:
    ours = {
        "title": has_own_title(entry) and entry.title,
        "memoryType": entry.memory_type,
        "subject": entry.subject,
        "tags": list(entry.tags),
        "confidence": entry.confidence,
        "pinned": entry.pinned,
    }
    scope = {"project": entry.project_id, "user": entry.user_id, "session": entry.session}
    created = spell_time(entry.created_at)
    record: Json = {
        "ump": names.VERSION,
        "id": names.record_id(entry.entry_id),
        "kind": _KIND_OF_TYPE.get(entry.memory_type, "episodic" if entry.session else "semantic"),
        "body": {"text": trimmed(entry.body) or entry.title or "…", "structured": {"uams": _filled(ours)}},
        "scope": {"owner": owner, "visibility": "private"} | _filled(scope),
        "time": {"created": created, "valid_from": created, "valid_to": None},
        "lifecycle": {
            "status": "active",
            "confidence": _CONFIRMED if entry.confidence == "confirmed" else DEFAULT_CONFIDENCE,
        },
        "provenance": provenance(entry.ai_identity or "user", "uams")
        | _filled({"actor_kind": entry.external_id and "import"})
        | _filled({"source": entry.source and {"ref": entry.source, "provider": "uams"}}),
    }
    if entry.ump:
        record["consent"] = {"exportable": False}  # its own terms can no longer be read
    close(record, entry.valid_until)
    return record


def _filled(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def provenance(identity: str, method: str) -> Json:
    is_person = identity.partition("@")[0].lower() == "user"
    return {"actor": identity.lower(), "actor_kind": "user" if is_person else "agent", "method": method}


def start_of(record: Json) -> datetime:
    return datetime.fromisoformat(record["time"].get("valid_from") or record["time"]["created"])


def end_of(record: Json) -> datetime | None:
    end = record["time"].get("valid_to")
    return datetime.fromisoformat(end) if end else None


def status_of(record: Json) -> str:
    return str(record.get("lifecycle", {}).get("status", "active"))


def close(record: Json, moment: datetime | None) -> None:
    """End the record's validity at `moment`, unless it ends earlier; but never before it starts."""
    end = end_of(record)
    if moment and (end is None or moment < end):
        record["time"]["valid_to"] = spell_time(max(moment, start_of(record)))


def hidden_from(record: Json) -> datetime | None:
    """Return the entry's `validUntil`, by which ordinary searches keep to the record's terms."""
    created = datetime.fromisoformat(record["time"]["created"])
    ends = (end_of(record), consent.kept_until(record), status_of(record) == names.TOMBSTONED and created)
    return min((end for end in ends if end), default=None)


def entry_of(record: Json, author: str, now: datetime, predecessor: Entry | None = None) -> Entry:
    """Return the entry for a signed record, not yet placed, or raise the rule that it breaks."""
    text = record["body"]["text"]
    ours = record["body"].get("structured", {}).get("uams")
    if not isinstance(ours, dict):
        ours = _derived(predecessor, "")["body"]["structured"]["uams"] if predecessor else {}
    labels = {name: value for name, value in ours.items() if isinstance(value, str) and value.strip()}
    tags = ours.get("tags")
    origin = record.get("provenance", {}).get("source", {})
    source = rules.label(origin.get("ref") or origin.get("provider"))
    is_typed = labels.get("memoryType") in MEMORY_TYPES and "subject" in labels
    confidence = "tentative" if status_of(record) == "candidate" else labels.get("confidence")
    draft = rules.Draft(
        title=labels.get("title") or title_from(clean_text(text)),
        body=text,
        memory_type=labels["memoryType"] if is_typed else None,
        subject=labels.get("subject"),
        tags=[tag for tag in tags if isinstance(tag, str)] if isinstance(tags, list) else (),
        source=source,
        confidence=confidence if source and confidence in CONFIDENCES else None,
        valid_until=hidden_from(record),
        supersedes=(),
        user_id=record["scope"].get("user"),
    )
    entry = rules.new_entry(draft, author, now)
    created = datetime.fromisoformat(record["time"]["created"])
    with suppress(OverflowError):
        created = created.astimezone(UTC)
    return replace(
        entry,
        entry_id=names.entry_ids(record["id"])[-1],
        created_at=created,
        external_id=record["id"],
        pinned=ours.get("pinned") is True,
        ump=_packed(record, entry.body),
    )


def _packed(record: Json, body: str) -> str:
    """The text stands once, unless storing it changes line ends or accents that the signature covers."""
    rest = {name: value for name, value in record["body"].items() if (name, value) != ("text", body)}
    text = json.dumps(record | {"body": rest}, ensure_ascii=False)
    return text if clean_text(text) == text else json.dumps(record | {"body": rest})
