"""Signals from when memories were made."""

from __future__ import annotations

import heapq
import math

from uams_hybrid.index.clauses import Interval
from uams_hybrid.index.searcher import Match

DAY = 86400

DATE_WEIGHT = 0.8
# From a memory far from any good match to one beside the best. The latter is level with what
# the best turn of a conversation gains from its session.
EPISODE_LOSS = 0.4
EPISODE_GAIN = 0.5

# Things are often written down a few days after they happen, and less often before.
_DAYS_BEFORE = 3
_DAYS_AFTER = 7
_EPISODE_SECONDS = DAY / 4
_EPISODE_SEEDS = 5


def widened(intervals: list[Interval]) -> list[Interval]:
    """Return the times in which `closeness` is worth a search."""
    return [(start - _DAYS_BEFORE * DAY, end + _DAYS_AFTER * DAY) for start, end in intervals]


def closeness(created: float, intervals: list[Interval]) -> float:
    """Return 1 for a time inside one of `intervals`, and less the further it lies outside."""
    distance = math.inf
    for start, end in intervals:
        if created < start:
            distance = min(distance, (start - created) / _DAYS_BEFORE)
        elif created < end:
            return 1.0
        else:
            distance = min(distance, (created - end) / _DAYS_AFTER)
    return math.exp(-distance / DAY)


def episodes(strengths: dict[int, float], matches: dict[int, Match]) -> dict[int, float]:
    """Favour memories made within hours of one of the best, which tend to be about the same event.

    The gain is in proportion to a memory's own strength, so that a batch of notes saved together
    cannot bury a better match from another day.
    """
    seeds = heapq.nlargest(_EPISODE_SEEDS, strengths, key=strengths.__getitem__)
    if not seeds or (best := strengths[seeds[0]]) <= 0:
        return {}
    pulls = [((strengths[row] / best) ** 2, matches[row].created) for row in seeds]
    gains = {}
    for row, strength in strengths.items():
        created = matches[row].created
        pull = max([pull / (1 + abs(created - moment) / _EPISODE_SECONDS) for pull, moment in pulls])
        gains[row] = (pull * (EPISODE_GAIN + EPISODE_LOSS) - EPISODE_LOSS) * max(strength, 0.0)
    return gains
