"""Choose the part of a passage to show for a hit, and find the query's words in it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.sentences import Span, sentences
from uams_hybrid.text.tokens import matched_terms, script_runs, token_terms, tokens

SNIPPET_LENGTH = 240

_HEAVY_WEIGHT = 0.5
_FIRST_LETTERS = 3
_EXCERPT_LENGTH = 400  # of a document
_TABLE = r"(?m)^(?P<head>\|.*)\n\|[-:| ]+(?P<rows>(?:\n\|.*)+)"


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
    if not spread or (is_heading(texts[best]) and len(matches[best]) < 2):
        best = next((at for at in range(best, len(texts)) if not is_heading(texts[at])), best)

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


def best_excerpt(body: str, span: Span, terms: dict[str, float]) -> tuple[str, int]:
    """Like `best_snippet`, but with the lines around it; a row of a table comes with the table's head."""
    snippet, start = best_snippet(body, span, terms)
    table = next((found for found in re.finditer(_TABLE, body) if found.start() <= start < found.end()), None)
    if table is None:
        return _widened(body, start, start + len(snippet))
    in_row = start if start > table.start("rows") else best_snippet(body, table.span("rows"), terms)[1]
    row_start = body.rfind("\n", 0, in_row) + 1
    excerpt = table["head"] + "\n" + body[row_start:].partition("\n")[0]
    return (excerpt, row_start) if len(excerpt) <= 2 * _EXCERPT_LENGTH else (snippet, start)


def highlighted_spans(text: str, terms: set[str]) -> tuple[Span, ...]:
    """Return where `text` holds one of `terms`, in whatever form it spells them."""
    # Folding changes lengths, so each folded character remembers where it came from.
    folded = [normalize(character) for character in text]
    origins = [at for at, part in enumerate(folded) for _ in part]
    spans: list[Span] = []
    for first, last in _term_spans("".join(folded), terms):
        start, end = origins[first], origins[last - 1] + 1
        while end < len(text) and not folded[end]:  # the accents of the last letter
            end += 1
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    return tuple(spans)


def is_heading(text: str) -> bool:
    return bool(re.match(r"(?:assistant: )?#{1,6} ", text))


def _quick_matches(texts: list[str], terms: dict[str, float]) -> list[list[str]]:
    """Return the heavy terms in each text. Only texts with the first letters of one are analysed."""
    heavy = {term: weight for term, weight in terms.items() if weight >= _HEAVY_WEIGHT}
    spaced = {term: weight for term, weight in heavy.items() if term.isascii()}
    others = [term for term in heavy if term not in spaced]
    starts = {term[:_FIRST_LETTERS] for term in spaced}
    all_chinese = all(map(is_han, "".join(others)))
    matches = []
    for text in texts:
        # Text in the everyday simplified script is its own folded form, as far as Chinese terms go.
        if not text.isascii() and (not all_chinese or b"?" in text.encode("gb2312", "replace")):
            matches.append(matched_terms(text, heavy))
            continue
        lower = text.lower().replace(",", "").replace("'", "").replace("’", "")  # 1,500 and O'Brien
        found = matched_terms(text, spaced) if any(start in lower for start in starts) else []
        matches.append(found + [term for term in others if term in text])
    return matches


def _fits(body: str, start: int, end: int) -> bool:
    return end - start <= SNIPPET_LENGTH and body.find("\n", start, end) < 0


def _term_spans(text: str, terms: set[str]) -> Iterator[Span]:
    offset = 0
    for run, unspaced in script_runs(text):
        if unspaced:
            pieces = ((at, run[at : at + length]) for at in range(len(run)) for length in (1, 2))
            yield from ((offset + at, offset + at + len(piece)) for at, piece in pieces if piece in terms)
        else:
            end = offset
            for token in tokens(run):
                start = text.index(token, end)
                end = start + len(token)
                if terms.intersection(token_terms(token)):
                    yield start, end
        offset += len(run)


def _widened(body: str, start: int, end: int) -> tuple[str, int]:
    """Add the lines of the paragraph that fit: prose is often wrapped, and a line of code says little."""
    for line in body[end : end + _EXCERPT_LENGTH].splitlines(keepends=True):
        is_blank = not line.strip() and body[end - 1] == "\n"
        if is_blank or end + len(line) - start >= _EXCERPT_LENGTH:
            break
        end += len(line)
    for line in reversed(body[max(start - _EXCERPT_LENGTH, 0) : start].splitlines(keepends=True)):
        is_blank = not line.strip() and line.endswith("\n")
        if is_blank or end + len(line) - start >= _EXCERPT_LENGTH:
            break
        start -= len(line)
    return body[start:end].rstrip(), start
