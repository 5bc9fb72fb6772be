"""The words of a text that say something, and how much each says."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.decay.wordlists import EVERYDAY, FILLER
from uams_hybrid.index.analysis import script_runs, stem, tokens
from uams_hybrid.index.folding import fold

# Weights, against 1 for an ordinary noun.
_IDENTIFIER = 3.0  # nobody can guess one back
_NUMBER = 2.0
_NAME = 1.75
_VERB = 0.5
_VAGUE = 0.1

_SEGMENTER_WINDOW = 500
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$")
_IDENTIFIER_SIGN = re.compile(r"^(?=\D).*?(?:[\d_/.+#]|[a-z][A-Z]|[A-Z]{3})|^\.")
# By the first letter of jieba's tag. Nouns, abbreviations, set phrases, places and unknown words come first.
_NOUN_TAGS = frozenset("njlisx")
_TAG_WEIGHTS = dict.fromkeys(_NOUN_TAGS, 1.0) | dict.fromkeys("vtmb", _VERB) | dict.fromkeys("aqz", _VAGUE)
# Inverse document frequencies in jieba's table: of an ordinary noun, and of any rare word.
_USUAL_IDF, _RARE_IDF = 8.0, 12.0


class Keyword(NamedTuple):
    key: str  # equal for all forms of the word
    written: str
    weight: float
    is_noun: bool  # as far as can be told: in a spaced script, any word but an everyday one
    is_exact: bool = False  # a number, an identifier, a path or an error code


def keywords(text: str) -> Iterator[Keyword]:
    """Yield the words of `text` in order, with repeats, less stop words and filler."""
    for run, unspaced in script_runs(text):
        for word in _unspaced_words(run) if unspaced else _spaced_words(run):
            if word.is_exact:
                yield word
            elif word.key not in FILLER:
                yield word._replace(weight=_VAGUE, is_noun=False) if word.key in EVERYDAY else word


def _spaced_words(run: str) -> Iterator[Keyword]:
    for at, token in enumerate(tokens(run.replace("’", "'"))):
        key = stem(_CONTRACTION.sub("", fold(token)))
        if token[0].isdigit():
            yield Keyword(key, token, _NUMBER, is_noun=False, is_exact=True)
        elif key not in FILLER and _IDENTIFIER_SIGN.match(token):
            yield Keyword(key, token, _IDENTIFIER, is_noun=True, is_exact=True)
        elif len(token) > 1:
            yield Keyword(key, token, _NAME if at and token[0].isupper() else 1.0, is_noun=True)


def _unspaced_words(run: str) -> Iterator[Keyword]:
    import rjieba

    for start in range(0, len(run), _SEGMENTER_WINDOW):
        written = run[start : start + _SEGMENTER_WINDOW]
        # The dictionary is in simplified script. Folding all but always leaves each character in its place.
        plain = fold(written)
        at = 0
        for word, tag in rjieba.tag(plain):
            if weight := _TAG_WEIGHTS.get(tag[:1]):
                weight *= _common_words().get(word, _RARE_IDF) / _USUAL_IDF
                spelling = written[at : at + len(word)] if len(plain) == len(written) else word
                is_noun = len(word) > 1 and (tag[0] in _NOUN_TAGS or tag == "vn")
                yield Keyword(word, spelling, weight if len(word) > 1 else weight / 2, is_noun)
            at += len(word)


@cache
def _common_words() -> dict[str, float]:
    """Read jieba's keyword table without importing jieba, which warns, logs and caches in a shared folder."""
    package = find_spec("jieba")
    if package is None or package.origin is None:
        return {}
    with (Path(package.origin).parent / "analyse" / "idf.txt").open(encoding="utf-8") as table:
        return {word: idf for word, value in map(str.split, table) if (idf := float(value)) < _RARE_IDF}
