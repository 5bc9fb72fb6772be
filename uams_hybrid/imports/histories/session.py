"""A past session as its reader gives it, and what the readers share."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from uams_hybrid.sessions.steps import Call, Fields, LoggedStep, Step, value_at

_FIRST_IN_MILLISECONDS = 1e11  # as seconds, this would be the year 5138


class Session(NamedTuple):
    agent: str
    name: str  # the id that its hooks are given
    steps: Callable[[], Iterable[LoggedStep]]  # not called for a session that is left out
    folder: str | None = None
    is_subagent: bool = False
    is_local: bool = True  # or else it is a chat on the web, which never had a folder
    title: str | None = None


class Log:
    """Collects a session's steps. For each message a reader calls `at`, and then adds what it holds."""

    def __init__(self, session: str, folder: str = "", *, is_unattended: bool = False) -> None:
        self.folder, self.branch = folder, ""
        self.steps: list[LoggedStep] = []
        self._session, self._is_unattended = session, is_unattended
        self._here = LoggedStep(0, Step(), "", "", "", "")

    def session(
        self, agent: str, read: Callable[[], Iterable[LoggedStep]], *, is_subagent: bool = False
    ) -> Session:
        """Return the session whose steps `read` will add to this log."""
        return Session(agent, self._session, read, self.folder or None, is_subagent)

    def at(self, name: object, time: object, line: int = 0) -> None:
        self._here = LoggedStep(line, Step(), f"{self._session}:{name}", str(name), iso_time(time), "")

    def prompt(self, text: str, *, is_typed: bool = True) -> None:
        if text.strip():
            self._add(Step(text, is_from_agent=not is_typed))

    def answer(self, text: str) -> None:
        if text.strip():
            self._add(Step(answer=text))

    def call(self, call: Call | None = None, key: str = "") -> None:
        """Note a tool's call. What the agent said just before is dropped, since no hook is given that."""
        while self.steps and self.steps[-1].step.answer:
            self.steps.pop()
        if call:
            self._add(Step(call=call._replace(folder=self.folder)), key)

    def set_unattended(self, is_unattended: bool) -> None:
        """Say who runs the session from its last prompt on, for a client that tells so only after that."""
        self._is_unattended = is_unattended
        if self.steps and (last := self.steps[-1]).step.prompt:
            self.steps[-1] = last._replace(step=last.step._replace(is_unattended=is_unattended))

    def _add(self, step: Step, key: str = "") -> None:
        step = step._replace(is_unattended=self._is_unattended)
        here = self._here._replace(step=step, folder=self.folder, branch=self.branch)
        self.steps.append(here._replace(name=f"{here.name}:{key}", key=key) if key else here)


def iso_time(value: object) -> str:
    """Return a time in ISO 8601, if it is given so or in seconds or milliseconds since 1970."""
    with suppress(ValueError, OverflowError, OSError):
        number = float(str(value))
        seconds = number / 1000 if number > _FIRST_IN_MILLISECONDS else number
        return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds > 0 else ""
    return value if isinstance(value, str) else ""


def parsed(text: object) -> object:
    """Return the value of the JSON inside a field, or None if the field holds no JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if isinstance(text, str | bytes) else None
    return None


def objects_at(fields: object, key: str) -> Iterator[Fields]:
    """Yield the objects of the list under `key`, if there is one."""
    items = value_at(fields, key)
    return (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def texts_at(fields: object, key: str) -> list[str]:
    items = value_at(fields, key)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []
