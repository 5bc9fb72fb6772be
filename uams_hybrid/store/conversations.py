"""The format of a conversation's file: each turn follows a marker, a comment that holds its fields as JSON.

Hooks write turns at every event, so this module must not import `Entry`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uams_hybrid.store import frontmatter

KIND = "conversation"
MARKER_START = "<!-- turn "
BARE_HEAD = b"---\nkind: conversation\n---\n"
UNREAD = "damagedMarker"  # the field in which an edit keeps a marker that is not valid JSON
ERASED = "[erased]"  # stands in a turn for the words of an erased memory

_MARKER = r"(?m)^<!-- turn (\{.*\}) -->[ \t]*(?:\r?\n|\Z)"


class Turn(NamedTuple):
    fields: frontmatter.Fields | None  # None if the marker is damaged
    body: str
    start: int  # of the marker
    body_start: int
    end: int


def turns(text: str, start: int) -> list[Turn]:
    markers = list(re.compile(_MARKER).finditer(text, start))
    ends = [*(match.start() for match in markers[1:]), len(text)]
    found = []
    for match, end in zip(markers, ends, strict=False):
        body = text[match.end() : end].removesuffix("\n").removesuffix("\n")
        body = re.sub(r"(?m)^\\(?=\\*<!-- turn )", "", body)
        found.append(Turn(frontmatter.json_fields(match[1]), body, match.start(), match.end(), end))
    return found


def marker(fields: Mapping[str, object]) -> str:
    text = json.dumps(fields, ensure_ascii=False).replace(">", "\\u003e")
    # JSON may hold half of a surrogate pair.
    return f"{MARKER_START}{text} -->\n".encode(errors="backslashreplace").decode()


def rendered_body(body: str) -> str:
    """Return a turn's body as stored. A line that looks like a marker gains a backslash."""
    if MARKER_START in body:
        body = re.sub(r"(?m)^(?=\\*<!-- turn )", r"\\", body)
    return body + "\n\n"


def gap(entry_id: str) -> str:
    """Return the placeholder of a deleted turn, by which it can come back where it was."""
    return marker({"entryId": entry_id, "deleted": True}) + "\n"


def is_gap(turn: Turn) -> bool:
    """Tell a deleted turn's placeholder. If a person has typed below it, that text is a memory."""
    return bool(turn.fields and turn.fields.get("deleted") == "true") and not turn.body.strip()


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
