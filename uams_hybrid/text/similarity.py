"""Tell whether a text is an edited copy of another. It compares runs of bytes, so it suits any script."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

ALIKE = 0.5  # the share of their pieces that two versions of a text have in common

_PIECE_LENGTH = 4
_LONGEST_COMPARED = 4000
# Tombstones store checksums of the sentences that this and `_core` give. So both are part of the file format,
# and must not change or be replaced by the splitter in `sentences.py`.
_SENTENCE_END = re.compile(r"(?<=[\n。！？；])|(?<=[.!?;] )")


def pieces(text: str) -> set[bytes]:
    """Return the shingles of a text: every run of four bytes, whatever its case and spacing."""
    data = " ".join(text[:_LONGEST_COMPARED].lower().split()).encode(errors="replace")
    return {data[at : at + _PIECE_LENGTH] for at in range(max(len(data) - _PIECE_LENGTH, 0) + 1)}


def likeness(first: set[bytes], second: set[bytes]) -> float:
    """Return the Jaccard similarity of two sets of `pieces`."""
    return len(first & second) / len(first | second)


def sentences(text: str) -> list[str]:
    """Return the sentences and lines that say anything, without the marks around them."""
    return [core for piece in _SENTENCE_END.split(text) if (core := _core(piece))]


def without_sentences(text: str, is_unwanted: Callable[[str], bool]) -> str:
    kept = (piece for piece in _SENTENCE_END.split(text) if not (_core(piece) and is_unwanted(_core(piece))))
    return "".join(kept)


def repeating(texts: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for the sentences that stem from `texts`: shortened, lengthened or reworded a little."""
    known = [pieces(sentence) for text in texts for sentence in sentences(text)]

    def repeats(sentence: str) -> bool:
        own = pieces(sentence)
        return any(len(own & other) >= ALIKE * min(len(own), len(other)) for other in known)

    return repeats


def _core(sentence: str) -> str:
    core = sentence.strip(" \t\r\n#>*-.!?;。！？；")
    return core if any(map(str.isalnum, core)) else ""
