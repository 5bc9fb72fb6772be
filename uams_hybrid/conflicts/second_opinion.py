"""What the models add: pairs that share no words, and an answer where the rules leave the question open."""

from __future__ import annotations

from collections.abc import Mapping

from uams_hybrid.conflicts.candidates import Pair
from uams_hybrid.conflicts.judge import CONTRADICTION, Verdict, against
from uams_hybrid.index.semantic.session import Semantic
from uams_hybrid.index.view import View

_NEIGHBOURS = 3
_LEAST_CLOSENESS = 0.4  # a cosine, or the share of words in common
_LEAST_PROBABILITY = 0.6
# The model reads some ten pairs a second, so it is asked about the closest ones only.
_QUESTIONS = 200
_MEMORIES_PER_QUESTION = 20


def close_pairs(view: View, semantic: Semantic, rows: list[int]) -> dict[Pair, float]:
    """Return the places in `rows` of memories that are close in meaning, with their cosines."""
    places = {row: at for at, row in enumerate(rows)}
    return {
        (min(places[a], places[b]), max(places[a], places[b])): cosine
        for a, b, cosine in semantic.neighbours(view, rows, each=_NEIGHBOURS, least=_LEAST_CLOSENESS)
    }


def revised(
    semantic: Semantic, verdicts: Mapping[Pair, Verdict], closeness: Mapping[Pair, float], memories: int
) -> dict[Pair, Verdict]:
    """Return a new verdict for each open question in which the model finds a contradiction."""
    ranked = sorted(
        (-round(max(closeness.get(pair, 0), verdict.likeness), 4), pair, verdict.open_question)
        for pair, verdict in verdicts.items()
        if verdict.open_question
    )
    asked = [(pair, question) for rank, pair, question in ranked if -rank >= _LEAST_CLOSENESS]
    del asked[_QUESTIONS + memories // _MEMORIES_PER_QUESTION :]
    # A contradiction holds both ways, and many of the model's mistakes do not.
    for step in (1, -1):
        scores = semantic.contradictions([question[::step] for _, question in asked])
        asked = [item for item, score in zip(asked, scores, strict=True) if score >= _LEAST_PROBABILITY]
    return {pair: Verdict(CONTRADICTION, against(*question)) for pair, question in asked}
