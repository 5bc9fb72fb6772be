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
from uams_hybrid.hooks.turns import turns_of
from uams_hybrid.ingest.turns import Turn
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.remote.address import server_url
from uams_hybrid.store.root import Root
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
        turns = turns_of(event, exclusions, state)
        try:
            if not url and outbox.waiting(name):
                root.require()  # what waits for a drive that is unplugged must go on waiting
            _save(memory, name, event, turns, deadline)
        except UamsError as error:
            # A root that takes no changes can still be read.
            journal.note_fault(event.agent, error)
        return event.answer(_context(memory, root, event, turns[0]["text"] if turns else "", state))


def _save(memory: Local | Remote, name: str, event: Event, turns: list[Turn], deadline: Deadline) -> None:
    """Save the turns that wait in the outbox and then this one, or else add it to them."""
    parcel = {"agent": event.agent, "session": event.session, "folder": event.folder, "turns": turns}

    def keep() -> None:
        if turns:
            outbox.keep(name, parcel if isinstance(memory, Local) else memory.addressed(parcel))

    deadline.rescue = keep
    try:
        if not outbox.send_waiting(name, memory.capture, deadline.moment - _SECONDS_FOR_ANSWERING):
            keep()
        elif turns:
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
