"""What a hook tells the agent: a brief, reminders for a prompt, or advice on a tool's call.

Opening the index costs several times what a tool's hook may take. So a session keeps the triggers on which
there is advice. They are hashes, and the text is read only on a match: what was deleted since is not shown.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any, Protocol

from uams_hybrid.errors import UamsError, UnreachableError
from uams_hybrid.hooks.events import (
    ANSWER,
    BEFORE_TOOL,
    PROMPT,
    START,
    SUBAGENT_START,
    TOOL,
    TOOL_FAILURE,
    Event,
)
from uams_hybrid.hooks.state import State, note_call, note_fault
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.steps import touched_files
from uams_hybrid.sessions.triggers import of_errors, of_paths
from uams_hybrid.sessions.turns import FAILED, Turn, captured_id
from uams_hybrid.store import told
from uams_hybrid.store.checkouts import top_of
from uams_hybrid.store.places import native_path, path_below
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now
from uams_hybrid.vocabulary import SMALLEST_BUDGET

BRIEF_TOKENS, PROMPT_TOKENS = "brief_tokens", "prompt_tokens"  # settings

_DEFAULT_TOKENS = {BRIEF_TOKENS: 2000, PROMPT_TOKENS: 600}
_SUBAGENT_TOKENS = 600
_MAX_FILES = 20
_TRIGGERS_KEPT_SECONDS = 600


class Source(Protocol):
    """The root on this machine, or a server."""

    name: str

    def ask(self, method: str, folder: str, **arguments: Any) -> dict[str, Any]:
        """Return the JSON of what a method of `Memory` gives for the folder's project."""

    def learn(self, folder: str) -> None: ...


def budget_of(root: Root, key: str) -> int:
    """Return a budget of tokens from `[capture]`. Zero switches that injection off."""
    tokens = int(root.capture_number(key, _DEFAULT_TOKENS[key]))
    return max(tokens, SMALLEST_BUDGET) if tokens else 0


