"""What ranking needs to know of a memory besides its words, packed into one number for the index."""

from __future__ import annotations

import re
from functools import cache
from zlib import crc32

from uams_hybrid.entry import Entry
from uams_hybrid.index.analysis import index_terms, pairs, script_runs, token_terms, tokens
from uams_hybrid.index.folding import fold
from uams_hybrid.index.wordlists import TIME_WORDS

IS_TURN = 1
ASKS = 2
TELLS_TIME = 4
HAS_LINKS = 8
IS_WIDE = 16
IS_CHATTER = 32

_LENGTH_SHIFT = 8
_MAX_LENGTH = 0xFFF
_SPEAKER_SHIFT = 20
_MAX_CODE = 0x3FFFFF
_ID_SHIFT = 42
_LONGEST_NAME = 30
_MAX_LINKS = 50
_SCRIPT_SAMPLE = 1000


def pack(entry: Entry, terms: list[str]) -> int:
    """Return the traits of the passage of `entry` that has these terms."""
    traits = name_code(entry.entry_id) << _ID_SHIFT  # only to break ties
    if "[[" in entry.body:
        traits |= HAS_LINKS
    if is_wide(entry.body[:_SCRIPT_SAMPLE]):
        traits |= IS_WIDE
    if entry.is_chatter:
        traits |= IS_CHATTER
    if entry.session:
        traits |= IS_TURN | min(len(terms), _MAX_LENGTH) << _LENGTH_SHIFT
        traits |= _speaker_of(entry.body) << _SPEAKER_SHIFT
        if "?" in entry.body or "？" in entry.body:
            traits |= ASKS
        if not _time_terms().isdisjoint(terms):
            traits |= TELLS_TIME
    return traits


def is_wide(text: str) -> bool:
    """Tell whether much of `text` is in a script other than Latin."""
    return len(text.encode()) > 1.5 * len(text)


def length(traits: int) -> int:
    """Return the number of terms in a turn."""
    return traits >> _LENGTH_SHIFT & _MAX_LENGTH


def speaker(traits: int) -> int:
    """Return the `name_code` of a turn's speaker, or 0 if it names none."""
    return traits >> _SPEAKER_SHIFT & _MAX_CODE


def name_code(term: str) -> int:
    return crc32(term.encode()) & _MAX_CODE


def link_targets(body: str) -> list[str]:
    """Return the names in `[[name]]`, `[[folder/name#heading]]` and `[[name|label]]`."""
    targets = re.findall(r"\[\[([^\[\]|#\n]{1,200})(?:[|#][^\[\]\n]{0,200})?\]\]", body)
    return [link_name(target) for target in targets[:_MAX_LINKS]]


def link_name(name: str) -> str:
    """Return the form in which a link and a title, subject or id are compared."""
    name = fold(name).rpartition("/")[2].strip().removesuffix(".md")
    return " ".join(name.replace("-", " ").replace("_", " ").split())


def _speaker_of(body: str) -> int:
    """Read `Name: text`. The name stands for the first term that a question would give for it."""
    name, colon, _ = fold(body[:_LONGEST_NAME]).partition(":")
    if not colon or len(name.split()) > 3:
        return 0
    for run, unspaced in script_runs(name):
        terms = (
            [*pairs(run), run] if unspaced else [term for token in tokens(run) for term in token_terms(token)]
        )
        if terms:
            return name_code(terms[0])
    return 0


@cache
def _time_terms() -> frozenset[str]:
    return frozenset(word if not word.isascii() else index_terms(word)[0] for word in TIME_WORDS)
