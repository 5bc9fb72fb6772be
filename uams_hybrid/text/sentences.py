"""Cut text into sentences, and pack those into passages for BM25 and chunks for the embedding model."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# Sizes are in UTF-8 bytes, which track both information and model tokens across scripts:
# a token is about four bytes of English or of Chinese.
PASSAGE_BYTES = 3000
CHUNK_BYTES = 500

# A change here moves the boundaries of passages, and with them search recall.
# A pattern that starts with one set of characters is searched several times as fast.
_SENTENCE_END = re.compile(
    r"[\n。！？；.!?](?:(?<=\n)|(?<=[.!?])[\"')]?(?=\s)|(?<=[。！？；])[。！？；]*[”’」』）]*)"
)
_PAUSES = ("，", ", ", "、", " ")

# These are compiled when first used, since a search needs none of them.
QUOTATION = r'`[^`]{1,300}`|"[^"]{1,300}"|“[^“”]{1,300}”|「[^「」]{1,300}」|‘[^‘’]{1,300}’'
_QUOTATION_IN_A_LINE = QUOTATION.replace("[^", r"[^\n")
_SHORT_FORMS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "vs", "approx", r"e\.g", r"i\.e")
_STOP_OF_ABBREVIATION = r"\.(?:{}|(?<=(?<![A-Za-z\d])etc\.)(?=[^\S\n][^A-Z\n]))".format(
    "|".join(rf"(?<=(?<![A-Za-z\d]){word}\.)" for word in _SHORT_FORMS)
)
_NARROW_STOP_IN_CHINESE = r"[!?](?<=[\u3400-\u9fff].)[!?]*"


def sentences(text: str, span: Span | None = None, longest: int | None = None) -> Iterator[Span]:
    """Yield the lines and sentences in `span`, trimmed, and cut to at most `longest` characters.

    This cuts at every stop, which is quick and good enough for matching words. Where a sentence must make
    sense by itself, use `whole_sentences`.
    """
    start, stop = span or (0, len(text))
    longest = longest or stop
    for end in [*map(re.Match.end, _SENTENCE_END.finditer(text, start, stop)), stop]:
        while start < end:
            cut = end if end - start <= longest else _last_pause(text, start, start + longest)
            part = text[start:cut]
            if kept := part.strip():
                first = cut - len(part.lstrip())
                yield first, first + len(kept)
            start = cut


def whole_sentences(text: str, continuation: re.Pattern[str] | None = None) -> list[Span]:
    """Return `sentences`, but with no cut at a semicolon, after an abbreviation or inside a quotation.

    A sentence whose start matches `continuation` stays with the one before it in the same line.
    """
    plain = masked(text, f"{_QUOTATION_IN_A_LINE}|{_STOP_OF_ABBREVIATION}|；")
    if not plain.isascii():
        plain = masked(plain, _NARROW_STOP_IN_CHINESE, "。")
    spans: list[Span] = []
    for start, end in sentences(plain):
        is_same_line = spans and "\n" not in text[spans[-1][1] : start]
        if is_same_line and continuation and continuation.match(plain, start):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def split_sentences(text: str, continuation: re.Pattern[str] | None = None) -> list[str]:
    """Return the text of each of the `whole_sentences`."""
    return [text[start:end] for start, end in whole_sentences(text, continuation)]


def masked(text: str, pattern: str | re.Pattern[str], filler: str = "X") -> str:
    """Overwrite each match of `pattern` with `filler`, so that every other character keeps its place."""
    return re.sub(pattern, lambda found: filler * len(found[0]), text)


def passages(body: str) -> list[Span]:
    """Return the spans to index as BM25 documents. A short or empty body is one span."""
    return _pack(body, PASSAGE_BYTES)


def chunks(body: str, limit: int = CHUNK_BYTES) -> list[Span]:
    """Return the spans to embed. In longer ones, a single sentence is found less often."""
    return _pack(body, limit)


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
    first = last = size = 0
    is_ascii = body.isascii()
    for start, end in sentences(body, longest=limit // 3):
        added = end - last if is_ascii else _size(body[last:end])
        if (
            size
            and size < target
            and size + added <= limit
            and not (size > limit / 4 and _is_heading(body, start))
        ):
            size += added
        else:
            spans += [(first, last)] if size else []
            first, size = start, _size(body[start:end])
        last = end
    return [*spans, (first, last)]


def without_bold(text: str) -> str:
    """Drop the marks of bold text, but not the stars of `src/**/*.ts` or `2**20`."""
    return re.sub(r"(?<![^\s(（：，。])\*\*(?=[^\s/*])([^*\n]{1,200})\*\*", r"\1", text)
