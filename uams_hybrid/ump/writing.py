"""Remember and revise: a record becomes an entry's file, under the lock and the rules of every write."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from uams_hybrid.conflicts.notes import IS_NOTE
from uams_hybrid.entry import Entry, body_key
from uams_hybrid.errors import ForbiddenError, InvalidInputError, RuleError
from uams_hybrid.govern import collisions
from uams_hybrid.govern.editor import Editor
from uams_hybrid.grants import user_in
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.store import documents
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.ump import admission, consent, mapping, names, placing
from uams_hybrid.ump.keys import Key
from uams_hybrid.ump.reading import Reader, find, look_up
from uams_hybrid.ump.signing import Json
from uams_hybrid.ump.spans import without_spans
from uams_hybrid.vocabulary import ARCHIVED, DELETED


def new_entry(editor: Editor, record: Json, predecessor: Entry | None = None) -> Entry:
    entry = mapping.entry_of(record, editor.identity, editor.now, predecessor)
    admission.require_storable(entry.ump or "")
    return entry


def placed(entry: Entry, place: Place) -> Entry:
    return replace(entry, layer=place.layer, project_id=place.project_id)


def remember(editor: Editor, key: Key, partial: Any) -> Json:
    reader = Reader(key, editor.now, grant=editor.grant)

    def examined(view: View) -> tuple[Entry, str | None]:
        """Return the entry to save, or the one that is there already and its record's id."""
        if found := look_up(view, record["id"]):
            if found[1].status == DELETED:
                raise RuleError("that very record was forgotten; to store it anew, leave out id and time")
            if not _says_all(_as_known(view, reader, found[1]), partial | {"body": record["body"]}):
                raise RuleError("another record has that id; revise it, or leave out id")
            return found[1], record["id"]
        if "id" not in partial and (twin := _twin(view, reader, entry, record, partial)):
            return twin
        require_unused(view, entry)
        new = replace(entry, supersedes=direct_predecessors(view, record, {}))
        collisions.require_free_subject(view, new, editor.now)
        return new, None

    with editor.attempt("write"):
        editor.require_storable_here()
        partial, remarks = without_spans(partial, key)
        record = admission.completed(partial, key, editor.identity, editor.now)
        entry = new_entry(editor, record)  # first, so that a refused record registers no project
        entry = placed(entry, placing.place_to_remember(editor, record, key.did))
        with editor.root.changing():
            entry, merged_into = editor.index.read(examined, scan_files=False)
            if merged_into:
                editor.log(editor.event("write", "duplicate", entry))
            else:
                save(editor, "write", [entry])
    return _answer(remarks, id=merged_into or record["id"], result="merged" if merged_into else "created")


def _answer(warnings: list[str], **fields: Any) -> Json:
    return fields | ({"warnings": warnings} if warnings else {})


def _as_known(view: View, reader: Reader, entry: Entry) -> Json:
    """Return a record as far as the sender may see it, so that `merged` confirms no guess at the rest."""
    record = reader.whole(view, entry)
    return record if reader.is_trusted_by(user_in(entry.ai_identity)) else consent.redacted(record)


def _twin(view: View, reader: Reader, entry: Entry, record: Json, partial: Json) -> tuple[Entry, str] | None:
    """Find a current memory that says all that was sent, on the same terms. Who sent it does not count."""
    sent = {name: value for name, value in partial.items() if name not in ("ump", "scope")}
    sent["body"] = record["body"]
    sent["provenance"] = {k: v for k, v in record["provenance"].items() if k in ("source", "evidence")}
    query = f"SELECT row FROM memories WHERE body_key = ? AND +shelf = ? AND {IS_NOTE}"
    rows = view.catalog.column(query, body_key(entry.body), Place.active(entry.project_id).shelf)
    for other in view.entries(rows).values():
        stored = _as_known(view, reader, other)
        has_same_terms = all(stored.get(part) == record.get(part) for part in ("scope", "consent"))
        is_current = other.is_current(reader.now) and mapping.start_of(stored) <= reader.now
        if is_current and has_same_terms and _says_all(stored, sent):
            return other, stored["id"]
    return None


