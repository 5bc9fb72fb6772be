"""Looking back: the timeline by day, the turns around a memory, and how active each project is.

The catalog says what there is and when. Only the page that is shown is loaded and put into words.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.listing import Page, entry_or_digest
from uams_hybrid.index.queries import timeline as queries
from uams_hybrid.index.queries.sessions import source_turns
from uams_hybrid.index.queries.timeline import SessionFile, Stretch, saved_and_latest
from uams_hybrid.index.selection import Criteria, Filters, default_user, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result, replace
from uams_hybrid.sessions import handoffs
from uams_hybrid.sessions.handoffs import LATEST, Activity
from uams_hybrid.sessions.lookup import ID_LENGTH, all_sessions, find_session, short_id
from uams_hybrid.sessions.turns import role_and_text
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import local
from uams_hybrid.vocabulary import CAPTURED, GLOBAL, HANDOFF, PROJECT_ACTIVE, PROJECT_ARCHIVE

SESSION = "session"

_SAVED_A_DAY = 5  # so that an import does not push all work off the page
_BREAK = 2 * 3600  # seconds; work that runs past midnight without one belongs to the day on which it began
_GOAL_LENGTH, _OUTCOME_LENGTH = 140, 200  # a Han character counts twice
_FIRST_TIME, _LAST_TIME = -6e10, 2.5e11  # seconds from 1970
_EPOCH = datetime.fromtimestamp(0, UTC)

_SAVED_DURING = 1800  # seconds after an agent's last turn in which what it saves belongs to that session
_ALONE = "no session is known in which this was said or saved, so it has no neighbours"


class TimelineItem(Result, kw_only=True):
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
        short_id=entry.entry_id[:ID_LENGTH],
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


class Neighbours(Result):
    """The entry that was asked for and the turns around it, as they were said. It can be iterated."""

    entry_id: str  # of the one that was asked for
    count: int
    entries: tuple[Entry, ...]
    earlier: int = 0  # turns of the session before the first that is here
    later: int = 0
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)


def neighbours(context: Context, name: str, each_side: int) -> Neighbours:
    """`name` is an entry's id or else a session's, which stands for its first turn."""
    if each_side < 0:
        raise InvalidInputError(option("around") + " must be 0 or more")
    name = clean_text(name).strip()
    now, user = context.clock(), default_user(context.root)
    found = context.read(lambda view: _around(view, _entry(view, name, now), each_side, user, now))
    is_digest = any(entry.covers for entry in found)
    context.note_use("opened", [] if is_digest else [found.entry_id])
    return found


def _entry(view: View, name: str, now: datetime) -> Entry:
    """A session's whole id wins over the start of an entry's, and that over the start of a session's."""
    is_session = not view.has(name) and any(files[0].session == name for files in all_sessions(view))
    try:
        return _first_turn(view, name) if is_session else entry_or_digest(view, name, now)
    except NotFoundError:
        with suppress(NotFoundError):
            return _first_turn(view, name)
        raise


def _first_turn(view: View, session: str) -> Entry:
    for entry in view.entries(find_session(view, session).rows[:1]).values():
        return entry
    raise NotFoundError("that session is being changed; try again")


def _around(view: View, entry: Entry, each_side: int, user: str | None, now: datetime) -> Neighbours:
    catalog = view.catalog
    found = catalog.rows_with_id(entry.entry_id) + catalog.rows_with_id(entry.entry_id, of_sections=True)
    row = next((row for row, one in view.entries(found).items() if one.path == entry.path), None)
    sessions = {one.file: files for files in all_sessions(view) for one in files}
    windows: list[list[int]] = []
    before: list[int] = []
    after: list[int] = []
    for centre, file in queries.files_of(catalog, _centres(view, entry, row) if row else []).items():
        files = sessions.get(file, [])
        projects = dict.fromkeys((one.project for one in files), "")
        layers = (GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE)
        criteria = Criteria(layers, project_names=projects, for_user=entry.user_id or user)
        selection = select(catalog, criteria, now)
        rows = queries.rows_in(catalog, [one.file for one in files] or [file])
        rows = [one for one in rows if one == centre or selection.allows(one)]
        if row and centre != row and not source_turns(entry.source):
            rows.insert(rows.index(centre) + 1, centre := row)
        at = rows.index(centre)
        start, end = max(at - each_side, 0), at + each_side + 1
        windows.append(rows[start:end])
        before += rows[:start]
        after += rows[end:]
    times = {one: at for at, one in enumerate(queries.newest_first(catalog, [one[0] for one in windows]))}
    shown = dict.fromkeys(one for window in sorted(windows, key=lambda w: -times[w[0]]) for one in window)
    entries = list(view.entries(shown).values())
    if row not in shown:
        entries.insert(0, entry)
    if len(entries) == 1 and each_side and not entry.session:
        view.warnings.append(_ALONE)
    earlier = set(before).difference(shown)
    later = set(after).difference(shown, earlier)
    return Neighbours(
        entry.entry_id, len(entries), tuple(entries), len(earlier), len(later), tuple(view.warnings)
    )


def _centres(view: View, entry: Entry, row: int) -> list[int]:
    """Return the turns that a rule was learned from, the one after which a memory was saved, or `row`."""
    if ids := source_turns(entry.source):
        turns = view.entries([one for name in ids if name for one in view.catalog.rows_with_id(name, 1)])
        return [one for one, turn in turns.items() if turn.session]
    if entry.session and entry.memory_type != HANDOFF:
        return [row]
    return [queries.last_turn_before(view.catalog, row, _SAVED_DURING) or row]


class ProjectActivity(Result):
    project_id: str | None  # None for global
    name: str | None
    memories: int  # the current ones, without the turns of sessions
    sessions: int
    active_at: datetime | None
    ai_identity: str | None  # who was active then


class Projects(Result):
    count: int = 0
    projects: tuple[ProjectActivity, ...] = ()  # the last one active first
    warnings: tuple[str, ...] = ()


def projects(view: View, criteria: Criteria, now: datetime) -> Projects:
    sessions = Counter(files[-1].project for files in all_sessions(view))
    counted = saved_and_latest(view.catalog, criteria, now)
    latest = view.entries([row for _, row in counted.values()])
    found = []
    for project in dict.fromkeys([*counted, *criteria.project_names]):
        memories, row = counted.get(project, (0, 0))
        last = latest.get(row)
        found.append(
            ProjectActivity(
                project or None,
                criteria.project_names.get(project),
                memories,
                sessions[project],
                last.created_at if last else None,
                last.ai_identity if last else None,
            )
        )
    return Projects(len(found), tuple(found), tuple(view.warnings))
