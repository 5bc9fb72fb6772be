"""Merging two edits of front matter, or of a turn's marker, field by field and with each as it was typed."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import text_field
from uams_hybrid.times import read_time
from uams_hybrid.vocabulary import CLAIMED, DONE, OPEN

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
