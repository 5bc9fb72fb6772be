"""The times in which hooks store nothing and say nothing, for one session or for all on this machine.

They lie beside the user's config, since a cache may be lost. A pause that has ended is kept, because the
client's transcript still holds what was said in it. If the file cannot be read, that is an error, and hooks
then do nothing.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError, StorageError
from uams_hybrid.store import files
from uams_hybrid.store.lock import locked
from uams_hybrid.times import read_time
from uams_hybrid.vocabulary import CURRENT_SESSION

PAUSE, RESUME = "pause", "resume"

_COMMANDS = {
    **dict.fromkeys(("uams pause", "uams 暂停", "暂停记忆"), PAUSE),
    **dict.fromkeys(("uams resume", "uams 恢复", "恢复记忆"), RESUME),
}
_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds", "秒"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes", "分钟"), 60),
    **dict.fromkeys(("h", "hour", "hours", "小时", "个小时"), 3600),
    **dict.fromkeys(("d", "day", "days", "天"), 86400),
}
_LONGEST_COMMAND = 60  # characters
_LONGEST_PAUSE = 3650 * 86400
_SHORTEST_PREFIX = 8
_LOCK_WAIT_SECONDS = 2.0


class Pause(NamedTuple):
    session: str | None  # None for all; so is `CURRENT_SESSION`, until a hook has seen whose it is
    start: float  # in seconds since 1970
    end: float | None

    @property
    def is_for_all(self) -> bool:
        return self.session in (None, CURRENT_SESSION)

    def concerns(self, session: str) -> bool:
        """A person may have given only the start of the id."""
        own = self.session or ""
        return self.is_for_all or session == own or (len(own) >= _SHORTEST_PREFIX and session.startswith(own))

    def is_on(self, now: float) -> bool:
        # Its start is not looked at, so that a clock which was set back cannot lift it.
        return self.end is None or now < self.end

    def covers(self, session: str, time: float | None) -> bool:
        """Tell whether it held when something was said. What has no time may have been said in it."""
        return self.concerns(session) and (time is None or (self.start <= time and self.is_on(time)))


class Command(NamedTuple):
    action: str  # `PAUSE` or `RESUME`
    seconds: float | None = None


def read() -> list[Pause]:
    path = _path()
    try:
        return [
            Pause(session and str(session), float(start), None if end is None else float(end))
            for session, start, end in json.loads(path.read_bytes())["pauses"]
        ]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise StorageError(
            f"{path} cannot be read, so every session counts as paused; mend that file or remove it"
        ) from error


def was_paused(session: str, time: str) -> bool:
    """Tell whether a line of a session's transcript, which has this time, is from a pause."""
    try:
        pauses = read()
    except StorageError:
        return True
    moment = read_time(time) if pauses and time else None
    return any(one.covers(session, moment.timestamp() if moment else None) for one in pauses)


def begin(session: str | None, seconds: float | None, now: float) -> None:
    _change(lambda pauses: [*pauses, Pause(session, now, seconds and now + seconds)])


def end(is_meant: Callable[[Pause], bool], now: float) -> None:
    _change(lambda pauses: [p._replace(end=now) if p.is_on(now) and is_meant(p) else p for p in pauses])


def claim(session: str, seconds: float | None, now: float) -> None:
    """Narrow to `session` the pause that its agent's tool has just begun, or begin it if the tool did not."""

    def narrowed(pauses: list[Pause]) -> list[Pause]:
        # Each call of the tool has a pause of its own, so another session's stays as wide as it was.
        for at, pause in reversed(list(enumerate(pauses))):
            if pause.session == CURRENT_SESSION and pause.is_on(now) and now - pause.start < 60:
                return [*pauses[:at], pause._replace(session=session), *pauses[at + 1 :]]
        return [*pauses, Pause(session, now, seconds and now + seconds)]

    _change(narrowed)


def command_in(typed: str) -> Command | None:
    """Read "uams pause", "uams pause for 2h" or "uams resume", if that is all of the text."""
    if len(typed) > _LONGEST_COMMAND:
        return None
    text = " ".join(typed.lower().split()).strip("`.!。！").removeprefix("/")
    name = next((name for name in _COMMANDS if text.startswith(name)), None)
    if name is None or not (rest := text[len(name) :].strip()):
        return Command(_COMMANDS[name]) if name else None
    length = rest.removeprefix("--").removeprefix("for").lstrip(" =")
    # A length that cannot be read must not cost the pause.
    is_number = length.isalnum() and length[0].isdigit()
    is_length = seconds_in(length) or is_number or rest.startswith(("--for", "for "))
    return Command(PAUSE, seconds_in(length)) if _COMMANDS[name] == PAUSE and is_length else None


def seconds_in(duration: str) -> float | None:
    text = duration.strip().lower()
    unit = text.lstrip("0123456789.")
    try:
        seconds = float(text[: len(text) - len(unit)]) * _UNITS[unit.strip()]
    except (ValueError, KeyError):
        return None
    return seconds if 0 < seconds <= _LONGEST_PAUSE else None


def require_seconds(duration: str) -> float:
    if (seconds := seconds_in(duration)) is None:
        raise InvalidInputError("nothing was paused; say for how long, such as 30m, 2h or 1d")
    return seconds


def _change(changed: Callable[[list[Pause]], list[Pause]]) -> None:
    with locked(_path().with_suffix(".lock"), _LOCK_WAIT_SECONDS):
        if (new := changed(old := read())) != old:
            files.write_file(_path(), json.dumps({"pauses": new}).encode())


def _path() -> Path:
    return config.user_config_path().with_name("pauses.json")
