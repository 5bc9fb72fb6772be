"""Mark the search hits that another memory contradicts.

Every search runs this. So a cheap comparison of words picks a few suspects, and the judge is imported only if
there are any. `uams conflicts` finds more.
"""

from __future__ import annotations

from collections.abc import Sequence

from uams_hybrid.conflicts.notes import Note, load_notes
from uams_hybrid.conflicts.suspects import likeness, sketch
from uams_hybrid.index.queries import conflicts as queries
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.text.sentences import sentences

_OPENING = 200  # characters of a memory that the pre-filter looks at
_READ = 6000  # and those in which it looks for sentences that differ
_ARTICLE = 15  # sentences; the judge takes two such texts for one subject only if they open alike
_MOST_HITS = 30
_MOST_JUDGED = 4
_MOST_ON_SUBJECT = 5


def disputes(
    view: View, hit_rows: Sequence[int], other_rows: Sequence[int], selection: Selection
) -> dict[int, tuple[str, ...]]:
    """Return, for each hit that has any, the ids of the memories that it contradicts or forks with."""
    notes = load_notes(view.catalog, [*hit_rows, *other_rows])
    hits = [row for row in hit_rows if row in notes]
    if not hits:
        return {}
    suspects = _lookalikes(notes, hits[:_MOST_HITS], [row for row in other_rows if row in notes])
    versions = [row for row, note in notes.items() if note.fork_of]
    pairs = [(a, b) for a in versions for b in notes if notes[a].is_version_of(notes[b])]
    for row in hits:
        if subject := notes[row].subject:
            rivals = queries.notes_on_subject(view.catalog, subject, notes[row].user_id, selection)
            suspects += [(row, rival) for rival in rivals[:_MOST_ON_SUBJECT] if rival != row]
    if successors := [row for row in hits if notes[row].settled]:
        pairs += queries.rival_successors(view.catalog, successors, selection)
    if not (suspects or pairs):
        return {}
    notes |= load_notes(view.catalog, {row for _, row in suspects + pairs} - notes.keys())
    if suspects:
        from uams_hybrid.conflicts.judge import contradict

        pairs += [(a, b) for a, b in suspects if b in notes and contradict(notes[a], notes[b])]
    found: dict[int, set[str]] = {}
    for pair in pairs:
        for row, other in (pair, pair[::-1]):
            if row in hits and other in notes and not notes[row].is_settled_with(notes[other]):
                found.setdefault(row, set()).add(notes[other].entry_id)
    return {row: tuple(sorted(ids)) for row, ids in found.items()}


def _lookalikes(notes: dict[int, Note], hits: list[int], others: list[int]) -> list[tuple[int, int]]:
    """Return the few pairs that share most of their words, or in Chinese their characters."""
    sketches = [(row, sketch(notes[row].body[:_OPENING])) for row in dict.fromkeys(hits + others)]
    alike = [
        (share, row, other)
        for at, (row, a) in enumerate(sketches[: len(hits)], 1)
        for other, b in sketches[at:]
        if likeness(a, b) and notes[row].is_comparable_with(notes[other])
        if (share := likeness(*_sketches_of_differences(notes[row].body, notes[other].body)))
    ]
    alike.sort(key=lambda item: -item[0])
    return [(row, other) for _, row, other in alike[:_MOST_JUDGED]]


def _sketches_of_differences(a: str, b: str) -> tuple[set[str], set[str]]:
    """Sketch two texts without the sentences that both have, since those cannot disagree."""
    first, second = (
        [text[slice(*span)].rstrip(".!?。！？") for span in sentences(text[:_READ])] for text in (a, b)
    )
    if min(len(first), len(second)) >= _ARTICLE and first[0] != second[0]:
        return set(), set()
    shared = set(first).intersection(second)
    rests = (" ".join(sentence for sentence in side if sentence not in shared) for side in (first, second))
    return sketch(next(rests)[:_OPENING]), sketch(next(rests)[:_OPENING])
