"""Cut a body into spans: sentences, passages for BM25, and chunks for the embedding model."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# Sizes are in UTF-8 bytes, which track both information and model tokens across scripts:
# a token is about four bytes of English or of Chinese.
PASSAGE_BYTES = 3000
CHUNK_BYTES = 480

_SENTENCE_END = re.compile(r"\n|[。！？；]+[”’」』）]*|[.!?][\"')]?(?=\s)")
_PAUSES = ("，", ", ", "、", " ")


def passages(body: str) -> list[Span]:
    """Return the spans to index as BM25 documents. A short or empty body is one span."""
    return _pack(body, PASSAGE_BYTES)


def chunks(body: str) -> list[Span]:
    """Return the spans to embed, each about as long as the model reads."""
    return _pack(body, CHUNK_BYTES)


def sentences(body: str, span: Span, longest: int) -> Iterator[Span]:
    """Yield the lines and sentences in `span`, trimmed, and cut to at most `longest` characters."""
    start, stop = span
    for end in [*(match.end() for match in _SENTENCE_END.finditer(body, start, stop)), stop]:
        while start < end:
            cut = end if end - start <= longest else _last_pause(body, start, start + longest)
            text = body[start:cut]
            if kept := text.strip():
                first = cut - len(text.lstrip())
                yield first, first + len(kept)
            start = cut


def _last_pause(body: str, start: int, limit: int) -> int:
    for pause in _PAUSES:
        found = body.rfind(pause, (start + limit) // 2, limit)
        if found >= 0:
            return found + len(pause)
    return limit


def _is_heading(body: str, start: int) -> bool:
    return body.startswith(("\n# ", "\n## ", "\n### "), start - 1)


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def _pack(body: str, limit: int) -> list[Span]:
    total = _size(body)
    if total <= limit:
        return [(0, len(body))]
    # Aim at equal spans: a scrap left over at the end would match on too little.
    target = total / -(-total // limit)
    spans: list[Span] = []
    size = 0
    for start, end in sentences(body, (0, len(body)), limit // 3):
        added = _size(body[spans[-1][1] : end]) if spans else 0
        is_full = size >= target or size + added > limit or (size > limit / 4 and _is_heading(body, start))
        if spans and not is_full:
            spans[-1] = (spans[-1][0], end)
            size += added
        else:
            spans.append((start, end))
            size = _size(body[start:end])
    return spans or [(0, 0)]
