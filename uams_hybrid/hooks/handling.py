"""What a hook does with an event: save its turn, and give the model what it should know."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError, StorageError, UamsError
from uams_hybrid.hooks import Deadline, events, outbox
from uams_hybrid.hooks.delivery import Delivery
from uams_hybrid.hooks.events import Event
from uams_hybrid.hooks.outbox import Parcel
from uams_hybrid.hooks.state import State, checksum, forget_old_sessions, note_call, note_fault, remembered
from uams_hybrid.hooks.turns import turns_of
from uams_hybrid.privacy import spans
from uams_hybrid.privacy.exclusions import Exclusions, unknown_in
from uams_hybrid.remote.address import server_url
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    from uams_hybrid.hooks.local import Local
    from uams_hybrid.hooks.remote import Remote

_BRIEF_TOKENS = 2000
_REMINDER_TOKENS = 600
_SECONDS_FOR_ANSWERING = 4.0


def handle(payload: bytes, agent: str, options: Mapping[str, str], deadline: Deadline) -> str:
    """Return what to print."""
    event, named = Event(payload, agent), options.get("--uams-root")
    if event.kind is None:
        return event.answer("")
    try:
        root = Root(named)
        root.require()
        exclusions, url = Exclusions(root), server_url(options.get("--server"), named)
    except UamsError as error:
        _keep_for_later(event, options, error)
        return event.answer("")
    if exclusions.silence(event.folders):
        return event.answer("")
    with remembered(url or str(root.path), event.session) as state:
        folder, box = _folder(root, event, state), _undecided_box(options)
        parcel = _parcel(event, folder, exclusions, state)
        parcel = parcel and parcel | {"root": str(root.path)}
        deadline.rescue = partial(outbox.keep, box, parcel) if parcel else None
        delivery = Delivery(root, named, url, state, deadline.moment - _SECONDS_FOR_ANSWERING)
        memory = delivery.memory_of(folder, event.folders)
        if event.kind == events.PROMPT:
            memory.prepare_search()
        # If not even the cache has room for the turn, the model is still told what is known.
        with suppress(StorageError):
            if unknown := unknown_in(root):
                note_fault(event.agent, InvalidInputError(unknown[0].message))
                if parcel:
                    outbox.keep(box, parcel)
            else:
                delivery.deliver(box, parcel, folder)
        deadline.rescue = None
        prompt = parcel["turns"][0]["text"] if parcel and event.kind == events.PROMPT else ""
        return event.answer(_context(memory, root, event, folder, prompt, state))


def _parcel(event: Event, folder: str, exclusions: Exclusions, state: State) -> Parcel | None:
    if event.kind == events.PROMPT and spans.remark_on_private(event.text("prompt")) == spans.LEFT_OPEN:
        note_fault(event.agent, InvalidInputError(spans.LEFT_OPEN))
    where = {"folder": folder, "folders": sorted(event.folders), "cwd": event.text("cwd")}
    turns = turns_of(event, exclusions, state)
    return {"agent": event.agent, "session": event.session, "turns": turns, **where} if turns else None


def _keep_for_later(event: Event, options: Mapping[str, str], error: UamsError) -> None:
    """The root or its settings cannot be read, so nobody knows yet whether this turn may be stored."""
    exclusions, box = Exclusions(None), _undecided_box(options)
    with suppress(UamsError):
        exclusions = Exclusions(Root(options.get("--uams-root")), is_strict=False)
    if not exclusions.silence(event.folders):
        note_fault(event.agent, error)
        with remembered(box, event.session) as state:
            if parcel := _parcel(event, event.folder, exclusions, state):
                outbox.keep(box, parcel)


def _undecided_box(options: Mapping[str, str]) -> str:
    """Only a hook that is set up alike may decide on these turns, or they could reach another memory."""
    server = options.get("--server") or os.environ.get("UAMS_SERVER")
    return f"undecided {server} {options.get('--uams-root') or os.environ.get('UAMS_ROOT')}"


def _folder(root: Root, event: Event, state: State) -> str:
    """A session that steps into a subfolder which is no project stays with the folder where it started."""
    first = state.first_folder = state.first_folder or event.folder
    if Path(first) not in Path(event.folder).parents or Path.home().is_relative_to(first):
        return event.folder
    from uams_hybrid.store.checkouts import checkout_of

    if checkout_of(Path(event.folder)):
        return event.folder
    from uams_hybrid.store.projects import Registry, normalize_path

    with suppress(UamsError):
        return event.folder if Registry(root.path).containing(normalize_path(event.folder)) else first
    return event.folder


def _context(memory: Local | Remote, root: Root, event: Event, folder: str, prompt: str, state: State) -> str:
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
        note_call(event.agent)
        forget_old_sessions()
        budget = _budget(root, "brief_tokens", _BRIEF_TOKENS)
        text, shown = memory.brief(folder, budget) if budget else ("", [])
        blocks, state.seen, state.is_briefed = [text], shown, True
    if prompt and (budget := _budget(root, "prompt_tokens", _REMINDER_TOKENS)):
        text, shown = memory.remind(folder, prompt, event.session, budget)
        blocks.append(text)
        state.seen += shown
    return "\n".join(filter(None, blocks))


def _budget(root: Root, key: str, default: int) -> int:
    """Return a budget of `[capture]`; none at all switches that injection off."""
    tokens = int(root.user_table("capture").number(key, root.table("capture").number(key, default)))
    return max(tokens, SMALLEST_BUDGET) if tokens else 0
