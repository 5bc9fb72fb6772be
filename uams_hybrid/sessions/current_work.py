"""Choosing the handoff that says where the work stands in each worktree, from the recent work there.

A session that only talked (no edit, failed command or plan) is shown beside real work, never instead.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.view import View
from uams_hybrid.result import replace
from uams_hybrid.sessions import caller, handoffs
from uams_hybrid.sessions.capture import parse_ranks, rank
from uams_hybrid.sessions.handoffs import Activity, Handoff, HandoffResult
from uams_hybrid.sessions.pasted import gives_a_role
from uams_hybrid.sessions.turns import AUTOMATED, USER, WORK_ROLES, role_and_text, split_by_sender
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

# The tags of a handoff that a sync built, for what its text does not tell.
TALK, UNFINISHED = "talk", "unfinished"

_MAX_OTHERS = 3
_STILL_OPEN = timedelta(days=30)  # before the latest work
_SAME_DAY = timedelta(days=1)
_TRUNKS = (None, "main", "master", "trunk", "develop")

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


class CurrentWork(NamedTuple):
    shown: list[Handoff]  # the last and, if its session only talked, the last of real work too
    last: Handoff | None
    others: list[Handoff]  # unfinished, in other worktrees or on other branches


class Summary:
    """A piece of work with its handoff. Most are replaced by later ones, so that is built only if wanted."""

    def __init__(
        self,
        work: Work,
        activity: Activity | None = None,
        continues: Summary | None = None,
        *,
        whole: bool = False,
    ) -> None:
        """With no `activity`, the work is a written handoff. With `whole`, all of its turns are told."""
        self.work, self.continues = work, continues
        self._activity, self._is_whole = activity, whole
        self.created_at = work.entries[-1].created_at
        self.is_talk = not activity.has_work if activity else TALK in work.entries[0].tags

    @cached_property
    def handoff(self) -> Handoff:
        if self._activity is None:
            return handoffs.parse(self.work.entries[0])
        own, earlier = Activity(self.work.entries) if self._is_whole else self._activity, self.continues
        handoff = own.handoff_after(earlier.handoff) if earlier else own.handoff()
        return replace(handoff, worktree=self.work.where.name, branch=self.work.where.branch)

    @cached_property
    def is_unfinished(self) -> bool:
        if self._activity:
            return self._activity.is_unfinished(self.handoff)
        if (handoff := self.handoff).built:
            return UNFINISHED in self.work.entries[0].tags
        return bool(handoff.next_steps or handoff.open_questions or not handoff.done)


def last_handoff(context: Context, name: ProjectName, here: Worktree, *, is_global: bool) -> HandoffResult:
    place = Place.active(None if is_global else context.scope(None, name, allow_unregistered=True).project_id)
    captured = is_global or bool(place.project_id) or caller.is_home(context, name)
    if not context.exists:
        return HandoffResult("none", None)
    last = context.read(lambda view: current_work(view, place, context.clock(), here, captured=captured).last)
    return HandoffResult("found" if last else "none", last)


def current_work(
    view: View,
    place: Place,
    now: datetime,
    here: Worktree,
    *,
    captured: bool = True,
    person: str | None = None,
) -> CurrentWork:
    summaries = latest_summaries(recent_work(view, place, now, here, captured=captured, person=person))
    work = _nearest([one for one in summaries if not one.is_talk], here)
    talks = [one for one in summaries if one.is_talk and (work is None or one.work.where.name == here.name)]
    talk = _nearest(talks, here)
    last = work if work and _is_here(work, here) else talk or work
    shown = [one for one in (talk, work) if one]
    newest = summaries[-1].created_at if summaries else now
    others = [
        one.handoff
        for one in reversed(summaries)
        if one not in shown and newest - one.created_at <= _STILL_OPEN and one.is_unfinished
    ]
    return CurrentWork([one.handoff for one in shown], last.handoff if last else None, others[:_MAX_OTHERS])


def latest_summaries(works: Iterable[Work]) -> list[Summary]:
    """Return the last work of each worktree and branch, and the last talk after it; the oldest first."""
    summaries: list[Summary] = []
    for work in works:
        if new := Summary(work) if work.is_handoff else _summarize_session(work, summaries):
            summaries = [*(old for old in summaries if not _replaces(new, old)), new]
    return summaries


def _replaces(new: Summary, old: Summary) -> bool:
    branches = {old.work.where.branch, new.work.where.branch}
    is_same_line = len(branches) == 1 or None in branches or new.continues is old
    return _is_here(old, new.work.where) and (old.is_talk or (is_same_line and not new.is_talk))


def _nearest(summaries: Sequence[Summary], here: Worktree) -> Summary | None:
    """Return the latest on this branch or else in this worktree, and failing both the latest of all."""
    ours = [one for one in summaries if _is_here(one, here)]
    on_branch = [one for one in ours if here.branch and one.work.where.branch == here.branch]
    if on_branch and here.branch in _TRUNKS and on_branch[-1] is not ours[-1]:
        # Later work on another branch has mostly been merged, and is then where the trunk stands.
        own, last = on_branch[-1], ours[-1]
        is_recent = last.created_at - own.created_at <= _SAME_DAY
        on_branch = on_branch if is_recent and (own.is_unfinished or last.is_unfinished) else []
    return next(reversed(on_branch or ours or summaries), None)


def _is_here(summary: Summary, here: Worktree) -> bool:
    """Tell work of this worktree or of this feature branch, which may be in any worktree elsewhere."""
    where = summary.work.where
    return where.name == here.name or (where.branch == here.branch and here.branch not in _TRUNKS)


def _summarize_session(work: Work, before: Sequence[Summary]) -> Summary | None:
    """Sum up a session, or return None if it did and asked nothing since the last written one."""
    earlier = _nearest([one for one in before if not one.is_talk], work.where) or _nearest(before, work.where)
    turns, wrote_earlier = work.entries, False
    is_written_here = (
        earlier and earlier.work.is_handoff and not earlier.handoff.built and _is_here(earlier, work.where)
    )
    if earlier and is_written_here and (since := earlier.work.rank) < work.rank:
        turns = [turn for turn in turns if rank(turn.created_at, turn.follows) > since]
        # A handoff that an agent writes through the command line may bear the default name.
        is_same_author = earlier.handoff.ai_identity in (turns[0].ai_identity, "user")
        wrote_earlier = len(turns) < len(work.entries) and is_same_author
    activity = Activity(turns)
    # An agent that writes a handoff still gives its final answer after that, and is thanked.
    if not (activity.has_work or activity.requests):
        return None
    continues = earlier if activity.has_work and (wrote_earlier or activity.resumes_work()) else None
    return Summary(work, activity, continues, whole=not (continues or wrote_earlier or turns is work.entries))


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
