"""The ranking signals besides keywords and vectors: dates, links, conversations, captured turns and use.

Times its weight in `models/ranker.json`, each is what a memory gains or loses, where the best match is 1.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache

from uams_hybrid.entry import Entry
from uams_hybrid.index import postings
from uams_hybrid.index.queries.search import Position
from uams_hybrid.index.searcher import Interval, Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.search.question import Question
from uams_hybrid.store.usage import Use

DAY = 86_400

# Things are often written down a few days after they happen, and less often before.
_DAYS_BEFORE = 3
_DAYS_AFTER = 7

# From a memory far from any good match to one beside the best. The latter is level with what
# the best turn of a conversation gains from its session.
EPISODE_LOSS = 0.4
EPISODE_GAIN = 0.5
_EPISODE_SECONDS = DAY / 4
_EPISODE_SEEDS = 5

LINK_WEIGHT = 0.4  # a judgement, since no set has links
_LINK_SEEDS = 3
_MAX_LINK_TARGETS = 20

_TYPICAL_TURN_LENGTH = 40
# What a term counts for when a turn lacks it and a neighbour has it, by the neighbour's offset.
# Two turns back is usually the same speaker. Each list is in falling order.
_AFTER_QUESTION = ((-1, 1.0), (-2, 0.7), (1, 0.5), (2, 0.5))
_AFTER_STATEMENT = ((-2, 0.7), (-1, 0.6), (1, 0.5), (2, 0.5))

CAPTURED_WEIGHT = 0.7
SAVED_BETWEEN = 3  # saved memories between one captured turn and the next
_JUST_BELOW = 0.98  # a wider gap than retention can close

Scores = dict[int, float]  # by row


def widened(intervals: list[Interval]) -> list[Interval]:
    """Add to each interval the days around it in which `closeness` is still worth a search."""
    return [(start - _DAYS_BEFORE * DAY, end + _DAYS_AFTER * DAY) for start, end in intervals]


def closeness(created: float, intervals: list[Interval]) -> float:
    """Return 1 for a time inside one of `intervals`, and less the further it lies outside.

    Only the time of creation counts. Reading dates in memories' text gained nothing, and slowed imports.
    """
    distance = math.inf
    for start, end in intervals:
        if created < start:
            distance = min(distance, (start - created) / _DAYS_BEFORE)
        elif created < end:
            return 1.0
        else:
            distance = min(distance, (created - end) / _DAYS_AFTER)
    return math.exp(-distance / DAY)


def episode_scores(scores: Scores, matches: dict[int, Match]) -> Scores:
    """Favour memories made within hours of one of the best, which tend to be about the same event.

    The gain is in proportion to a memory's own score, so that a batch of notes saved together
    cannot bury a better match from another day.
    """
    seeds = best_rows(scores, _EPISODE_SEEDS)
    if not seeds or (best := scores[seeds[0]]) <= 0:
        return {}
    pulls = [((scores[row] / best) ** 2, matches[row].created) for row in seeds]
    gains = {}
    for row, score in scores.items():
        created = matches[row].created
        pull = max([pull / (1 + abs(created - moment) / _EPISODE_SECONDS) for pull, moment in pulls])
        gains[row] = (pull * (EPISODE_GAIN + EPISODE_LOSS) - EPISODE_LOSS) * max(score, 0.0)
    return gains


def follow_links(
    view: View, scores: Scores, matches: dict[int, Match], selection: Selection
) -> tuple[Scores, dict[int, Match]]:
    """Return what the targets of the best memories' `[[links]]` gain, and those targets."""
    seeds = [row for row in best_rows(scores, _LINK_SEEDS) if matches[row].features & postings.HAS_LINKS]
    gains: Scores = {}
    linked: dict[int, Match] = {}
    for seed, entry in view.catalog.entries(seeds).items() if seeds else ():
        names = postings.link_targets(entry.body[slice(*matches[seed].span)])
        for row, match in view.keywords.named(names, selection, _MAX_LINK_TARGETS).items():
            # A link lifts its target part of the way up to the memory that links to it, never past it.
            gain = LINK_WEIGHT * (scores[seed] - scores.get(row, 0.0))
            if gain > gains.get(row, 0.0):
                gains[row], linked[row] = gain, match
    return gains, linked


def worth_of(term_scores: list[float]) -> Callable[[int], float]:
    """Return the function that adds up the scores of the terms in a bit mask."""
    return cache(lambda mask: sum(score for bit, score in enumerate(term_scores) if mask >> bit & 1))


