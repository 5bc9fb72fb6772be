"""The block of a reminder: quotes from memories and turns, under one heading for each source."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, heading_line, quoted
from uams_hybrid.entry import Entry
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.search.hits import Reminder
from uams_hybrid.sessions.turns import role_and_text
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING


class Quotes:
    """Collects quotes, but for the ids `seen`, until `budget` tokens are spent. A group stands together."""

    def __init__(self, budget: int, seen: Collection[str], code: CodeCheck) -> None:
        self._left = budget - estimate_tokens(f"{BLOCK_OPENING}\n{BLOCK_CLOSING}")
        self._seen = set(seen)
        self._texts: set[str] = set()
        self._code = code
        self._headings: dict[Hashable, str] = {}
        self._lines: dict[Hashable, list[tuple[int, str]]] = {}
        self._entry_ids: list[str] = []

    def room_for(self, group: Hashable, entry: Entry, remarks: Sequence[str | None] = ()) -> int:
        """Return how many tokens a quote from `entry` may have."""
        return self._left - self._cost(group, entry, _line(entry, ""), remarks) - 1

    def add(
        self, group: Hashable, entry: Entry, text: str, remarks: Sequence[str | None] = (), position: int = 0
    ) -> None:
        """Add a quote if it fits. The group's first one gives its heading, and `position` the order."""
        if entry.entry_id in self._seen or text in self._texts:
            return
        gone = self._code.remark(entry.project_id, text)
        lines = _line(entry, text) + (f"\n({heading_line([gone]).removeprefix('- ')})" if gone else "")
        if (cost := self._cost(group, entry, lines, remarks)) <= self._left:
            self._left -= cost
            self._headings.setdefault(group, _heading(entry, remarks))
            self._lines.setdefault(group, []).append((position, lines))
            self._seen.add(entry.entry_id)
            self._texts.add(text)
            self._entry_ids.append(entry.entry_id)

    def reminder(self) -> Reminder:
        lines = [
            line
            for group, heading in self._headings.items()
            for line in (heading, *(text for _, text in sorted(self._lines[group])))
        ]
        text = "\n".join([BLOCK_OPENING, *lines, BLOCK_CLOSING]) if lines else ""
        return Reminder(text, tuple(self._entry_ids))

    def _cost(self, group: Hashable, entry: Entry, lines: str, remarks: Sequence[str | None]) -> int:
        heading = "" if group in self._headings else _heading(entry, remarks) + "\n"
        return estimate_tokens(f"{heading}{lines}\n")


def _line(entry: Entry, text: str) -> str:
    role = entry.session and role_and_text(entry.body)[0]
    return quoted(f"{role}: {text}" if role else text)


def _heading(entry: Entry, remarks: Sequence[str | None]) -> str:
    facts = [entry.entry_id[:SHORT_ID], f"{local(entry.created_at):%Y-%m-%d}"]
    if entry.is_chatter:
        facts.append("said in a session")
    else:
        facts += [entry.memory_type, entry.confidence, f"by {entry.ai_identity or 'unknown'}"]
    return heading_line([*facts, entry.user_id and f"about {entry.user_id}", *remarks])
