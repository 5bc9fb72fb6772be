"""Turn text into index terms.

Spaced scripts give stems, and identifiers both whole and in parts. Unspaced scripts give single
characters, pairs of characters and, for Chinese, jieba's words, which carry `WORD_MARK` so that
they are counted apart from pairs.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from operator import add

import tantivy

from uams_hybrid.index.folding import fold, is_han, normalize
from uams_hybrid.index.wordlists import BASE_FORMS, ENGLISH_STOP_WORDS

__all__ = ["fold", "index_terms", "matched_terms", "pairs", "script_runs", "stem", "token_terms", "tokens"]

WORD_MARK = "="
MAX_TERM_LENGTH = 64
LONGEST_WORD = 6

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


def index_terms(text: str) -> list[str]:
    """Return the terms to index for `text`, with repeats. None holds white space."""
    terms: list[str] = []
    for run, unspaced in script_runs(normalize(text)):
        if unspaced:
            terms += run
            terms += pairs(run)
            terms += _chinese_words(run)
        else:
            for token in tokens(run):
                terms += token_terms(token)
    return terms


def matched_terms(text: str, terms: dict[str, float]) -> list[str]:
    """Return the query terms that `text` holds, without loading the segmenter."""
    text = normalize(text)
    spaced = " ".join(run for run, unspaced in script_runs(text) if not unspaced)
    words = {term for token in tokens(spaced) for term in token_terms(token)}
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


def script_runs(text: str) -> Iterator[tuple[str, bool]]:
    """Cut `text` where the script changes, and say whether each run is written without spaces."""
    runs = [text] if text.isascii() else _unspaced_pattern().split(text)
    return ((run, number % 2 == 1) for number, run in enumerate(runs) if run)


def pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


def _chinese_words(run: str) -> Iterator[str]:
    if len(run) < 2 or not any(map(is_han, run)):
        return
    import rjieba

    for start in range(0, len(run), _SEGMENTER_WINDOW):
        for word in rjieba.cut_for_search(run[start : start + _SEGMENTER_WINDOW]):
            if 2 <= len(word) <= LONGEST_WORD:
                yield WORD_MARK + word


def tokens(run: str) -> list[str]:
    """Return the words, identifiers and symbols of a spaced run."""
    return _TOKEN.findall(run)


def token_terms(token: str) -> tuple[str, ...]:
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
    return tuple(dict.fromkeys(stem(word.casefold()[:MAX_TERM_LENGTH]) for word in words))


_remembered_spellings = lru_cache(maxsize=100_000)(_spellings)


def stem(word: str) -> str:
    if word in ENGLISH_STOP_WORDS or not (word.isascii() and word.isalpha()):
        return word
    return _STEMMER.analyze(BASE_FORMS.get(word, word))[0]
