"""Subscribe: changes are found by comparing the index with itself, so it does not matter who made them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from uams_hybrid.index.view import View
from uams_hybrid.ump import names
from uams_hybrid.ump.cards import Card, Wanted, cards_on
from uams_hybrid.ump.reading import Reader
from uams_hybrid.ump.signing import Json
from uams_hybrid.vocabulary import DELETED


class Watch:
    """What one subscriber has been told so far."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._state: object = None
        self._live: dict[str, Card] = {}  # by entry id
        self._gone: set[str] = set()
        self._next_expiry: datetime | None = None

    def begin_empty(self) -> None:
        self._state = ()

    def changes(self, view: View, reader: Reader, shelves: Sequence[str]) -> list[Json]:
        """Return the events since the last call. The first call only takes stock."""
        state = (view.catalog.path, *view.catalog.query("SELECT max(row), count(*) FROM memories"))
        if state == self._state and not (self._next_expiry and self._next_expiry <= reader.now):
            return []
        cards = cards_on(view, [*shelves, DELETED], reader.key.did)
        rows = {
            card.entry_id: row
            for row, card in cards.items()
            if self._wanted.matches(card) and not card.is_forgotten(reader.now)
        }
        live = {entry_id: cards[row] for entry_id, row in rows.items()}
        gone = {card.entry_id: card for card in cards.values() if card.is_forgotten(reader.now)}
        events = []
        if self._state is not None:
            changed = [row for entry_id, row in rows.items() if self._is_news(cards[row])]
            entries = view.entries(changed)
            if len(entries) < len(changed):
                return []  # a file is being changed; the next call sees the outcome
            told = [(cards[r], self._type(cards[r]), reader.shown(view, r, e)) for r, e in entries.items()]
            told += self._departures(reader, live, gone)
            told.sort(
                key=lambda event: (event[1] == names.TOMBSTONED, datetime.fromisoformat(event[0].created))
            )
            events = [{"type": kind, "id": card.id, "record": record} for card, kind, record in told]
        # Last of all, since a request is run again if it meets a changed file.
        self._state, self._live, self._gone = state, live, set(gone)
        self._next_expiry = min((card.kept_until for card in live.values() if card.kept_until), default=None)
        return events

    def _is_news(self, card: Card) -> bool:
        return card.entry_id not in self._live or self._live[card.entry_id].mark != card.mark

    def _type(self, card: Card) -> str:
        if card.status == names.TOMBSTONED:
            return names.TOMBSTONED
        return "revised" if card.is_successor or card.entry_id in self._live else "created"

    def _departures(
        self, reader: Reader, live: dict[str, Card], gone: dict[str, Card]
    ) -> Iterator[tuple[Card, str, Json]]:
        for entry_id, card in self._live.items():
            if entry_id not in live:
                yield card, names.TOMBSTONED, reader.forgotten(card)
        for entry_id in gone.keys() - self._gone - self._live.keys() - live.keys():
            # It came and went between two calls.
            if self._wanted.matches(card := gone[entry_id]):
                yield card, self._type(card), reader.forgotten(card)
                yield card, names.TOMBSTONED, reader.forgotten(card)
