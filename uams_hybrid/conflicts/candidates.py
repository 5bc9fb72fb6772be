"""Which pairs are worth judging. Each memory gets a few partners, so the work grows with the store's size."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from uams_hybrid.conflicts import subjects
from uams_hybrid.conflicts.judge import Statement
from uams_hybrid.conflicts.notes import Note

Pair = tuple[int, int]

_RARE_TERMS = 16
_PARTNERS = 4
_WINDOW = 15  # of the memories that share a term or a subject, so many on either side are looked at


def by_subject(notes: Sequence[Note]) -> Iterator[Pair]:
    """Yield the places of notes whose subjects are equal or nearly so."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for at, note in enumerate(notes):
        if note.subject:
            for form in ((note.subject, note.memory_type), *subjects.spellings(note.subject)):
                groups[form].append(at)
    for group in groups.values():
        for start, at in enumerate(group, 1):
            for other in group[start : start + _WINDOW]:
                if subjects.are_near(notes[at].subject or "", notes[other].subject or ""):
                    yield at, other


def by_rare_terms(notes: Sequence[Note], statements: Sequence[Statement]) -> Iterator[Pair]:
    """Yield the places of statements that share the most among their rarest words and pairs of words."""
    terms = [_terms(statement) for statement in statements]
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for at, own in enumerate(terms):
        for term in own:
            holders[term].append(at)
    for at, own in enumerate(terms):
        shared = ((count, term) for term in own if (count := len(holders[term])) > 1)
        scores: defaultdict[int, float] = defaultdict(float)
        for count, term in heapq.nsmallest(_RARE_TERMS, shared):
            rarity, place = math.log(1 + len(terms) / count), bisect_left(holders[term], at)
            for other in holders[term][max(place - _WINDOW, 0) : place + _WINDOW + 1]:
                scores[other] += rarity
        scores.pop(at, None)
        # Otherwise long texts, which share something with everything, would take every place.
        rivals = [other for other in scores if notes[at].is_comparable_with(notes[other])]
        best = heapq.nlargest(_PARTNERS, rivals, key=lambda other: scores[other] / len(terms[other]) ** 0.25)
        yield from ((at, other) for other in best)


def _terms(statement: Statement) -> set[str]:
    terms = {statement.text}
    for clause in statement.headings + statement.clauses:
        terms.update(token.key for token in clause.words if token.weight == 1)
        terms.update(f"{a.key} {b.key}" for a, b in pairwise(clause.words))
    return terms
