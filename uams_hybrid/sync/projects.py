"""Merging the registry, and making one project of two that are the same repository."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import entries, frontmatter
from uams_hybrid.store.checkouts import LOCAL_KEY
from uams_hybrid.store.entries import entries_in
from uams_hybrid.store.places import DIGESTS, KB, TRASH, is_safe_folder_name, place_of
from uams_hybrid.store.project_folders import are_one
from uams_hybrid.store.projects import IN_PASSING, project_from, render_registry, sightings_in
from uams_hybrid.sync import lists, notes
from uams_hybrid.sync.notes import DisagreementError
from uams_hybrid.text.decoding import decode_exactly

Record = dict[str, Any]
_ALIASES = "normalizedWorkspaceAliases"
_PATH = "normalizedProjectPath"


def fault_in(data: bytes) -> str | None:
    try:
        for record in _document(data)["projects"]:
            project_from(record)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        return repr(error)
    return None


def merge(base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    """Return both sides' projects, the remote's first."""
    old, mine, other = (_records(data) for data in (base, ours, theirs))
    keys = notes.merged_set(old, mine, other)
    # Each side may have folded a project into one that the other folded away. They are united later.
    absorbing = [
        key
        for side in (other, mine)
        for key, record in side.items()
        if key not in keys and record.get("formerIds") != old.get(key, {}).get("formerIds")
    ]
    records = [
        _merged(old.get(key, {}), mine[key], other[key])
        if key in mine and key in other
        else (mine | other)[key]
        for key in dict.fromkeys([*keys, *absorbing])
    ]
    return render_registry(_document(ours) | _document(theirs) | {"projects": records})


def unite_twins(data: bytes, warnings: list[str]) -> bytes:
    """Fold each project into an earlier one that is the same repository, or the same folder."""
    kept: dict[str, Record] = {}
    records = _records(data)
    for project_id, record in records.items():
        twin = next((other for other in kept if _are_twins(kept[other], record)), None)
        kept[twin or project_id] = _absorbed(record, kept[twin]) if twin else record
        if twin:
            warnings.append(f"the project {project_id} is {twin}; they are now one, with that id")
    return data if len(kept) == len(records) else _with_records(data, kept)


def united(data: bytes, old_id: str, new_id: str) -> bytes:
    records = _records(data)
    old = records.pop(old_id)
    return _with_records(data, records | {new_id: _absorbed(old, records[new_id])})


def _absorbed(old: Record, kept: Record) -> Record:
    former = {"formerIds": [str(old["projectId"]), *project_from(old).former_ids]}
    merged = _merged({}, old | former, kept)
    merged["formerIds"] = [one for one in merged["formerIds"] if one != kept["projectId"]]
    if not (old.get(IN_PASSING) and kept.get(IN_PASSING)):
        merged.pop(IN_PASSING, None)
    return merged


def _with_records(data: bytes, records: dict[str, Record]) -> bytes:
    return render_registry(_document(data) | {"projects": list(records.values())})


def successors(data: bytes | None) -> dict[str, str]:
    """Return the present id for each former one."""
    records = _records(data)
    return {
        former: project_id
        for project_id, record in records.items()
        for former in project_from(record).former_ids
        if former not in records and is_safe_folder_name(project_id)
    }


def rehomed_path(path: str, new_ids: dict[str, str]) -> str:
    old_id = place_of(path).project_id if new_ids and not path.startswith(f"{KB}/") else None
    if old_id is None or old_id not in new_ids:
        return path
    return path.replace(f"/projects/{old_id}/", f"/projects/{new_ids[old_id]}/", 1)


def rehomed_content(path: str, data: bytes, new_ids: dict[str, str], modified: datetime | None) -> bytes:
    """Return a file that moves to another project, with its ids as they were and its links mended."""
    old_id = place_of(path).project_id or ""
    if path.startswith(f"{DIGESTS}/"):
        return data.replace(f"/projects/{old_id}/".encode(), f"/projects/{new_ids[old_id]}/".encode())
    if not notes.holds_memories(path) or lists.is_conversation(data):
        return data
    changes: dict[str, object] = {}
    for entry in entries_in(path, data):
        changes |= notes.identity(entry, data, modified)
    if "projectid" in frontmatter.parse(decode_exactly(data)[0]).fields:
        changes["projectId"] = new_ids[old_id]
    if path.startswith(f"{TRASH}/") and (former := notes.field(data, "formerpath")):
        changes["formerPath"] = rehomed_path(former, new_ids)
    with suppress(InvalidInputError):
        return entries.edit_file(data, changes) if changes else data
    return data


def _are_twins(earlier: Record, later: Record) -> bool:
    first, second = project_from(earlier), project_from(later)
    if not is_safe_folder_name(first.project_id):
        return False
    if not {first.project_id, *first.former_ids}.isdisjoint({second.project_id, *second.former_ids}):
        return True
    # A machine that has seen both at one path has told them apart.
    seen = [
        {(sighting.copy, sighting.top) for sighting in sightings_in(record)} for record in (earlier, later)
    ]
    keys = [[key for key in it.repository_keys if not key.startswith(LOCAL_KEY)] for it in (first, second)]
    if seen[0] & seen[1]:
        return bool(set(keys[0]) & set(keys[1]))
    return are_one(first.repository_keys, first.paths, second.repository_keys, second.paths)


def _merged(base: Record, ours: Record, theirs: Record) -> Record:
    merged = {}
    for key in notes.keys_of(theirs, ours):
        old, mine, other = (record.get(key) for record in (base, ours, theirs))
        try:
            merged[key] = notes.three_way(old, mine, other)
        except DisagreementError:
            are_lists = all(isinstance(side or [], list) for side in (old, mine, other))
            sides = (list(map(str, side or ())) for side in (old, mine, other))
            merged[key] = sorted(notes.merged_set(*sides)) if are_lists else other
    if ours.get(_PATH) not in (None, "", base.get(_PATH), merged[_PATH]):
        merged[_ALIASES] = sorted({*map(str, merged.get(_ALIASES) or ()), str(ours[_PATH])})
    return {key: value for key, value in merged.items() if value is not None}


def _records(data: bytes | None) -> dict[str, Record]:
    if data is None or fault_in(data):
        return {}
    return {str(record["projectId"]): record for record in _document(data)["projects"]}


def _document(data: bytes) -> dict[str, Any]:
    loaded = json.loads(data)
    return {"projects": loaded} if isinstance(loaded, list) else loaded
