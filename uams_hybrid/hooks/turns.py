"""JOINED"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from uams_hybrid.hooks import events
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.state import State, checksum
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.turns import (
    AUTOMATED,
    USER,
    Call,
    Step,
    Turn,
    first_text,
    is_unattended_entrypoint,
    kept_text,
    lines_of,
)
from uams_hybrid.store.worktrees import LONGEST_NAME, top_of, worktree_of
from uams_hybrid.times import utc_now

# JOINED: What a client tells only its transcript.


_MOST_READ = 4 * 2**20
_LOOKED_BACK = 2**16
_PROMPTS_REMEMBERED = 20
# Found in each line that can be news, so that most events parse none.
_SIGNS = (
    b'"is_error"',
    b'"answers"',
    b" answered",
    b'"holdsPersonsWords"',
    b'"promptSource"',
    b'"turnOrigin"',
)


class News(NamedTuple):
    step: Step
    key: str
    folder: str
    is_prompt_line: bool  # of a prompt that no person sent; else the person's words on a tool's call


def news(event: Event, state: State) -> Iterator[News]:
    """Yield what Claude Code has logged since the last event, and sends no event for.

    Only the turns whose prompt was captured are read: capture may have been off during the others.
    """
    if (prompt_id := event.text("prompt_id")) and event.kind == events.PROMPT:
        state.prompt_ids = [*state.prompt_ids, prompt_id][-_PROMPTS_REMEMBERED:]
    is_new_turn = event.kind == events.PROMPT and bool(prompt_id)
    path, read_to = event.text("transcript_path"), state.read_to
    if event.kind == events.START:
        # What a resumed session said before is for `uams import`.
        state.read_to = _tail(path, read_to)[1] if event.text("source") in ("resume", "fork") else read_to
        return
    data, state.read_to = _tail(path, read_to)
    if is_new_turn and prompt_id.encode(errors="replace") not in data:
        # The prompt's own line may have been written before the last event.
        earlier = _tail(path, max(read_to - _LOOKED_BACK, 0))[0].splitlines()
        data = b"\n".join([data, *(text for text in earlier if prompt_id.encode(errors="replace") in text)])
    for line in _parsed(text for text in data.splitlines() if any(sign in text for sign in _SIGNS)):
        if line.get("type") != "user" or line.get("promptId", "") not in ("", prompt_id, *state.prompt_ids):
            continue
        from uams_hybrid.sessions.transcripts import blocks_in, claude_steps

        is_result = any(block.get("type") == "tool_result" for block in blocks_in(line.get("message")))
        for logged in claude_steps([(0, line)], event.session):
            step = logged.step
            has_words = step.prompt or (step.call and step.call.tool)
            if has_words if is_result else step.is_from_agent:
                yield News(step, logged.key, logged.folder, not is_result)


def exit_code(event: Event) -> int | None:
    """Return how Codex says that the event's command ended."""
    call = event.text("tool_use_id").encode(errors="replace")
    lines = _tail(event.text("transcript_path"), 0)[0].splitlines() if call else []
    for line in _parsed(text for text in reversed(lines) if b'"exit_code"' in text and call in text):
        with suppress(ValueError, KeyError, TypeError):
            return int(line["payload"]["item"]["exit_code"])
    return None


def is_unattended(event: Event) -> bool:
    """Tell whether a program runs this session of Codex."""
    from uams_hybrid.sessions.transcripts import is_unattended_session

    if not os.path.isfile(path := event.text("transcript_path")):
        return False
    with suppress(OSError), open(path, "rb") as file:
        opening = _parsed(iter([file.readline(_MOST_READ)]))
        return any(is_unattended_session(line.get("payload")) for line in opening)
    return False


def _tail(path: str, start: int) -> tuple[bytes, int]:
    """Return the file from `start`, and where to go on: a last line that is not yet whole is read again."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            size = os.path.getsize(path)
            start = file.seek(max(start if start <= size else 0, size - _MOST_READ))
            data = file.read(_MOST_READ)
            return data, start + data.rfind(b"\n") + 1
    return b"", start


def _parsed(texts: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    for text in texts:
        with suppress(ValueError, RecursionError):
            if isinstance(line := json.loads(text), dict):
                yield line


# JOINED: The turns that an event adds to its session.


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
    for logged in news(event, state) if event.agent == "claude" else ():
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
        exit_code(event) if is_codex else None,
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
    return event.agent == "codex" and event.kind == events.PROMPT and is_unattended(event)


def _is_scheduled(event: Event, state: State) -> bool:
    """Claude Code sends a scheduled prompt like a typed one, but lists it with each answer before."""
    if isinstance(listed := event.payload.get("session_crons"), list):
        state.scheduled = [_mark(first_text(job, "prompt")) for job in listed]
    return event.kind == events.PROMPT and _mark(event.text("prompt")) in state.scheduled


def _mark(prompt: str) -> str:
    return checksum(prompt.strip()[:_PROMPT_START])
