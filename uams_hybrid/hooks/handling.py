"""What a hook does with an event: save its turn, and give the model what it should know."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from uams_hybrid.errors import UamsError
from uams_hybrid.hooks import events, journal, outbox
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.local import Local
from uams_hybrid.hooks.state import State, checksum, forget_old_sessions, remembered
from uams_hybrid.ingest import turns
from uams_hybrid.ingest.opting_out import Exclusions
from uams_hybrid.remote.address import server_url
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    from uams_hybrid.hooks.remote import Remote

_BRIEF_TOKENS = 2000
_REMINDER_TOKENS = 600
_SECONDS_FOR_ANSWERING = 4.0


def handle(payload: bytes, agent: str, options: Mapping[str, str], deadline: Deadline) -> str:
    """Return what to print."""
    event = Event(payload, agent)
    root = Root(options.get("--uams-root"))
    exclusions = Exclusions(root)
    if event.kind is None or any(map(exclusions.cover, event.folders)):
        return event.answer("")
    url = server_url(options.get("--server"), options.get("--uams-root"))
    name = url or str(root.path)
    with remembered(name, event.session) as state:
        memory: Local | Remote
        if url:
            from uams_hybrid.hooks.remote import Remote

            memory = Remote(root, url, state)
        else:
            memory = Local(root, options.get("--uams-root"), state)
        if event.kind == events.PROMPT:
            memory.prepare_search()
        turn = _turn(event, exclusions, state)
        try:
            if not url and outbox.waiting(name):
                root.require()  # what waits for a drive that is unplugged must go on waiting
            _save(memory, name, event, turn, deadline)
        except UamsError as error:
            # A root that takes no changes can still be read.
            journal.note_fault(event.agent, error)
        return event.answer(_context(memory, root, event, turn["text"] if turn else "", state))


def _turn(event: Event, exclusions: Exclusions, state: State) -> turns.Turn | None:
    """Return the event's turn, with its text as it may leave this process."""
    if event.kind == events.PROMPT:
        role, text = turns.USER, turns.typed(event.text("prompt"))
    elif event.kind == events.ANSWER:
        role, text = turns.ASSISTANT, event.text("last_assistant_message", "prompt_response", "text")
    elif event.kind in (events.TOOL, events.TOOL_FAILURE):
        from uams_hybrid.hooks.tools import line_of

        role, text = line_of(event, exclusions) or ("", "")
        if role in (turns.FAILED, turns.PASSED) and not _is_news(role, text.partition("\n")[0], state):
            return None
    else:
        return None
    text = text and turns.kept_text(text, turns.LIMITS[role])
    return {"role": role, "text": text, "time": utc_now().isoformat(), "key": event.key} if text else None


def _is_news(role: str, command: str, state: State) -> bool:
    """A command that passes is worth a line only if it had failed, and so is no dead end after all."""
    runs = turns.covering_runs(command) if role == turns.FAILED else [turns.plain_run(command)]
    marks = [checksum(run) for run in runs]
    had_failed = marks[0] in state.failing
    state.failing = [other for other in state.failing if other not in marks]
    state.failing += marks if role == turns.FAILED else []
    return had_failed or role == turns.FAILED


def _save(
    memory: Local | Remote, name: str, event: Event, turn: turns.Turn | None, deadline: Deadline
) -> None:
    """Save the turns that wait in the outbox and then this one, or else add it to them."""
    parcel = {"agent": event.agent, "session": event.session, "folder": event.folder, "turns": [turn]}

    def keep() -> None:
        if turn:
            outbox.keep(name, parcel if isinstance(memory, Local) else memory.addressed(parcel))

    deadline.rescue = keep
    try:
        if not outbox.send_waiting(name, memory.capture, deadline.moment - _SECONDS_FOR_ANSWERING):
            keep()
        elif turn:
            memory.capture(parcel)
    except UamsError as error:
        if not outbox.may_pass(error):
            raise
        journal.note_fault(event.agent, error)
        keep()
    finally:
        deadline.rescue = None


def _context(memory: Local | Remote, root: Root, event: Event, prompt: str, state: State) -> str:
    if event.kind == events.COMPACTION or (event.kind == events.START and event.agent != "cursor"):
        # The model no longer has what it was told. Some clients send no event after compacting, and are
        # briefed with their next prompt; Cursor starts a session once, but may tell us twice.
        state.is_briefed, state.seen = False, []
    if event.kind == events.PROMPT:
        if state.last_prompt == (mark := checksum(event.key + prompt)) and state.is_briefed:
            return ""
        state.last_prompt = mark
    elif event.kind != events.START:
        return ""
    blocks = []
    if not state.is_briefed:
        journal.note_call(event.agent)
        forget_old_sessions()
        budget = _budget(root, "brief_tokens", _BRIEF_TOKENS)
        text, shown = memory.brief(event.folder, budget) if budget else ("", [])
        blocks, state.seen, state.is_briefed = [text], shown, True
    if prompt and (budget := _budget(root, "prompt_tokens", _REMINDER_TOKENS)):
        text, shown = memory.remind(event.folder, prompt, event.session, budget)
        blocks.append(text)
        state.seen += shown
    return "\n".join(filter(None, blocks))


def _budget(root: Root, key: str, default: int) -> int:
    """Return a budget of `[capture]`; none at all switches that injection off."""
    tokens = int(root.user_table("capture").number(key, root.table("capture").number(key, default)))
    return max(tokens, SMALLEST_BUDGET) if tokens else 0