def _says_all(stored: Any, sent: Any) -> bool:
    if isinstance(sent, dict) and isinstance(stored, dict):
        return all(
            _says_all(stored[name], value) if name in stored else value in ([], {})
            for name, value in sent.items()
        )
    return bool(stored == sent)


def revise(editor: Editor, key: Key, ump_id: str, patch: Json) -> Json:
    reader = Reader(key, editor.now, grant=editor.grant)

    def predecessor(view: View) -> tuple[Entry, Json]:
        row, old = find(view, ump_id)
        record, card = reader.whole(view, old), reader.card(view, row)
        if card.is_forgotten(editor.now) or card.status == names.TOMBSTONED:
            raise RuleError("that record was forgotten; remember a new one")
        if newer := record.get("superseded_by"):
            raise RuleError(f"that record was replaced by {' and '.join(newer)}; revise the latest")
        if old.status == ARCHIVED:
            raise RuleError("that record is archived and needs no successor; remember a new one")
        if _as_known(view, reader, old) != record:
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
        patched, remarks = without_spans(_patched(editor, earlier, patch), key)
        record = admission.completed(patched, key, editor.identity, editor.now)
        entry = replace(placed(new_entry(editor, record, old), place), supersedes=(old.entry_id,))
        entry = replace(entry, compatible_with=old.compatible_with)
        editor.index.read(
            lambda view: collisions.require_free_subject(view, entry, editor.now), scan_files=False
        )
        save(editor, "write", [entry])
    return _answer(remarks, id=record["id"], supersedes=record["supersedes"])


def _patched(editor: Editor, earlier: Json, patch: Json) -> Json:
    kept = {name: value for name, value in earlier.items() if name not in ("id", "time", "integrity")}
    time = dict(patch.get("time", {}))
    end = mapping.end_of(earlier)
    if end and end > mapping.start_of({"time": {"created": names.spell_time(editor.now)} | time}):
        time.setdefault("valid_to", earlier["time"]["valid_to"])
    provenance = earlier.get("provenance", {}) | mapping.provenance(editor.identity, "revise")
    return (kept | {"provenance": provenance} | patch) | {
        "time": time,
        "lifecycle": earlier.get("lifecycle", {}) | patch.get("lifecycle", {}),
        "supersedes": [earlier["id"], *earlier.get("supersedes", ())],
    }


def require_unused(view: View, entry: Entry) -> None:
    """Ids are the sender's to choose, and one may belong to a record that the sender cannot see."""
    if view.catalog.query("SELECT 1 FROM main.memories WHERE entry_id = ?", entry.entry_id):
        raise RuleError("another record has that id; leave out id")


def direct_predecessors(view: View, record: Json, arriving: Mapping[str, Json]) -> tuple[str, ...]:
    """A record lists its whole chain, and an entry only the links that no other in the chain supersedes."""
    chain = record.get("supersedes", ())
    indirect = {old for link in chain if link in arriving for old in arriving[link].get("supersedes", ())}
    ids = {
        next(filter(view.has, choices), choices[-1])
        for choices in map(names.entry_ids, set(chain) - indirect)
    }
    query = f"SELECT old_id FROM supersessions JOIN memories USING (row) WHERE entry_id {IN_LIST}"
    return tuple(sorted(ids.difference(view.catalog.column(query, json.dumps(list(ids)))))) if ids else ()


def save(editor: Editor, operation: str, entries: Sequence[Entry]) -> None:
    """Write new entries. The caller holds the lock."""
    root, for_kit = editor.root.path, editor.root.made_by_kit
    contents: dict[str, bytes] = {}
    for entry in entries:
        contents[_free_path(editor, entry, contents)] = documents.render_entry(entry, for_kit=for_kit)
    editor.save({root / path: content for path, content in contents.items()})
    editor.log(*(editor.event(operation, "accepted", e, related_ids=e.supersedes) for e in entries))
    editor.index.record(list(contents))


def _free_path(editor: Editor, entry: Entry, taken: Collection[str]) -> str:
    """A file's name holds only part of the id, which a sender's own ids may have in common."""
    path = documents.entry_path(entry, for_kit=editor.root.made_by_kit)
    if path in taken or os.path.lexists(editor.root.path / path):
        return f"{path.removesuffix('.md')}-{entry.entry_id}.md"
    return path
