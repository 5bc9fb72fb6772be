"""Remember and revise: a record is checked, completed and signed, and then stored like any other write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry
from uams_hybrid.errors import (
    ConsentError,
    ForbiddenError,
    InvalidInputError,
    RuleError,
    SignatureError,
    UnsupportedError,
)
from uams_hybrid.grants import user_in
from uams_hybrid.imports.loop import commit
from uams_hybrid.index.queries import ump as queries
from uams_hybrid.index.view import View
from uams_hybrid.privacy import consent
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.result import replace
from uams_hybrid.store.entries import entry_path, render_entry
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.ump import mapping, protocol, signing
from uams_hybrid.ump.protocol import Json, checked
from uams_hybrid.ump.read import Reader, find, look_up
from uams_hybrid.ump.signing import Key
from uams_hybrid.vocabulary import ARCHIVED, DELETED

MAX_DEPTH = 32

_TOO_DEEP = f"the record is nested over {MAX_DEPTH} levels deep; flatten it"
_OLD_VERSION = "0.1"
_MAX_STORED_LENGTH = 1_000_000


def remember(editor: Editor, key: Key, partial: Any) -> Json:
    reader = Reader(key, editor.now, grant=editor.grant)

    def new_or_existing(view: View) -> tuple[Entry, str | None]:
        """Return the entry to save, or the one that is there already and its record's id."""
        if found := look_up(view, record["id"]):
            if found[1].status == DELETED:
                raise RuleError("that very record was forgotten; to store it anew, leave out id and time")
            if not _contains(_visible_record(view, reader, found[1]), partial | {"body": record["body"]}):
                raise RuleError("another record has that id; revise it, or leave out id")
            return found[1], record["id"]
        if "id" not in partial and (duplicate := _duplicate(view, reader, entry, record, partial)):
            return duplicate
        require_unused(view, entry)
        new = replace(entry, supersedes=direct_predecessors(view, record, {}))
        rules.require_free_subject(view, new, editor.now)
        return new, None

    with editor.attempt("write"):
        editor.require_storable_here()
        partial, remarks = without_private_spans(partial, key)
        record = completed(partial, key, editor.identity, editor.now)
        entry = new_entry(editor, record)  # first, so that a refused record registers no project
        entry = placed(entry, mapping.place_to_remember(editor, record, key.did))
        with editor.root.changing():
            entry, merged_into = editor.index.read(new_or_existing, scan_files=False)
            if merged_into:
                editor.log(editor.event("write", "duplicate", entry))
            else:
                save(editor, "write", [entry])
    return _answer(remarks, id=merged_into or record["id"], result="merged" if merged_into else "created")


def revise(editor: Editor, key: Key, ump_id: str, patch: Json, actor: Json) -> Json:
    reader = Reader(key, editor.now, grant=editor.grant)

    def predecessor(view: View) -> tuple[Entry, Json]:
        row, old = find(view, ump_id)
        record, header = reader.full_record(view, old), reader.header(view, row)
        if header.is_forgotten(editor.now) or header.status == protocol.TOMBSTONED:
            raise RuleError("that record was forgotten; remember a new one")
        if newer := record.get("superseded_by"):
            raise RuleError(f"that record was replaced by {' and '.join(newer)}; revise the latest")
        if old.status == ARCHIVED:
            raise RuleError("that record is archived and needs no successor; remember a new one")
        if _visible_record(view, reader, old) != record:
            raise ForbiddenError("parts of that record are redacted, so only whoever stored it may revise it")
        if editor.grant and old.ump is None:
            record["scope"]["visibility"] = "shared"  # as the memory was; `private` would hide its successor
        return old, record

    with editor.changing("write"):
        editor.require_storable_here()
        if not patch:
            raise InvalidInputError("the patch is empty; give body, lifecycle, relations, time or provenance")
        old, earlier = editor.index.read(predecessor, scan_files=False)
        place = editor.place(ProjectName(old.project_id))
        patched, remarks = without_private_spans(_patched(editor, earlier, patch, actor), key)
        record = completed(patched, key, editor.identity, editor.now)
        entry = replace(placed(new_entry(editor, record, old), place), supersedes=(old.entry_id,))
        entry = replace(entry, compatible_with=old.compatible_with, pinned=old.pinned)
        editor.index.read(lambda view: rules.require_free_subject(view, entry, editor.now), scan_files=False)
        save(editor, "write", [entry])
    return _answer(remarks, id=record["id"], supersedes=record["supersedes"])


