"""Pauses, as a hook obeys them, and as the person or the agent asks for them in a conversation."""

from __future__ import annotations

import time

from uams_hybrid.errors import UamsError
from uams_hybrid.hooks.events import PROMPT, START, TOOL, TOOL_FAILURE, Event
from uams_hybrid.hooks.outbox import Batch
from uams_hybrid.hooks.state import State, note_fault
from uams_hybrid.privacy import pauses
from uams_hybrid.sessions.steps import first_text
from uams_hybrid.sessions.turns import USER

_TOOL = "uams_pause"  # clients put the server's name before it
_DONE = "The hook has done this already, so run nothing; tell the user in one line."


def holds_back(event: Event, state: State) -> bool:
    """Tell whether an event must be passed over. A prompt never is, since it may end the pause."""
    if event.kind == PROMPT:
        return False
    if event.kind in (TOOL, TOOL_FAILURE) and event.text("tool_name").endswith(_TOOL):
        state.is_muted = True
        seconds = pauses.seconds_in(first_text(event.payload.get("tool_input"), "duration"))
        pauses.claim(event.session, seconds, time.time())
    if _is_paused(event):
        state.is_muted = True
        return True
    return state.is_muted and event.kind != START


def at_prompt(event: Event, batch: Batch | None, state: State) -> str | None:
    """Return None if the event is handled as usual, and else all that the agent is told."""
    if event.kind != PROMPT:
        return None
    first = batch["turns"][0] if batch and not event.subagent else {}
    typed = pauses.command_in(first["text"]) if first.get("role") == USER else None
    notice = _obey(event, typed) if typed else ""
    is_paused = _is_paused(event) or bool(typed and typed.action == pauses.PAUSE)
    # The work on a prompt from a pause repeats it, so that stays out even if the pause ends first.
    state.is_muted = is_paused or (state.is_muted and bool(event.subagent))
    if state.is_muted:
        state.prompt_ids, state.typed = [], ""  # nor is it read from the transcript later
    return notice if typed or state.is_muted else None


def _is_paused(event: Event) -> bool:
    now = time.time()
    try:
        return any(one.is_on(now) and one.concerns(event.session) for one in pauses.read())
    except UamsError as error:
        note_fault(event.agent, error)
        return True


def _obey(event: Event, typed: pauses.Command) -> str:
    now = time.time()
    try:
        if typed.action == pauses.PAUSE:
            pauses.begin(event.session, typed.seconds, now)
        else:
            # A pause of the whole machine is not one session's to end.
            pauses.end(lambda one: one.session is not None and one.concerns(event.session), now)
    except UamsError as error:
        note_fault(event.agent, error)
        return (
            f"[uams] The memory could NOT {typed.action}. Tell the user so, and that `uams doctor` says why."
        )
    if typed.action == pauses.PAUSE:
        end = time.strftime("%Y-%m-%d %H:%M", time.localtime(now + typed.seconds)) if typed.seconds else None
        return (
            f"[uams] The memory is paused for this session until {end or 'the user types `uams resume`'}: "
            f"nothing is recorded or recalled, and you must save nothing to it. {_DONE}"
        )
    if _is_paused(event):
        return (
            "[uams] All sessions are still paused. Tell the user that `uams resume` in a terminal ends that."
        )
    return f"[uams] The memory is on again for this session. What was said in the pause stays out. {_DONE}"
