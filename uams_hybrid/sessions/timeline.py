"""The recent work of a place, in the order in which it happened: handoffs, and the turns of sessions."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.sessions.capture import rank, ranks_in
from uams_hybrid.sessions.pasted import gives_a_role
from uams_hybrid.sessions.prompts import prompt_lines
from uams_hybrid.sessions.turns import AUTOMATED, EDIT, FAILED, PLAN, USER, role_and_text
from uams_hybrid.store.places import Place
from uams_hybrid.store.worktrees import Worktree
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

# The turns from hooks and transcripts. Imported JSON Lines are confirmed, and a file by hand has no source.
SAID = f"position IS NOT NULL AND confidence = 'tentative' AND source IS NOT NULL AND type != '{HANDOFF}'"

# How many sessions, or handoffs, and how many turns are read of this worktree and of any other.
_READ_HERE, _READ_ELSEWHERE = (8, 1500), (3, 400)
_MOST_WORKTREES = 8
_CLOCK_SLACK = timedelta(minutes=10)


class Work(NamedTuple):
    """A handoff, or what one session did in one worktree."""

    entries: list[Entry]
    where: Worktree

    @property
    def is_handoff(self) -> bool:
        return self.entries[0].memory_type == HANDOFF

    @property
    def rank(self) -> int:
        return max(rank(entry.created_at, entry.follows) for entry in self.entries)


class _End(NamedTuple):
    """The last turn of a file, or a handoff."""

    rank: int
    created: float
    key: int  # of that file, or the handoff's row
    session: str | None
    where: Worktree
    source: str | None


def recent_work(
    view: View, place: Place, now: datetime, here: Worktree | None, *, captured: bool
) -> list[Work]:
    """Return the oldest first. With no `here`, each worktree is read as far back as that one would be."""
    sessions: dict[str | None, list[_End]] = defaultdict(list)
    for end in _ends(view, place, "file, max(position)", f"{SAID} GROUP BY file") if captured else ():
        sessions[end.session].append(end)
    handoffs = [
        [end]
        for end in _ends(view, place, "row, 0", f"type = '{HANDOFF}' AND injectable")
        # What a sync wrote of a session stands in for it only where its turns are missing.
        if end.source != CAPTURED or all(own.created < end.created for own in sessions.get(end.session, ()))
    ]
    for (end,) in handoffs:
        if end.source == CAPTURED:
            sessions.pop(end.session, None)
    written, _ = _read(view, handoffs, now, here, are_files=False)
    asked, unasked = _read(view, list(sessions.values()), now, here, are_files=True)
    # What nobody asked for is better than nothing here, but on another machine it would displace real work.
    return _in_order(written + asked or (unasked if here else []), now)


def _ends(view: View, place: Place, columns: str, condition: str) -> list[_End]:
    """Return the latest first."""
    rows = view.catalog.query(
        f"WITH ends (key, position, row, created, source) AS (SELECT {columns}, row, created, source "
        f"FROM memories WHERE shelf = ? AND {condition}) SELECT key, created, source, "
        "json_extract(record, '$.created_at', '$.follows', '$.session', '$.worktree', '$.branch') "
        "FROM ends JOIN records USING (row)",
        place.shelf,
    )
    ends = []
    for key, created, source, fields in rows:
        time, follows, session, *where = json.loads(fields)
        ends.append(
            _End(rank(datetime.fromisoformat(time), follows), created, key, session, Worktree(*where), source)
        )
    return sorted(ends, key=lambda end: end[:3], reverse=True)


def _read(
    view: View, groups: list[list[_End]], now: datetime, here: Worktree | None, *, are_files: bool
) -> tuple[list[Work], list[Work]]:
    """Return the work that people asked for, and the latest that nobody did.

    Each worktree has its own share, so that much work in one does not push out another's.
    """
    found: list[Work] = []
    spare: list[Work] = []
    taken: Counter[object] = Counter()
    turns: Counter[object] = Counter()
    for ends in groups:
        where = ends[0].where
        is_here = here is None or where.name == here.name
        share = where if here and here.branch and where.branch == here.branch else where.name
        most, most_turns = _READ_HERE if is_here or share == where else _READ_ELSEWHERE
        is_one_more = share not in taken and len(taken) >= _MOST_WORKTREES and not (here and is_here)
        if taken[share] >= most or turns[share] >= most_turns or is_one_more:
            continue
        keys = [end.key for end in ends]
        rows = _rows_in(view, keys, most_turns - turns[share]) if are_files else keys
        entries = [entry for entry in view.entries(rows).values() if entry.is_current(now)]
        if not entries:
            continue
        works = list(_by_worktree(entries)) if are_files else [Work(entries, where)]
        if _is_nobodys(entries):
            spare = spare or works
            continue
        taken[share] += 1
        turns[share] += len(entries)
        found += works
    return found, spare


def _rows_in(view: View, files: list[int], limit: int) -> list[int]:
    """Return the last turns of a session's files, which are given the latest first, in the order spoken."""
    rows = view.catalog.query(
        f"SELECT file, position, row FROM memories JOIN records USING (row) WHERE file {IN_LIST} "
        f"AND {SAID} AND injectable AND NOT instr(record, ?)",
        json.dumps(files),
        '"unattended":true',
    )
    return [row for *_, row in sorted(rows, key=lambda row: (-files.index(row[0]), row[1]))][-limit:]


