"""What a hook does with an event: save its turns, and answer with a brief or reminders for the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uams_hybrid.errors import InvalidInputError, StorageError, UamsError, UnreachableError
from uams_hybrid.hooks import actions, outbox, pausing, preparing
from uams_hybrid.hooks.deadline import Deadline
from uams_hybrid.hooks.delivery import Delivery, Local
from uams_hybrid.hooks.events import (
    ANSWER,
    BEFORE_TOOL,
    COMPACTION,
    PROMPT,
    START,
    SUBAGENT_START,
    Event,
    is_stale_prompt,
    logged_prompt,
    turns_of,
)
from uams_hybrid.hooks.outbox import Batch
from uams_hybrid.hooks.state import State, checksum, note_call, note_fault, session_state
from uams_hybrid.hooks.telling import Told, tell
from uams_hybrid.privacy import spans
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.remote.address import server_url
from uams_hybrid.store.root import Root, unknown_settings
from uams_hybrid.store.told import BRIEF, REMINDER, SUBAGENT_BRIEF, forget_old
from uams_hybrid.vocabulary import SMALLEST_BUDGET

if TYPE_CHECKING:
    from uams_hybrid.hooks.remote import Remote

_BRIEF_TOKENS = 2000
_REMINDER_TOKENS = 600
_SUBAGENT_TOKENS = 600


def handle(payload: bytes, agent: str, options: Mapping[str, str], deadline: Deadline) -> str:
    """Handle one event, and return what to print."""
    event = Event(payload, agent)
    if prompt := logged_prompt(event):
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
        if is_stale_prompt(event, state):
            return ""
        if event.kind == COMPACTION or (event.kind == START and not event.dialect.starts_once):
            _forget_context(event, state)
        if pausing.holds_back(event, state):
            return ""
        folder = _project_folder(root, event, state)
        batch = None if event.kind == BEFORE_TOOL else _batch(event, folder, exclusions, state)
        if (notice := pausing.at_prompt(event, batch, state)) is not None:
            return notice
        triggers = actions.triggers_of(event, batch, exclusions)
        is_due = actions.is_due(event, triggers, state) and _budget(root, "prompt_tokens", _REMINDER_TOKENS)
        if event.kind == BEFORE_TOOL and not is_due:
            return ""
        if batch:
            batch["root"] = str(root.path)
            deadline.rescue = partial(outbox.enqueue, undecided, batch)
        local = Local(root, named, state)
        delivery = Delivery(local, url, exclusions, deadline.moment)
        memory = delivery.memory_for(folder, event.folders)
        if memory is local:
            deadline.prepare = lambda: preparing.start(
                root.path, folder, _budget(root, "brief_tokens", _BRIEF_TOKENS)
            )
        if event.kind in (PROMPT, START) and memory is local:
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
        if memory is local:
            turns = batch["turns"] if batch else ()
            deadline.should_prepare = preparing.is_due(
                root.path, turns, state, is_answer=event.kind == ANSWER
            )
        if not event.is_heard:
            # Nothing is looked up, or it would count as used.
            if event.kind == PROMPT:
                note_call(event.agent)
                forget_old()
            return ""
        if is_due:
            return actions.advice(memory, event, folder, triggers, state)
        turn = batch["turns"][0] if batch and event.kind == PROMPT else {}
        prompt = turn.get("text", "")
        remind = partial(_reminder, memory, root, event, folder, turn, "--semantic" in options)
        if event.subagent or event.kind == SUBAGENT_START:
            # Its context is its own, so it leaves the record of what its parent has seen alone.
            return _subagent_brief(memory, root, event, folder) or remind([]).text
        if event.kind == START and "--semantic" in options and memory is local:
            local.warm_up()
        return _context(memory, root, event, folder, prompt, state, remind)


def _postpone(event: Event, named: str | None, undecided: str, error: UamsError) -> str:
    """Queue the event's turns while the settings that say what may be stored cannot be read."""
    exclusions = Exclusions(None)
    with suppress(UamsError):
        exclusions = Exclusions(Root(named), is_strict=False)
    if not exclusions.silence(event.folders):
        note_fault(event.agent, error)
        with session_state(undecided, event.session) as state:
            batch = (
                None
                if is_stale_prompt(event, state) or pausing.holds_back(event, state)
                else _batch(event, event.folder, exclusions, state)
            )
            if (notice := pausing.at_prompt(event, batch, state)) is not None:
                return notice
            if batch:
                outbox.enqueue(undecided, batch)
    return ""


