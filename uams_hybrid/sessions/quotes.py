"""The block of a reminder: quotes under one heading for each source, cut down to the sentences that fit."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, heading_line, quoted
from uams_hybrid.entry import Entry
from uams_hybrid.index.postings import is_wide
from uams_hybrid.index.queries.sessions import source_turns
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.search.hits import Reminder
from uams_hybrid.sessions.reasons import MATCH
from uams_hybrid.sessions.turns import ASSISTANT, role_and_text
from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.sentences import sentences, without_bold
from uams_hybrid.text.tokens import matched_terms
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

GAP = "…"

_LONGEST_PIECE = 180  # characters; Chinese has more to a character, and gets a third
_MAX_PIECES = 200
_SHORTEST_OPENING = 12  # tokens: "Done." and "You're absolutely right!" say nothing
_ASIDE_SHARE = 0.5  # for code and tables
# Of the mean score of a term. An answer tends to give its gist first.
_OPENING_BONUS = 0.8
_NEXT_SHARE = 0.45  # what follows a match often explains it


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
        if quote.text and not self.has_seen(entry) and not is_repeated and self.is_current(quote):
            notes = self._code.remark(entry.project_id, quote.text), _days_meant(quote, self._now)
            quotes = [*self._quotes, quote._replace(notes=notes)]
            if estimate_tokens(_block(quotes)) <= self._budget:
                self._quotes = quotes

    def has_seen(self, entry: Entry) -> bool:
        """A rule that was shown as a turn may have been saved since."""
        return not self._seen.isdisjoint((entry.entry_id, *source_turns(entry.source)))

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


def excerpt(text: str, asked: Mapping[str, float], tokens: int) -> str:
    """Return `text` if it fits in `tokens`, or else the sentences that best fit the `asked` terms."""
    if estimate_tokens(quoted(text := text.strip())) <= tokens:
        return text
    pieces = _pieces(text)
    costs = [estimate_tokens(piece) + 1 + 2 * piece.endswith("\n") for piece, _ in pieces]
    if sum(costs) <= tokens:
        return _joined(piece for piece, _ in pieces)
    tokens -= estimate_tokens(f" {GAP}")
    starts = {term[:3] for term in asked}
    held = [
        set(matched_terms(piece, dict(asked))) if any(start in piece.lower() for start in starts) else set()
        for piece, _ in pieces
    ]
    bonus = [0.0] * len(pieces)
    telling = [at for at, (_, share) in enumerate(pieces) if share == 1 and costs[at] >= _SHORTEST_OPENING]
    for place, at in enumerate(telling):
        bonus[at] = _OPENING_BONUS * (sum(asked.values()) / len(asked) if asked else 1) / (1 + place)
    weights, chosen = dict(asked), set[int]()

    def score(at: int) -> float:
        return pieces[at][1] * (sum(weights[term] for term in held[at]) + bonus[at])

    while fitting := [at for at in range(len(pieces)) if at not in chosen and costs[at] <= tokens]:
        if (gain := score(best := max(fitting, key=score))) <= 0:
            break
        chosen.add(best)
        tokens -= costs[best] + (best > 0 and best - 1 not in chosen) * estimate_tokens(GAP)
        if best + 1 < len(pieces):
            bonus[best + 1] += _NEXT_SHARE * gain
        for term in held[best]:
            weights[term] /= 3  # so that the next sentence brings something new
    if not chosen:
        return ""
    parts = (f"{GAP} " * (at > 0 and at - 1 not in chosen) + pieces[at][0] for at in sorted(chosen))
    return _joined(parts) + f" {GAP}" * (len(pieces) - 1 not in chosen)


def _joined(pieces: Iterable[str]) -> str:
    return " ".join(pieces).replace("\n ", "\n").strip()


def _pieces(text: str) -> list[tuple[str, float]]:
    """Return the sentences without their Markdown, each with the share that it counts for.

    A line of code keeps its line break, since two commands in one line would be another command.
    """
    edges = [edge for block in code_blocks(text) for edge in (block.start, block.end)]
    pieces: list[tuple[str, float]] = []
    lead_in = ""
    longest = _LONGEST_PIECE // (3 if is_wide(text) else 1)
    for start, end in islice(sentences(text, longest=longest), _MAX_PIECES):
        piece, is_code, ends_line = text[start:end], bisect(edges, start) % 2, text[end : end + 1] in "\n"
        is_list_mark = not ends_line and piece[:-1].isdecimal()
        if piece.startswith(("```", "~~~")) or not (is_code or re.search(r"\w", piece)) or is_list_mark:
            continue
        if is_code:
            piece += "\n" * ends_line
        elif re.match(r"#{1,6} ", piece := without_bold(piece)):
            piece = piece.lstrip("# ").rstrip(":：") + ":"
        if piece.endswith((":", "：")) and not is_code:
            # A heading or a lead-in says nothing without what follows it.
            pieces += [(lead_in, _ASIDE_SHARE / 2)] * bool(lead_in)
            lead_in = piece
        else:
            pieces.append(
                (f"{lead_in} {piece}".lstrip(), _ASIDE_SHARE if is_code or piece[0] == "|" else 1.0)
            )
            lead_in = ""
    return [*pieces, *[(lead_in, _ASIDE_SHARE)] * bool(lead_in)]
