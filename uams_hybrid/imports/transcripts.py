"""Turning a past session into the turns that hooks would have stored, and pairing it with those they did."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes.rules import MAX_BODY_LENGTH, label
from uams_hybrid.imports.histories.session import Session
from uams_hybrid.imports.records import MASKED, SKIPPED, Record, SourceFile, remark_on_credentials
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private
from uams_hybrid.sessions import steps, turns
from uams_hybrid.sessions.pausing import outside_pauses
from uams_hybrid.sessions.turns import (
    ASSISTANT,
    AUTOMATED,
    CUT,
    EDIT,
    FAILED,
    LIMITS,
    USER,
    role_and_text,
    split_by_sender,
    text_tag,
)
from uams_hybrid.store.checkouts import LONGEST_NAME, top_of, worktree_of
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.text.credentials import MASK
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import read_time

_CLAUDE_WORKTREES = "/.claude/worktrees/"
_SAME_MOMENT = timedelta(minutes=2)


class Captured(NamedTuple):
    """A turn that a hook stored."""

    entry_id: str
    path: Path
    body: str | None  # None if it was deleted
    time: datetime | None


def read_transcript(
    file: SourceFile, session: Session, exclusions: Exclusions, is_local: Callable[[str], bool]
) -> None:
    """Add a record for each turn to `file`. Only folders for which `is_local` holds are looked at."""
    file.author, file.folder, file.is_workspace = session.agent, label(session.folder), session.is_local
    name = label(session.name) or file.path.name
    run = steps.StepHistory()
    is_excluded = cache(lambda folder: is_local(folder) and exclusions.cover(folder))
    where = cache(lambda folder: _worktree(folder) if is_local(folder) else (folder, None))
    for logged in outside_pauses(
        session.steps(), name, exclusions.root_path, lambda line, why: file.remark(line, SKIPPED, why)
    ):
        step, folder = logged.step, label(logged.folder) or ""
        file.folder = file.folder or folder or None
        said = clean_text(step.prompt or step.answer)
        if is_excluded(folder):
            if said:
                file.remark(logged.line, SKIPPED, "it was said in a folder that is excluded from capture")
            continue
        if len(said) > MAX_BODY_LENGTH:
            file.remark(logged.line, SKIPPED, f"it is over {MAX_BODY_LENGTH:,} characters")
            continue
        top, worktree = where(folder)
        lines = steps.utterances_of(step, run, exclusions, top)
        file.remarks += [(logged.line, *remark) for remark in _remarks(said, lines)]
        file.records += [
            Record(
                logged.line,
                f"{role}: {text}",
                (label(logged.name) or "") + (f"/{number}" if number else ""),
                time=read_time(logged.time) if logged.time else None,
                session=name,
                event=logged.key,
                branch=turns.sanitize(logged.branch, LONGEST_NAME) or None,
                worktree=worktree,
                unattended=run.is_unattended,
            )
            for number, (role, text) in enumerate(lines)
        ]
    # A title sums up what was said, and so may tell what was left out.
    if file.records and not (file.remarks or run.private):
        file.records[0] = file.records[0]._replace(
            title=turns.sanitize(session.title or "", LONGEST_NAME) or None
        )


def captured_in(root: Path, paths: Sequence[Path]) -> list[Captured]:
    """Return the turns of a session's files in order, with the places of the deleted ones."""
    captured = []
    for path in sorted(paths, key=lambda path: (len(path.name), path.name)):
        file = OpenFile.read(root, path)
        entries = {entry.entry_id: entry for entry in entries_in(file.path, file.data)}
        for entry_id in file.turns:
            entry = entries.get(entry_id)
            if entry is None:
                captured.append(Captured(entry_id, path, None, None))
            elif entry.external_id is None:  # else it was imported into this file, and is known by its id
                captured.append(Captured(entry_id, path, entry.body, entry.created_at))
    return captured


