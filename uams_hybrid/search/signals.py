"""JOINED"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.index import postings
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.searcher import MAX_MASK_TERMS, Interval, Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search.question import Question
from uams_hybrid.store import usage
from uams_hybrid.store.usage import Use

if TYPE_CHECKING:
    from uams_hybrid.search.ranker import Ranked

# JOINED: Keeping what was merely said in a session from crowding out what someone chose to save.


CHATTER_WEIGHT = 0.7
SAVED_BETWEEN = 3  # saved memories between one turn of chatter and the next

_JUST_BELOW = 0.98  # more than retention can make up


def losses(said: Mapping[int, float], saved: Sequence[float], *, may_lead: bool) -> dict[int, float]:
    """Return what each turn loses of its score. Both `said` and the scores in `saved` are in falling order.

    The best turn comes after the best saved memory, unless it `may_lead`.
    """
    lost = {}
    for place, (row, score) in enumerate(said.items()):
        lowered = min(score, CHATTER_WEIGHT * score)
        if saved and (place or not may_lead):
            lowered = min(lowered, _JUST_BELOW * saved[min(place * SAVED_BETWEEN, len(saved) - 1)])
        # Turns that meet the same ceiling keep their order.
        lost[row] = lowered - abs(lowered) * place / 1000 - score
    return lost


# JOINED: Signals for the turns of a conversation, whose meaning often lies in the turns around them.


CONTEXT_WEIGHT = 0.8
REPLY_WEIGHT = 0.3
SESSION_WEIGHT = 0.5
SPEAKER_WEIGHT = 0.5
LENGTH_WEIGHT = 0.25
WHEN_WEIGHT = 0.4

_TYPICAL_LENGTH = 40
# What a term counts for when a turn lacks it and a neighbour has it, by the neighbour's offset.
# Two turns back is usually the same speaker. Each list is in falling order.
_AFTER_QUESTION = ((-1, 1.0), (-2, 0.7), (1, 0.5), (2, 0.5))
_AFTER_STATEMENT = ((-2, 0.7), (-1, 0.6), (1, 0.5), (2, 0.5))

Signals = dict[str, dict[int, float]]


class Turns(NamedTuple):
    places: dict[int, tuple[int, int]]  # row -> (file, position)
    around_best: list[int]  # the rows of the best turns and of their neighbours


def find_turns(view: View, rows: list[int], seeds: list[int], selection: Selection) -> Turns:
    """Place `rows` in their conversations, and add the neighbours of `seeds`."""
    windows = view.catalog.query(
        "SELECT near.row, near.file, near.position FROM memories seed CROSS JOIN memories near "
        f"WHERE seed.row {IN_LIST} AND near.file = seed.file "
        "AND near.position BETWEEN seed.position - 2 AND seed.position + 2",
        json.dumps(seeds),
    )
    places = {row: (file, position) for row, file, position in windows if selection.allows(row)}
    around_best = list(places)
    others = view.catalog.query(
        f"SELECT row, file, position FROM memories WHERE row {IN_LIST} AND position IS NOT NULL",
        json.dumps([row for row in rows if row not in places]),
    )
    places.update((row, (file, position)) for row, file, position in others)
    return Turns(places, around_best)


def context_terms(question: Question, view: View) -> list[str]:
    """Return the terms that a turn may borrow from its neighbours."""
    present = (term for term in question.asked if view.keywords.frequency(term))
    return heapq.nlargest(MAX_MASK_TERMS, present, key=question.asked.__getitem__)


def borrowed_scores(turns: Turns, masks: dict[int, Match], term_scores: list[float]) -> dict[int, float]:
    """Return the keyword score that each turn gains from terms that only its neighbours have."""

    @cache
    def worth(mask: int) -> float:
        return sum(score for bit, score in enumerate(term_scores) if mask >> bit & 1)

    mask_at = {turns.places[row]: int(match.score) for row, match in masks.items()}
    questions = {turns.places[row] for row, match in masks.items() if match.traits & postings.ASKS}
    borrowed = {}
    for row, match in masks.items():
        file, position = turns.places[row]
        held, gain = int(match.score), 0.0
        for offset, share in _AFTER_QUESTION if (file, position - 1) in questions else _AFTER_STATEMENT:
            if new := mask_at.get((file, position + offset), 0) & ~held:
                gain += share * worth(new)
                held |= new
        borrowed[row] = gain
    return borrowed


def turn_signals(
    question: Question, turns: Turns, strengths: dict[int, float], matches: dict[int, Match]
) -> Signals:
    """Return what each turn gains or loses by its place, its speaker and its form."""
    places = {row: place for row, place in turns.places.items() if row in matches}
    row_at = {place: row for row, place in places.items()}
    session_best: dict[int, float] = {}
    replies = {}
    for row, (file, position) in places.items():
        strength = strengths.get(row, 0.0)
        if strength > session_best.setdefault(file, 0.0):
            session_best[file] = strength
        if matches[row].traits & postings.ASKS and (reply := row_at.get((file, position + 1))):
            replies[reply] = REPLY_WEIGHT * strength
    packed = {row: matches[row].traits for row in places}
    return {
        "session": {row: SESSION_WEIGHT * session_best[file] for row, (file, _) in places.items()},
        "reply": replies,
        "speaker": _other_speakers(question, packed),
        "length": {row: _length_prior(postings.length(bits)) for row, bits in packed.items()},
        "when": {
            row: WHEN_WEIGHT
            for row, bits in packed.items()
            if question.asks_when and bits & postings.TELLS_TIME
        },
    }


def _other_speakers(question: Question, packed: dict[int, int]) -> dict[int, float]:
    """If the question names one of the speakers, lower what the others said."""
    speakers = {row: postings.speaker(bits) for row, bits in packed.items()}
    named = {postings.name_code(term) for term in question.asked}.intersection(speakers.values())
    return {row: -SPEAKER_WEIGHT for row, speaker in speakers.items() if named and speaker not in named}


@cache
def _length_prior(length: int) -> float:
    # BM25 favours short texts, but a very short turn is mostly a greeting or a nod.
    return LENGTH_WEIGHT * max(-1.5, min(0.5, math.log((length + 1) / _TYPICAL_LENGTH)))


# JOINED: A signal from `[[links]]`: what a good match points to is likely to matter too.


LINK_WEIGHT = 0.4

_SEEDS = 3
_MAX_TARGETS = 20


def follow_links(
    view: View, strengths: dict[int, float], matches: dict[int, Match], selection: Selection
) -> tuple[dict[int, float], dict[int, Match]]:
    """Return what the memories linked from the best ones gain, and those memories."""
    best = heapq.nlargest(_SEEDS, strengths, key=strengths.__getitem__)
    seeds = [row for row in best if matches[row].traits & postings.HAS_LINKS]
    gains: dict[int, float] = {}
    linked: dict[int, Match] = {}
    for seed, stored in view.catalog.load(seeds).items() if seeds else ():
        start, end = matches[seed].span
        names = postings.link_targets(stored.fields["body"][start:end])
        for row, match in view.keywords.named(names, selection, _MAX_TARGETS).items():
            # A link lifts its target part of the way up to the memory that links to it, never past it.
            gain = LINK_WEIGHT * (strengths[seed] - strengths.get(row, 0.0))
            if gain > gains.get(row, 0.0):
                gains[row], linked[row] = gain, match
    return gains, linked


# JOINED: Signals from when memories were made.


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


# JOINED: How much of a memory's weight is left after disuse. It decides tiers, and in a search only near-ties.


NEAR_TIE = 0.01  # the share of its score that full retention adds to a hit

_DAY = 86_400


def retention(entry: Entry, use: Use, now: datetime, half_lives: Mapping[str, float]) -> float:
    """Return the share of an entry's weight left at `now`, from 1 when fresh down towards 0."""
    if entry.pinned or entry.memory_type == "preference":
        return 1.0
    if entry.memory_type == "decision" and not entry.superseded_by:
        return 1.0
    kind = "conversation" if entry.session else entry.memory_type
    # Each doubling of its use adds another half-life.
    half_life = half_lives.get(kind, half_lives["note"]) * (1 + math.log2(1 + use.weight))
    # Whole days, so that scores hold still; and a clock that was set back earns no bonus.
    idle_days = max(now.timestamp() - max(entry.updated_at.timestamp(), use.last), 0) // _DAY
    return float(0.5 ** (idle_days / half_life))


def break_near_ties(
    view: View, ranked: list[Ranked], now: datetime, half_lives: Mapping[str, float]
) -> list[Ranked]:
    if not any(better.score - worse.score <= NEAR_TIE * worse.score for better, worse in pairwise(ranked)):
        return ranked
    entries = {
        row: Entry(**stored.fields) for row, stored in view.catalog.load([r.row for r in ranked]).items()
    }
    uses = usage.read(view.root, [entry.entry_id for entry in entries.values()])
    raised = []
    for item in ranked:
        entry = entries.get(item.row)
        kept = retention(entry, uses[entry.entry_id], now, half_lives) if entry else 0.0
        # Rounded as the ranker rounds its noise, so that its order of equals stands.
        if gain := round(NEAR_TIE * kept * max(item.score, 0.0), 4):
            item = item._replace(score=item.score + gain, signals=item.signals | {"retention": gain})
        raised.append(item)
    return sorted(raised, key=lambda item: -round(item.score, 4))
