"""Turn memories and queries into index terms.

Spaced scripts give stems, and identifiers both whole and in parts. Unspaced scripts give single
characters, pairs of characters and, for Chinese, jieba's words, which carry `WORD_MARK` so that
they are counted apart from pairs.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from operator import add
from typing import Protocol

import tantivy

from uams_hybrid.index.folding import fold, is_han, normalize
from uams_hybrid.index.wordlists import BASE_FORMS, CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS

__all__ = ["Vocabulary", "anchor_terms", "fold", "index_terms", "matched_terms", "query_terms"]

WORD_MARK = "="
MAX_TERM_LENGTH = 64
MAX_QUERY_LENGTH = 2000
MAX_QUERY_TERMS = 200

CHARACTER_WEIGHT = 0.5
PAIR_WEIGHT = 0.5
NEAR_MISS_WEIGHT = 0.5
DOTFILE_WEIGHT = 0.25

_LONGEST_WORD = 6
_SHORTEST_PREFIX = 4
_MAX_COMPLETIONS = 5
_SEGMENTER_WINDOW = 500

# The Indic blocks are named because `\w` leaves out their vowel signs.
_TOKEN = re.compile(
    r"""
    (?:(?<![\w.)\]}])\.(?=[A-Za-z]))?                     # .env
    [\w\u0900-\u0963\u0966-\u0dff]+ (?:[-.'/]\w+)*        # build-07, v2.3.1, don't
    (?:(?<=[A-Za-z])(?:\+\+|(?<!\w\w)\#(?!\w)))?          # C++, C#
    | [^\w\s\x00-\x7f]                                    # perhaps an emoji
    """,
    re.VERBOSE,
)
_SEPARATORS = re.compile(r"(?<=.)\.|[-_/]")
_CASE_PARTS = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
_CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$", re.IGNORECASE)
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)")
_STEMMER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw()).filter(tantivy.Filter.stemmer("english")).build()
)


class Vocabulary(Protocol):
    """What the query side needs to know of the index."""

    def frequency(self, term: str) -> int:
        """Return the number of passages that hold `term`."""

    def completions(self, prefix: str) -> list[str]:
        """Return a few of the index's terms that start with `prefix`."""


def index_terms(text: str) -> list[str]:
    """Return the terms to index for `text`, with repeats. None holds white space."""
    terms: list[str] = []
    for run, unspaced in _runs(normalize(text)):
        if unspaced:
            terms += run
            terms += _pairs(run)
            terms += _chinese_words(run)
        else:
            for token in _TOKEN.findall(run):
                terms += _token_terms(token)
    return terms


def query_terms(text: str, vocabulary: Vocabulary) -> dict[str, float]:
    """Return the terms to look for, with their weights. Some may be absent from the index."""
    runs = list(_runs(normalize(text[:MAX_QUERY_LENGTH])))
    terms = _weigh(runs, vocabulary, keep_stop_words=False) or _weigh(runs, vocabulary, keep_stop_words=True)
    if len(terms) > MAX_QUERY_TERMS:
        present = (term for term in terms if vocabulary.frequency(term))
        return {term: terms[term] for term in sorted(present, key=vocabulary.frequency)[:MAX_QUERY_TERMS]}
    return terms


def anchor_terms(terms: dict[str, float]) -> list[str]:
    """Return the query terms of which a hit needs at least one.

    A character out of a longer run adds to a score, but is too weak to make a hit.
    """
    return [
        term for term, weight in terms.items() if weight >= 1 or not (len(term) == 1 and _is_unspaced(term))
    ]


def matched_terms(text: str, terms: dict[str, float]) -> list[str]:
    """Return the query terms that `text` holds, without loading the segmenter."""
    text = normalize(text)
    spaced = " ".join(run for run, unspaced in _runs(text) if not unspaced)
    words = {term for token in _TOKEN.findall(spaced) for term in _token_terms(token)}
    if text.isascii():
        return [term for term in terms if term in words]
    return [
        term for term in terms if term in words or (_is_unspaced(term) and term.lstrip(WORD_MARK) in text)
    ]


@cache
def _unspaced_pattern() -> re.Pattern[str]:
    # Thai and Lao, Myanmar, Khmer, kana, Han, Hangul. Compiled late: these ranges take 2 ms.
    return re.compile(
        "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3007\u3041-\u30fa\u30fc-\u30ff"
        "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+)"
    )


def _is_unspaced(term: str) -> bool:
    return not term.isascii() and _unspaced_pattern().match(term[-1]) is not None


def _runs(text: str) -> Iterator[tuple[str, bool]]:
    """Cut `text` where the script changes, and say whether each run is written without spaces."""
    runs = [text] if text.isascii() else _unspaced_pattern().split(text)
    return ((run, number % 2 == 1) for number, run in enumerate(runs) if run)


def _pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


def _chinese_words(run: str) -> Iterator[str]:
    if len(run) < 2 or not any(map(is_han, run)):
        return
    import rjieba

    for start in range(0, len(run), _SEGMENTER_WINDOW):
        for word in rjieba.cut_for_search(run[start : start + _SEGMENTER_WINDOW]):
            if 2 <= len(word) <= _LONGEST_WORD:
                yield WORD_MARK + word


def _token_terms(token: str) -> tuple[str, ...]:
    # Very long tokens (encoded data, mostly) are kept out of the cache.
    spell = _remembered_spellings if len(token) <= MAX_TERM_LENGTH else _spellings
    return spell(token)


def _spellings(token: str) -> tuple[str, ...]:
    """Return a token's terms: the whole, then its pieces between separators, then their parts."""
    if len(token) == 1 and not token.isalnum():
        return (token,) if unicodedata.category(token) == "So" else ()
    token = _CONTRACTION.sub("", token) or token
    if version := _VERSION.fullmatch(token.lower()):
        number = version[1][:MAX_TERM_LENGTH]
        return tuple(dict.fromkeys([number, ".".join(number.split(".")[:2])]))
    words = [token]
    for piece in filter(None, _SEPARATORS.split(token)):
        words.append(piece)
        if piece.isascii() and piece.isalnum():
            words += _CASE_PARTS.findall(piece)
    return tuple(dict.fromkeys(_stem(word.casefold()[:MAX_TERM_LENGTH]) for word in words))


_remembered_spellings = lru_cache(maxsize=100_000)(_spellings)


def _stem(word: str) -> str:
    if word in ENGLISH_STOP_WORDS or not (word.isascii() and word.isalpha()):
        return word
    return _STEMMER.analyze(BASE_FORMS.get(word, word))[0]


def _weigh(
    runs: list[tuple[str, bool]], vocabulary: Vocabulary, *, keep_stop_words: bool
) -> dict[str, float]:
    terms: dict[str, float] = {}
    for run, unspaced in runs:
        weigh = _weigh_unspaced if unspaced else _weigh_spaced
        for term, weight in weigh(run, vocabulary, keep_stop_words):
            terms[term] = max(weight, terms.get(term, 0.0))
    return terms


def _weigh_spaced(run: str, vocabulary: Vocabulary, keep_stop_words: bool) -> Iterator[tuple[str, float]]:
    for token in _TOKEN.findall(run):
        for term in _token_terms(token):
            if term in ENGLISH_STOP_WORDS and not keep_stop_words:
                continue
            yield term, 1.0
            if term.startswith("."):
                yield _stem(term[1:]), DOTFILE_WEIGHT
            elif len(term) >= _SHORTEST_PREFIX and not term[-1].isdigit() and not vocabulary.frequency(term):
                for completion in vocabulary.completions(term)[:_MAX_COMPLETIONS]:
                    yield completion, NEAR_MISS_WEIGHT
        if token.isalpha() and vocabulary.frequency(dotfile := "." + token.casefold()):
            yield dotfile, DOTFILE_WEIGHT


def _weigh_unspaced(run: str, vocabulary: Vocabulary, keep_stop_words: bool) -> Iterator[tuple[str, float]]:
    words = list(_longest_matches(run, vocabulary))
    if not keep_stop_words:
        words = [" " if word in CHINESE_STOP_WORDS else word for word in words]
    yield from ((WORD_MARK + word, 1.0) for word in words if len(word) > 1)
    phrases = "".join(words).split()
    only_characters = all(len(phrase) == 1 for phrase in phrases)
    for phrase in phrases:
        yield from ((pair, PAIR_WEIGHT) for pair in _pairs(phrase))
        yield from ((character, 1.0 if only_characters else CHARACTER_WEIGHT) for character in phrase)


def _longest_matches(run: str, vocabulary: Vocabulary) -> Iterator[str]:
    """Segment a query with the index's own words, which spares loading jieba's dictionary."""
    start = 0
    while start < len(run):
        word = run[start]
        for end in range(start + 2, min(start + _LONGEST_WORD, len(run)) + 1):
            candidate = run[start:end]
            if candidate in CHINESE_STOP_WORDS or vocabulary.frequency(WORD_MARK + candidate):
                word = candidate
        yield word
        start += len(word)
