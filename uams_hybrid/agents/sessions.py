"""The captured sessions of a place, and which of them tell where the work stands."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from uams_hybrid.agents import handoffs, reconstruction
from uams_hybrid.agents.handoffs import Handoff
from uams_hybrid.entry import Entry
from uams_hybrid.index.view import View
from uams_hybrid.ingest.turns import EDIT, FAILED, PLAN, USER, role_and_text
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CAPTURED

_TURNS_READ = 1500
_SESSIONS_READ = 8


def recent_sessions(view: View, place: Place) -> list[list[Entry]]:
    """Return the latest sessions, the last one first, each with its turns in order."""
    rows = view.catalog.column(
        "SELECT row FROM memories WHERE shelf = ? AND source = ? AND position IS NOT NULL "
        "ORDER BY created DESC, position DESC LIMIT ?",
        place.shelf,
        CAPTURED,
        _TURNS_READ,
    )
    sessions: dict[str | None, list[Entry]] = {}
    for turn in view.entries(rows).values():
        sessions.setdefault(turn.session, []).append(turn)
    return [turns[::-1] for turns in islice(sessions.values(), _SESSIONS_READ)]


def standing(view: View, place: Place, sessions: list[list[Entry]]) -> list[Handoff]:
    """Return the last handoff and, if its session only talked, the last one of real work too."""
    found: list[Handoff] = []
    for handoff, is_work in _newest_first(handoffs.last_written(view, place), sessions):
        if is_work:
            return [*found, handoff]
        found = found or [handoff]
    return found


def _newest_first(written: Entry | None, sessions: list[list[Entry]]) -> Iterator[tuple[Handoff, bool]]:
    for turns in sessions:
        roles = [(role_and_text(turn.body)[0], turn.created_at) for turn in turns]
        # An agent that writes a handoff still gives its final answer after that.
        activity = [time for role, time in roles if role in (USER, EDIT, FAILED)]
        if activity and (written is None or max(activity) > written.created_at):
            yield reconstruction.handoff_of(turns), any(role in (EDIT, FAILED, PLAN) for role, _ in roles)
    if written:
        yield handoffs.parsed(written), True
