"""Ranking the turns between a person and an agent: match on any part of a thread, and favour its outcome."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from uams_hybrid.index.catalog import Catalog
from uams_hybrid.index.queries import threads
from uams_hybrid.index.queries.threads import TurnPlace, places_around
from uams_hybrid.index.searcher import Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.search.fusion import Weights
from uams_hybrid.search.signals import Scores

# A turn moves towards this times the best match in its exchange, so that the best ends up level with a note.
_EXCHANGE_LIFT = 0.85 / 0.72
_REPORT_LIFT = 4  # an outcome counts so many times if it is an answer that reports work
# A path or a command says less than the words around it. And a long answer in a session without any work
# is mostly general advice, which repeats the person's own facts at length.
PART_SHARES = {threads.WORK: 0.4, threads.ADVICE: 0.6, threads.ANSWER: 0.9}

_UNMATCHED_SHARE = 0.4  # for a turn that neither matches nor is the outcome of a match
_FADING = 0.85  # for each exchange between a match and an outcome
_REACH = 6  # exchanges

Places = dict[int, TurnPlace]


def following(catalog: Catalog, seeds: Sequence[TurnPlace], selection: Selection) -> Places:
    """Return what was said in the exchanges of `seeds`, and soon after them in their threads."""
    found: Places = {}
    for seed in {(seed.file, seed.exchange): seed for seed in seeds}.values():
        for row, place in places_around(catalog, seed).items():
            is_near = 0 <= place.exchange - seed.exchange <= _REACH
            if is_near and place.part != threads.WORK and selection.allows(row):
                found[row] = place
    return found


def thread_signals(
    places: Places,
    matched: Scores,
    scores: Scores,
    masks: dict[int, Match],
    worth: Callable[[int], float],
    weights: Weights,
    *,
    asks_for_advice: bool,
) -> dict[str, Scores]:
    """Return what each turn gains or loses. `matched` is what it earned by itself, of its `scores` so far.

    `masks` says which of the question's terms a turn holds, and `worth` what such a set of them scores.
    """
    best: dict[tuple[int, int], Scores] = defaultdict(lambda: defaultdict(float))  # by thread and exchange
    held: dict[tuple[int, int], int] = defaultdict(int)
    for row, place in places.items():
        by_exchange = best[place.thread]
        by_exchange[place.exchange] = max(by_exchange[place.exchange], matched.get(row, 0.0))
        held[place.thread] |= int(masks[row].score) if row in masks else 0
    most = max((worth(int(match.score)) for match in masks.values()), default=0.0) or 1.0
    signals: dict[str, Scores] = {name: {} for name in ("exchange", "outcome", "thread", "part")}
    for row, place in places.items():
        by_exchange, own = best[place.thread], scores.get(row, 0.0)
        distances = ((score, place.exchange - number) for number, score in by_exchange.items())
        earlier = max((score * _FADING ** (far - 1) for score, far in distances if far > 0), default=0.0)
        parts = {
            "exchange": _EXCHANGE_LIFT * by_exchange[place.exchange] - own,
            "outcome": (_REPORT_LIFT if place.part == threads.REPORT else 1) * earlier,
            "thread": worth(held[place.thread]) / most,
        }
        parts = {name: weights[name] * part for name, part in parts.items()}
        share = 1.0 if asks_for_advice and place.part == threads.ADVICE else PART_SHARES.get(place.part, 1.0)
        is_empty_nod = place.part == threads.NOD and not (row in masks and masks[row].score)
        if is_empty_nod or not (matched.get(row) or earlier or place.part in threads.ANSWERS):
            share = min(share, _UNMATCHED_SHARE)
        parts["part"] = (share - 1) * max(own + sum(parts.values()), 0.0)
        for name, part in parts.items():
            signals[name][row] = part
    return signals
