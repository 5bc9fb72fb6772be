"""The sentences that the writer of a message said, apart from what they pasted into it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"\s*(?:```|~~~)")
_ITEM = re.compile(r"\s*(?:[-*+•]\s+|\d{1,2}(?:[.)]\s+|、))")
# Quotations, shell and log lines, markup, diffs, and lines that end like code.
_PASTED = re.compile(
    r"\s{4}|\t|\s*(?:[>$<|{}@]|//|/\*|\[?\d{2,4}[-:/]\d\d|[+-]\S|[A-Z]{4,} |\w+Error\b)|.*[{};]\s*$"
    r"|\s*(?:fatal|error|warning|hint|help|remote|panic): |npm (?:ERR|WARN)"
)
_QUOTED = re.compile(r"`[^`]{1,300}`|\"[^\"]{1,300}\"|“[^“”]{1,300}”|「[^「」]{1,300}」|‘[^‘’]{1,300}’")
_ABBREVIATION = re.compile(
    r"\b(?:e\.g|i\.e|vs|etc|Mrs?|Ms|Dr|approx)\.(?! [A-Z][a-z]+ [a-z])|\b(?:Mrs?|Ms|Dr)\."
)
_END = re.compile(r"[。！？]+|(?<![.!?])[.!?]++(?=\s|$)|(?<=[\u3400-\u9fff])[!?]+")
# A sentence that starts so takes back a part of the one before it, and must stay with it.
_EXCEPTION = re.compile(
    r"\s*(?:(?:unless|except|but not|but only|only if)\b|除非|除了|但是?[不只])", re.IGNORECASE
)
_PAUSE = re.compile(
    r"[，；] ?|[,;] |[,;](?=[\u3400-\u9fff])| [-–—]+ "
    r"|(?<!\bis)(?<!are)(?<!was)(?<!not)(?<!'[sm]) (?=so (?!that|much|many|far|i can)\w)"
    r"|(?<=[\u3400-\u9fff]{2}) (?=[\u3400-\u9fff]{2})"
)
# As people type them in a hurry.
_CONTRACTIONS = """
    i'm i've don't doesn't didn't can't won't isn't aren't haven't shouldn't you're we've let's that's what's
    there's
"""
_SPELLINGS = {
    **{word.replace("'", ""): word for word in _CONTRACTIONS.split()},
    "u": "you",
    "ur": "your",
    "pls": "please",
    "plz": "please",
    "gonna": "going to",
}


class Sentence(NamedTuple):
    text: str
    heading: str  # the line that opens the list of which it is an item


def sentences(message: str) -> Iterator[Sentence]:
    in_code, heading = False, ""
    for line in _unwrapped(message):
        if _FENCE.match(line):
            in_code = in_code != (line.count("```") != 2)
            continue
        item = _ITEM.match(line)
        if in_code or not line.strip() or (not item and _PASTED.match(line)):
            continue
        text = line[item.end() if item else 0 :].strip()
        if not item:
            heading = text if text.endswith((":", "：")) or text.startswith("#") else ""
        if not text.startswith("#"):
            yield from (Sentence(piece, heading if item else "") for piece in split(text))


def split(line: str) -> Iterator[str]:
    """Cut a line into sentences, but never inside a quotation or before an exception."""
    masked = _ABBREVIATION.sub(_blank, _QUOTED.sub(_blank, line))
    ends = [found.end() for found in _END.finditer(masked) if not _EXCEPTION.match(masked, found.end())]
    for start, end in zip([0, *ends], [*ends, len(line)], strict=True):
        if piece := line[start:end].strip():
            yield piece


def clauses(sentence: str) -> list[tuple[int, int]]:
    """Return where each clause of a sentence starts and ends."""
    pauses = list(_PAUSE.finditer(_QUOTED.sub(_blank, sentence)))
    starts, ends = [0, *(one.end() for one in pauses)], [*(one.start() for one in pauses), len(sentence)]
    return list(zip(starts, ends, strict=True))


def spelled_out(folded: str) -> str:
    return re.sub(r"(?<![\w'./-])[a-z]+(?![\w'/-])", lambda word: _SPELLINGS.get(word[0], word[0]), folded)


def without_quotations(sentence: str) -> str:
    """Put a name in place of each quotation: its words are not the writer's own. A single word stays."""
    return _QUOTED.sub(
        lambda found: "X1" if re.search(r"[ \u3400-\u9fff]", found[0]) else found[0][1:-1], sentence
    )


def _blank(found: re.Match[str]) -> str:
    return "X" * len(found[0])


def _unwrapped(message: str) -> list[str]:
    """Join the lines of a sentence that was wrapped by hand."""
    return re.sub(r"(?<=[^\n]{50}[a-z,])\n(?=[a-z]+ )", " ", message.replace("\r\n", "\n")).splitlines()
