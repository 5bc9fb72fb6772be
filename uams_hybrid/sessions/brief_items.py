"""What the sections of a brief are made of."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.agent_format import SHORT_ID
from uams_hybrid.entry import Entry
from uams_hybrid.times import local

if TYPE_CHECKING:
    from uams_hybrid.sessions.handoffs import Handoff
    from uams_hybrid.sessions.tasks import Task

ENTRY_TOKENS = 220
SHORT_TOKENS = 120


class Item(NamedTuple):
    entry_id: str | None
    facts: Sequence[str | None]  # for its heading, if it has one: id, date, author and remarks
    lines: Sequence[str]  # stored text; none if the item is only to be counted
    max_tokens: int
    reason: str | None = None  # if it is not that of its section
    sides: Sequence[str] = ()  # the ids in a conflict


Sections = Mapping[str, list[Item]]


def facts_of(
    source: Entry | Handoff | Task, author: str | None = None, time_format: str = "%Y-%m-%d"
) -> list[str]:
    time = local(source.created_at).strftime(time_format)
    return [source.entry_id[:SHORT_ID], time, f"by {author or source.ai_identity or 'unknown'}"]


def without(marked: Collection[Entry], sections: Sections) -> Sections:
    """Leave out what has feedback. A brief answers no prompt, so what was useless has no better match."""
    unwanted = {entry.entry_id for entry in marked}
    return {name: [one for one in items if one.entry_id not in unwanted] for name, items in sections.items()}
