"""Extractive summaries: quote the pieces that say the most new things for their length."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from uams_hybrid.decay.keywords import keywords
from uams_hybrid.decay.pieces import Piece, join, pieces
from uams_hybrid.index.passages import Span

# In UTF-8 bytes, which weigh Chinese and English about alike.
SHORT_NOTE = 200
LONGEST_SUMMARY = 500


class _Candidate(NamedTuple):
    text: int
    piece: Piece
    worth: dict[str, float]


def summarize(texts: Sequence[str], share: float) -> list[str]:
    """Return what is kept of each text, on one line and often empty: in all, `share` of their length.

    If not even one piece fits, the best one is kept all the same.
    """
    return _extract(texts, share * sum(map(len, texts)))


def shorten(text: str) -> str:
    """Return the line by which one note is shown: all of a short note, about a third of a long one."""
    size = len(text.encode("utf-8", "replace"))
    if size <= SHORT_NOTE:
        return " ".join(filter(None, map(str.strip, text.splitlines())))
    room = min(max(size / 3, SHORT_NOTE), LONGEST_SUMMARY)
    return _extract([text], len(text) * room / size)[0]


def _extract(texts: Sequence[str], room: float) -> list[str]:
    candidates = _candidates(texts)
    kept: list[set[Span]] = [set() for _ in texts]
    said: set[str] = set()

    def cost(one: _Candidate) -> int:
        spans = {one.piece.span, *one.piece.leads} - kept[one.text]
        return sum(end - start + 2 for start, end in spans)

    def merit(one: _Candidate) -> float:
        return sum(worth for word, worth in one.worth.items() if word not in said) / (cost(one) + 10)

    queue = [(-merit(one), at) for at, one in enumerate(candidates)]
    heapq.heapify(queue)
    best = candidates[queue[0][1]] if queue else None
    while queue:
        _, at = heapq.heappop(queue)
        one = candidates[at]
        if cost(one) > room or not (now := merit(one)):
            continue
        if queue and (-now, at) > queue[0]:
            heapq.heappush(queue, (-now, at))
            continue
        room -= cost(one)
        kept[one.text] |= {one.piece.span, *one.piece.leads}
        said.update(one.worth)
    if best and not any(kept):
        kept[best.text] = {best.piece.span, *best.piece.leads}
    return [join(text, spans) for text, spans in zip(texts, kept, strict=True)]


def _candidates(texts: Sequence[str]) -> list[_Candidate]:
    found = [
        _Candidate(at, piece, {word.key: word.weight for word in keywords(text[slice(*piece.span)])})
        for at, text in enumerate(texts)
        for piece in pieces(text)
    ]
    counts = Counter(word for one in found for word in one.worth)
    for one in found:
        for word in one.worth:
            one.worth[word] *= 1 + 0.0 * math.log(counts[word])
    return found
