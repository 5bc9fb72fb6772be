"""A conversation is one file. Each turn follows a comment that holds its id and its own fields."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import stored_fields
from uams_hybrid.store.markers import marker, rendered_body

KIND = "conversation"

_MARKER = re.compile(r"^<!-- turn (\{.*\}) -->[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_ESCAPE = re.compile(r"^\\(?=\\*<!-- turn )", re.MULTILINE)
_SHARED_KEYS = ("session", "source", "confidence", "aiIdentity")
_IMPLIED_KEYS = ("schemaVersion", "layer", "projectId", "status")


class Turn(NamedTuple):
    fields: frontmatter.Fields | None  # None if the marker is damaged
    body: str
    start: int  # of the marker
    body_start: int
    end: int


def turns(text: str, start: int) -> list[Turn]:
    markers = list(_MARKER.finditer(text, start))
    ends = [*(match.start() for match in markers[1:]), len(text)]
    found = []
    for match, end in zip(markers, ends, strict=False):
        body = text[match.end() : end].removesuffix("\n").removesuffix("\n")
        fields = frontmatter.json_fields(match[1])
        found.append(Turn(fields, _ESCAPE.sub("", body), match.start(), match.end(), end))
    return found


def gap(entry_id: str) -> str:
    """Return what holds the place of a deleted turn, so that it can come back where it was."""
    return marker({"entryId": entry_id, "deleted": True}) + "\n"


def is_gap(turn: Turn) -> bool:
    """Text that a person has added below the marker is a memory all the same."""
    return bool(turn.fields and turn.fields.get("deleted") == "true") and not turn.body.strip()


def merge(text: str | None, spoken_order: Sequence[str], entries: Mapping[str, Entry]) -> str:
    """Return a conversation's file with the new turns `entries` added."""
    if text is None:
        first = stored_fields(next(iter(entries.values())))
        shared = {key: first[key] for key in _SHARED_KEYS if key in first}
        text = frontmatter.render_yaml({"kind": KIND} | shared) + "\n"
    inherited = frontmatter.parse(text).fields
    return inserted(text, spoken_order, {i: _render_turn(entry, inherited) for i, entry in entries.items()})


def inserted(text: str, spoken_order: Sequence[str], rendered: Mapping[str, str]) -> str:
    """Put each rendered turn before the next one of `spoken_order` that the file has. All else stays."""
    old = turns(text, frontmatter.parse(text).body_start)
    pieces = [[text[turn.start : turn.end]] for turn in old]
    position = {str(turn.fields.get("entryid")): at for at, turn in enumerate(old) if turn.fields}
    waiting: list[str] = []
    for entry_id in spoken_order:
        if entry_id in rendered:
            waiting.append(rendered[entry_id])
        elif (at := position.get(entry_id)) is not None:
            pieces[at], waiting = waiting + pieces[at], []
    head = text[: old[0].start] if old else text
    parts = [head, *(part for piece in pieces for part in piece), *waiting]
    return "".join(part if part.endswith("\n") else part + "\n\n" for part in parts)


def _render_turn(entry: Entry, shared: frontmatter.Fields) -> str:
    return marker(_own_fields(entry, shared)) + rendered_body(entry.body)


def _own_fields(entry: Entry, shared: frontmatter.Fields) -> dict[str, object]:
    inherited = {"memorytype": "note", "updatedat": entry.created_at.isoformat(), **shared}
    return {
        key: value
        for key, value in stored_fields(entry).items()
        if key not in _IMPLIED_KEYS and inherited.get(frontmatter.field_key(key)) != value
    }
