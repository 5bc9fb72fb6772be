"""Choosing the handoff that says where the work stands in each worktree, from the recent timeline.

A session that only talked (no edit, failed command or plan) is shown beside real work, never instead.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.index.view import View
from uams_hybrid.sessions import caller, handoffs
from uams_hybrid.sessions.capture import rank
from uams_hybrid.sessions.handoffs import Handoff, HandoffResult
from uams_hybrid.sessions.reconstruction import Activity
from uams_hybrid.sessions.timeline import Work, recent_work
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName

# The tags of a handoff that a sync built, for what its text does not tell.
TALK, UNFINISHED = "talk", "unfinished"

_MAX_OTHERS = 3
_STILL_OPEN = timedelta(days=30)  # before the latest work
_SAME_DAY = timedelta(days=1)
_TRUNKS = (None, "main", "master", "trunk", "develop")


class CurrentWork(NamedTuple):
    shown: list[Handoff]  # the last and, if its session only talked, the last of real work too
    last: Handoff | None
    others: list[Handoff]  # unfinished, in other worktrees or on other branches


class Summary(NamedTuple):
    """A piece of work with its handoff, written or built."""

    handoff: Handoff
    work: Work
    is_talk: bool
    is_unfinished: bool
    continues: Summary | None = None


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
    newest = summaries[-1].handoff.created_at if summaries else now
    others = [
        one.handoff
        for one in reversed(summaries)
        if one not in shown and one.is_unfinished and newest - one.handoff.created_at <= _STILL_OPEN
    ]
    return CurrentWork([one.handoff for one in shown], last.handoff if last else None, others[:_MAX_OTHERS])


def latest_summaries(works: Iterable[Work]) -> list[Summary]:
    """Return the last work of each worktree and branch, and the last talk after it; the oldest first."""
    summaries: list[Summary] = []
    for work in works:
        if new := _summarize_handoff(work) if work.is_handoff else _summarize_session(work, summaries):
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
    if on_branch and here.branch in _TRUNKS:
        # Later work on another branch has mostly been merged, and is then where the trunk stands.
        own, last = on_branch[-1], ours[-1]
        is_recent = last.handoff.created_at - own.handoff.created_at <= _SAME_DAY
        on_branch = on_branch if is_recent and (own.is_unfinished or last.is_unfinished) else []
    return next(reversed(on_branch or ours or summaries), None)


def _is_here(summary: Summary, here: Worktree) -> bool:
    """Tell work of this worktree or of this feature branch, which may be in any worktree elsewhere."""
    where = summary.work.where
    return where.name == here.name or (where.branch == here.branch and here.branch not in _TRUNKS)


def _summarize_handoff(work: Work) -> Summary:
    handoff, tags = handoffs.parse(work.entries[0]), work.entries[0].tags
    has_more_to_do = bool(handoff.next_steps or handoff.open_questions or not handoff.done)
    return Summary(handoff, work, TALK in tags, UNFINISHED in tags if handoff.built else has_more_to_do)


def _summarize_session(work: Work, before: Sequence[Summary]) -> Summary | None:
    """Build a session's handoff, or return None if it did and asked nothing since the last written one."""
    earlier = _nearest([one for one in before if not one.is_talk], work.where) or _nearest(before, work.where)
    turns, wrote_earlier = work.entries, False
    is_written_here = earlier and not earlier.handoff.built and _is_here(earlier, work.where)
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
    if continues:
        handoff = activity.handoff_after(continues.handoff)
    else:
        handoff = (activity if wrote_earlier or turns is work.entries else Activity(work.entries)).handoff()
    handoff = replace(handoff, worktree=work.where.name, branch=work.where.branch)
    return Summary(handoff, work, not activity.has_work, activity.is_unfinished(handoff), continues)