class Answer:
    """The answer to one event, whose own `turn` is empty if it has none. `folder` names its project."""

    def __init__(
        self, event: Event, turn: Turn, folder: str, state: State, root: Root, exclusions: Exclusions
    ) -> None:
        self._event, self._turn, self._folder, self._state, self._root = event, turn, folder, state, root
        self._triggers = _triggers_of(event, turn, exclusions)

    def needs_advice(self) -> bool:
        """Tell whether the memory must be asked: for advice, or for triggers that are missing or old."""
        if fetched_at := self._state.triggers_at:
            # After an answer the agent waits for nothing.
            is_old = self._event.kind == ANSWER and time.time() - fetched_at > _TRIGGERS_KEPT_SECONDS
            is_due = is_old or bool(self._fresh_triggers())
        else:
            is_due = bool(self._triggers)
        return is_due and bool(budget_of(self._root, PROMPT_TOKENS))

    def text(self, memory: Source, *, is_semantic: bool) -> str:
        """Return what to add to the model's context."""
        event, self._memory, self._is_semantic = self._event, memory, is_semantic
        if not event.is_heard:
            # Nothing is looked up, or it would count as used.
            if event.kind == PROMPT:
                note_call(event.agent)
                told.forget_old()
            return ""
        if self.needs_advice():
            return self._advice()
        # A subagent's context is its own, so it leaves the record of what its parent has seen alone.
        if event.kind == SUBAGENT_START:
            budget = min(budget_of(self._root, BRIEF_TOKENS), _SUBAGENT_TOKENS)
            return (
                self._tell(told.SUBAGENT_BRIEF, "brief", [], budget=budget, subagent=True) if budget else ""
            )
        if event.subagent:
            return self._reminders([])
        return self._brief_and_reminders() if event.kind in (START, PROMPT) else ""

    def _brief_and_reminders(self) -> str:
        """Return the brief, if the model does not have it yet, and the reminders for a prompt."""
        event, state = self._event, self._state
        # With no start before it, a session's first prompt is stored already, and would pass for a handoff.
        own = [self._turn_id()] if event.kind == PROMPT and self._turn and not state.last_prompt else []
        if event.kind == PROMPT:
            mark = told.checksum(event.key + self._turn.get("text", ""))
            if state.last_prompt == mark and state.is_briefed:
                return ""  # the same event again
            state.last_prompt = mark
        if state.is_briefed:
            return self._reminders(state.seen)
        # Saved at once, since the hook may run out of time. A slow brief must not stop the reminders for
        # good: it is tried again at ever longer intervals, and after them.
        missed = 0 if event.kind == START else state.unbriefed_events
        state.unbriefed_events = missed + 1
        state.save()
        reminders = self._reminders(state.seen) if missed else ""
        brief = self._brief(own) if missed.bit_count() <= 1 else ""
        reminders = reminders if missed else self._reminders(state.seen)
        if state.is_briefed:
            self._fetch_triggers()
            # A root that is busy or read-only still gives its brief, and a later session saves the rules.
            with suppress(UamsError):
                self._memory.learn(self._folder)
        return "\n".join(filter(None, (brief, reminders)))

    def _brief(self, seen: list[str]) -> str:
        state, budget = self._state, budget_of(self._root, BRIEF_TOKENS)
        note_call(self._event.agent)
        told.forget_old()
        try:
            text = self._tell(told.BRIEF, "brief", state.seen, budget=budget, seen=seen) if budget else ""
        except UnreachableError as error:
            note_fault(self._event.agent, error)
            return ""
        state.is_briefed, state.unbriefed_events = True, 0
        return text

    def _reminders(self, seen: list[str]) -> str:
        event, prompt = self._event, self._turn.get("text")
        if not (event.kind == PROMPT and prompt and (budget := budget_of(self._root, PROMPT_TOKENS))):
            return ""
        arguments = {"prompt": prompt, "session": event.session, "seen": seen, "budget": budget}
        try:
            return self._tell(told.REMINDER, "remind", seen, **arguments, semantic=self._is_semantic)
        except UnreachableError as error:
            note_fault(event.agent, error)
            return ""

    def _advice(self) -> str:
        """Return the advice on the event's triggers that this agent or subagent has not had yet."""
        state = self._state
        if not state.triggers_at or self._event.kind == ANSWER:
            state.triggers_at = time.time()
            state.save()  # if the index is too slow to open, only this event waits for it
            self._fetch_triggers()
        if not (fresh := self._fresh_triggers()):
            return ""
        advised = state.advised.setdefault(self._event.subagent, [])
        advised += fresh
        state.save()  # a memory that is slow or down must not hold up every further call
        return self._tell(told.ADVICE, "advise", advised, triggers=self._triggers, seen=advised)

    def _fresh_triggers(self) -> list[str]:
        known, spent = self._state.triggers, self._state.advised.get(self._event.subagent, ())
        return [trigger for trigger in self._triggers if trigger in known and trigger not in spent]

    def _fetch_triggers(self) -> None:
        self._state.triggers_at = time.time()
        try:
            self._state.triggers = " ".join(self._memory.ask("triggers", self._folder)["triggers"])
        except UamsError as error:
            # The brief is still to be handed over.
            note_fault(self._event.agent, error)

    def _tell(self, kind: str, method: str, shown: list[str], /, **arguments: Any) -> str:
        """Return the text that a method of the memory gives. Its ids go to `shown`, and on record."""
        event, turn, found = self._event, self._turn, self._memory.ask(method, self._folder, **arguments)
        shown += found["entryIds"]
        line = {"kind": kind, "time": utc_now().isoformat(), "agent": event.agent, "session": event.session}
        line |= {"memory": self._memory.name, "folder": event.folder}
        if kind == told.REMINDER:
            line |= {"turn": self._turn_id(), "key": turn.get("key", "")}
        told.record(line, found["entryIds"], found["reasons"])
        return str(found["text"])

    def _turn_id(self) -> str:
        turn = self._turn
        return captured_id(self._event.session, turn.get("key", ""), f"{turn['role']}: {turn['text']}")


def _triggers_of(event: Event, turn: Turn, exclusions: Exclusions) -> list[str]:
    """Return what a tool's call sets off: by its error if it failed, or else by its files."""
    if event.kind not in (BEFORE_TOOL, TOOL, TOOL_FAILURE) or not event.is_heard:
        return []
    # The stored turn is used, since private spans and credentials are out of it.
    if turn.get("role") == FAILED:
        return of_errors(turn["text"].partition("\n")[2], has_failed=True)
    names = touched_files(event.text("tool_name"), event.payload.get("tool_input"))[:_MAX_FILES]
    paths = [os.path.join(event.text("cwd") or event.folder, native_path(name)) for name in names]
    top = top_of(event.folder) if paths else ""
    inside = (inner for path in paths if (inner := path_below(top, path)) and not exclusions.cover(path))
    return of_paths(inside, top)
