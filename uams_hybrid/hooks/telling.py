"""What a hook tells an agent, and putting that on record for `uams told`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uams_hybrid.hooks.events import Event
from uams_hybrid.sessions.turns import captured_id
from uams_hybrid.store.told import record
from uams_hybrid.times import utc_now


class Told(NamedTuple):
    text: str = ""
    ids: Sequence[str] = ()
    reasons: Sequence[str] = ()


def tell(kind: str, told: Told, memory: str, event: Event, prompt: Mapping[str, str] | None = None) -> str:
    """Record what is about to be handed over, and return its text. `prompt` is the turn that set it off."""
    line = {"kind": kind, "time": utc_now().isoformat(), "agent": event.agent, "session": event.session}
    if prompt and told.ids:
        key = prompt.get("key", "")
        line |= {"turn": captured_id(event.session, key, f"{prompt['role']}: {prompt['text']}"), "key": key}
    if event.is_heard:
        record(line | {"memory": memory, "folder": event.folder}, told.ids, told.reasons)
    return told.text