def _is_nobodys(turns: list[Entry]) -> bool:
    """Tell a session that only other agents prompted, or a script that its turns do not mark as one."""
    said = (role_and_text(turn.body) for turn in turns)
    prompts = [(role, text) for role, text in said if role in (USER, AUTOMATED)]
    if len(prompts) == 1 and gives_a_role(prompts[0][1]) and not any(turn.branch for turn in turns):
        return True
    return bool(prompts) and not any(
        role == USER and USER in dict(prompt_lines(text)) for role, text in prompts
    )


def _by_worktree(turns: list[Entry]) -> Iterator[Work]:
    """A prompt belongs where its work was done, since agents make a worktree after they are asked."""
    exchanges: list[list[Entry]] = [[]]
    for turn in turns:
        if role_and_text(turn.body)[0] == USER and exchanges[-1]:
            exchanges.append([])
        exchanges[-1].append(turn)
    parts: dict[str | None, list[Entry]] = defaultdict(list)
    for exchange in exchanges:
        parts[_where(exchange).name] += exchange
    return (Work(part, Worktree(name, _where(part).branch)) for name, part in parts.items())


def _where(turns: list[Entry]) -> Worktree:
    worked = [turn for turn in turns if role_and_text(turn.body)[0] in (EDIT, FAILED, PLAN)]
    return Worktree((worked or turns)[-1].worktree, (worked or turns)[-1].branch)


def _in_order(works: list[Work], now: datetime) -> list[Work]:
    """Order by rank. But a handoff from a plainly fast clock goes before the work that it never saw."""
    ordered: list[Work] = []
    for work in sorted(works, key=lambda work: (work.rank, work.entries[-1].created_at, work.is_handoff)):
        at, entry = len(ordered), work.entries[-1]
        if work.is_handoff and (lead := _lead(entry, now)) > _CLOCK_SLACK:
            # A clock that is wrong by so much says nothing within so much of the handoff's arrival.
            while at and ordered[at - 1].rank not in ranks_in(entry.follows):
                other = ordered[at - 1].entries[-1]
                if _lead(other, now) > _CLOCK_SLACK or entry.created_at - other.created_at > 2 * lead:
                    break
                at -= 1
        ordered.insert(at, work)
    return ordered


def _lead(entry: Entry, now: datetime) -> timedelta:
    """Return by how much an entry is dated later than its file came to this machine."""
    with suppress(OSError, ValueError, OverflowError):
        now = min(now, datetime.fromtimestamp(os.stat(entry.path).st_mtime, UTC))
    return entry.created_at - now
