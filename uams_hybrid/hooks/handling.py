"""What a hook does with an event: obey pauses and exclusions, save its turns, and have it answered."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from uams_hybrid.errors import InvalidInputError, StorageError, UamsError
from uams_hybrid.hooks import events, outbox, preparing
from uams_hybrid.hooks.answering import Answer
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.delivery import Delivery, Local
from uams_hybrid.hooks.events import ANSWER, BEFORE_TOOL, COMPACTION, PROMPT, START, TOOL, TOOL_FAILURE, Event
from uams_hybrid.hooks.outbox import Batch
from uams_hybrid.hooks.state import State, note_fault, session_state
from uams_hybrid.privacy import pauses, spans
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.remote.address import server_url
from uams_hybrid.sessions.steps import first_text
from uams_hybrid.sessions.turns import USER
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.root import Root, unknown_settings

_PAUSE_TOOL = "uams_pause"  # clients put the server's name before it
_DONE = "The hook has done this already, so run nothing; tell the user in one line."


def handle(payload: bytes, agent: str, options: Mapping[str, str], deadline: Deadline) -> str:
    """Handle one event, and return what to print."""
    event = Event(payload, agent)
    if prompt := events.logged_prompt(event):
        _process(prompt, options, deadline)
    return event.answer(_process(event, options, deadline) if event.kind else "")


def _process(event: Event, options: Mapping[str, str], deadline: Deadline) -> str:
    """Save the event's turns, and return the text to add to the model's context."""
    named, undecided = options.get("--uams-root"), _undecided_queue(options)
    try:
        root = Root(named)
        root.require()
        exclusions, url = Exclusions(root), server_url(options.get("--server"), named)
    except UamsError as error:
        return _postpone(event, named, undecided, error)
    if exclusions.silence(event.folders):
        return ""
    with session_state(url or str(root.path), event.session) as state:
        if events.is_stale_prompt(event, state):
            return ""
        # Some clients send no start after compacting, and are briefed with their next prompt.
        has_forgotten = event.kind == COMPACTION or (event.kind == START and not event.dialect.starts_once)
        if has_forgotten and not event.subagent:
            state.is_briefed, state.seen, state.advised = False, [], {}
        if _is_held_back(event, state):
            return ""
        folder = _project_folder(root, event, state)
        batch = None if event.kind == BEFORE_TOOL else _batch(event, folder, exclusions, state)
        if (notice := _pause_notice(event, batch, state)) is not None:
            return notice
        turns = batch["turns"] if batch else []
        answer = Answer(event, turns[0] if turns else {}, folder, state, root, exclusions)
        if event.kind == BEFORE_TOOL and not answer.needs_advice():
            return ""
        if batch:
            batch["root"] = str(root.path)
            deadline.rescue = partial(outbox.enqueue, undecided, batch)
        local = Local(root, named, state)
        delivery = Delivery(local, url, exclusions, deadline.moment)
        memory = delivery.memory_for(folder, event.folders)
        reads = event.kind in (PROMPT, START) and event.is_heard
        if memory is local:
            deadline.prepare = partial(preparing.start, root.path, folder)
            if reads:
                local.start_scan()
        # If not even the cache has room for the turn, the model is still told what is known.
        with suppress(StorageError):
            if unknown := unknown_settings(root):
                note_fault(event.agent, InvalidInputError(unknown[0].message))
                if batch:
                    outbox.enqueue(undecided, batch)
            else:
                delivery.deliver(undecided, batch, folder, is_briefed=state.is_briefed)
        deadline.rescue = None
        is_semantic = "--semantic" in options
        if memory is local:
            is_due = preparing.is_due(root, turns, state, is_answer=event.kind == ANSWER)
            deadline.should_prepare = is_due or (reads and local.lacks_resident())
            if is_semantic and event.kind == START and event.is_heard and not event.subagent:
                local.warm_up()
        return answer.text(memory, is_semantic=is_semantic)


def _postpone(event: Event, named: str | None, undecided: str, error: UamsError) -> str:
    """Queue the event's turns while the settings that say what may be stored cannot be read."""
    exclusions = Exclusions(None)
    with suppress(UamsError):
        exclusions = Exclusions(Root(named), is_strict=False)
    if not exclusions.silence(event.folders):
        note_fault(event.agent, error)
        with session_state(undecided, event.session) as state:
            is_passed_over = events.is_stale_prompt(event, state) or _is_held_back(event, state)
            batch = None if is_passed_over else _batch(event, event.folder, exclusions, state)
            if (notice := _pause_notice(event, batch, state)) is not None:
                return notice
            if batch:
                outbox.enqueue(undecided, batch)
    return ""


def _undecided_queue(options: Mapping[str, str]) -> str:
    """Name the queue of postponed turns by the hook's setup, so that they cannot reach another memory."""
    server = options.get("--server") or os.environ.get("UAMS_SERVER")
    return f"undecided {server} {options.get('--uams-root') or os.environ.get('UAMS_ROOT')}"


def _batch(event: Event, folder: str, exclusions: Exclusions, state: State) -> Batch | None:
    if event.kind == PROMPT and spans.remark_on_private(event.text("prompt")) == spans.LEFT_OPEN:
        note_fault(event.agent, InvalidInputError(spans.LEFT_OPEN))
    where = {"folder": folder, "folders": sorted(event.folders), "cwd": event.text("cwd")}
    turns = events.turns_of(event, exclusions, state)
    return {"agent": event.agent, "session": event.session, "turns": turns, **where} if turns else None


def _project_folder(root: Root, event: Event, state: State) -> str:
    """Return the event's folder or, if that is a subfolder in no project, where the session began."""
    first = state.first_folder = state.first_folder or event.folder
    if Path(first) not in Path(event.folder).parents or Path.home().is_relative_to(first):
        return event.folder
    if checkout_of(Path(event.folder)):
        return event.folder
    from uams_hybrid.store.projects import Registry, normalize_path

    with suppress(UamsError):
        return event.folder if Registry(root.path).containing(normalize_path(event.folder)) else first
    return event.folder


def _is_held_back(event: Event, state: State) -> bool:
    """Tell whether an event must be passed over. A prompt never is, since it may end the pause."""
    if event.kind == PROMPT:
        return False
    if event.kind in (TOOL, TOOL_FAILURE) and event.text("tool_name").endswith(_PAUSE_TOOL):
        state.is_muted = True
        seconds = pauses.seconds_in(first_text(event.payload.get("tool_input"), "duration"))
        pauses.claim(event.session, seconds, time.time())
    if _is_paused(event):
        state.is_muted = True
        return True
    return state.is_muted and event.kind != START


def _pause_notice(event: Event, batch: Batch | None, state: State) -> str | None:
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
