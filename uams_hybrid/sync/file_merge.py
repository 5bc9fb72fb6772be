"""Three-way merges of one file: a note by field, a conversation by turn, a digest or a log by line.

`base` is the version that both sides started from, and None stands for a missing file. Fields are merged as
the text that was typed, so comments and spelling survive. What cannot be merged raises `MergeConflictError`,
and the caller keeps our version as a fork.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar

from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import conversations, digests, entries, frontmatter
from uams_hybrid.store.entries import UNDATED, OpenFile, entries_in
from uams_hybrid.store.frontmatter import list_field, text_field
from uams_hybrid.store.places import TASKS
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode_exactly, encode_derived, encode_like
from uams_hybrid.times import read_time
from uams_hybrid.vocabulary import CLAIMED, DONE, OPEN

T = TypeVar("T")
RawFields = dict[str, str]  # `field_key` -> the field's own text: lines of YAML, or a JSON object of one key

_SETS = {name.lower(): name for name in ("supersedes", "compatibleWith", "tags", "supersedesNotes")}
# Either side's value is as good as the other's.
_INCIDENTAL = ("aiidentity", "importdigest", "contentdigest", "projectid", "schemaversion", "layer")
_TASK_STATE = ("status", "owner", "leaseuntil", "note")
_STEM_BYTES = 150


class MergeConflictError(Exception):
    """Both sides changed one thing, differently."""


class _Note(NamedTuple):
    fields: RawFields
    body: str


class _Conversation(NamedTuple):
    head: str  # all above the first turn
    turns: dict[str, str]  # id -> marker and body
    times: dict[str, float]
    gaps: set[str]  # the ids of deleted turns


def three_way(base: T, ours: T, theirs: T) -> T:
    """Return the side that changed."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    raise MergeConflictError


def merged_set(base: Collection[T], ours: Collection[T], theirs: Collection[T]) -> list[T]:
    """Return what either side added, and what both kept."""
    return [
        item
        for item in dict.fromkeys([*theirs, *ours])
        if item not in base or (item in ours and item in theirs)
    ]


def field(data: bytes, key: str) -> str | None:
    return text_field(frontmatter.parse(decode_exactly(data)[0]).fields, key)


def encoded(text: str, source: bytes) -> bytes:
    """Encode text that was taken from one file. If that was read by a guess, its lines keep their bytes."""
    try:
        return encode_derived(text, source)
    except InvalidInputError:
        return text.encode(errors="surrogateescape")  # no code page holds it


def is_conversation(data: bytes) -> bool:
    return field(data, "kind") == conversations.KIND


def are_unrelated(first: bytes, second: bytes) -> bool:
    """Tell whether two files have little of their text in common."""
    own, other = (similarity.pieces(OpenFile("", data).body) for data in (first, second))
    return len(own & other) < similarity.ALIKE * min(len(own), len(other))