def completed(partial: Any, key: Key, identity: str, now: datetime) -> Json:
    """Return what was sent to `remember` as a whole, signed record. A signed one gets nothing added."""
    if not isinstance(partial, dict):
        raise InvalidInputError("the record must be an object with kind and body.text")
    if "integrity" in partial:
        return validated(partial, key)
    defaults: Json = {
        "ump": protocol.VERSION,
        "id": protocol.record_id(""),
        "scope": {"owner": key.did, "visibility": "private"},
        "time": {"created": protocol.spell_time(now), "valid_to": None},
        "lifecycle": {"status": "active", "confidence": mapping.DEFAULT_CONFIDENCE},
        "superseded_by": [],
        "provenance": mapping.provenance(identity, "remember"),
    }
    record = defaults | partial
    for part in ("scope", "time", "lifecycle"):
        if isinstance(record[part], dict):
            record[part] = defaults[part] | record[part]
    record = _in_our_version(record)
    checked(protocol.Record, record)
    record["time"] = dict.fromkeys(("observed", "valid_from"), record["time"]["created"]) | record["time"]
    record["body"] = record["body"] | {"text": mapping.trimmed(record["body"]["text"])}
    if "id" not in partial:
        # From a hash of the whole, a short redacted value could be guessed.
        hides = consent.redacted(record) != record
        record["id"] = (
            protocol.ID_START + protocol.base32(os.urandom(16)) if hides else signing.content_id(record)
        )
    return validated(record, key)


def validated(given: Any, key: Key) -> Json:
    """Check a whole record, and return it with its own signature, or with ours if it had none."""
    record = checked(protocol.Record, _in_our_version(given) if isinstance(given, dict) else given)
    rules.refuse_credentials(("record", text) for text in _texts(signing.unsigned(record), "", MAX_DEPTH))
    if "integrity" in given and not signing.verifies(given):
        raise SignatureError("the signature does not fit the record; sign it again, or leave out integrity")
    end = mapping.end_of(record)
    if end and "valid_from" in record["time"] and end < mapping.start_of(record):
        raise InvalidInputError("time.valid_to is before time.valid_from; correct one of them")
    if record["scope"]["visibility"] == "public" and not consent.is_exportable(record):
        raise ConsentError("a public record cannot forbid its export; change visibility or exportable")
    try:
        checked(protocol.Record, signing.unsigned(consent.redacted(record)))
    except InvalidInputError as error:
        raise ConsentError(f"consent.redact would leave no valid record: {error}") from None
    return record if "integrity" in given and record is given else signing.signed(record, key)


def without_private_spans(given: Any, key: Key) -> tuple[Any, list[str]]:
    """Return what was sent without its private spans, and what to tell the sender of that."""
    remarks: list[str] = []

    def kept(value: Any, depth: int) -> Any:
        if not depth:
            raise InvalidInputError(_TOO_DEEP)
        if isinstance(value, dict):
            return {kept(name, depth): kept(item, depth - 1) for name, item in value.items()}
        if isinstance(value, list):
            return [kept(item, depth - 1) for item in value]
        if isinstance(value, str) and (remark := remark_on_private(value)):
            remarks.append(remark)
            return without_private(value)
        return value

    record = kept(given, MAX_DEPTH)
    if not (remarks and isinstance(record, dict)):
        return given, []
    if "integrity" in given and not (signing.verifies(given) and given["integrity"]["signer"] == key.did):
        raise ConsentError(
            "the record holds a <private> span, which is never stored, and taking it out would break "
            "the signature; send the record without the span, or without integrity"
        )
    return signing.unsigned(record), list(dict.fromkeys(remarks))


def new_entry(editor: Editor, record: Json, predecessor: Entry | None = None) -> Entry:
    entry = mapping.entry_of(record, editor.identity, editor.now, predecessor)
    if len(entry.ump or "") > _MAX_STORED_LENGTH:
        raise InvalidInputError(f"the record is over {_MAX_STORED_LENGTH:,} characters; split it")
    # The index would mask what it finds here, and so break the signature.
    rules.refuse_credentials([("record", entry.ump or "")])
    return entry


def placed(entry: Entry, place: Place) -> Entry:
    return replace(entry, layer=place.layer, project_id=place.project_id)


def require_unused(view: View, entry: Entry) -> None:
    """Refuse an id that is taken. Senders choose their ids, and may not see the record that has one."""
    if queries.is_id_taken(view.catalog, entry.entry_id):
        raise RuleError("another record has that id; leave out id")


