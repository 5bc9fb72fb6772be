"""A turn among those before and after it, or a saved memory among the turns that it came from."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.listing import entry_or_digest
from uams_hybrid.index.queries import timeline as queries
from uams_hybrid.index.queries.rules import LEARNED_FROM
from uams_hybrid.index.selection import Criteria, default_user, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result
from uams_hybrid.sessions.lookup import all_sessions, find_session
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import GLOBAL, HANDOFF, PROJECT_ACTIVE, PROJECT_ARCHIVE

_SAVED_DURING = 1800  # seconds after an agent's last turn in which what it saves belongs to that session
_ALONE = "no session is known in which this was said or saved, so it has no neighbours"


@dataclass(frozen=True)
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
        if row and centre != row and not _is_learned(entry):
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
    if _is_learned(entry):
        ids = (entry.source or "").removeprefix(LEARNED_FROM).split(", ")
        turns = view.entries([one for name in ids if name for one in view.catalog.rows_with_id(name, 1)])
        return [one for one, turn in turns.items() if turn.session]
    if entry.session and entry.memory_type != HANDOFF:
        return [row]
    return [queries.last_turn_before(view.catalog, row, _SAVED_DURING) or row]


def _is_learned(entry: Entry) -> bool:
    return (entry.source or "").startswith(LEARNED_FROM)
