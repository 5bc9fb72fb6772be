"""Pairing the turns of a transcript with those that the hooks captured of the same session."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.ingest.prompts import prompt_lines
from uams_hybrid.ingest.records import Record
from uams_hybrid.ingest.turns import (
    AUTOMATED,
    CUT,
    EDIT,
    USER,
    captured_id,
    role_and_text,
    text_tag,
    turn_id,
)
from uams_hybrid.store import documents
from uams_hybrid.store.editing import OpenFile

_SAME_MOMENT = timedelta(minutes=2)


class Captured(NamedTuple):
    entry_id: str
    path: Path
    body: str | None  # None if it was deleted
    time: datetime | None


class Alignment(NamedTuple):
    pairs: dict[int, Captured]  # by the record's place in its transcript
    withheld: set[int]  # the records that may be turns that were deleted or edited here


def captured_in(root: Path, paths: Sequence[Path]) -> list[Captured]:
    """Return the turns of a session's files in order, with the places of the deleted ones."""
    turns = []
    for path in sorted(paths, key=lambda path: (len(path.name), path.name)):
        file = OpenFile.read(root, path)
        entries = {entry.entry_id: entry for entry in documents.entries_in(file.path, file.data)}
        for entry_id in file.turns:
            entry = entries.get(entry_id)
            if entry is None:
                turns.append(Captured(entry_id, path, None, None))
            elif entry.external_id is None:  # else it was imported into this file, and is known by its id
                turns.append(Captured(entry_id, path, entry.body, entry.created_at))
    return turns


def align(session: str, records: Sequence[Record], captured: Sequence[Captured]) -> Alignment:
    by_id = {turn.entry_id: turn for turn in captured}
    pairs: dict[int, Captured] = {}
    tags = []
    for at, record in enumerate(records):
        bodies = _as_captured(record.text)
        tags.append({text_tag(session, body) for body in bodies})
        ids = (make(session, record.event, body) for body in bodies for make in (captured_id, turn_id))
        if turn := next(filter(None, map(by_id.get, ids)), None):
            pairs[at] = turn
    # A transcript may lack the ids of events. From the end, since hooks mostly missed the start.
    paired = {turn.entry_id for turn in pairs.values()}
    texts = [_compared(record.text) for record in records]
    for turn in (turn for turn in captured[::-1] if turn.entry_id not in paired):
        tag, text = turn.entry_id[-len(text_tag("", "")) :], _compared(turn.body or "")
        same = [
            at
            for at in range(len(records))
            if at not in pairs and (tag in tags[at] or _is_same(text, texts[at]))
        ]
        if same:
            pairs[(_near(turn, records, same) or same)[-1]] = turn
    return Alignment(pairs, _doubtful(session, records, captured, pairs))


def _as_captured(body: str) -> list[str]:
    """A hook may have taken a program's prompt for the person's."""
    role, text = role_and_text(body)
    return [body, f"{USER}: {text}"] if role == AUTOMATED else [body]


def _compared(body: str) -> str:
    role, text = role_and_text(body)
    if role in (USER, AUTOMATED):
        return f"{USER}: " + "\n".join(part for _, part in prompt_lines(text))
    return f"{EDIT}: {sorted(text.splitlines())}" if role == EDIT else body


def _is_same(captured: str, said: str) -> bool:
    """A captured turn may have lost its middle to a lower limit."""
    start, is_cut, end = captured.partition(CUT)
    return captured == said or bool(is_cut and said.startswith(start[:1000]) and said.endswith(end[-500:]))


def _near(turn: Captured, records: Sequence[Record], places: Sequence[int]) -> list[int]:
    """Return those of the records that were said at about the turn's time, the nearest last."""
    gaps = {at: abs(time - turn.time) for at in places if (time := records[at].time) and turn.time}
    return sorted((at for at in gaps if gaps[at] <= _SAME_MOMENT), key=lambda at: -gaps[at])


def _doubtful(
    session: str, records: Sequence[Record], captured: Sequence[Captured], pairs: dict[int, Captured]
) -> set[int]:
    """A captured turn that pairs with nothing may be any record between its neighbours."""
    places = {turn.entry_id: at for at, turn in pairs.items()}
    if all(turn.body is None for turn in captured):
        # The whole session was deleted, as far as it was here.
        start = min(pairs) if len(places) == len(captured) > 0 else 0
        return set(range(start, len(records))) - pairs.keys()
    doubtful: set[int] = set()
    start = 0
    for number, turn in enumerate(captured):
        if turn.entry_id in places:
            start = places[turn.entry_id] + 1
        elif not (turn.body and turn.entry_id.endswith(text_tag(session, turn.body))):
            later = (places[other.entry_id] for other in captured[number:] if other.entry_id in places)
            role = role_and_text(turn.body or "")[0]
            between = [
                at
                for at in range(start, next(later, len(records)))
                if at not in pairs and _compared(records[at].text).startswith(role.replace(AUTOMATED, USER))
            ]
            doubtful.update(_near(turn, records, between) or between)
    return doubtful
