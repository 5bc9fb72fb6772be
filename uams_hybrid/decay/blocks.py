"""Read the layout of a text: its paragraphs, list items and lines of code, and what each hangs on."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.decay.wordlists import is_guarded
from uams_hybrid.index.passages import Span, sentences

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