def align(
    session: str, records: Sequence[Record], captured: Sequence[Captured]
) -> tuple[dict[int, Captured], set[int]]:
    """Return the captured turn for each position in `records` that has one, and the doubtful positions.

    A doubtful record may be a captured turn that was deleted or edited here, and so must not be imported.
    """
    by_id = {turn.entry_id: turn for turn in captured}
    pairs: dict[int, Captured] = {}
    tags = []
    for at, record in enumerate(records):
        bodies = _as_captured(record.text)
        tags.append({text_tag(session, body) for body in bodies})
        ids = (
            make(session, record.event, body)
            for body in bodies
            for make in (turns.captured_id, turns.turn_id)
        )
        if turn := next(filter(None, map(by_id.get, ids)), None):
            pairs[at] = turn
    # A transcript may lack event ids, so pair the rest by text. Hooks mostly miss the start, so go backward.
    paired = {turn.entry_id for turn in pairs.values()}
    texts = [_comparable(record.text) for record in records]
    for turn in (turn for turn in captured[::-1] if turn.entry_id not in paired):
        tag, text = turn.entry_id[-len(text_tag("", "")) :], _comparable(turn.body or "")
        same = [
            at
            for at in range(len(records))
            if at not in pairs and (tag in tags[at] or _is_same(text, texts[at]))
        ]
        if same:
            pairs[(_near(turn, records, same) or same)[-1]] = turn
    return pairs, _doubtful(session, records, captured, pairs)


def _worktree(folder: str) -> tuple[str, str | None]:
    """Return the top of a folder's worktree and its name. Claude Code removes the worktrees that it made."""
    main, is_claudes, inner = folder.replace("\\", "/").partition(_CLAUDE_WORKTREES)
    if is_claudes and not os.path.isdir(folder):
        name = inner.partition("/")[0]
        return folder[: len(main + is_claudes + name)], name
    return top_of(folder), worktree_of(folder).name


def _remarks(said: str, lines: list[turns.Utterance]) -> Iterator[tuple[str, str]]:
    kept = "".join(text for _, text in lines)
    if remark := remark_on_private(said):
        yield SKIPPED, remark
    if kept.count(MASK) > said.count(MASK):
        yield MASKED, remark_on_credentials(said)
    for role, text in lines:
        if role == USER and CUT in text and CUT not in said:
            yield SKIPPED, f"the middle of this prompt, which is over {LIMITS[USER]:,} characters"


def _as_captured(body: str) -> list[str]:
    """Return the ways a hook may have stored a turn. It can take a program's prompt for the user's."""
    role, text = role_and_text(body)
    return [body, f"{USER}: {text}"] if role == AUTOMATED else [body]


def _comparable(body: str) -> str:
    """Return a turn without the differences between a hook's and a transcript's version of it."""
    role, text = role_and_text(body)
    if role in (USER, AUTOMATED):
        return f"{USER}: " + "\n".join(part for _, part in split_by_sender(text))
    if role == FAILED:
        return body.partition("\n")[0]  # a transcript may have more or less of the output
    return f"{EDIT}: {sorted(text.splitlines())}" if role == EDIT else body


def _is_same(captured: str, said: str) -> bool:
    """Compare two turns, allowing that a lower limit on length cut out the middle of the captured one."""
    start, is_cut, end = captured.partition(CUT)
    if captured == said or (is_cut and said.startswith(start[:1000]) and said.endswith(end[-500:])):
        return True
    # Gemini CLI gives a hook all that the model said in a turn, of which the answer is the end.
    role, answer = role_and_text(said)
    return role == ASSISTANT and captured.startswith(role) and captured.endswith(f"\n{answer}")


def _near(turn: Captured, records: Sequence[Record], places: Sequence[int]) -> list[int]:
    """Return those of the records that were said at about the turn's time, the nearest last."""
    gaps = {at: abs(time - turn.time) for at in places if (time := records[at].time) and turn.time}
    return sorted((at for at in gaps if gaps[at] <= _SAME_MOMENT), key=lambda at: -gaps[at])


def _doubtful(
    session: str, records: Sequence[Record], captured: Sequence[Captured], pairs: dict[int, Captured]
) -> set[int]:
    """Return the unpaired records that lie where an unpaired, changed or deleted, captured turn does."""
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
                if at not in pairs and _comparable(records[at].text).startswith(role.replace(AUTOMATED, USER))
            ]
            doubtful.update(_near(turn, records, between) or between)
    return doubtful
