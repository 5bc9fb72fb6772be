"""An exchange is a request, the work on it and its answer. The next request is the person's reaction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.entry import Entry
from uams_hybrid.index.annotations import Annotation
from uams_hybrid.sessions.turns import AUTOMATED, USER, role_and_text

EXCHANGE = "exchange"  # its key is the turn's role, and its value the number of the exchange


def annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    exchange, before = 0, ""
    for number, entry in enumerate(entries):
        if entry.session and (role := role_and_text(entry.body)[0]):
            exchange += role in (USER, AUTOMATED) and before not in (USER, AUTOMATED)
            before = role
            yield Annotation(number, EXCHANGE, role, exchange)
