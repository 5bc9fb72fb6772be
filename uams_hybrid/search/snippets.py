"""JOINED"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from uams_hybrid.index.query import Terms
from uams_hybrid.result import Result
from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.sentences import Span, sentences
from uams_hybrid.text.tokens import matched_terms, script_runs, token_terms, tokens

# JOINED: Choose the part of a passage to show for a hit.


SNIPPET_LENGTH = 240

_WEIGHTY = 0.5
_TELLING_LETTERS = 3


def best_snippet(body: str, span: Span, terms: dict[str, float]) -> tuple[str, int]:
    """Return the text in `span` that best matches `terms`, and its offset in `body`.

    The snippet never crosses a line. Where nothing matches, it is the first text below any heading.
    """
    start, end = span
    text = body[start:end].strip()
    if len(text) <= SNIPPET_LENGTH and "\n" not in text:
        return text, body.find(text, start)

    spans = list(sentences(body, span, SNIPPET_LENGTH))
    texts = [body[start:end] for start, end in spans]
    matches = _quick_matches(texts, terms)
    if not any(matches):
        matches = [matched_terms(text, terms) for text in texts]
    # A term found all over the passage says little about where to look.
    spread = Counter(term for match in matches for term in match)
    scores = [sum(terms[term] / spread[term] ** 0.5 for term in match) for match in matches]
    best = scores.index(max(scores))
    if not spread:
        best = next((at for at, text in enumerate(texts) if not is_heading(text)), 0)

    start, end = spans[best]
    for _, later in spans[best + 1 :]:
        if not _fits(body, start, later):
            break
        end = later
    for earlier, _ in reversed(spans[:best]):
        if not _fits(body, earlier, end):
            break
        start = earlier
    return body[start:end], start


def is_heading(text: str) -> bool:
    return bool(re.match(r"#{1,6} ", text))


def _quick_matches(texts: list[str], terms: dict[str, float]) -> list[list[str]]:
    """Match the weighty terms, analysing only sentences that show the start of one. Most show none."""
    weighty = {term: weight for term, weight in terms.items() if weight >= _WEIGHTY}
    spaced = {term: weight for term, weight in weighty.items() if term.isascii()}
    others = [term for term in weighty if term not in spaced]
    starts = {term[:_TELLING_LETTERS] for term in spaced}
    all_chinese = all(map(is_han, "".join(others)))
    matches = []
    for text in texts:
        # Text in the everyday simplified script is its own folded form, as far as Chinese terms go.
        if not text.isascii() and (not all_chinese or b"?" in text.encode("gb2312", "replace")):
            matches.append(matched_terms(text, weighty))
            continue
        lower = text.lower()
        found = matched_terms(text, spaced) if any(start in lower for start in starts) else []
        matches.append(found + [term for term in others if term in text])
    return matches


def _fits(body: str, start: int, end: int) -> bool:
    return end - start <= SNIPPET_LENGTH and body.find("\n", start, end) < 0


# JOINED: Where a hit shows the words of its query, in whatever form it spells them.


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
