"""Cut a text into the pieces that can be quoted alone, and join the chosen ones into a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.decay.wordlists import CONDITION, NEGATION
from uams_hybrid.index.passages import Span

GAP = "…"
LONGEST = 600  # characters; no real sentence is longer

_FENCE = re.compile(r"\s*(?:```|~~~)")
_MARKER = re.compile(r"\s*(?:#{1,6}|[-*+•>]|\d{1,3}[.)])\s+|\s*\d{1,2}、|\s*(?=\|)")
_LABEL = re.compile(r"(?:[^\W\d][\w.'-]{0,20} ?){1,3}(?:: |：)(?=.*\S)")
_UNBREAKABLE = re.compile(
    r"""`[^`]{1,400}` | "[^"]{1,200}" | “[^“”]{1,200}” | 「[^「」]{1,200}」 | 《[^《》]{1,200}》
    | \([^()]{1,200}\) | （[^（）]{1,200}） | \[[^\[\]]{1,200}\] | \{[^{}]{1,200}\} | (?<=\d)，(?=\d{3})
    | \b(?i:mrs?|ms|dr|prof|st|vs|etc|no|approx|e\.g|i\.e|[ap]\.m)\.(?=\s(?-i:[^A-Z]))
    | \b(?:Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-Z])\.""",
    re.VERBOSE,
)
_SENTENCE_END = re.compile(r"[。！？]+|(?<=[^\s.])[.!?]+(?=\s+[^a-z\s])|(?<=[一-鿿])[!?]+")
_CLAUSE_END = re.compile(
    r"[，；]|[,;](?=[一-鿿])|,(?= (?:and|but|so) (?:I|we|it|they|he|she)\b)|,(?= (?:I|it|that)['’ ])"
)
_PAUSE = re.compile(r"[\s，、；]")
_SHORTEST_CLAUSE = 15  # bytes


class Piece(NamedTuple):
    span: Span
    # What must be quoted with it: who said it, or the line that its list hangs on.
    leads: tuple[Span, ...]
    sentence: Span
    is_code: bool = False


def pieces(text: str) -> Iterator[Piece]:
    heading: tuple[Span, ...] = ()
    opening: tuple[Span, ...] = ()
    for (start, end), is_code in _blocks(text):
        marker = None if is_code else _MARKER.match(text, start, end)
        is_heading = marker is not None and "#" in marker[0]
        if is_heading:
            heading = opening = ()
        elif not (marker or is_code) and not (opening and text[opening[-1][1] : start].count("\n") == 1):
            opening = ()
        leads = heading + opening
        start = marker.end() if marker else start
        if is_code:
            yield Piece(_bounded(text, (start, end)), leads, (start, end), is_code=True)
            continue
        if label := _LABEL.match(text, start, end):
            leads += (_trimmed(text, label.span()),)
            start = label.end()
        found = list(_prose(text, (start, end), leads))
        yield from found
        if found and is_heading and _is_guarded(text[start:end]):
            heading = (found[-1].span,)
        elif found and text[end - 1] in ":：":
            opening = (*(opening[:1] if marker else ()), *leads[len(heading + opening) :], found[-1].span)


def join(text: str, spans: Iterable[Span]) -> str:
    """Return the spans of `text` on one line, with a mark wherever words between or in a sentence are gone."""
    line, last = "", 0
    for start, end in sorted(set(spans)):
        between = text[last:start]
        if line:
            # Two lines that were run together would read as one sentence or one command.
            runs_on = "\n" in between and line[-1] not in ".!?:。！？："
            space = " " if line[-1].isascii() or text[start].isascii() else ""
            if between.strip() or runs_on:
                line = line.rstrip("，；") + space + GAP + space
            elif between:
                line += " "
        line += " ".join(filter(None, map(str.strip, text[start:end].splitlines())))
        last = end
    if line and line[-1] not in ".!?。！？" and any(map(str.isalnum, text[last:])):
        return line.rstrip("，；") + (" " if line[-1].isascii() else "") + GAP
    return line


def _blocks(text: str) -> Iterator[tuple[Span, bool]]:
    """Yield paragraphs, list items and lines of code. A wrapped line stays with the one that it continues."""
    in_code = False
    start = at = 0
    lines = text.splitlines(keepends=True)
    for line, following in pairwise([*lines, ""]):
        at += len(line)
        if _FENCE.match(line) and line.count("```") < 2:
            in_code = not in_code
        elif following.strip() and _continues(line, following, in_code):
            continue
        elif text[start:at].strip():
            yield _trimmed(text, (start, at)), in_code
        start = at


def _continues(line: str, following: str, in_code: bool) -> bool:
    line = line.strip()
    if not line or _FENCE.match(following):
        return False
    if in_code:
        return line.endswith(("\\", "|", "&&", ",", "(", "{", "[")) or following[0] in " \t)}]"
    starts_anew = _MARKER.match(following) or _LABEL.match(following)
    return not (starts_anew or line.startswith("#") or line[-1] in ".!?:。！？：")


def _prose(text: str, span: Span, leads: tuple[Span, ...]) -> Iterator[Piece]:
    offset = span[0]
    masked = _UNBREAKABLE.sub(lambda found: "X" * len(found[0]), text[offset : span[1]])
    for start, end in _split(masked, (0, len(masked)), _SENTENCE_END, 0):
        sentence = (offset + start, offset + end)
        is_whole = _is_guarded(text[slice(*sentence)])
        clauses = [(start, end)] if is_whole else _split(masked, (start, end), _CLAUSE_END, _SHORTEST_CLAUSE)
        for first, last in clauses:
            yield Piece(_bounded(text, (offset + first, offset + last)), leads, sentence)


def _is_guarded(sentence: str) -> bool:
    return bool(NEGATION.search(sentence) or CONDITION.search(sentence))


def _split(text: str, span: Span, ends: re.Pattern[str], shortest: int) -> Iterator[Span]:
    start, stop = span
    for end in [*(found.end() for found in ends.finditer(text, start, stop)), stop]:
        if text[start:end].strip():
            yield _trimmed(text, (start, end))
            start = end


def _bounded(text: str, span: Span) -> Span:
    """Return the span, or only its beginning if it runs on like a log or encoded data."""
    start, end = span
    if end - start <= LONGEST:
        return span
    pauses = [found.start() for found in _PAUSE.finditer(text, start + 1, start + LONGEST)]
    return _trimmed(text, (start, pauses[-1] if pauses else start + LONGEST))


def _trimmed(text: str, span: Span) -> Span:
    part = text[slice(*span)]
    start = span[1] - len(part.lstrip())
    return start, start + len(part.strip())
