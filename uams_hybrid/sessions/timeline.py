"""Loading the recent handoffs and sessions of each worktree, in the order in which they happened."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.view import View
from uams_hybrid.sessions.capture import parse_ranks, rank
from uams_hybrid.sessions.pasted import gives_a_role
from uams_hybrid.sessions.turns import AUTOMATED, USER, WORK_ROLES, role_and_text, split_by_sender
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

# The most sessions (or handoffs) and the most turns that are loaded of this worktree, and of any other.
_QUOTA_HERE, _QUOTA_ELSEWHERE = (8, 1500), (3, 400)
_MAX_WORKTREES = 8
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


class _Candidate(NamedTuple):
    """A handoff, or a session's file as its last turn describes it, before either is loaded."""

    rank: int
    created: float
    key: int  # the handoff's row, or the file's number
    session: str | None
    where: Worktree
    source: str | None


def recent_work(
    view: View,
    place: Place,
    now: datetime,
    here: Worktree | None,
    *,
    captured: bool,
    person: str | None = None,
) -> list[Work]:
    """Return handoffs and, if `captured`, sessions, oldest first. With no `here`, each worktree is here."""
    sessions: dict[str | None, list[_Candidate]] = defaultdict(list)
    for file in (
        _latest_first(queries.last_turns(view.catalog, place.partition_key, person)) if captured else ()
    ):
        sessions[file.session].append(file)
    # A handoff that a sync built of a session replaces that session, unless its turns here are as recent.
    handoffs = [
        one
        for one in _latest_first(queries.handoffs(view.catalog, place.partition_key))
        if one.source != CAPTURED or all(file.created < one.created for file in sessions.get(one.session, ()))
    ]
    replaced = {one.session for one in handoffs if one.source == CAPTURED}
    files = [group for session, group in sessions.items() if session not in replaced]
    written, _ = _load(view, [[one] for one in handoffs], now, here, are_files=False)
    by_people, by_programs = _load(view, files, now, here, are_files=True)
    # A program's session is better than nothing here, but on another machine it would displace real work.
    return _in_order(written + by_people or (by_programs if here else []), now)


def _latest_first(rows: Iterable[list[Any]]) -> list[_Candidate]:
    candidates = (
        _Candidate(
            rank(datetime.fromisoformat(time), follows), created, key, session, Worktree(*where), source
        )
        for key, created, source, time, follows, session, *where in rows
    )
    return sorted(candidates, key=lambda one: (one.rank, one.created, one.key), reverse=True)


def _load(
    view: View, groups: list[list[_Candidate]], now: datetime, here: Worktree | None, *, are_files: bool
) -> tuple[list[Work], list[Work]]:
    """Load handoffs, or sessions by their files. Return the work of people, and the latest of a program.

    Each worktree has its own quota, as has the current branch, so a busy one pushes out no other's work.
    """
    by_people: list[Work] = []
    by_programs: list[Work] = []
    loaded: Counter[object] = Counter()
    turns: Counter[object] = Counter()
    for group in groups:
        where = group[0].where
        is_here = here is None or where.name == here.name
        bucket = where if here and here.branch and where.branch == here.branch else where.name
        max_loaded, max_turns = _QUOTA_HERE if is_here or bucket == where else _QUOTA_ELSEWHERE
        is_one_too_many = bucket not in loaded and len(loaded) >= _MAX_WORKTREES and not (here and is_here)
        if loaded[bucket] >= max_loaded or turns[bucket] >= max_turns or is_one_too_many:
            continue
        keys = [one.key for one in reversed(group)]
        rows = queries.turn_rows(view.catalog, keys)[turns[bucket] - max_turns :] if are_files else keys
        entries = [entry for entry in view.entries(rows).values() if entry.is_current(now)]
        if not entries:
            continue
        works = list(_split_by_worktree(entries)) if are_files else [Work(entries, where)]
        if _is_run_by_program(entries):
            by_programs = by_programs or works
            continue
        loaded[bucket] += 1
        turns[bucket] += len(entries)
        by_people += works
    return by_people, by_programs


def _is_run_by_program(turns: list[Entry]) -> bool:
    """Tell a session that only other agents prompted, or a script that is not marked as unattended."""
    said = (role_and_text(turn.body) for turn in turns)
    prompts = [(role, text) for role, text in said if role in (USER, AUTOMATED)]
    if len(prompts) == 1 and gives_a_role(prompts[0][1]) and not any(turn.branch for turn in turns):
        return True
    is_persons = (role == USER and USER in dict(split_by_sender(text)) for role, text in prompts)
    return bool(prompts) and not any(is_persons)


def _split_by_worktree(turns: list[Entry]) -> Iterator[Work]:
    """Put each prompt where its work was done, since agents make a worktree after they are asked."""
    exchanges: list[list[Entry]] = [[]]
    for turn in turns:
        if role_and_text(turn.body)[0] == USER and exchanges[-1]:
            exchanges.append([])
        exchanges[-1].append(turn)
    parts: dict[str | None, list[Entry]] = defaultdict(list)
    for exchange in exchanges:
        parts[_last_worked(exchange).worktree] += exchange
    return (Work(part, Worktree(name, _last_worked(part).branch)) for name, part in parts.items())


def _last_worked(turns: list[Entry]) -> Entry:
    """Return the last turn that shows work, or else the last of all."""
    return next((turn for turn in reversed(turns) if role_and_text(turn.body)[0] in WORK_ROLES), turns[-1])


def _in_order(works: list[Work], now: datetime) -> list[Work]:
    """Order by rank, but move a handoff from a plainly fast clock before the work that it never saw."""
    ordered: list[Work] = []
    for work in sorted(works, key=lambda work: (work.rank, work.entries[-1].created_at, work.is_handoff)):
        at, entry = len(ordered), work.entries[-1]
        if work.is_handoff and (skew := _clock_skew(entry, now)) > _CLOCK_SLACK:
            # Such a clock cannot order what happened within its own error of the handoff's arrival.
            while at and ordered[at - 1].rank not in parse_ranks(entry.follows):
                other = ordered[at - 1].entries[-1]
                if _clock_skew(other, now) > _CLOCK_SLACK or entry.created_at - other.created_at > 2 * skew:
                    break
                at -= 1
        ordered.insert(at, work)
    return ordered


def _clock_skew(entry: Entry, now: datetime) -> timedelta:
    """Return by how much an entry is dated later than its file came to this machine."""
    with suppress(OSError, ValueError, OverflowError):
        now = min(now, datetime.fromtimestamp(os.stat(entry.path).st_mtime, UTC))
    return entry.created_at - now
