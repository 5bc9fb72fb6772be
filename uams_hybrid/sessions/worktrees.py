"""Where the work stands in each worktree, by its handoffs and its sessions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from uams_hybrid.index.view import View
from uams_hybrid.sessions import handoffs, reconstruction
from uams_hybrid.sessions.capture import rank
from uams_hybrid.sessions.handoffs import Handoff
from uams_hybrid.sessions.timeline import Work, recent_work
from uams_hybrid.store.places import Place
from uams_hybrid.store.worktrees import Worktree

# The tags of a handoff that a sync wrote, for what its text does not tell.
TALK, UNFINISHED = "talk", "unfinished"

_MOST_OTHERS = 3
_STILL_OPEN = timedelta(days=30)  # before the latest work
_SAME_DAY = timedelta(days=1)
_TRUNKS = (None, "main", "master", "trunk", "develop")


class Told(NamedTuple):
    handoff: Handoff
    work: Work  # that it comes from
    is_talk: bool  # no file was edited, no command failed and no plan was made
    is_unfinished: bool
    goes_on_from: Told | None = None


class Standing(NamedTuple):
    shown: list[Handoff]  # the last and, if its session only talked, the last of real work too
    last: Handoff | None
    others: list[Handoff]  # unfinished, in other worktrees or on other branches


def standing(view: View, place: Place, now: datetime, here: Worktree, *, captured: bool = True) -> Standing:
    told = latest(recent_work(view, place, now, here, captured=captured))
    work = _nearest([one for one in told if not one.is_talk], here)
    talks = [one for one in told if one.is_talk and (work is None or one.work.where.name == here.name)]
    talk = _nearest(talks, here)
    is_from_elsewhere = work is None or not _is_here(work, here)
    last = (talk or work) if is_from_elsewhere else work
    shown = [one for one in (talk, work) if one]
    since = told[-1].handoff.created_at if told else now
    others = [
        one.handoff
        for one in told[::-1]
        if one not in shown and one.is_unfinished and since - one.handoff.created_at <= _STILL_OPEN
    ]
    return Standing([one.handoff for one in shown], last.handoff if last else None, others[:_MOST_OTHERS])


def latest(works: Iterable[Work]) -> list[Told]:
    """Return the last work of each worktree and branch, and the last talk after it; the oldest first."""
    told: list[Told] = []
    for work in works:
        if new := _of_handoff(work) if work.is_handoff else _of_session(work, told):
            told = [*(old for old in told if not _replaces(new, old)), new]
    return told


def _replaces(new: Told, old: Told) -> bool:
    if not _is_here(old, new.work.where):
        return False
    branches = {old.work.where.branch, new.work.where.branch}
    is_same_line = len(branches) == 1 or None in branches or new.goes_on_from is old
    return old.is_talk or (is_same_line and not new.is_talk)


def _nearest(told: Sequence[Told], here: Worktree) -> Told | None:
    """Return the latest on this branch or else in this worktree, and failing both the latest of all."""
    ours = [one for one in told if _is_here(one, here)]
    on_branch = [one for one in ours if here.branch and one.work.where.branch == here.branch]
    if on_branch and here.branch in _TRUNKS:
        # Later work on another branch has mostly been merged, and is then where the trunk stands.
        own, last = on_branch[-1], ours[-1]
        is_recent = last.handoff.created_at - own.handoff.created_at <= _SAME_DAY
        on_branch = on_branch if is_recent and (own.is_unfinished or last.is_unfinished) else []
    return next(reversed(on_branch or ours or told), None)


def _is_here(told: Told, here: Worktree) -> bool:
    """Another machine may have the same branch in a worktree of another name."""
    where = told.work.where
    return where.name == here.name or (where.branch == here.branch and here.branch not in _TRUNKS)


def _of_handoff(work: Work) -> Told:
    handoff, tags = handoffs.parsed(work.entries[0]), work.entries[0].tags
    has_rest = bool(handoff.next_steps or handoff.open_questions or not handoff.done)
    return Told(handoff, work, TALK in tags, UNFINISHED in tags if handoff.built else has_rest)


def _of_session(work: Work, before: Sequence[Told]) -> Told | None:
    earlier = _nearest([one for one in before if not one.is_talk], work.where) or _nearest(before, work.where)
    turns, is_rest = work.entries, False
    if (
        earlier
        and not earlier.handoff.built
        and _is_here(earlier, work.where)
        and earlier.work.rank < work.rank
    ):
        since = earlier.work.rank
        turns = [turn for turn in turns if rank(turn.created_at, turn.follows) > since]
        # A handoff that an agent writes through the command line may bear the default name.
        is_rest = len(turns) < len(work.entries) and earlier.handoff.ai_identity in (
            turns[0].ai_identity,
            "user",
        )
    said = reconstruction.said_in(turns)
    is_work = reconstruction.has_work(said)
    # An agent that writes a handoff still gives its final answer after that, and is thanked.
    if not (is_work or reconstruction.requests(said)):
        return None
    taken_up = earlier if is_work and (is_rest or reconstruction.goes_on_reconstruction(said)) else None
    if taken_up:
        handoff = reconstruction.continued(taken_up.handoff, turns)
    else:
        handoff = reconstruction.handoff_of(turns if is_rest else work.entries)
    handoff = replace(handoff, worktree=work.where.name, branch=work.where.branch)
    return Told(
        handoff, work, not is_work, reconstruction.is_unfinished_reconstruction(said, handoff), taken_up
    )
