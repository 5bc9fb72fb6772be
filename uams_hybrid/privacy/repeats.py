"""The model sees a private span, and may repeat it. This finds such words again without keeping them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence

from uams_hybrid.privacy.spans import PRIVATE, private_texts

Mark = Sequence[int]  # a phrase's length and checksum

MOST_MARKS = 60
_SHORTEST, _LONGEST = 6, 200  # bytes of a phrase


def marks_of(prompt: str) -> Sequence[Mark]:
    """Return marks for each clause of a prompt's spans, and for each name, number or address in them."""
    phrases: list[str] = []
    for text in private_texts(prompt):
        clauses = map(str.strip, re.split(r"[\n，。；！？]|[,.;!?](?:\s|$)", text))
        phrases += (
            clause for clause in clauses if _SHORTEST <= len(clause.encode(errors="replace")) <= _LONGEST
        )
        words = re.findall(r"(?a)\w[\w@./:+-]{2,100}\w", text)
        phrases += (word for word in words if not word.isalpha() or not word[1:].islower())
        # A capital marks a name, unless it only opens a longer sentence.
        phrases += re.findall(r"(?a)(?<=[a-z,] )[A-Z][a-z]{2,40}\b", text)
        phrases += (word for word in words if word.istitle() and len(text.split()) <= 3)
    return [(len(phrase), _checksum(phrase)) for phrase in dict.fromkeys(phrases)][:MOST_MARKS]


def without_repeats(text: str, marks: Sequence[Mark]) -> str:
    for length in sorted({length for length, _ in marks}, reverse=True):
        wanted = {checksum for size, checksum in marks if size == length}
        starts = [start.start() for start in re.finditer(r"(?a)(?<!\w)\S|[^\x00-\x7f]", text)]
        done = len(text)
        for at in reversed(starts):
            end = at + length
            if end <= done and _checksum(text[at:end]) in wanted and not _is_inside_word(text, end):
                text, done = text[:at] + PRIVATE + text[end:], at
    return text


def _is_inside_word(text: str, at: int) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]{2}", text[at - 1 : at + 1]))


def _checksum(phrase: str) -> int:
    return zlib.crc32(phrase.lower().encode(errors="replace"))
