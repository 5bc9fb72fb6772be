"""The last word wins: before a statement is shown, look for a later one that updates it.

One keyword search finds later memories with the statement's words. Of their sentences, only the few that
share its rarer words are judged (`conflicts/updates.py`).
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from uams_hybrid.conflicts.notes import Note, load_notes
from uams_hybrid.conflicts.updates import announces_change, is_update, may_update
from uams_hybrid.index.queries import conflicts as queries
from uams_hybrid.index.query import Terms, content_terms
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.sentences import Span, sentences

_USER, _ASSISTANT = "user", "assistant"
_LONGEST_SENTENCE = 500  # characters
_LONGEST_SPEAKER = 24
_LONGEST_CHAIN = 4
_CANDIDATES = 16  # memories
_MOST_JUDGED = 6  # sentences
_FOR_EVER = 1e11  # seconds since 1970
# The words that two sentences share must be this rare together, in words as rare as any can be.
_LEAST_RARITY = 0.5


class _Candidate(NamedTuple):
    rarity: float  # of the words that it shares with the statement
    age: int  # its memory's place among the candidates, the latest first
    row: int
    sentence: str
    is_agents: bool


def last_word(view: View, selection: Selection, row: int, sentence: str) -> tuple[int, str] | None:
    """Return the row and sentence that last updated a `sentence` of the memory at `row`, if any did.

    An update is a later selected memory: one that was saved, a prompt as far as the person typed it, or an
    agent's report of a change that it made. This is a guess, so name the older memory and never hide it.
    """
    found = None
    for _ in range(_LONGEST_CHAIN):
        if not (update := _update(view, selection, row, sentence)):
            break
        row, sentence = found = update
    # Loading checks it against its file.
    return found if found and view.load([row]) else None


def _update(view: View, selection: Selection, row: int, sentence: str) -> tuple[int, str] | None:
    """Return the latest direct update."""
    created = queries.creation_time(view.catalog, row)
    if created is None:
        return None
    sentence = sentence.removeprefix(f"{_USER}: ").removeprefix(f"{_ASSISTANT}: ")[:_LONGEST_SENTENCE]
    terms = content_terms(sentence, view.keywords)
    matches = view.keywords.search(terms, selection, _CANDIDATES, [(created, _FOR_EVER)])
    later = queries.said_after(view.catalog, row, list(matches)[:_CANDIDATES])
    if not later:
        return None
    notes = load_notes(view.catalog, [row, *(other for other, _, _ in later)], of_any_kind=True)
    rarities = _rarities(view, terms)
    candidates = [
        _Candidate(rarity, age, other, said, role == _ASSISTANT)
        for age, (other, role, typed) in enumerate(later)
        if _may_overrule(notes[other], role, notes[row])
        for rarity, said in _sharing(_own_words(notes[other], role, typed, matches[other].span), rarities)
        if may_update(said, sentence, reported=role == _ASSISTANT)
    ]
    best = heapq.nlargest(
        _MOST_JUDGED, candidates, key=lambda one: one.rarity + announces_change(one.sentence)
    )
    for one in sorted(best, key=lambda one: one.age):
        if is_update(one.sentence, sentence, reported=one.is_agents):
            return one.row, one.sentence
    return None


def _may_overrule(later: Note, role: str | None, earlier: Note) -> bool:
    if later.is_settled_with(earlier) or not later.is_comparable_with(earlier):
        return False
    if role:
        return role == _ASSISTANT or (role == _USER and not later.is_unattended)
    # In a conversation between people, each speaks for themselves.
    return _speaker(later) == _speaker(earlier)


def _speaker(note: Note) -> str:
    name, colon, _ = note.body[:_LONGEST_SPEAKER].replace("：", ": ").partition(": ")
    return name if colon and note.is_turn and name not in (_USER, _ASSISTANT) else ""


def _own_words(note: Note, role: str | None, typed: str | None, span: Span) -> str:
    """Return the passage that matched, without its speaker, its code and what was pasted."""
    start, end = span
    if typed is not None:
        return typed[: end - start]
    name = role or _speaker(note)
    text = note.body[max(start, len(name) + 1 if name else 0) : end]
    return without_code_blocks(text) if "```" in text or "~~~" in text else text


def _rarities(view: View, terms: Terms) -> dict[str, float]:
    """Return how the statement's words start, and how rare each is."""
    keywords = view.keywords
    return {
        # A stem may end in an i that the word has not: "retri".
        term.removesuffix("i") or term: role.weight * keywords.rarity(term) / keywords.highest_rarity
        for term, role in terms.items()
        if role.is_anchor and keywords.frequency(term)
    }


def _sharing(text: str, rarities: dict[str, float]) -> Iterator[tuple[float, str]]:
    """Yield the sentences that share enough with the statement, and how much."""
    lower = text.lower()
    present = {start: rarity for start, rarity in rarities.items() if start in lower}
    for span in sentences(text, longest=_LONGEST_SENTENCE):
        said = text[slice(*span)]
        lower = said.lower()
        if (rarity := sum(rarity for start, rarity in present.items() if start in lower)) >= _LEAST_RARITY:
            yield rarity, said
