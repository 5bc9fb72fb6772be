"""From an entry to its record and back, and from a record's `scope.project` to a project of ours.

An entry that came over UMP keeps the rest of its record in the field `ump`. Any other has its record derived.
"""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import named_or_current_place, place_or_register, register_named
from uams_hybrid.entry import Entry, has_own_title, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.privacy import consent
from uams_hybrid.result import replace
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import (
    Project,
    ProjectName,
    Registry,
    find_by_name,
    is_folder,
    normalize_path,
    repository_key,
)
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.ump import protocol
from uams_hybrid.ump.protocol import Json, checked, spell_time
from uams_hybrid.vocabulary import ARCHIVED, CONFIDENCES, HANDOFF, MEMORY_TYPES

DEFAULT_CONFIDENCE = 0.6
_CONFIRMED = 0.9
_KIND_OF_TYPE = {
    **dict.fromkeys(("bug", "audit"), "episodic"),
    **dict.fromkeys(("build", "deployment"), "procedural"),
    **dict.fromkeys(("task", HANDOFF), "working"),
}
_PLAIN_PROJECT_ID = re.compile(r"\w[\w.+/-]{0,199}")


def trimmed(text: str) -> str:
    """Drop leading blank lines and trailing space, as a round trip through a `.ump.md` file does."""
    return re.sub(r"\A\s*\n", "", text).rstrip()


def stored_record(entry: Entry) -> Json | None:
    """Return the record in the entry's file, with the text as it is now. None if it has no valid one."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError, InvalidInputError):
        record = json.loads(entry.ump or "")
        if clean_text(record["body"].get("text", "")) != entry.body:
            record["body"]["text"] = entry.body
        return checked(protocol.Record, record)
    return None


def revised_by(entry: Entry) -> str | None:
    """Return the id of the entry that `revise` made this one from, if it did."""
    record = stored_record(entry) or {}
    if record.get("provenance", {}).get("method") != "revise" or not record.get("supersedes"):
        return None
    return next((old for old in protocol.entry_ids(record["supersedes"][0]) if old in entry.supersedes), None)


def record_of(entry: Entry, owner: str) -> Json:
    """Return the entry's record, without regard to other entries. Any signature in it may be out of date."""
    record = stored_record(entry) if entry.ump else None
    if record is None:
        record = _derived_record(entry, owner)
    else:
        if entry.entry_id not in protocol.entry_ids(record["id"]):
            record["id"] = protocol.record_id(entry.entry_id)  # the file is a copy, with an id of its own
        if entry.valid_until != valid_until_of(record):
            record["time"]["valid_to"] = None
            end_validity(record, entry.valid_until)
    if entry.status == ARCHIVED:
        end_validity(record, entry.updated_at)
    return record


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


def end_validity(record: Json, moment: datetime | None) -> None:
    """End the record's validity at `moment`, unless it ends earlier; but never before it starts."""
    end = end_of(record)
    if moment and (end is None or moment < end):
        record["time"]["valid_to"] = spell_time(max(moment, start_of(record)))


def valid_until_of(record: Json) -> datetime | None:
    """Return the `validUntil` for a record's entry, so that searches respect its end and retention."""
    created = datetime.fromisoformat(record["time"]["created"])
    ends = (end_of(record), consent.kept_until(record), status_of(record) == protocol.TOMBSTONED and created)
    return min((end for end in ends if end), default=None)


def entry_of(record: Json, author: str, now: datetime, predecessor: Entry | None = None) -> Entry:
    """Return the entry for a signed record, not yet placed, or raise the rule that it breaks."""
    text = record["body"]["text"]
    ours = record["body"].get("structured", {}).get("uams")
    if not isinstance(ours, dict):
        ours = _derived_record(predecessor, "")["body"]["structured"]["uams"] if predecessor else {}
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
        valid_until=valid_until_of(record),
        supersedes=(),
        user_id=record["scope"].get("user"),
    )
    entry = rules.new_entry(draft, author, now)
    created = datetime.fromisoformat(record["time"]["created"])
    with suppress(OverflowError):
        created = created.astimezone(UTC)
    return replace(
        entry,
        entry_id=protocol.entry_ids(record["id"])[-1],
        created_at=created,
        external_id=record["id"],
        pinned=ours.get("pinned") is True,
        ump=_stored_json(record, entry.body),
    )


