"""The turns that an event adds to its session."""

from __future__ import annotations

import os

from uams_hybrid.hooks import events, transcript
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.state import State, checksum
from uams_hybrid.ingest.steps import Call, Step, first_text, is_unattended_entrypoint, lines_of
from uams_hybrid.ingest.turns import AUTOMATED, USER, Turn, kept_text
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.store.worktrees import LONGEST_NAME, top_of, worktree_of
from uams_hybrid.times import utc_now

_PROMPT_START = 200  # characters; Claude Code lists a long scheduled prompt cut short


def turns_of(event: Event, exclusions: Exclusions, state: State) -> list[Turn]:
    """Return the event's turns, with their text as it may leave this process. A prompt comes first."""
    top, is_unattended = top_of(event.folder), _is_unattended(event, state)

    def made(step: Step, key: str) -> list[Turn]:
        lines = lines_of(step, state, exclusions, top)
        where = {
            name: kept_text(text, LONGEST_NAME) for name, text in worktree_of(top).fields.items() if lines
        }
        fields = where | {"unattended": "true" if state.is_unattended else None, "key": key}
        known = {name: value for name, value in fields.items() if value} | {"time": utc_now().isoformat()}
        return [{"role": role, "text": text, **known} for role, text in lines]

    step = _step(event, is_unattended=is_unattended or _is_scheduled(event, state))
    missed: list[Turn] = []
    for logged in transcript.news(event, state) if event.agent == "claude" else ():
        if logged.folder and exclusions.cover(logged.folder):
            continue
        if not logged.is_prompt_line:
            missed += made(logged.step._replace(is_unattended=is_unattended), logged.key)
        elif event.kind == events.PROMPT and _mark(logged.step.prompt) == _mark(step.prompt):
            step = step._replace(
                is_from_agent=True, is_unattended=step.is_unattended or logged.step.is_unattended
            )
        elif state.typed == _mark(logged.step.prompt):
            # The line came too late for its own event, at which the prompt passed for the person's.
            missed += [turn | {"corrects": USER} for turn in made(logged.step, logged.key)]
    own = made(step, event.key)  # made last, so that it is stored last
    if event.kind == events.PROMPT:
        state.typed = _mark(step.prompt) if own and own[0]["role"] != AUTOMATED else ""
    return own + missed


def _step(event: Event, *, is_unattended: bool) -> Step:
    step = Step(is_from_agent=bool(event.text("agent_id")), is_unattended=is_unattended)
    if event.kind == events.PROMPT:
        return step._replace(prompt=event.text("prompt"))
    if event.kind == events.ANSWER:
        return step._replace(answer=event.text("last_assistant_message", "prompt_response", "text"))
    if event.kind not in (events.TOOL, events.TOOL_FAILURE) or event.payload.get("is_interrupt"):
        return step
    is_codex = event.agent == "codex"
    call = Call(
        event.text("tool_name"),
        event.payload.get("tool_input"),
        event.payload.get("tool_response", event.payload.get("tool_output")),
        event.text("error", "error_message") if event.kind == events.TOOL_FAILURE else None,
        transcript.exit_code(event) if is_codex else None,
        needs_exit_code=is_codex,
        folder=event.text("cwd") or event.folder,
    )
    return step._replace(call=call)


def _is_unattended(event: Event, state: State) -> bool:
    """Tell whether a program runs the whole session."""
    if told := os.environ.get("UAMS_UNATTENDED"):
        return told.lower() not in ("0", "false", "no")
    # Any program that Claude Code starts inherits these, another agent too.
    if event.agent == "claude":
        attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED")
        entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
        return attended == "0" if attended else is_unattended_entrypoint(entrypoint)
    if event.agent == "cursor":
        state.is_background = state.is_background or event.payload.get("is_background_agent") is True
        return state.is_background
    return event.agent == "codex" and event.kind == events.PROMPT and transcript.is_unattended(event)


def _is_scheduled(event: Event, state: State) -> bool:
    """Claude Code sends a scheduled prompt like a typed one, but lists it with each answer before."""
    if isinstance(listed := event.payload.get("session_crons"), list):
        state.scheduled = [_mark(first_text(job, "prompt")) for job in listed]
    return event.kind == events.PROMPT and _mark(event.text("prompt")) in state.scheduled


def _mark(prompt: str) -> str:
    return checksum(prompt.strip()[:_PROMPT_START])
