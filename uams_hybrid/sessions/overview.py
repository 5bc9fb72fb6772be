"""The timeline that a person reads: sessions, handoffs and saved memories by day.

The catalog says what there is and when. Only the page that is shown is loaded and put into words.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries import timeline as queries
from uams_hybrid.index.queries.timeline import SessionFile, Stretch
from uams_hybrid.index.selection import Criteria, Filters
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.sessions import handoffs
from uams_hybrid.sessions.lookup import all_sessions, short_id
from uams_hybrid.sessions.reconstruction import LATEST, Activity
from uams_hybrid.sessions.turns import role_and_text
from uams_hybrid.times import local
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

SESSION = "session"

_SAVED_A_DAY = 5  # so that an import does not push all work off the page
_BREAK = 2 * 3600  # seconds; work that runs past midnight without one belongs to the day on which it began
_GOAL_LENGTH, _OUTCOME_LENGTH = 140, 200  # a Han character counts twice
_ID_LENGTH = 8
_FIRST_TIME, _LAST_TIME = -6e10, 2.5e11  # seconds from 1970
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, kw_only=True)
class TimelineItem(Result):
    """What one session did on one day, or a handoff, or a saved memory."""

    kind: str  # "session", or the memory's type
    short_id: str  # of the session or the memory, as commands take it
    entry_id: str  # for a session, of its first turn here
    session: str | None = None
    day: str
    started_at: datetime
    ended_at: datetime
    project_id: str | None
    project_name: str | None = None  # only in a timeline of all projects
    ai_identity: str | None
    branch: str | None
    goal: str  # of a saved memory, what it says
    outcome: str = ""
    files: tuple[str, ...] = ()  # those that were edited, the latest first
    turns: int = 0
    unfinished: bool = False  # work that no answer followed, or a handoff with next steps
    unattended: bool = False
    more_saved: int = 0  # on a day's last saved memory: how many more of that day are left out


@dataclass(frozen=True)
class Timeline(Result):
    """One page of `total` items, the newest first. It can be iterated."""

    scope: str
    count: int = 0
    total: int = 0
    offset: int = 0
    items: tuple[TimelineItem, ...] = ()
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[TimelineItem]:
        return iter(self.items)


class _Sitting(NamedTuple):
    time: float  # by which it is ordered
    start: float
    end: float
    files: Sequence[SessionFile]


class _Saved(NamedTuple):
    time: float
    row: int
    more: int = 0


def timeline(
    context: Context, filters: Filters, limit: int, offset: int, *, only_sessions: bool = False
) -> Timeline:
    """With `only_sessions`, each session that meets the filters is one item, and is described as a whole."""
    page, criteria, now = Page.checked(limit, offset), context.criteria(filters), context.clock()
    if filters.file is not None:
        from uams_hybrid.sessions.file_history import about_file

        criteria = about_file(context, filters, criteria, with_work=True)
    return context.read(
        lambda view: _page(view, criteria, page, now, only_sessions=only_sessions),
        Timeline(criteria.scope, offset=page.offset),
    )


def _page(view: View, criteria: Criteria, page: Page, now: datetime, *, only_sessions: bool) -> Timeline:
    view.warnings += criteria.warnings
    sessions = all_sessions(view)
    found: list[_Sitting | _Saved] = []
    found += _sittings(sessions, queries.stretches(view.catalog, criteria, now), whole=only_sessions)
    if only_sessions:
        criteria = criteria._replace(conditions=())
    else:
        found += _saved(view, criteria, now, {files[0].session for files in sessions})
    shown = sorted(found, key=lambda one: -one.time)[page.offset : page.offset + page.limit]
    files = {file.file for one in shown if isinstance(one, _Sitting) for file in one.files}
    times = queries.selected_times(view.catalog, criteria, now, files)
    items: list[TimelineItem] = []
    for one in shown:
        if isinstance(one, _Saved):
            items += (_of_saved(entry, one.more) for entry in view.entries([one.row]).values())
            continue
        rows = filter(times.__contains__, queries.rows_in(view.catalog, [file.file for file in one.files]))
        turns = view.entries([row for row in rows if only_sessions or one.start <= times[row] <= one.end])
        items += [_of_session(list(turns.values()), short_id(one.files, sessions))] if turns else []
    names = criteria.project_names
    named = tuple(replace(item, project_name=names.get(item.project_id or "")) for item in items)
    return Timeline(criteria.scope, len(named), len(found), page.offset, named, tuple(view.warnings))


def _sittings(
    sessions: Sequence[Sequence[SessionFile]], stretches: Sequence[Stretch], *, whole: bool
) -> list[_Sitting]:
    """Cut each session where it was taken up again on a later day, unless it is wanted `whole`."""
    numbers = {one.file: number for number, files in enumerate(sessions) for one in files}
    sittings: dict[int, list[_Sitting]] = defaultdict(list)
    for start, end, file in (one for one in stretches if one.file in numbers):
        own = sittings[numbers[file]]
        if own and (whole or start - own[-1].end < _BREAK or _day(start) == _day(own[-1].start)):
            end = max(end, own[-1].end)
            own[-1] = own[-1]._replace(time=end if whole else own[-1].start, end=end)
        else:
            own.append(_Sitting(end if whole else start, start, end, sessions[numbers[file]]))
    return [one for own in sittings.values() for one in own]


def _saved(view: View, criteria: Criteria, now: datetime, sessions: set[str]) -> list[_Saved]:
    """Return the handoffs, but those that a sync built of `sessions`, and each day's newest memories."""
    found = queries.saved(view.catalog, criteria, now)
    built = queries.built_for(view.catalog, [one.row for one in found if one.is_handoff], CAPTURED)
    kept = [_Saved(one.created, one.row) for one in found if one.is_handoff]
    kept = [one for one in kept if built.get(one.row) not in sessions]
    memories = [(_day(one.created), one) for one in found if not one.is_handoff]
    totals, seen = Counter(day for day, _ in memories), Counter[str]()
    for day, one in memories:
        seen[day] += 1
        if seen[day] <= _SAVED_A_DAY:
            more = totals[day] - _SAVED_A_DAY if seen[day] == _SAVED_A_DAY else 0
            kept.append(_Saved(one.created, one.row, more))
    return kept