def project_named(record: Json, user: str | None) -> str | None:
    """Return the name of the record's project, or None if it is global.

    What is global reaches every project, so records private to another than `user` get their own project.
    """
    scope = record["scope"]
    if not scope.get("project") and scope["visibility"] == "private" and user not in (None, scope["owner"]):
        return _hashed_id("private", scope["owner"])
    return scope.get("project") or None


def registered(registry: Registry, name: str | None, *, is_local: bool) -> str | None:
    """Return the project with this id, git remote or folder, or the only one whose address ends so."""
    if not name:
        return None
    project = find_by_name(registry, name) or find_by_name(registry, _name_to_register(name))
    if project is None and is_local and _is_folder_here(name):
        project = registry.containing(normalize_path(name))
    elif project is None and is_folder(name):
        project = (
            next((p for p in registry.projects if name in p.paths), None) if is_local else registry.current()
        )
    elif project is None:
        alike = [other for other in registry.projects if _ends_in(other, name)]
        project = alike[0] if len(alike) == 1 else None
    return project.project_id if project else None


def place_of(editor: Editor, name: str | None) -> Place:
    """Return the place of the project that goes by this name, which is registered if it is new."""
    is_local = editor.grant is None
    project_id = registered(editor.registry(), name, is_local=is_local)
    if name and project_id is None:
        editor.root.require_authoritative()
        if is_local and _is_folder_here(name):
            return place_or_register(editor, ProjectName(project_path=name))
        project_id = register_named(editor, _name_to_register(name)).project_id
    return editor.place(ProjectName(project_id))


def place_to_remember(editor: Editor, record: Json, user: str) -> Place:
    """Return a new record's place. One from a server's caller defaults to the caller's current project."""
    name = project_named(record, user)
    holds_everywhere = record["kind"] == "identity" or record["scope"]["visibility"] == "public"
    if editor.grant and not (name or holds_everywhere):
        return named_or_current_place(editor, ProjectName())
    return place_of(editor, name)


def _derived_record(entry: Entry, owner: str) -> Json:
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
        "ump": protocol.VERSION,
        "id": protocol.record_id(entry.entry_id),
        "kind": _KIND_OF_TYPE.get(entry.memory_type, "episodic" if entry.session else "semantic"),
        "body": {"text": trimmed(entry.body) or entry.title or "…", "structured": {"uams": _non_empty(ours)}},
        "scope": {"owner": owner, "visibility": "private"} | _non_empty(scope),
        "time": {"created": created, "valid_from": created, "valid_to": None},
        "lifecycle": {
            "status": "active",
            "confidence": _CONFIRMED if entry.confidence == "confirmed" else DEFAULT_CONFIDENCE,
        },
        "provenance": provenance(entry.ai_identity or "user", "uams")
        | _non_empty({"actor_kind": entry.external_id and "import"})
        | _non_empty({"source": entry.source and {"ref": entry.source, "provider": "uams"}}),
    }
    if entry.ump:
        record["consent"] = {"exportable": False}  # its stored record is damaged, so its consent is unknown
    end_validity(record, entry.valid_until)
    return record


def _non_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _stored_json(record: Json, body: str) -> str:
    """Return the field `ump`. It repeats the text only if storing changes what was signed, as line ends."""
    rest = {name: value for name, value in record["body"].items() if (name, value) != ("text", body)}
    text = json.dumps(record | {"body": rest}, ensure_ascii=False)
    return text if clean_text(text) == text else json.dumps(record | {"body": rest})


def _name_to_register(name: str) -> str:
    key = repository_key(name)
    return key if _PLAIN_PROJECT_ID.fullmatch(key) else _hashed_id("project", name)


def _hashed_id(kind: str, name: str) -> str:
    """Return a project's id that every machine derives alike."""
    return f"{kind}-{sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def _is_folder_here(name: str) -> bool:
    # Two slashes would have Windows ask another machine.
    return os.path.isabs(name) and not re.match(r"[/\\]{2}", name) and os.path.isdir(name)


def _ends_in(project: Project, name: str) -> bool:
    ending = f"/{name}".casefold()
    return any(key.casefold().endswith(ending) for key in project.repository_keys or project.paths)