def context_scores(
    positions: dict[int, Position], masks: dict[int, Match], worth: Callable[[int], float]
) -> Scores:
    """Return the keyword score that each turn gains from terms that only its neighbours have.

    `masks` says which of the terms each turn holds. Adding the neighbours' whole scores recalled less.
    """
    mask_at = {positions[row]: int(match.score) for row, match in masks.items()}
    questions = {positions[row] for row, match in masks.items() if match.features & postings.ASKS}
    gains = {}
    for row, match in masks.items():
        file, number = positions[row]
        held, gain = int(match.score), 0.0
        for offset, share in _AFTER_QUESTION if (file, number - 1) in questions else _AFTER_STATEMENT:
            if new := mask_at.get((file, number + offset), 0) & ~held:
                gain += share * worth(new)
                held |= new
        gains[row] = gain
    return gains


def turn_signals(
    question: Question, positions: dict[int, Position], scores: Scores, matches: dict[int, Match]
) -> dict[str, Scores]:
    """Return what each turn gains or loses by its place, its speaker and its form.

    A conversation's first turn gets no bonus, since that lost on held-out questions.
    """
    positions = {row: position for row, position in positions.items() if row in matches}
    features = {row: matches[row].features for row in positions}
    row_at = {position: row for row, position in positions.items()}
    session_best: dict[int, float] = {}
    replies = {}
    for row, (file, number) in positions.items():
        score = scores.get(row, 0.0)
        if score > session_best.setdefault(file, 0.0):
            session_best[file] = score
        if features[row] & postings.ASKS and (reply := row_at.get((file, number + 1))):
            replies[reply] = score
    telling_time = (row for row, bits in features.items() if bits & postings.TELLS_TIME)
    return {
        "session": {row: session_best[file] for row, (file, _) in positions.items()},
        "reply": replies,
        "speaker": _other_speakers(question, features),
        "length": {row: _length_prior(postings.turn_length(bits)) for row, bits in features.items()},
        "when": dict.fromkeys(telling_time, 1.0) if question.asks_when else {},
    }


def captured_losses(captured: Scores, saved: Sequence[float], *, may_lead: bool) -> Scores:
    """Return what each captured turn loses, so that turns cannot crowd out what someone chose to save.

    `captured` and the scores in `saved` are in falling order. The best turn comes after the best saved
    memory, unless it `may_lead`.
    """
    losses = {}
    for place, (row, score) in enumerate(captured.items()):
        lowered = min(score, CAPTURED_WEIGHT * score)
        if saved and (place or not may_lead):
            lowered = min(lowered, _JUST_BELOW * saved[min(place * SAVED_BETWEEN, len(saved) - 1)])
        # Turns that meet the same ceiling keep their order.
        losses[row] = lowered - abs(lowered) * place / 1000 - score
    return losses


def retention(entry: Entry, use: Use, now: datetime, half_lives: Mapping[str, float]) -> float:
    """Return the share of an entry's weight left at `now`, from 1 when fresh down towards 0.

    It decides an entry's tier, and in a search only near-ties.
    """
    if entry.pinned or entry.memory_type == "preference":
        return 1.0
    if entry.memory_type == "decision" and not entry.superseded_by:
        return 1.0
    kind = "conversation" if entry.session else entry.memory_type
    # Each doubling of its use adds another half-life.
    half_life = half_lives.get(kind, half_lives["note"]) * (1 + math.log2(1 + use.weight))
    # Whole days, so that scores hold still; and a clock that was set back earns no bonus.
    idle_days = max(now.timestamp() - max(entry.updated_at.timestamp(), use.last), 0) // DAY
    return float(0.5 ** (idle_days / half_life))


def best_rows(scores: Scores, count: int) -> list[int]:
    return heapq.nlargest(count, scores, key=scores.__getitem__)


def _other_speakers(question: Question, features: dict[int, int]) -> Scores:
    """If the question names one of the speakers, lower what the others said."""
    speakers = {row: postings.speaker(bits) for row, bits in features.items()}
    named = {postings.name_code(term) for term in question.asked}.intersection(speakers.values())
    return {row: -1.0 for row, speaker in speakers.items() if named and speaker not in named}


@cache
def _length_prior(length: int) -> float:
    """Lower a very short turn, which BM25 favours though it is mostly a greeting or a nod.

    Milder length normalisation in BM25 itself helps conversations too, but hurts code.
    """
    return max(-1.5, min(0.5, math.log((length + 1) / _TYPICAL_TURN_LENGTH)))
