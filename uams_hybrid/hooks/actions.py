"""Recall at the moment of action: a tool's call asks the memory only if it sets off a known trigger.

Opening the index costs several times what a tool's hook may take. So a session keeps the triggers on which
there is advice. They are hashes, and the text is read only on a match: what was deleted since is not shown.
"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from uams_hybrid.errors import UamsError
from uams_hybrid.hooks.events import ANSWER, BEFORE_TOOL, TOOL, TOOL_FAILURE, Event
from uams_hybrid.hooks.outbox import Batch
from uams_hybrid.hooks.state import State, note_fault
from uams_hybrid.hooks.telling import tell
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.steps import touched_files
from uams_hybrid.sessions.triggers import of_errors, of_paths
from uams_hybrid.sessions.turns import FAILED
from uams_hybrid.store.checkouts import top_of
from uams_hybrid.store.told import ADVICE

if TYPE_CHECKING:
    from uams_hybrid.hooks.delivery import Local
    from uams_hybrid.hooks.remote import Remote

_MAX_FILES = 20
_TRIGGERS_KEPT_SECONDS = 600


def triggers_of(event: Event, batch: Batch | None, exclusions: Exclusions) -> list[str]:
    """Return what a tool's call sets off: by its error if it failed, or else by its files."""
    if event.kind not in (BEFORE_TOOL, TOOL, TOOL_FAILURE) or not event.is_heard:
        return []
    # The stored turn is used, since private spans and credentials are out of it.
    if batch and batch["turns"][0]["role"] == FAILED:
        return of_errors(batch["turns"][0]["text"].partition("\n")[2], has_failed=True)
    names = touched_files(event.text("tool_name"), event.payload.get("tool_input"))[:_MAX_FILES]
    paths = [os.path.normpath(os.path.join(event.text("cwd") or event.folder, name)) for name in names]
    top = os.path.join(top_of(event.folder), "") if paths else ""
    inside = (path for path in paths if path.startswith(top) and not exclusions.cover(path))
    return of_paths((path.removeprefix(top) for path in inside), top)


def is_due(event: Event, triggers: list[str], state: State) -> bool:
    """Tell whether the memory must be asked: for advice, or for triggers that are missing or old."""
    if not state.triggers_at:
        return bool(triggers)
    # After an answer the agent waits for nothing.
    is_old = event.kind == ANSWER and time.time() - state.triggers_at > _TRIGGERS_KEPT_SECONDS
    return is_old or bool(_fresh(event, triggers, state))


def advice(memory: Local | Remote, event: Event, folder: str, triggers: list[str], state: State) -> str:
    """Return the advice on these triggers that this agent or subagent has not had yet."""
    if not state.triggers_at or event.kind == ANSWER:
        state.triggers_at = time.time()
        state.save()  # if the index is too slow to open, only this event waits for it
        learn_triggers(memory, event, folder, state)
    if not (fresh := _fresh(event, triggers, state)):
        return ""
    advised = state.advised.setdefault(event.subagent, [])
    advised += fresh
    state.save()  # a memory that is slow or down must not hold up every further call
    told = memory.advise(folder, triggers=triggers, seen=advised)
    advised += told.ids
    return tell(ADVICE, told, memory.name, event)


def learn_triggers(memory: Local | Remote, event: Event, folder: str, state: State) -> None:
    state.triggers_at = time.time()
    try:
        state.triggers = " ".join(memory.triggers(folder))
    except UamsError as error:
        # An older server has none, and its brief is still to be handed over.
        note_fault(event.agent, error)


def _fresh(event: Event, triggers: list[str], state: State) -> list[str]:
    known, spent = state.triggers, state.advised.get(event.subagent, ())
    return [trigger for trigger in triggers if trigger in known and trigger not in spent]
