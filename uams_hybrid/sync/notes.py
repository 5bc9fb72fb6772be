"""JOINED"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import entries, frontmatter
from uams_hybrid.store.entries import UNDATED, OpenFile, entries_in
from uams_hybrid.store.fields import text_field
from uams_hybrid.store.places import TASKS, TRASH
from uams_hybrid.store.trash import HOMES
from uams_hybrid.sync.repository import is_markdown
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode_exactly
from uams_hybrid.times import read_time
from uams_hybrid.vocabulary import ARCHIVED, CLAIMED, DONE, OPEN

# JOINED: Merging two edits of front matter, or of a turn's marker, field by field and with each as it was typed.


T = TypeVar("T")
K = TypeVar("K")
Parts = dict[str, str]  # `field_key` -> the field's own text: lines of YAML, or a JSON object of one key

_SETS = {
    "supersedes": "supersedes",
    "compatiblewith": "compatibleWith",
    "tags": "tags",
    "supersedesnotes": "supersedesNotes",
}
# Either side's value is as good as the other's.
_INCIDENTAL = ("aiidentity", "importdigest", "contentdigest", "projectid", "schemaversion", "layer")
_TASK_STATE = ("status", "owner", "leaseuntil", "note")


class DisagreementError(Exception):
    """Both sides changed one thing, differently."""


class Text(NamedTuple):
    """A memory as its fields and its body."""

    parts: Parts
    body: str


def three_way(base: T, ours: T, theirs: T) -> T:
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    raise DisagreementError


def merged_set(base: Collection[T], ours: Collection[T], theirs: Collection[T]) -> list[T]:
    """Return what either side added, and what both kept."""
    return [
        item
        for item in dict.fromkeys([*theirs, *ours])
        if item not in base or (item in ours and item in theirs)
    ]


def keys_of(*mappings: Mapping[K, object]) -> list[K]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))


def parts_of(block: str) -> Parts:
    """Split what stands between the two rules of front matter, or inside a marker."""
    if frontmatter.json_fields(block) is not None:
        return {frontmatter.field_key(key): json.dumps({key: v}) for key, v in json.loads(block).items()}
    parts: Parts = {}
    # An indented line or a list item belongs to the key above it. A comment is a field without a value.
    for part in re.split(r"(?<=\n)(?=[^\s-])", block):
        key = (
            part if part.startswith("#") else frontmatter.field_key(re.split("[:：]", part)[0].strip("\"' "))
        )
        parts[key] = parts.get(key, "") + part
    return parts


def json_of(parts: Parts) -> dict[str, object]:
    return {key: value for part in parts.values() for key, value in json.loads(part).items()}


def merge(base: Text | None, ours: Text, theirs: Text, *, is_task: bool = False) -> Text:
    """Return a memory with the changes of both sides, or raise `DisagreementError`."""
    old = base.parts if base else {}
    body = three_way(base.body if base else None, ours.body, theirs.body) or ""
    state = _task_state(old, ours.parts, theirs.parts) if is_task else None
    parts = {
        key: state.get(key)
        if state is not None and key in _TASK_STATE
        else _field(key, old.get(key), ours.parts.get(key), theirs.parts.get(key))
        for key in keys_of(theirs.parts, ours.parts)
    }
    return Text({key: part for key, part in parts.items() if part}, body)


def _field(key: str, base: str | None, ours: str | None, theirs: str | None) -> str | None:
    try:
        return three_way(base, ours, theirs)
    except DisagreementError:
        pass
    if key in _SETS:
        items = sorted(merged_set(*(_items(key, part) for part in (base, ours, theirs))))
        if (theirs or ours or "").startswith("{"):
            return json.dumps({_SETS[key]: items})
        with_rules = frontmatter.render_yaml({_SETS[key]: items})
        return with_rules.removeprefix("---\n").removesuffix("---\n") if items else None
    times = {part: time for part in (ours, theirs) if (time := read_time(_value(key, part) or ""))}
    if key == "updatedat" and times:
        return max(times, key=times.__getitem__)
    # Both gave it a date for the first time, each from its own clock.
    if key == "createdat" and times and base is None:
        return min(times, key=times.__getitem__)
    if key in _INCIDENTAL or (_value(key, ours) and _value(key, ours) == _value(key, theirs)):
        return theirs
    raise DisagreementError


def _task_state(base: Parts, ours: Parts, theirs: Parts) -> Parts:
    """Return the side whose status, owner, lease and note stand. They make sense only together."""
    old, mine, other = (
        {key: _value(key, side.get(key)) for key in _TASK_STATE} for side in (base, ours, theirs)
    )
    with suppress(DisagreementError):
        typed = [{key: side[key] for key in _TASK_STATE if key in side} for side in (base, ours, theirs)]
        return three_way(*typed)
    for side, state, rival in ((theirs, other, mine), (ours, mine, other)):
        gives_way = rival["status"] == OPEN or state["status"] == DONE
        if gives_way and rival["note"] in (None, old["note"], state["note"]):
            return side
    if all((state["status"], state["owner"]) == (CLAIMED, old["owner"]) for state in (old, mine, other)):
        return ours if (mine["leaseuntil"] or "") > (other["leaseuntil"] or "") else theirs
    raise DisagreementError


def _fields(part: str | None) -> frontmatter.Fields:
    # By itself, a line with an unusual key could be taken for prose between two rules.
    return frontmatter.json_fields(part or "") or frontmatter.parse(f"---\nkind:\n{part or ''}---\n").fields


def _value(key: str, part: str | None) -> str | None:
    return text_field(_fields(part), key)


def _items(key: str, part: str | None) -> list[str]:
    value = _fields(part).get(key) or []
    return [item.strip() for item in (re.split(r"[,，、;]", value) if isinstance(value, str) else value)]


# JOINED: Two versions of a file that holds one memory: merging them, or else keeping one as a fork of the other.


_STEM_BYTES = 150


def holds_memories(path: str) -> bool:
    return path.partition("/")[0] in (*HOMES, TRASH) and is_markdown(path)


def is_live(path: str) -> bool:
    return path.partition("/")[0] in HOMES and is_markdown(path)


def holds_text(path: str) -> bool:
    """Tell whether this is the file of a memory, or what the trash keeps of one."""
    return is_live(path) or (path.startswith(f"{TRASH}/") and path.endswith(".deleted"))


def remains_path(tombstone: str) -> str:
    return tombstone.removesuffix(".md") + ".deleted"


def tombstone_path(remains: str) -> str:
    return remains.removesuffix(".deleted") + ".md"


def field(data: bytes, key: str) -> str | None:
    return text_field(frontmatter.parse(decode_exactly(data)[0]).fields, key)


def are_unrelated(first: bytes, second: bytes) -> bool:
    """Tell whether two files have little of their text in common."""
    own, other = (similarity.pieces(OpenFile("", data).body) for data in (first, second))
    return len(own & other) < similarity.ALIKE * min(len(own), len(other))


def merge_file(path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    text, encoding = decode_exactly(theirs)
    old = None if base is None else decode_exactly(base)[0]
    return merge_text(path, old, decode_exactly(ours)[0], text).encode(encoding, "surrogateescape")


def merge_text(path: str, base: str | None, ours: str, theirs: str) -> str:
    """Return the text with the changes of both sides, or raise `DisagreementError`."""
    if "\r\n" in theirs:
        return merge_text(path, base, ours, theirs.replace("\r", "")).replace("\n", "\r\n")
    # Line ends alone are no edit.
    base, ours = base and base.replace("\r\n", "\n"), ours.replace("\r\n", "\n")
    with suppress(DisagreementError):
        return three_way(base, ours, theirs) or ""
    matters = [frontmatter.parse(text) for text in (ours, theirs)]
    if any(matter.problem for matter in matters) or len({m.is_json for m in matters if m.fields}) > 1:
        raise DisagreementError
    old = None if base is None else _split(base)
    parts, body = merge(old, _split(ours), _split(theirs), is_task=path.startswith(f"{TASKS}/"))
    if any(matter.is_json for matter in matters):
        return frontmatter.render_json(json_of(parts)) + body
    merged = f"---\n{''.join(parts.values())}---\n{body}" if parts else body
    if frontmatter.parse(merged).problem:
        raise DisagreementError
    return merged


def fork(path: str, ours: bytes, theirs: bytes, mark: str, modified: datetime | None) -> tuple[str, bytes]:
    """Return the path and content of our version as a memory of its own. `mark` tells it from other forks."""
    mine, other = (next(iter(entries_in(path, data)), None) for data in (ours, theirs))
    if mine is None or other is None or mine.entry_id != other.entry_id:
        return sibling(path, mark), ours
    fork_id = entries.derived_id(mine.entry_id, "fork", mark)
    changes = identity(mine, ours, modified) | {"entryId": fork_id, "forkOf": mine.fork_of or mine.entry_id}
    folder, name = posixpath.split(path)
    # The kit finds an entry by the id in its name.
    is_kits = name.startswith(mine.entry_id)
    new_path = f"{folder}/{name.replace(mine.entry_id, fork_id)}" if is_kits else sibling(path, fork_id)
    try:
        return new_path, entries.edit_file(ours, changes)
    except InvalidInputError:
        # Front matter that cannot be edited becomes part of the text.
        return new_path, _with_head(changes, ours)


def as_archived(active: bytes, archived: bytes) -> bytes:
    """Return an entry with the layer and status of its archived copy, unless the status is a person's own."""
    with suppress(InvalidInputError):
        if field(active, "status") in (None, "active") and field(archived, "status") == ARCHIVED:
            return entries.edit_file(active, {key: field(archived, key) for key in ("layer", "status")})
    return active


def _with_head(changes: dict[str, object], data: bytes) -> bytes:
    return (frontmatter.render_yaml(changes) + decode_exactly(data)[0]).encode(errors="surrogateescape")


def identity(entry: Entry, data: bytes, modified: datetime | None) -> dict[str, object]:
    """Return the fields that a note made by hand took from its file, and would lose in another."""
    named = {} if field(data, "entryid") else {"entryId": entry.entry_id, "title": entry.title}
    return {
        **named,
        **({"createdAt": modified.isoformat()} if modified and entry.created_at == UNDATED else {}),
    }


def sibling(path: str, mark: str) -> str:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    stem = re.sub(r"--fork-[0-9a-f]{8}$", "", stem).encode()[:_STEM_BYTES].decode(errors="ignore")
    return posixpath.join(folder, f"{stem}--fork-{mark[:8]}{suffix[:20]}")


def _split(text: str) -> Text:
    start = frontmatter.parse(text).body_start
    block = "".join(re.findall(r".*\n?", text[:start].strip())[1:-2])
    return Text(parts_of(block) if block else {}, text[start:])