def merge_note(path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    old = None if base is None else decode_exactly(base)[0]
    text = _merge_text(path, old, decode_exactly(ours)[0], decode_exactly(theirs)[0])
    try:
        return encode_like(text, theirs, ours)
    except InvalidInputError as error:
        raise MergeConflictError from error


def fork(path: str, ours: bytes, theirs: bytes, mark: str, modified: datetime | None) -> tuple[str, bytes]:
    """Return the path and content of our version as a memory of its own. `mark` tells it from other forks."""
    mine, other = (next(iter(entries_in(path, data)), None) for data in (ours, theirs))
    if mine is None or other is None or mine.entry_id != other.entry_id:
        return fork_path(path, mark), ours
    fork_id = entries.derived_id(mine.entry_id, "fork", mark)
    link = {"entryId": fork_id, "forkOf": mine.fork_of or mine.entry_id}
    changes = implied_fields(mine, ours, modified) | link
    folder, name = posixpath.split(path)
    # The kit finds an entry by the id in its name.
    is_kits = name.startswith(mine.entry_id)
    new_path = f"{folder}/{name.replace(mine.entry_id, fork_id)}" if is_kits else fork_path(path, fork_id)
    try:
        return new_path, entries.edit_file(ours, changes)
    except InvalidInputError:
        # Front matter that cannot be edited becomes part of the text.
        return new_path, encoded(frontmatter.render_yaml(changes) + decode_exactly(ours)[0], ours)


def fork_path(path: str, mark: str) -> str:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    stem = re.sub(r"--fork-[0-9a-f]{8}$", "", stem).encode()[:_STEM_BYTES].decode(errors="ignore")
    return posixpath.join(folder, f"{stem}--fork-{mark[:8]}{suffix[:20]}")


def implied_fields(entry: Entry, data: bytes, modified: datetime | None) -> dict[str, object]:
    """Return the fields that a note made by hand took from its file, and would lose in another."""
    fields: dict[str, object] = {}
    if not field(data, "entryid"):
        fields = {"entryId": entry.entry_id, "title": entry.title}
    if modified and entry.created_at == UNDATED:
        fields["createdAt"] = modified.isoformat()
    return fields


def merge_conversations(
    path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None, *, their_head: bool = False
) -> bytes | None:
    """Return the turns of both sides. Only the text above them can conflict, and not with `their_head`."""
    old, mine, other = (_parse_conversation(path, data) for data in (base, ours, theirs))
    head = mine.head or other.head
    if ours is not None and theirs is not None:
        head = other.head if their_head else _merge_text(path, old.head or None, mine.head, other.head)
    turns = []
    for turn_id in _turn_order(old, mine, other):
        before, a, b = (side.turns.get(turn_id) for side in (old, mine, other))
        try:
            turns.append(three_way(before, a, b))
        except MergeConflictError:
            # An edit outweighs a deletion, which can be repeated.
            if a is None or turn_id in mine.gaps:
                turns.append(b or a)
            elif b is None or turn_id in other.gaps:
                turns.append(a)
            else:
                turns += _merge_turn(turn_id, before, a, b)
    if not any(turns) and None in (ours, theirs):
        return None
    return encode_derived(_render_conversation(head, turns), *filter(None, (theirs, ours)))


def conversation_head(path: str, data: bytes) -> bytes:
    return encoded(_parse_conversation(path, data).head, data)


def without_turns(path: str, data: bytes, erased: Container[str]) -> bytes:
    head, turns, _, gaps = _parse_conversation(path, data)
    if not any(turn_id in erased for turn_id in turns.keys() - gaps):
        return data
    kept = (conversations.gap(key) if key in erased else turns[key] for key in turns)
    return encoded(_render_conversation(head, kept), data)


def merge_digests(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Return the lines of both sides. Where both summarized a memory, the remote's line stands."""
    (old_head, old), (my_head, mine), (their_head, other) = map(_parse_digest, (base, ours, theirs))
    keys = merged_set(old, mine, other)
    rows = [mine[key] if key in mine and other.get(key) == old.get(key) else other[key] for key in keys]
    head = (my_head if their_head in (None, old_head) else their_head) or their_head
    text = digests.changed(head, lambda _: False, rows) if head else None
    return encode_derived(text, *filter(None, (theirs, ours))) if text else None


def merge_logs(ours: bytes | None, theirs: bytes | None) -> bytes:
    mine, other = ((data or b"").split(b"\n") for data in (ours, theirs))
    lines = [*other, *(Counter(mine) - Counter(other)).elements()]
    return b"".join(line + b"\n" for line in lines if line)


def _merge_text(path: str, base: str | None, ours: str, theirs: str) -> str:
    if "\r\n" in theirs:
        return _merge_text(path, base, ours, theirs.replace("\r", "")).replace("\n", "\r\n")
    # Line ends alone are no edit.
    base, ours = base and base.replace("\r\n", "\n"), ours.replace("\r\n", "\n")
    with suppress(MergeConflictError):
        return three_way(base, ours, theirs) or ""
    matters = [frontmatter.parse(text) for text in (ours, theirs)]
    # Front matter that is damaged, or JSON on one side and YAML on the other, cannot be spliced.
    if any(matter.problem for matter in matters) or len({m.is_json for m in matters if m.fields}) > 1:
        raise MergeConflictError
    old = None if base is None else _parse_note(base)
    fields, body = _merge_notes(old, _parse_note(ours), _parse_note(theirs), path.startswith(f"{TASKS}/"))
    if any(matter.is_json for matter in matters):
        return frontmatter.render_json(_as_json(fields)) + body
    merged = f"---\n{''.join(fields.values())}---\n{body}" if fields else body
    if frontmatter.parse(merged).problem:
        raise MergeConflictError
    return merged


def _merge_notes(base: _Note | None, ours: _Note, theirs: _Note, is_task: bool = False) -> _Note:
    old = base.fields if base else {}
    body = three_way(base.body if base else None, ours.body, theirs.body) or ""
    state = _merge_task_state(old, ours.fields, theirs.fields) if is_task else None
    fields = {
        key: state.get(key)
        if state is not None and key in _TASK_STATE
        else _merge_field(key, old.get(key), ours.fields.get(key), theirs.fields.get(key))
        for key in theirs.fields | ours.fields
    }
    return _Note({key: raw for key, raw in fields.items() if raw}, body)


def _merge_field(key: str, base: str | None, ours: str | None, theirs: str | None) -> str | None:
    with suppress(MergeConflictError):
        return three_way(base, ours, theirs)
    if key in _SETS:
        items = sorted(merged_set(*(list_field(_parse_field(raw), key) for raw in (base, ours, theirs))))
        if (theirs or ours or "").startswith("{"):
            return json.dumps({_SETS[key]: items})
        with_rules = frontmatter.render_yaml({_SETS[key]: items})
        return with_rules.removeprefix("---\n").removesuffix("---\n") if items else None
    times = {raw: time for raw in (ours, theirs) if (time := read_time(_value(key, raw) or ""))}
    if key == "updatedat" and times:
        return max(times, key=times.__getitem__)
    # Both gave it a date for the first time, each from its own clock.
    if key == "createdat" and times and base is None:
        return min(times, key=times.__getitem__)
    if key in _INCIDENTAL or (_value(key, ours) and _value(key, ours) == _value(key, theirs)):
        return theirs
    raise MergeConflictError


def _merge_task_state(base: RawFields, ours: RawFields, theirs: RawFields) -> RawFields:
    """Return the side whose status, owner, lease and note stand. They make sense only together."""
    sides = (base, ours, theirs)
    with suppress(MergeConflictError):
        return three_way(*({key: side[key] for key in _TASK_STATE if key in side} for side in sides))
    old, mine, other = ({key: _value(key, side.get(key)) for key in _TASK_STATE} for side in sides)
    # Done beats a claim, and anything beats a release, unless a note would be lost.
    for side, state, rival in ((theirs, other, mine), (ours, mine, other)):
        wins = rival["status"] == OPEN or state["status"] == DONE
        if wins and rival["note"] in (None, old["note"], state["note"]):
            return side
    # Of two renewals of one claim, the longer stands.
    if all((state["status"], state["owner"]) == (CLAIMED, old["owner"]) for state in (old, mine, other)):
        return ours if (mine["leaseuntil"] or "") > (other["leaseuntil"] or "") else theirs
    raise MergeConflictError


def _merge_turn(turn_id: str, base: str | None, ours: str, theirs: str) -> list[str]:
    """Return the turn with both edits, or else the remote's turn and ours as its fork."""
    mine = _parse_turn(ours)
    try:
        fields, body = _merge_notes(_parse_turn(base) if base else None, mine, _parse_turn(theirs))
        return [conversations.marker(_as_json(fields)) + body]
    except MergeConflictError:
        link = {"entryId": entries.derived_id(turn_id, "fork", ours), "forkOf": turn_id}
        return [theirs, conversations.marker(_as_json(mine.fields) | link) + mine.body]


def _turn_order(old: _Conversation, mine: _Conversation, other: _Conversation) -> list[str]:
    """Keep the remote's order. What each side put after the same turn goes by time."""
    runs: dict[str | None, list[str]] = defaultdict(list)
    for side, rest in ((other, mine), (mine, other)):
        anchor = None
        for turn_id in side.turns:
            if turn_id in rest.turns:
                anchor = turn_id
            else:
                runs[anchor].append(turn_id)
    times = mine.times | other.times
    order = []
    for anchor in (None, *(turn_id for turn_id in other.turns if turn_id in mine.turns)):
        run = runs[anchor]
        is_mixed = len({turn_id in mine.turns for turn_id in run if turn_id not in old.turns}) > 1
        if is_mixed and all(turn_id in times for turn_id in run):
            run.sort(key=times.__getitem__)
        order += [anchor, *run] if anchor else run
    return order


def _parse_note(text: str) -> _Note:
    start = frontmatter.parse(text).body_start
    between_rules = "".join(re.findall(r".*\n?", text[:start].strip())[1:-2])
    return _Note(_split_fields(between_rules) if between_rules else {}, text[start:])


def _parse_turn(turn: str) -> _Note:
    marker, _, body = turn.partition("\n")
    block = marker[marker.find("{") : marker.rfind("}") + 1]
    return _Note(_split_fields(block) if frontmatter.json_fields(block) else {}, body)


def _parse_conversation(path: str, data: bytes | None) -> _Conversation:
    text = decode_exactly(data or b"")[0].replace("\r\n", "\n")
    turns = conversations.turns(text, frontmatter.parse(text).body_start)
    parsed = _Conversation(text[: turns[0].start] if turns else text, {}, {}, set())
    for turn_id, turn in entries.turns_by_id(path, turns).items():
        parsed.turns[turn_id] = text[turn.start : turn.end]
        if time := read_time(text_field(turn.fields or {}, "createdat") or ""):
            parsed.times[turn_id] = time.timestamp()
        if conversations.is_gap(turn):
            parsed.gaps.add(turn_id)
    return parsed


def _render_conversation(head: str, turns: Iterable[str | None]) -> str:
    return "".join(part if part.endswith("\n") else f"{part}\n\n" for part in (head, *turns) if part)


def _parse_digest(data: bytes | None) -> tuple[str | None, dict[object, str]]:
    """Return the front matter and the rows, each under the memory and body that it covers, or its text."""
    text = decode_exactly(data or b"")[0]
    start = frontmatter.parse(text).body_start
    rows = re.findall(r".+", text[start:])
    head = text[:start] if data else None
    return head, {(line[:2] if (line := digests.parse_line(row)) else row): f"{row}\n" for row in rows}


def _split_fields(block: str) -> RawFields:
    """Split what stands between the two rules of front matter, or inside a turn's marker."""
    if frontmatter.json_fields(block) is not None:
        return {frontmatter.field_key(key): json.dumps({key: v}) for key, v in json.loads(block).items()}
    fields: RawFields = {}
    # An indented line or a list item belongs to the key above it. A comment is a field without a value.
    for raw in re.split(r"(?<=\n)(?=[^\s-])", block):
        key = raw if raw.startswith("#") else frontmatter.field_key(re.split("[:：]", raw)[0].strip("\"' "))
        fields[key] = fields.get(key, "") + raw
    return fields


def _as_json(fields: RawFields) -> dict[str, object]:
    return {key: value for raw in fields.values() for key, value in json.loads(raw).items()}


def _parse_field(raw: str | None) -> frontmatter.Fields:
    # By itself, a line with an unusual key could be taken for prose between two rules.
    return frontmatter.json_fields(raw or "") or frontmatter.parse(f"---\nkind:\n{raw or ''}---\n").fields


def _value(key: str, raw: str | None) -> str | None:
    return text_field(_parse_field(raw), key)