def _forget_context(event: Event, state: State) -> None:
    """Note that the model no longer has what it was told.

    Some clients send no event after compacting, and are briefed with their next prompt. Some start a
    session once, but may tell us twice.
    """
    if not event.subagent:
        state.is_briefed, state.seen, state.advised = False, [], {}


def _undecided_queue(options: Mapping[str, str]) -> str:
    """Name the queue of postponed turns by the hook's setup, so that they cannot reach another memory."""
    server = options.get("--server") or os.environ.get("UAMS_SERVER")
    return f"undecided {server} {options.get('--uams-root') or os.environ.get('UAMS_ROOT')}"


def _batch(event: Event, folder: str, exclusions: Exclusions, state: State) -> Batch | None:
    if event.kind == PROMPT and spans.remark_on_private(event.text("prompt")) == spans.LEFT_OPEN:
        note_fault(event.agent, InvalidInputError(spans.LEFT_OPEN))
    where = {"folder": folder, "folders": sorted(event.folders), "cwd": event.text("cwd")}
    turns = turns_of(event, exclusions, state)
    return {"agent": event.agent, "session": event.session, "turns": turns, **where} if turns else None


def _project_folder(root: Root, event: Event, state: State) -> str:
    """Return the event's folder or, if that is a subfolder in no project, where the session began."""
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


def _context(
    memory: Local | Remote,
    root: Root,
    event: Event,
    folder: str,
    prompt: str,
    state: State,
    remind: Callable[[list[str]], Told],
) -> str:
    """Return the brief, if the model does not have it yet, and the reminders for a prompt."""
    if event.kind == PROMPT:
        if state.last_prompt == (mark := checksum(event.key + prompt)) and state.is_briefed:
            return ""  # the same event again
        state.last_prompt = mark
    elif event.kind != START:
        return ""

    def reminders() -> str:
        try:
            told = remind(state.seen)
        except UnreachableError as error:
            note_fault(event.agent, error)
            return ""
        state.seen += told.ids
        return told.text

    if state.is_briefed:
        return reminders()
    # Saved at once, since the hook may run out of time. A slow brief must not stop the reminders for good:
    # it is tried again at ever longer intervals, and after them.
    missed = state.unbriefed_events = 0 if event.kind == START else state.unbriefed_events
    state.unbriefed_events += 1
    state.save()
    reminder = reminders() if missed else ""
    brief = _brief(memory, root, event, folder, state) if missed.bit_count() <= 1 else ""
    reminder = reminder if missed else reminders()
    if state.is_briefed:
        actions.learn_triggers(memory, event, folder, state)
        # A root that is busy or read-only still gives its brief, and a later session saves the sure rules.
        with suppress(UamsError):
            seen = set(state.seen)
            state.seen += [rule["ruleId"] for rule in memory.learn(folder) if seen & set(rule["turnIds"])]
    return "\n".join(filter(None, (brief, reminder)))


def _brief(memory: Local | Remote, root: Root, event: Event, folder: str, state: State) -> str:
    note_call(event.agent)
    forget_old()
    budget = _budget(root, "brief_tokens", _BRIEF_TOKENS)
    try:
        told = memory.brief(folder, budget=budget) if budget else Told()
    except UnreachableError as error:
        note_fault(event.agent, error)
        return ""
    state.is_briefed, state.unbriefed_events = True, 0
    state.seen += told.ids
    return tell(BRIEF, told, memory.name, event)


def _reminder(
    memory: Local | Remote,
    root: Root,
    event: Event,
    folder: str,
    turn: Mapping[str, str],
    is_semantic: bool,
    seen: list[str],
) -> Told:
    if not (turn and (budget := _budget(root, "prompt_tokens", _REMINDER_TOKENS))):
        return Told()
    # Sent only if it is wanted, so that an older server need not know of it.
    semantic = {"semantic": True} if is_semantic else {}
    told = memory.remind(
        folder, prompt=turn["text"], session=event.session, seen=seen, budget=budget, **semantic
    )
    tell(REMINDER, told, memory.name, event, turn)
    return told


def _subagent_brief(memory: Local | Remote, root: Root, event: Event, folder: str) -> str:
    budget = min(_budget(root, "brief_tokens", _BRIEF_TOKENS), _SUBAGENT_TOKENS)
    is_wanted = event.kind == SUBAGENT_START and budget
    told = memory.brief(folder, budget=budget, subagent=True) if is_wanted else Told()
    return tell(SUBAGENT_BRIEF, told, memory.name, event)


def _budget(root: Root, key: str, default: int) -> int:
    """Return a budget of tokens from `[capture]`. Zero switches that injection off."""
    tokens = int(root.user_table("capture").number(key, root.table("capture").number(key, default)))
    return max(tokens, SMALLEST_BUDGET) if tokens else 0
