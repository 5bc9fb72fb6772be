"""`pause` and `resume`, and keeping what was said during a pause out of an import."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from uams_hybrid.context import Context
from uams_hybrid.errors import ForbiddenError, InvalidInputError, NotFoundError, StorageError
from uams_hybrid.messages import command, option
from uams_hybrid.privacy import pauses
from uams_hybrid.result import Result
from uams_hybrid.sessions.lookup import find_session
from uams_hybrid.sessions.steps import LoggedStep
from uams_hybrid.sessions.turns import USER, split_by_sender
from uams_hybrid.store import trash
from uams_hybrid.times import local, read_time
from uams_hybrid.vocabulary import CURRENT_SESSION

_SAME_MOMENT = 60  # seconds between a prompt in a transcript and the pause that it began


class Pause(Result):
    session: str | None  # None for every session on this machine
    since: datetime
    until: datetime | None


class PauseResult(Result):
    outcome: str  # "paused", "resumed", or "unchanged" if there was nothing to resume
    pauses: tuple[Pause, ...]  # those that hold now
    warnings: tuple[str, ...] = ()


def pause(context: Context | None, session: str | None, duration: str | None) -> PauseResult:
    """Without a `context`, as beside a server, a session is taken as it is named."""
    seconds = None if duration is None else pauses.require_seconds(duration)
    meant, warnings = _session_named(context, session)
    pauses.begin(meant, seconds, time.time())
    if meant == CURRENT_SESSION:
        warnings = (
            "until a hook sees this call, it holds for all sessions; the user types `uams resume` to end it",
        )
    return PauseResult("paused", _holding(), warnings)


def resume(context: Context | None, session: str | None) -> PauseResult:
    """End a session's pause. With none named, end that of all or, if there is none, those of sessions."""
    meant, now, before = _session_named(context, session)[0], time.time(), _holding()
    if meant:
        pauses.end(lambda one: not one.is_for_all and (one.concerns(meant) or one.session == session), now)
    else:
        has_wide = any(one.session is None for one in before)
        pauses.end(lambda one: one.is_for_all or not has_wide, now)
    after = _holding()
    return PauseResult("unchanged" if after == before else "resumed", after)


def notices() -> list[str]:
    """Return a sentence on each pause that holds, for `status` and `doctor`."""
    try:
        holding = _holding()
    except StorageError as error:
        return [error.message]
    return [
        (f"the session {one.session} is" if one.session else "all sessions are")
        + f" paused since {local(one.since):%Y-%m-%d %H:%M}"
        + (f", until {local(one.until):%Y-%m-%d %H:%M}; " if one.until else "; ")
        + command("resume")
        + (" with " + option("session") if one.session else "")
        + " ends that"
        for one in holding
    ]


def outside_pauses(
    steps: Iterable[LoggedStep], session: str, root: Path | None, on_skip: Callable[[int, str], None]
) -> Iterator[LoggedStep]:
    """Yield a transcript's steps, but for those from a pause or from before the session was erased.

    A typed `uams pause` counts by itself, since the transcript may be a fork's or another machine's.
    """
    known = pauses.read()
    erased_at = trash.session_erased_at(root, session) if root else None
    typed_until, is_muted = -math.inf, False
    for logged in steps:
        moment = read_time(logged.time) if logged.time else None
        at = moment.timestamp() if moment else None
        if typed := _command_of(logged):
            is_muted = typed.action == pauses.PAUSE
            typed_until = _end_of(typed, at, known) if is_muted else -math.inf
            continue
        is_paused = (at or 0) < typed_until or any(one.covers(session, at) for one in known)
        # The answer to a prompt from a pause repeats it, even if the pause is over by then.
        is_muted = is_paused or (is_muted and not logged.step.prompt)
        if erased_at and (moment is None or moment <= erased_at):
            on_skip(logged.line, "its session was erased")
        elif is_muted:
            on_skip(logged.line, "it was said during a pause")
        else:
            yield logged


def _command_of(logged: LoggedStep) -> pauses.Command | None:
    step = logged.step
    if not step.prompt or step.is_from_agent or step.is_unattended:
        return None
    return pauses.command_in(dict(split_by_sender(step.prompt)).get(USER, ""))


def _end_of(typed: pauses.Command, at: float | None, known: list[pauses.Pause]) -> float:
    if at is None:
        return math.inf
    # It may have been ended in a terminal, of which the transcript knows nothing.
    ends = [one.end or math.inf for one in known if not one.is_for_all and abs(one.start - at) < _SAME_MOMENT]
    return max(ends, default=at + (typed.seconds or math.inf))


def _session_named(context: Context | None, name: str | None) -> tuple[str | None, tuple[str, ...]]:
    if context and context.grant:
        raise ForbiddenError("a pause belongs to your own machine; run `uams pause` there")
    if name is None or name == CURRENT_SESSION:
        return name, ()
    if not (wanted := name.strip()):
        raise InvalidInputError("the session is blank; " + command("sessions") + " lists their ids")
    own = wanted.rpartition("@")[0] or wanted  # a server adds its user, of whom a hook knows nothing
    if context is None:
        return own, ()
    with suppress(NotFoundError):
        return context.read(lambda view: find_session(view, wanted)).session_id, ()
    return own, ("this root has no session with that id, so check that it is the client's own",)


def _holding() -> tuple[Pause, ...]:
    now = time.time()
    return tuple(
        Pause(
            None if one.is_for_all else one.session,
            datetime.fromtimestamp(one.start, UTC),
            datetime.fromtimestamp(one.end, UTC) if one.end else None,
        )
        for one in pauses.read()
        if one.is_on(now)
    )
