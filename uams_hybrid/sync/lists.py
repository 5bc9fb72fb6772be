"""Merging the files that are lists: conversations, digests and logs. A missing file is an empty list."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container
from typing import NamedTuple

from uams_hybrid.store import conversation, digests, entries, frontmatter, markers
from uams_hybrid.store.fields import text_field
from uams_hybrid.sync import notes
from uams_hybrid.sync.notes import DisagreementError, Text
from uams_hybrid.text.decoding import decode_exactly
from uams_hybrid.times import read_time


class Talk(NamedTuple):
    head: str
    turns: dict[str, str]  # id -> marker and body
    times: dict[str, float]
    gaps: set[str]


def is_conversation(data: bytes | None) -> bool:
    return data is not None and notes.field(data, "kind") == conversation.KIND


def merge_logs(ours: bytes | None, theirs: bytes | None) -> bytes:
    mine, other = ((data or b"").split(b"\n") for data in (ours, theirs))
    lines = [*other, *(Counter(mine) - Counter(other)).elements()]
    return b"".join(line + b"\n" for line in lines if line)


def merge_digests(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Where both sides summarized a memory, the remote's line stands."""
    old, mine, other = (_lines(data) for data in (base, ours, theirs))
    kept = notes.merged_set(old, mine, other)
    rows = [mine[key] if key in mine and other.get(key) == old.get(key) else other[key] for key in kept]
    heads = [_head(data) if data else None for data in (base, ours, theirs)]
    head = (heads[1] if heads[2] in (None, heads[0]) else heads[2]) or heads[2] or ""
    text = digests.changed(head, lambda _: False, rows) if head else None
    return text.encode(errors="surrogateescape") if text else None


def merge_conversations(
    path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> bytes | None:
    """Raise `DisagreementError` only if the sides disagree above the first turn."""
    old, mine, other = (_talk(path, data) for data in (base, ours, theirs))
    head = mine.head or other.head
    if ours is not None and theirs is not None:
        head = notes.merge_text(path, old.head or None, mine.head, other.head)
    turns = []
    for turn_id in _order(old, mine, other):
        before, a, b = (talk.turns.get(turn_id) for talk in (old, mine, other))
        try:
            turns.append(notes.three_way(before, a, b))
        except DisagreementError:
            # An edit outweighs a deletion, which can be repeated.
            if a is None or turn_id in mine.gaps:
                turns.append(b or a)
            elif b is None or turn_id in other.gaps:
                turns.append(a)
            else:
                turns += _merge_turn(turn_id, before, a, b)
    if not any(turns) and None in (ours, theirs):
        return None
    return _joined(head, turns).encode(errors="surrogateescape")


def with_head_of(path: str, data: bytes, model: bytes) -> bytes:
    """Return the turns of `data` below what `model` has above its first."""
    turns = _talk(path, data).turns.values()
    return _joined(_talk(path, model).head, list(turns)).encode(errors="surrogateescape")


def head_as_note(path: str, data: bytes) -> bytes:
    return _talk(path, data).head.encode(errors="surrogateescape")


def without_turns(path: str, data: bytes, erased: Container[str]) -> bytes:
    talk = _talk(path, data)
    if not any(turn_id in erased for turn_id in talk.turns.keys() - talk.gaps):
        return data
    turns = [conversation.gap(key) if key in erased else text for key, text in talk.turns.items()]
    return _joined(talk.head, list(turns)).encode(errors="surrogateescape")


def _order(old: Talk, mine: Talk, other: Talk) -> list[str]:
    """Keep the remote's order. What each side put after the same turn goes by time."""
    runs: dict[str | None, list[str]] = defaultdict(list)
    for talk, rest in ((other, mine), (mine, other)):
        anchor = None
        for turn_id in talk.turns:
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


def _merge_turn(turn_id: str, base: str | None, ours: str, theirs: str) -> list[str]:
    old, mine, other = (_split(text or "") for text in (base, ours, theirs))
    try:
        parts, body = notes.merge(old if base else None, mine, other)
        return [markers.marker(notes.json_of(parts)) + body]
    except DisagreementError:
        link = {"entryId": entries.derived_id(turn_id, "fork", ours), "forkOf": turn_id}
        return [theirs, markers.marker(notes.json_of(mine.parts) | link) + mine.body]


def _split(turn: str) -> Text:
    marker, _, body = turn.partition("\n")
    block = marker[marker.find("{") : marker.rfind("}") + 1]
    return Text(notes.parts_of(block) if frontmatter.json_fields(block) else {}, body)


def _talk(path: str, data: bytes | None) -> Talk:
    text = decode_exactly(data or b"")[0].replace("\r\n", "\n")
    turns = conversation.turns(text, frontmatter.parse(text).body_start)
    talk = Talk(text[: turns[0].start] if turns else text, {}, {}, set())
    for turn_id, turn in entries.turns_by_id(path, turns).items():
        talk.turns[turn_id] = text[turn.start : turn.end]
        if time := read_time(text_field(turn.fields or {}, "createdat") or ""):
            talk.times[turn_id] = time.timestamp()
        if conversation.is_gap(turn):
            talk.gaps.add(turn_id)
    return talk


def _joined(head: str, turns: list[str | None]) -> str:
    return "".join(part if part.endswith("\n") else f"{part}\n\n" for part in (head, *turns) if part)


def _head(digest: bytes) -> str:
    text = decode_exactly(digest)[0]
    return text[: frontmatter.parse(text).body_start]


def _lines(digest: bytes | None) -> dict[tuple[str, ...], str]:
    """Return a digest's rows, each under the memory and the body that it summarizes, or else its text."""
    text = decode_exactly(digest or b"")[0]
    rows = re.findall(r".+", text[frontmatter.parse(text).body_start :])
    return {(line[:2] if (line := digests.parse_line(row)) else (row,)): f"{row}\n" for row in rows}
