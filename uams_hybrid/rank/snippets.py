"""Choose the part of a passage to show for a hit."""

from collections import Counter

from uams_hybrid.index.analysis import matched_terms
from uams_hybrid.index.passages import Span, sentences

SNIPPET_LENGTH = 240


def best_snippet(body: str, span: Span, terms: dict[str, float]) -> tuple[str, int]:
    """Return the text in `span` that best matches `terms`, and its offset in `body`.

    The snippet never crosses a line. Where nothing matches, it is the start of the span.
    """
    start, end = span
    text = body[start:end].strip()
    if len(text) <= SNIPPET_LENGTH and "\n" not in text:
        return text, body.find(text, start)

    spans = list(sentences(body, span, SNIPPET_LENGTH))
    matches = [matched_terms(body[start:end], terms) for start, end in spans]
    # A term found all over the passage says little about where to look.
    spread = Counter(term for match in matches for term in match)
    scores = [sum(terms[term] / spread[term] ** 0.5 for term in match) for match in matches]
    best = scores.index(max(scores))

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


def _fits(body: str, start: int, end: int) -> bool:
    return end - start <= SNIPPET_LENGTH and body.find("\n", start, end) < 0
