"""The block of a reminder: quotes from memories and turns, under one heading for each source."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, heading_line, quoted
from uams_hybrid.entry import Entry
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.search.hits import Reminder
from uams_hybrid.sessions.reasons import MATCH
from uams_hybrid.sessions.turns import ASSISTANT, role_and_text
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING


class Quote(NamedTuple):
    group: Hashable  # such as a thread; its quotes stand together, under the heading of the first
    entry: Entry
    text: str
    remarks: Sequence[str] = ()  # for the heading
    position: int = 0  # in the group
    notes: Sequence[str | None] = ()  # on code that is gone, and on the day that "tomorrow" meant
    reason: str = MATCH


class Quotes:
    """Collects quotes, but for the ids `seen`, until `budget` tokens are spent."""

    def __init__(self, budget: int, seen: Collection[str], code: CodeCheck, now: datetime) -> None:
        self._budget = budget
        self._seen = set(seen)
        self._code = code
        self._now = now
        self._quotes: list[Quote] = []
        self._outdated_before: dict[Hashable, datetime] = {}

    def room_for(self, quote: Quote) -> int:
        """Return how many tokens the text of this quote may have."""
        return self._budget - estimate_tokens(_block([*self._quotes, quote._replace(text="")])) - 1

    def add(self, quote: Quote) -> None:
        """Add a quote if it is new, current and fits."""
        entry = quote.entry
        is_repeated = any(entry == one.entry or quote.text == one.text for one in self._quotes)
        if quote.text and entry.entry_id not in self._seen and not is_repeated and self.is_current(quote):
            notes = self._code.remark(entry.project_id, quote.text), _days_meant(quote, self._now)
            quotes = [*self._quotes, quote._replace(notes=notes)]
            if estimate_tokens(_block(quotes)) <= self._budget:
                self._quotes = quotes

    def has_seen(self, entry: Entry) -> bool:
        return entry.entry_id in self._seen

    def outdate(self, group: Hashable, before: datetime) -> None:
        """Leave out what a group said before this time, when its matter was changed."""
        self._outdated_before[group] = before
        self._quotes = list(filter(self.is_current, self._quotes))

    def is_current(self, quote: Quote) -> bool:
        before = self._outdated_before.get(quote.group)
        return before is None or quote.entry.created_at >= before

    def reminder(self) -> Reminder:
        ids = tuple(quote.entry.entry_id for quote in self._quotes)
        return (
            Reminder(_block(self._quotes), ids, tuple(quote.reason for quote in self._quotes))
            if ids
            else Reminder()
        )


def _days_meant(quote: Quote, now: datetime) -> str | None:
    # Agents write "now" and "today" of their work all the time, and the heading has that date.
    if quote.entry.body.startswith(f"{ASSISTANT}: "):
        return None
    from uams_hybrid.text.dates.relative import days_meant

    return days_meant(quote.text, quote.entry.created_at, now)


def _block(quotes: Sequence[Quote]) -> str:
    groups: dict[Hashable, list[Quote]] = {}
    for quote in quotes:
        groups.setdefault(quote.group, []).append(quote)
    lines = [BLOCK_OPENING]
    for group in groups.values():
        lines.append(_heading(group))
        lines += map(_line, sorted(group, key=lambda quote: quote.position))
    return "\n".join([*lines, BLOCK_CLOSING])


def _heading(group: Sequence[Quote]) -> str:
    entry = group[0].entry
    facts: list[str | None] = [entry.entry_id[:SHORT_ID], f"{local(entry.created_at):%Y-%m-%d}"]
    if entry.is_chatter:
        # On a server it matters whose session that was.
        facts += [
            "said in a session",
            f"by {entry.ai_identity}" if "@" in (entry.ai_identity or "") else None,
        ]
    else:
        facts += [entry.memory_type, entry.confidence, f"by {entry.ai_identity or 'unknown'}"]
    facts += [entry.user_id and f"about {entry.user_id}", *group[0].remarks]
    return heading_line([*facts, *dict.fromkeys(note for quote in group for note in quote.notes)])


def _line(quote: Quote) -> str:
    role = quote.entry.session and role_and_text(quote.entry.body)[0]
    return quoted(f"{role}: {quote.text}" if role else quote.text)
