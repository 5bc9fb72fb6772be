"""The catalog's rows, arranged so that a recall need not look at each to know which its filters leave."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path

from uams_hybrid.index.view import View
from uams_hybrid.ump.cards import Card, cards_of

_EPOCH = datetime.fromtimestamp(0, UTC)
_TIME = itemgetter(0)
# Most memories have a derived record with no end. Those that are alike in these columns share one card.
_NEW_ROWS = """
SELECT row, created, valid_until IS NULL AND archived IS NULL AND json_extract(record, '$.ump') IS NULL,
    shelf, type, user_id, json_extract(record, '$.session')
FROM live CROSS JOIN records USING (row) WHERE row > ? ORDER BY created
"""


class Stock:
    """Times are microseconds. A row that has left the catalog may stay, since no engine returns it."""

    def __init__(self) -> None:
        self.groups: dict[str, tuple[Card, list[int]]] = {}  # a card for each, and its rows
        self.start: dict[int, int] = {}
        self._starts: list[tuple[int, int]] = []  # each of these is sorted: a time and a row
        self._ends: list[tuple[int, int]] = []
        self._retentions: list[tuple[int, int]] = []
        self._last_row = 0
        self.lock = threading.Lock()

    def catch_up(self, view: View, owner: str) -> None:
        found = view.catalog.query(_NEW_ROWS, self._last_row)
        models: dict[tuple[str, ...], int] = {}
        model_of = {
            row: models.setdefault(tuple(likeness), row) if is_plain else row
            for row, _, is_plain, *likeness in found
        }
        cards = cards_of(view, set(model_of.values()), owner)
        for row, created, *_ in found:
            card = cards[model_of[row]]
            self.groups.setdefault(card.group, (card, []))[1].append(row)
            # A derived record starts at the millisecond in which its memory was made.
            start = micros(card.start) if model_of[row] == row else round(created * 1e6) // 1000 * 1000
            self.start[row] = start
            insort(self._starts, (start, row))
            for times, moment in ((self._ends, card.end), (self._retentions, card.kept_until)):
                if moment:
                    insort(times, (micros(moment), row))
        self._last_row = max(model_of, default=self._last_row)

    def out_of_time(self, start_by: int, end_from: int, now: int) -> set[int]:
        """Return the rows that start after `start_by`, end before `end_from`, or are kept only till `now`."""
        late = self._starts[bisect_right(self._starts, start_by, key=_TIME) :]
        over = self._ends[: bisect_left(self._ends, end_from, key=_TIME)]
        lapsed = self._retentions[: bisect_right(self._retentions, now, key=_TIME)]
        return {row for _, row in (*late, *over, *lapsed)}

    def parted(self, is_wanted: Callable[[Card], bool]) -> tuple[list[list[int]], list[list[int]]]:
        """Return the rows of each group that is wanted, and of each that is not."""
        wanted: list[list[int]] = []
        others: list[list[int]] = []
        for card, rows in self.groups.values():
            (wanted if is_wanted(card) else others).append(rows)
        return wanted, others


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


# For each root, those of one build and owner: one for each share of it that tokens see.
_stocks: dict[Path, tuple[tuple[Path, str], dict[object, Stock]]] = {}


@contextmanager
def stock_of(view: View, owner: str) -> Iterator[Stock]:
    made_for, stocks = _stocks.get(view.root, (None, {}))
    if made_for != (view.catalog.path, owner):
        stocks = {}
        _stocks[view.root] = ((view.catalog.path, owner), stocks)
    stock = stocks.setdefault(view.grant and (view.grant.projects, view.grant.owners), Stock())
    with stock.lock:
        stock.catch_up(view, owner)
        yield stock
