"""Signals for the turns of a conversation, whose meaning often lies in the turns around them."""

import heapq
import json
import math
from functools import cache
from typing import NamedTuple

from uams_hybrid.index import traits
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.searcher import MAX_MASK_TERMS, Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.rank.question import Question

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
    questions = {turns.places[row] for row, match in masks.items() if match.traits & traits.ASKS}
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
        if matches[row].traits & traits.ASKS and (reply := row_at.get((file, position + 1))):
            replies[reply] = REPLY_WEIGHT * strength
    packed = {row: matches[row].traits for row in places}
    return {
        "session": {row: SESSION_WEIGHT * session_best[file] for row, (file, _) in places.items()},
        "reply": replies,
        "speaker": _other_speakers(question, packed),
        "length": {row: _length_prior(traits.length(bits)) for row, bits in packed.items()},
        "when": {
            row: WHEN_WEIGHT
            for row, bits in packed.items()
            if question.asks_when and bits & traits.TELLS_TIME
        },
    }


def _other_speakers(question: Question, packed: dict[int, int]) -> dict[int, float]:
    """If the question names one of the speakers, lower what the others said."""
    speakers = {row: traits.speaker(bits) for row, bits in packed.items()}
    named = {traits.name_code(term) for term in question.asked}.intersection(speakers.values())
    return {row: -SPEAKER_WEIGHT for row, speaker in speakers.items() if named and speaker not in named}


@cache
def _length_prior(length: int) -> float:
    # BM25 favours short texts, but a very short turn is mostly a greeting or a nod.
    return LENGTH_WEIGHT * max(-1.5, min(0.5, math.log((length + 1) / _TYPICAL_LENGTH)))
