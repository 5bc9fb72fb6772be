"""The turns that an event adds to its session."""

from __future__ import annotations

from uams_hybrid.hooks import events
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.state import State, checksum
from uams_hybrid.ingest import turns
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.times import utc_now


def turns_of(event: Event, exclusions: Exclusions, state: State) -> list[turns.Turn]:
    """Return the event's turns, with their text as it may leave this process."""
    if event.kind == events.PROMPT:
        role, text = turns.USER, turns.typed(event.text("prompt"))
    elif event.kind == events.ANSWER:
        role, text = turns.ASSISTANT, event.text("last_assistant_message", "prompt_response", "text")
    elif event.kind in (events.TOOL, events.TOOL_FAILURE):
        from uams_hybrid.hooks.tools import line_of

        role, text = line_of(event, exclusions) or ("", "")
        if role in (turns.FAILED, turns.PASSED) and not _is_news(role, text.partition("\n")[0], state):
            return []
    else:
        return []
    text = text and turns.kept_text(text, turns.LIMITS[role])
    return [{"role": role, "text": text, "time": utc_now().isoformat(), "key": event.key}] if text else []


def _is_news(role: str, command: str, state: State) -> bool:
    """A command that passes is worth a line only if it had failed, and so is no dead end after all."""
    runs = turns.covering_runs(command) if role == turns.FAILED else [turns.plain_run(command)]
    marks = [checksum(run) for run in runs]
    had_failed = marks[0] in state.failing
    state.failing = [other for other in state.failing if other not in marks]
    state.failing += marks if role == turns.FAILED else []
    return had_failed or role == turns.FAILED
