"""What a client tells only its transcript."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from uams_hybrid.hooks import events
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.state import State
from uams_hybrid.ingest.steps import Step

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
        from uams_hybrid.ingest.claude_log import claude_steps
        from uams_hybrid.ingest.logged import blocks_in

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
    from uams_hybrid.ingest.codex_log import is_unattended_session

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
