"""The words of a text that say something, and how much each says."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from uams_hybrid.decay.wordlists import EVERYDAY, FILLER
from uams_hybrid.index.analysis import script_runs, stem, tokens
from uams_hybrid.index.folding import fold

EXACT = 2.0  # numbers, identifiers, paths and error codes, which nobody can guess back
NAME = 1.5
PLAIN = 1.0
VAGUE = 0.25

_SEGMENTER_WINDOW = 500
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$")
_IDENTIFIER = re.compile(r"[\d_/.+#]|[a-z][A-Z]|[A-Z]{3}")
# By the first letter of jieba's tag: nouns, abbreviations, set phrases, places, unknown words, verbs...
_CHINESE_WEIGHTS = dict.fromkeys("njlisx", PLAIN) | dict.fromkeys("vtmb", 0.7) | dict.fromkeys("aqz", VAGUE)


class Keyword(NamedTuple):
    key: str  # equal for all forms of the word
    written: str
    weight: float


def keywords(text: str) -> Iterator[Keyword]:
    """Yield the words of `text` in order, with repeats, less stop words and filler."""
    for run, unspaced in script_runs(text):
        for word in _unspaced_words(run) if unspaced else _spaced_words(run):
            if word.weight and word.key not in FILLER:
                yield word._replace(weight=VAGUE) if word.key in EVERYDAY else word


def _spaced_words(run: str) -> Iterator[Keyword]:
    for at, token in enumerate(tokens(run.replace("’", "'"))):
        if _IDENTIFIER.search(token):
            weight = EXACT
        elif len(token) == 1:
            continue
        else:
            weight = NAME if at and token[0].isupper() else PLAIN
        yield Keyword(stem(_CONTRACTION.sub("", fold(token))), token, weight)


def _unspaced_words(run: str) -> Iterator[Keyword]:
    import rjieba

    for start in range(0, len(run), _SEGMENTER_WINDOW):
        written = run[start : start + _SEGMENTER_WINDOW]
        # The dictionary is in simplified script. Folding all but always keeps each character in its place.
        plain = fold(written)
        at = 0
        for word, tag in rjieba.tag(plain):
            weight = _CHINESE_WEIGHTS.get(tag[:1], 0.0)
            spelling = written[at : at + len(word)] if len(plain) == len(written) else word
            yield Keyword(word, spelling, weight if len(word) > 1 else weight / 2)
            at += len(word)