def _of_session(turns: Sequence[Entry], name: str) -> TimelineItem:
    activity = Activity(turns)
    item = replace(
        _item(turns[0], SESSION, role_and_text(turns[0].body)[1]),
        short_id=name,
        session=turns[0].session,
        ended_at=max(turn.created_at for turn in turns),
        branch=turns[-1].branch,
        turns=len(turns),
        files=tuple(activity.edited_paths()),
        unattended=all(turn.unattended for turn in turns),
    )
    handoff = activity.handoff()
    return replace(
        item,
        goal=_goal(handoff.goal or "") or item.goal,
        outcome=_outcome(activity.outcome(handoff)),
        unfinished=activity.broke_off,
    )


def _of_saved(entry: Entry, more: int) -> TimelineItem:
    item = replace(_item(entry, entry.memory_type, text_of(entry)), more_saved=more)
    if entry.memory_type != HANDOFF:
        return item
    handoff = handoffs.parse(entry)
    return replace(
        item,
        goal=_goal(handoff.goal or "") or entry.title,
        outcome=_outcome(handoff.done),
        unfinished=bool(handoff.next_steps),
    )


def _item(entry: Entry, kind: str, goal: str) -> TimelineItem:
    return TimelineItem(
        kind=kind,
        short_id=entry.entry_id[:_ID_LENGTH],
        entry_id=entry.entry_id,
        day=local(entry.created_at).date().isoformat(),
        started_at=entry.created_at,
        ended_at=entry.created_at,
        project_id=entry.project_id,
        ai_identity=entry.ai_identity,
        branch=entry.branch,
        goal=_cut(goal, _GOAL_LENGTH),
    )


def _goal(goal: str) -> str:
    return LATEST.join(_cut(request, _GOAL_LENGTH) for request in goal.split(LATEST, 1))


def _outcome(parts: Sequence[str]) -> str:
    ended = (
        part + ("" if part[-1] in "。！？" else " " if part[-1] in ".!?" else "; ") for part in parts if part
    )
    return _cut("".join(ended).removesuffix("; "), _OUTCOME_LENGTH)


def _cut(text: str, width: int) -> str:
    line = " ".join(text[: 4 * width].split())
    for at, character in enumerate(line):
        width -= 2 if character >= "\u2e80" else 1
        if width < 0:
            return line[:at].rstrip(" …") + "…"
    return line


def _day(time: float) -> str:
    # A file made by hand may give a time at either end of the calendar.
    return local(_EPOCH + timedelta(seconds=min(max(time, _FIRST_TIME), _LAST_TIME))).date().isoformat()
