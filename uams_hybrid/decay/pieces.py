"""Cut a text into the pieces that stay true when quoted alone, and join the chosen ones into a line."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from uams_hybrid.decay.blocks import Block, blocks, trimmed
from uams_hybrid.decay.wordlists import AFTERTHOUGHT, FRAME, OPENING_GREETING, is_guarded
from uams_hybrid.index.passages import Span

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