def direct_predecessors(view: View, record: Json, arriving: Mapping[str, Json]) -> tuple[str, ...]:
    """Return the entry ids that `record` supersedes directly. The record itself lists its whole chain."""
    chain = record.get("supersedes", ())
    indirect = {old for link in chain if link in arriving for old in arriving[link].get("supersedes", ())}
    ids = {
        next(filter(view.has, choices), choices[-1])
        for choices in map(protocol.entry_ids, set(chain) - indirect)
    }
    return tuple(sorted(ids.difference(queries.superseded_ids(view.catalog, ids))))


def save(editor: Editor, operation: str, entries: Sequence[Entry]) -> None:
    """Write new entries. The caller holds the lock."""
    for_kit = editor.root.made_by_kit
    contents: dict[Path, bytes] = {}
    for entry in entries:
        path = editor.root.path / entry_path(entry, for_kit=for_kit)
        # A file's name holds only part of the id, which a sender's own ids may have in common.
        if path in contents or os.path.lexists(path):
            path = path.with_stem(f"{path.stem}-{entry.entry_id}")
        contents[path] = render_entry(entry, for_kit=for_kit)
    commit(
        editor, contents, [editor.event(operation, "accepted", e, related_ids=e.supersedes) for e in entries]
    )


def _answer(warnings: list[str], **fields: Any) -> Json:
    return fields | ({"warnings": warnings} if warnings else {})


def _visible_record(view: View, reader: Reader, entry: Entry) -> Json:
    """Return a record as far as the sender may see it, so that `merged` confirms no guess at the rest."""
    record = reader.full_record(view, entry)
    return record if reader.is_trusted_by(user_in(entry.ai_identity)) else consent.redacted(record)


def _duplicate(
    view: View, reader: Reader, entry: Entry, record: Json, partial: Json
) -> tuple[Entry, str] | None:
    """Find a current memory, by any author, that holds all that was sent and has its scope and consent."""
    sent = {name: value for name, value in partial.items() if name not in ("ump", "scope")}
    sent["body"] = record["body"]
    sent["provenance"] = {k: v for k, v in record["provenance"].items() if k in ("source", "evidence")}
    rows = queries.notes_with_body(view.catalog, entry.body, Place.active(entry.project_id).partition_key)
    for other in view.entries(rows).values():
        stored = _visible_record(view, reader, other)
        has_same_terms = all(stored.get(part) == record.get(part) for part in ("scope", "consent"))
        is_current = other.is_current(reader.now) and mapping.start_of(stored) <= reader.now
        if is_current and has_same_terms and _contains(stored, sent):
            return other, stored["id"]
    return None


def _contains(stored: Any, sent: Any) -> bool:
    if isinstance(sent, dict) and isinstance(stored, dict):
        return all(
            _contains(stored[name], value) if name in stored else value in ([], {})
            for name, value in sent.items()
        )
    return bool(stored == sent)


def _patched(editor: Editor, earlier: Json, patch: Json, actor: Json) -> Json:
    kept = {name: value for name, value in earlier.items() if name not in ("id", "time", "integrity")}
    time = dict(patch.get("time", {}))
    end = mapping.end_of(earlier)
    if end and end > mapping.start_of({"time": {"created": protocol.spell_time(editor.now)} | time}):
        time.setdefault("valid_to", earlier["time"]["valid_to"])
    provenance = earlier.get("provenance", {}) | mapping.provenance(editor.identity, "revise")
    if name := actor.get("did") or actor.get("agent"):
        provenance |= mapping.provenance(name, "revise") | {"actor": name}  # the case of a DID counts
    if actor.get("kind"):
        provenance["actor_kind"] = actor["kind"]
    return (kept | {"provenance": provenance} | patch) | {
        "time": time,
        "lifecycle": earlier.get("lifecycle", {}) | patch.get("lifecycle", {}),
        "supersedes": [earlier["id"], *earlier.get("supersedes", ())],
    }


def _in_our_version(record: Json) -> Json:
    version = record.get("ump")
    if version == _OLD_VERSION:
        return record | {"ump": protocol.VERSION}
    if isinstance(version, str) and not re.fullmatch(r"1\.\d+", version):
        raise UnsupportedError(f"ump must be {protocol.VERSION}; other major versions are not supported")
    return record


def _texts(value: Any, label: str, depth: int) -> Iterator[str]:
    """Yield each string as "key: value", since its key may be what shows it to be a password."""
    if not depth:
        raise InvalidInputError(_TOO_DEEP)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, str(name), depth - 1)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, label, depth - 1)
    elif isinstance(value, str):
        yield f"{label}: {value}"
