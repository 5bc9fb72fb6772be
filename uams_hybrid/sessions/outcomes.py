"""Choosing the turns of earlier sessions that answer a prompt: what matched, and what came of it."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator

from uams_hybrid.index.queries import threads
from uams_hybrid.index.queries.threads import TurnPlace, places_around, places_of
from uams_hybrid.index.query import WORD, content_terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search.ranker import Ranked
from uams_hybrid.search.signals import worth_of
from uams_hybrid.search.threads import Places
from uams_hybrid.sessions.turns import role_and_text

# These are shares of the best turn's score.
_LOWEST = 0.45
_FAR_BEHIND = 0.75  # if all other threads are, the best one gets most of the room
_ENDING = 0.85
_MIDDLE = 0.7  # for the turns between the match and the ending, if the thread gets most of the room
_SEQUEL = 0.97
_FIRST = 1.1
_REPEATED = 0.95  # otherwise, for each turn of its thread that stands before it

_REACH = 10  # exchanges from a match to an ending that still counts as its outcome
_SHORT_SEQUEL = 6  # turns
_ENDING_TURNS = 3
# A later thread is a sequel if it has this share of the rarest words in the best turns of the first.
_SEQUEL_SHARE = 0.35
_MATTER_WORDS = 16
_LINKING_WORDS = 2  # of those, by which a turn that does not match the prompt shows that it belongs
_FOR_EVER = 1e11  # seconds since 1970
_TURNS_READ = 3
_CHARACTERS_READ = 600

_QUOTABLE = (threads.STATEMENT, threads.CORRECTION, *threads.ANSWERS)

Turn = tuple[int, TurnPlace]  # with its row


class Outcomes:
    """`ranked` are the turns that a search found for the prompt, the best first."""

    def __init__(self, view: View, selection: Selection, ranked: list[Ranked], places: Places) -> None:
        self._view = view
        self._selection = selection
        top = ranked[0].score or 1.0
        self._found = [(item.score / top, (item.row, places[item.row])) for item in ranked]
        self._matters: dict[tuple[int, int], tuple[list[str], float]] = {}
        self.corrections: dict[int, int] = {}  # by the row of each corrected answer that was yielded
        self._best = places[ranked[0].row]
        self._matched = {
            (place.file, place.exchange) for item in ranked if item.is_match and (place := places[item.row])
        }
        others = (share for share, (_, place) in self._found if place.thread != self._best.thread)
        self.focus = self._best.thread if next(others, 0.0) < _FAR_BEHIND else None
        self.in_full = {self.focus}  # the threads whose quotes may be longer

    def turns(self) -> Iterator[Turn]:
        """Yield the turns to show, the most useful first. One may come twice."""
        order: list[tuple[float, Turn]] = []
        if sequel := self._sequel():
            rest = self._after(sequel[1])
            if len(rest) <= _SHORT_SEQUEL:
                # All of it is the amendment, in whatever words.
                self._matched.update((place.file, place.exchange) for _, place in rest)
                self.in_full.add(sequel[1].thread)
            outcome = rest[::-1] if len(rest) <= _SHORT_SEQUEL else self._ending(sequel[1])[:2]
            order += ((_FIRST if self.focus else _SEQUEL, turn) for turn in [*outcome, sequel])
        order += ((_FIRST if self.focus else _ENDING, turn) for turn in self._ending(self._best))
        if self.focus:
            order += ((_MIDDLE, turn) for turn in self._after(self._best)[: 2 * _REACH][::-1])
        before: Counter[tuple[int, int]] = Counter()
        for share, (row, place) in self._found:
            order.append((share if self.focus else share * _REPEATED ** before[place.thread], (row, place)))
            before[place.thread] += place.part in _QUOTABLE
        for share, (row, place) in sorted(order, key=lambda item: -item[0]):
            if share < _LOWEST:
                break
            if not self._is_on_the_matter(row, place):
                continue
            if place.part in threads.ANSWERS:
                # The correction goes first, so that a mistake is never shown without it.
                for correction in self._next(place, threads.CORRECTION):
                    self.corrections[row] = correction[0]
                    yield correction
            if place.part in _QUOTABLE:
                yield row, place
            elif place.part == threads.REQUEST:
                yield from self._next(place, threads.ADVICE)

    def _after(self, place: TurnPlace) -> list[Turn]:
        """Return what was said later in the same thread."""
        return [
            (row, other)
            for row, other in places_around(self._view.catalog, place).items()
            if other.position > place.position and other.part != threads.WORK and self._selection.allows(row)
        ]

    def _next(self, place: TurnPlace, part: str) -> list[Turn]:
        return [turn for turn in self._after(place)[:1] if turn[1].part == part]

    def _ending(self, match: TurnPlace) -> list[Turn]:
        """Return the last turns of a thread that ends soon after the `match`, the last first."""
        later = self._after(match)
        if not later or not 0 < later[-1][1].exchange - match.exchange <= _REACH:
            return []
        return [turn for turn in later[::-1] if turn[1].part in _QUOTABLE][:_ENDING_TURNS]

    def _matter_of(self, thread: tuple[int, int]) -> tuple[list[str], float]:
        """Return the rarest words in the best turns of a thread, and when those were said."""
        if thread not in self._matters:
            keywords = self._view.keywords
            rows = [
                row for _, (row, place) in self._found if place.thread == thread and self._is_matched(place)
            ]
            entries = self._view.catalog.entries(rows[:_TURNS_READ]).values()
            texts = (role_and_text(entry.body)[1][:_CHARACTERS_READ] for entry in entries)
            terms = content_terms("\n".join(texts), keywords)
            recurring = (
                term
                for term, role in terms.items()
                if role.is_anchor and role.is_asked and keywords.frequency(term) > 1
            )
            said = max((entry.created_at.timestamp() for entry in entries), default=0.0)
            self._matters[thread] = heapq.nlargest(_MATTER_WORDS, recurring, key=keywords.rarity), said
        return self._matters[thread]

    def _is_matched(self, place: TurnPlace) -> bool:
        return (place.file, place.exchange) in self._matched

    def _is_on_the_matter(self, row: int, place: TurnPlace) -> bool:
        """Tell an outcome from the next thing that came up in the same thread."""
        if self._is_matched(place):
            return True
        words = self._matter_of(place.thread)[0]
        return any(
            int(match.score).bit_count() >= _LINKING_WORDS
            for match in self._view.keywords.masks(words, [row]).values()
        )

    def _sequel(self) -> Turn | None:
        """Return where a later session took up the best thread's matter again, as to amend a decision."""
        keywords, best = self._view.keywords, self._best
        words, said = self._matter_of(best.thread)
        # An amendment speaks of the decision, and may share no word with the prompt.
        later = keywords.search(dict.fromkeys(words, WORD), self._selection, _TURNS_READ, [(said, _FOR_EVER)])
        found = dict(turn for _, turn in self._found) | places_of(self._view.catalog, list(later))
        others = {row: place for row, place in found.items() if place.file != best.file}
        held: Counter[tuple[int, int]] = Counter()
        for row, match in keywords.masks(words, list(others)).items():
            held[others[row].thread] |= int(match.score) if match.created > said else 0
        worth = worth_of([keywords.rarity(word) for word in words])
        thread = max(held, key=lambda one: worth(held[one]), default=None)
        if thread is None or worth(held[thread]) <= _SEQUEL_SHARE * worth((1 << len(words)) - 1):
            return None
        sequel = next((row, place) for row, place in others.items() if place.thread == thread)
        self._matters[thread] = words, said
        return sequel
