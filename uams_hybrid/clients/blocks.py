"""Lines of ours in a text of the user's. Removing what was appended gives back the same bytes."""

from __future__ import annotations

import re

from uams_hybrid.errors import InvalidInputError


def appended(text: str, block: str) -> str:
    """Add `block` after a blank line. A text that did not end with a line break still does not."""
    if not text:
        return f"{block}\n"
    return f"{text}\n{block}\n" if text.endswith("\n") else f"{text}\n\n{block}"


def without_lines(text: str, start: int, end: int) -> str:
    before = text[:start]
    return (before if text[:end].endswith("\n") else before.removesuffix("\n")) + text[end:]


def removed(text: str, start: int, end: int) -> str:
    """Cut whole lines, with the blank line that `appended` put before them."""
    is_after_blank = text.endswith("\n\n", 0, start)
    return without_lines(text, start - is_after_blank, end)


class Marked:
    """A block between two lines of comment."""

    def __init__(self, comment: str) -> None:
        self._opening = comment.format("uams:begin (written by `uams install`, which may replace it)")
        self._closing = comment.format("uams:end")
        lead = re.escape(comment.partition("{")[0])
        self._marks = re.compile(rf"^{lead}uams:(begin|end)\b[^\n]*\n?", re.MULTILINE)

    def put(self, text: str, body: str) -> str:
        block = f"{self._opening}\n{body}\n{self._closing}"
        for start, end in self._spans(text)[:1]:
            return text[:start] + block + ("\n" if text[end - 1] == "\n" else "") + self.remove(text[end:])
        return appended(text, block)

    def remove(self, text: str) -> str:
        for start, end in reversed(self._spans(text)):
            text = removed(text, start, end)
        return text

    def _spans(self, text: str) -> list[tuple[int, int]]:
        marks = list(self._marks.finditer(text))
        if [mark[1] for mark in marks] != ["begin", "end"] * (len(marks) // 2):
            raise InvalidInputError("its uams:begin and uams:end lines do not pair up")
        return [(first.start(), last.end()) for first, last in zip(marks[::2], marks[1::2], strict=True)]
