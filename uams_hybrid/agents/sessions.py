"""The captured sessions of a place, and which of them tell where the work stands."""

from __future__ import annotations

from datetime import datetime
from itertools import islice

from uams_hybrid.agents import handoffs, reconstruction
from uams_hybrid.agents.handoffs import Handoff
from uams_hybrid.entry import Entry
from uams_hybrid.index.view import View
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CAPTURED

_TURNS_READ = 1500
_SESSIONS_READ = 8


def standing(view: View, place: Place, now: datetime, *, captured: bool = True) -> list[Handoff]:
    """Return the last handoff and, if its session only talked, the last one of real work too."""
    entry = handoffs.last_written(view, place, now)
    written = work = handoffs.parsed(entry) if entry else None
    talk = None
    for whole in _recent_sessions(view, place, now) if captured else ():
        turns = [turn for turn in whole if written is None or turn.created_at > written.created_at]
        said = reconstruction.said_in(turns)
        is_work = reconstruction.has_work(said)
        # An agent that writes a handoff still gives its final answer after that, and is thanked.
        if not (is_work or reconstruction.requests(said)):
            continue
        is_rest = len(turns) < len(whole)
        # A handoff that an agent writes through the command line may bear the default name.
        if is_rest and written and written.ai_identity not in (whole[0].ai_identity, "user"):
            turns, is_rest = whole, False
        if is_work:
            taken_up = (work or talk) if reconstruction.goes_on(said) else None
            earlier = written if is_rest else taken_up
            work = reconstruction.continued(earlier, turns) if earlier else reconstruction.handoff_of(turns)
        talk = None if is_work else reconstruction.handoff_of(turns)
    return [handoff for handoff in (talk, work) if handoff]


def _recent_sessions(view: View, place: Place, now: datetime) -> list[list[Entry]]:
    """Return the latest sessions in the order in which they ended, each with its turns in order."""
    rows = view.catalog.column(
        "SELECT row FROM memories WHERE shelf = ? AND source = ? AND position IS NOT NULL "
        "ORDER BY created DESC, position DESC LIMIT ?",
        place.shelf,
        CAPTURED,
        _TURNS_READ,
    )
    sessions: dict[str | None, list[Entry]] = {}
    for turn in view.entries(rows).values():
        if turn.is_current(now):
            sessions.setdefault(turn.session, []).append(turn)
    return [turns[::-1] for turns in islice(sessions.values(), _SESSIONS_READ)][::-1]
