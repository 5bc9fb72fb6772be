"""Extractive summaries: quote the pieces that say the most new things for their length.

This is the greedy method for budgeted coverage (Khuller, Moss and Naor, 1999), over keywords. What is kept
of a text comes from that text alone, so its line can be dropped when its memory is deleted or superseded.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uams_hybrid.decay.keywords import keywords
from uams_hybrid.decay.pieces import Piece, join, one_line, pieces
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.sentences import Span

# In UTF-8 bytes, which weigh Chinese and English about alike.
_ONE_LINER = 90
SHORT_NOTE = 200
LONGEST_SUMMARY = 600

_GAP_COST = 2  # characters
_SCRAP_COST = 5  # so that a clause is preferred to a scrap of two words
_LEAST_WORTH = 0.4  # less is small talk, or was said already
_RECURRENCE = 0.4  # a word that n texts hold is worth n to this power
_LATENESS = 0.15  # and the nth piece of a text is divided by n to this one
_LEAD = 0.5  # what is left of a word's worth in a label or the opening of a list
_CODE = 2.0  # a factor for code
_REPLY = 1.3  # and one for a text that follows a question
_VITAL_FIRST = 100.0

_SPEAKER = re.compile(r"([A-Z][a-z]+): ")
_FIRST_PERSON = re.compile(r"(?i)(?<![a-z])(?:i|me|my|we|our)(?![a-z])|我")
_SECOND_PERSON = re.compile(r"(?i)(?<![a-z])your?(?![a-z])|[你您]")

# A word and whether it is denied: "do not use npm" does not repeat "use npm".
_Claim = tuple[str, bool]


class _Candidate(NamedTuple):
    text: int  # its place among the texts
    spans: frozenset[Span]
    worth: dict[_Claim, float]
    emphasis: float
    is_vital: bool  # holds a negation, a number, an identifier or code


def summarize(texts: Sequence[str], share: float) -> list[str]:
    """Return what is kept of each text, on one line and often empty: in all, up to `share` of their length.

    If nothing fits or nothing is worth keeping, the best piece is kept all the same.
    """
    return _extract(texts, _candidates(texts), share * sum(map(len, texts)))


def shorten(text: str) -> str:
    """Return the line by which a warm note is shown: all of a short note, about a third of a long one.

    Negations, numbers, identifiers and code come first, and may stretch the line up to a half.
    """
    size = _size(text)
    if size <= SHORT_NOTE:
        return one_line(text)
    candidates = [
        one._replace(emphasis=one.emphasis * _VITAL_FIRST) if one.is_vital else one
        for one in _candidates([text])
    ]
    # There is room for the opening too, which mostly says what the rest is about.
    needed = [*candidates[:1], *(one for one in candidates if one.is_vital)]
    vital = _length({span for one in needed for span in one.spans})
    per_byte = len(text) / size
    room = min(max(len(text) / 3, SHORT_NOTE * per_byte, vital), len(text) / 2, LONGEST_SUMMARY * per_byte)
    return _extract([text], candidates, room)[0]


def gist(text: str, share: float) -> str:
    """Return the line that a cold note leaves: all of a one-liner, or its main piece and up to `share`."""
    size = _size(text)
    if size <= _ONE_LINER:
        return one_line(text)
    candidates = _candidates([text])
    room = min(share * len(text), LONGEST_SUMMARY * len(text) / size)
    if candidates:
        main = _main_piece(candidates)
        candidates[candidates.index(main)] = main._replace(emphasis=main.emphasis * _VITAL_FIRST)
        room = max(room, _length(main.spans))
    return _extract([text], candidates, room)[0]


def _main_piece(candidates: list[_Candidate]) -> _Candidate:
    """The piece that says the most for its length may be a scrap, so here length counts for less."""
    in_all = set(candidates[0].worth).intersection(*(one.worth for one in candidates))  # such as a title

    def merit(one: _Candidate) -> float:
        own = sum(worth for claim, worth in one.worth.items() if claim not in in_all)
        return one.emphasis * own / math.sqrt(_length(one.spans))

    return max(candidates, key=merit)


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def _extract(texts: Sequence[str], candidates: list[_Candidate], room: float) -> list[str]:
    """Take the candidate that adds the most worth for its length, again and again, until `room` is used."""
    kept: list[set[Span]] = [set() for _ in texts]
    said: set[_Claim] = set()

    def cost(one: _Candidate) -> int:
        return _length(one.spans - kept[one.text])

    def new_worth(one: _Candidate) -> float:
        return sum(worth for claim, worth in one.worth.items() if claim not in said)

    def rank(at: int) -> tuple[float, int]:
        one = candidates[at]
        return -one.emphasis * new_worth(one) / (cost(one) + _SCRAP_COST), at

    queue = sorted(map(rank, range(len(candidates))))
    best = candidates[queue[0][1]] if queue else None
    while queue:
        _, at = heapq.heappop(queue)
        one = candidates[at]
        if cost(one) > room or new_worth(one) < _LEAST_WORTH:
            continue
        # A piece seldom gains from another being kept, so only the front of the queue is ranked again.
        if queue and (now := rank(at)) > queue[0]:
            heapq.heappush(queue, now)
            continue
        room -= cost(one)
        kept[one.text] |= one.spans
        said.update(one.worth)
    if best and not any(kept):
        kept[best.text] |= best.spans
    lines = [join(text, spans) for text, spans in zip(texts, kept, strict=True)]
    if not any(lines):  # there are only greetings, or only markup
        first = next((at for at, text in enumerate(texts) if text.strip()), None)
        lines = [one_line(text)[:SHORT_NOTE] if at == first else "" for at, text in enumerate(texts)]
    return lines


def _length(spans: set[Span] | frozenset[Span]) -> int:
    return sum(end - start + _GAP_COST for start, end in spans)


def _candidates(texts: Sequence[str]) -> list[_Candidate]:
    speakers = {named[1] for text in texts if (named := _SPEAKER.match(text))}
    found = [one for at in range(len(texts)) for one in _candidates_of(texts, at, speakers)]
    holders = Counter(claim for _, claim in {(one.text, claim) for one in found for claim in one.worth})
    for one in found:
        for claim in one.worth:
            one.worth[claim] *= holders[claim] ** _RECURRENCE
    return found


def _candidates_of(texts: Sequence[str], at: int, speakers: set[str]) -> Iterator[_Candidate]:
    text = texts[at]
    is_reply = at > 0 and any(mark in texts[at - 1] for mark in "?？")
    for place, piece in enumerate(pieces(text), 1):
        quoted = text[slice(*piece.span)]
        # Calling the listener by name does not make "That's great, Ana!" new_worth.
        words = [word for word in keywords(quoted) if word.written not in speakers]
        is_denied = any(has_negation(text[slice(*span)]) for span in (piece.span, *piece.leads))
        is_code = piece.is_code or "`" in quoted
        is_small_talk = sum(word.weight for word in words) < _LEAST_WORTH
        leads = [] if is_small_talk else [w for span in piece.leads for w in keywords(text[slice(*span)])]
        emphasis = _emphasis(text, piece) * (_CODE if is_code else 1) * (_REPLY if is_reply else 1)
        yield _Candidate(
            at,
            frozenset((piece.span, *piece.leads)),
            {(word.key, is_denied): word.weight * _LEAD for word in leads}
            | {(word.key, is_denied): word.weight for word in words},
            emphasis / place**_LATENESS,
            is_denied or is_code or any(word.is_exact for word in words),
        )


def _emphasis(text: str, piece: Piece) -> float:
    """Favour what people say of themselves. Questions, compliments and asides hold fewer facts."""
    sentence = text[slice(*piece.sentence)]
    if sentence.endswith(("?", "？")) or (sentence[0] in "([（" and sentence[-1] in ")]）"):
        return 0.6
    if _FIRST_PERSON.search(sentence):
        return 1.25
    return 0.6 if _SECOND_PERSON.search(sentence) else 1.0
