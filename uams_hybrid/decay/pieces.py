"""JOINED"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.decay.keywords import AFTERTHOUGHT, FRAME, OPENING_GREETING, is_guarded
from uams_hybrid.text.sentences import Span, sentences

# JOINED: Read the layout of a text: its paragraphs, list items and lines of code, and what each hangs on.


_FENCE = re.compile(r"\s*+(?:```[^`]*+|~~~.*+)\s*+$")
_MARKER = re.compile(r"\s*+(?:(?:#{1,6}|[-*+•>]|\d{1,3}[.)])\s+|\d{1,2}、|(?=\|))")
# A speaker, a title, or both.
_LABEL = re.compile(r"(?:[^\W\d][\w.'-]{0,23}+(?: [\w.'-]{1,24}+){0,2}(?:: |：)(?=.*\S)){1,2}")
_WRAPPED_BYTES = 50


class Block(NamedTuple):
    span: Span
    # What must be quoted with any of it: who said it, or the line that opens its list.
    leads: tuple[Span, ...]
    is_code: bool


def blocks(text: str) -> Iterator[Block]:
    has_speakers = _LABEL.match(text.lstrip()) is not None
    speaker: tuple[Span, ...] = ()
    heading: tuple[Span, ...] = ()
    opening: tuple[Span, ...] = ()
    nested: tuple[Span, ...] = ()
    is_first_item = False
    for (start, end), is_code in _lines(text):
        marker = None if is_code else _MARKER.match(text, start, end)
        label = None if is_code else _LABEL.match(text, marker.end() if marker else start, end)
        is_heading = marker is not None and "#" in marker[0]
        is_item = is_code or (marker is not None and not is_heading)
        if is_heading:
            heading = ()
        if not (is_item or is_first_item):
            opening = nested = ()
        own = (trimmed(text, label.span()),) if label else ()
        if label and has_speakers and not marker:
            speaker = () if is_guarded(label[0]) else own
        if prefix := label or marker:
            start = prefix.end()
        yield Block((start, end), speaker + heading + opening + nested + own, is_code)

        is_first_item = not is_code and text[end - 1] in ":："
        if is_heading and is_guarded(text[start:end]):
            heading = (*own, (start, end))
        elif is_first_item:
            *_, last = sentences(text, (start, end), end - start)
            opening, nested = (opening, (*own, last)) if is_item else ((*own, last), ())


def trimmed(text: str, span: Span) -> Span:
    part = text[slice(*span)]
    start = span[1] - len(part.lstrip())
    return start, start + len(part.strip())


def _lines(text: str) -> Iterator[tuple[Span, bool]]:
    """Yield each line with those that continue it, and whether it is code."""
    in_code = False
    start = at = 0
    for line, following in pairwise([*text.splitlines(keepends=True), ""]):
        at += len(line)
        if _FENCE.match(line):
            in_code = not in_code
        elif _continues(line.strip(), following, in_code):
            continue
        elif line.strip():
            yield trimmed(text, (start, at)), in_code
        start = at


def _continues(line: str, following: str, in_code: bool) -> bool:
    if not line or not following.strip() or _FENCE.match(following):
        return False
    if line.endswith(("\\", "&&")):
        return True
    if in_code:
        return line[-1] in "|,({[" or following[0] in " \t)}]"
    if _MARKER.match(following) or _LABEL.match(following) or line[0] == "#" or line[-1] in ".!?:。！？：":
        return False
    is_long = len(line.encode("utf-8", "replace")) >= _WRAPPED_BYTES
    is_wrapped = line[-1] in ",，、" or (is_long and line[-1].isalpha())
    return is_wrapped or is_guarded(line) or is_guarded(following)


# JOINED: Cut a text into the pieces that stay true when quoted alone, and join the chosen ones into a line.


GAP = "…"
LONGEST = 600  # characters; what runs on for longer is a log or encoded data

_UNBREAKABLE = re.compile(
    r"""
    `[^`]{1,600}` | "[^"]{1,200}" | “[^“”]{1,200}” | ‘[^‘’]{1,200}’ | 「[^「」]{1,200}」 | 《[^《》]{1,200}》
    | \([^()]{1,200}\) | （[^（）]{1,200}） | \[[^\[\]]{1,200}\] | 【[^【】]{1,200}】 | \{[^{}]{1,200}\}
    | ://[^\s，。；！？]*[^\s，。；！？.!?,]                                  # a URL
    | (?<=\d)，(?=\d{3})                                                    # 1，000
    | (?<=[:;：；。])\s?\d{1,2}\.                                           # steps: 1. stop
    | (?<=[一-鿿]\s)\d{1,2}\.
    | (?<![A-Za-z\d])(?:Mrs?|Ms|Dr|Prof|St|vs|approx|e\.g|i\.e|[A-Z])\.
    | (?<![A-Za-z])(?:No|etc|[ap]\.m)\.(?=\s[^A-Z])
    """,
    re.VERBOSE,
)
_SENTENCE_END = re.compile(r"[。！？]+\s*|(?<=[\w%*'])(?:\.|[!?]++)\s+|(?<=[一-鿿])[!?]+\s*")
# English is cut only before a new subject. Chinese leaves its subjects out, so "说…" needs the clause before.
_CLAUSE_END = re.compile(
    r"(?:[，；]|(?<=[一-鿿])[,;](?=[一-鿿]))(?!.?[说說])"
    r"|(?:,(?= (?:and|but|so) )|;| [-–—])(?= (?:and |but |so )?(?:I|[Ww]e|[Ii]t|[Tt]hey|[Ss]?[Hh]e)['’ ])"
)
_PAUSE = re.compile(r"[\s，、；]")
_STOPS = ".!?。！？"


class Piece(NamedTuple):
    span: Span
    leads: tuple[Span, ...]  # what must be quoted with it
    sentence: Span
    is_code: bool = False


def pieces(text: str) -> Iterator[Piece]:
    for block in blocks(text):
        found = [Piece(block.span, block.leads, block.span, True)] if block.is_code else _prose(text, block)
        for span, leads, (start, end), is_code in found:
            leads = tuple(_bounded(text, lead) for lead in leads)
            yield Piece(_bounded(text, span), leads, (start, min(end, start + LONGEST)), is_code)


def join(text: str, spans: Iterable[Span]) -> str:
    """Return the spans of `text` on one line. A gap between them, or in a sentence, is marked."""
    line, last = "", 0
    for start, end in sorted(spans):
        if end <= last:
            continue
        start = max(start, last)
        between = text[last:start]
        # Two lines that were run together would read as one sentence, or as one command.
        if line and (between.strip() or ("\n" in between and line[-1] not in _STOPS + ":：")):
            line = _with_gap(line) + (" " if line[-1].isascii() else "")
        elif line and between:
            line += " "
        elif between.rstrip().endswith((",", "，", "；", " -")):
            line = GAP + (" " if text[start].isascii() else "")
        line += one_line(text[start:end])
        last = end
    is_cut_short = line and line[-1] not in _STOPS and any(map(str.isalnum, text[last:]))
    return _with_gap(line) if is_cut_short else line


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _with_gap(line: str) -> str:
    line = line.removesuffix(" -").rstrip(",，；")
    return line + (" " if line[-1:].isascii() else "") + GAP


def _prose(text: str, block: Block) -> Iterator[Piece]:
    offset = block.span[0]
    prose = text[slice(*block.span)]
    masked = _UNBREAKABLE.sub(lambda found: "X" * len(found[0]), prose)
    ends = [found.end() for found in _SENTENCE_END.finditer(masked)]
    ends = [end for end in ends if not AFTERTHOUGHT.match(masked, end)]
    for start, end in _split(masked, (0, len(masked)), ends):
        if greeting := OPENING_GREETING.match(masked, start, end):
            start = greeting.end()
        pauses = () if is_guarded(prose[start:end]) else _CLAUSE_END.finditer(masked, start, end)
        frame: tuple[Span, ...] = ()
        for first, last in _split(masked, (start, end), (pause.end() for pause in pauses)):
            clause = (offset + first, offset + last)
            yield Piece(clause, block.leads + frame, (offset + start, offset + end))
            if FRAME.search(masked[first:last]):
                frame = (*frame[:2], clause)


def _split(text: str, span: Span, ends: Iterable[int]) -> Iterator[Span]:
    start, stop = span
    for end in [*ends, stop]:
        if text[start:end].strip():
            yield trimmed(text, (start, end))
            start = end


def _bounded(text: str, span: Span) -> Span:
    """Return the span, or only its beginning if it is too long to quote."""
    start, end = span
    if end - start <= LONGEST:
        return span
    pauses = [found.start() for found in _PAUSE.finditer(text, start + 1, start + LONGEST)]
    return trimmed(text, (start, pauses[-1] if pauses else start + LONGEST))
