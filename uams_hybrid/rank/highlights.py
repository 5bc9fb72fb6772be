"""Where a hit shows the words of its query, in whatever form it spells them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from uams_hybrid.index.analysis import script_runs, token_terms, tokens
from uams_hybrid.index.folding import normalize
from uams_hybrid.index.passages import Span
from uams_hybrid.index.query import Terms
from uams_hybrid.result import Result


@dataclass(frozen=True)
class Highlights(Result):
    """Each span is a start and an end, counted in code points."""

    title: tuple[Span, ...]
    snippet: tuple[Span, ...]


def highlights(title: str, snippet: str, terms: Terms) -> Highlights:
    # Stop words and lone characters of a longer word would light up half of any text.
    anchors = {term for term, role in terms.items() if role.is_anchor}
    return Highlights(_spans(title, anchors), _spans(snippet, anchors))


def _spans(text: str, terms: set[str]) -> tuple[Span, ...]:
    # Folding changes lengths, so each folded character remembers where it came from.
    folded = [normalize(character) for character in text]
    origins = [at for at, part in enumerate(folded) for _ in part]
    spans: list[Span] = []
    for first, last in _matches("".join(folded), terms):
        start, end = origins[first], origins[last - 1] + 1
        while end < len(text) and not folded[end]:  # the accents of the last letter
            end += 1
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    return tuple(spans)


def _matches(text: str, terms: set[str]) -> Iterator[Span]:
    offset = 0
    for run, unspaced in script_runs(text):
        for piece_start, piece in _short_pieces(run) if unspaced else _placed_tokens(run):
            if terms.intersection((piece,) if unspaced else token_terms(piece)):
                yield offset + piece_start, offset + piece_start + len(piece)
        offset += len(run)


def _short_pieces(run: str) -> Iterator[tuple[int, str]]:
    return ((at, run[at : at + length]) for at in range(len(run)) for length in (1, 2))


def _placed_tokens(run: str) -> Iterator[tuple[int, str]]:
    at = 0
    for token in tokens(run):
        at = run.index(token, at)
        yield at, token
        at += len(token)
