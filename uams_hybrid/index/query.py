"""Turn a query into weighted index terms, using the index's own vocabulary.

Lists of abbreviations and synonyms did no better than taking the starts of words, and correcting typos
changed no recall, so there is neither.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

from uams_hybrid.text.folding import normalize
from uams_hybrid.text.tokens import (
    CHINESE_STOP_WORDS,
    ENGLISH_STOP_WORDS,
    LONGEST_WORD,
    WORD_MARK,
    pairs,
    script_runs,
    stem,
    token_terms,
    tokens,
)

MAX_QUERY_LENGTH = 2000
MAX_QUERY_TERMS = 200
MAX_COMPLETIONS = 5

_SHORTEST_PREFIX = 4
_SHORTEST_ABBREVIATION = 3
_LONGEST_RESPELLED = 24
_PARTS_WEIGHT = 0.25  # of all together
_STOP_WORDS = ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS


class Vocabulary(Protocol):
    """What the query side needs to know of the index."""

    def frequency(self, term: str) -> int:
        """Return the number of passages that hold `term`."""

    def completions(self, prefix: str) -> list[str]:
        """Return up to `MAX_COMPLETIONS` of the index's terms that start with `prefix`."""


class Role(NamedTuple):
    """What a term counts for in a query."""

    weight: float
    is_anchor: bool  # a hit needs at least one anchor; other terms only add to its score
    is_asked: bool  # part of what the query says, so that a memory without it is less relevant


WORD = Role(1.0, is_anchor=True, is_asked=True)
PAIR = Role(0.5, is_anchor=True, is_asked=True)
CHARACTER = Role(0.4, is_anchor=False, is_asked=True)
CHINESE_WORD = Role(0.25, is_anchor=False, is_asked=True)
RESPELLING = Role(0.75, is_anchor=True, is_asked=False)
ABBREVIATION = Role(0.4, is_anchor=False, is_asked=False)
DOTFILE = Role(0.25, is_anchor=True, is_asked=False)
STOP_WORD = Role(0.3, is_anchor=False, is_asked=False)

Terms = dict[str, Role]
_Found = Iterator[tuple[str, Role]]


def query_terms(text: str, vocabulary: Vocabulary) -> Terms:
    """Return the terms to look for. Some may be absent from the index."""
    terms = content_terms(text, vocabulary)
    if any(role.is_anchor for role in terms.values()):
        return terms
    return _terms(text, vocabulary, frozenset())


def content_terms(text: str, vocabulary: Vocabulary, ignoring: frozenset[str] = frozenset()) -> Terms:
    """Like `query_terms`, but with no anchors if `text` holds only stop words and those of `ignoring`."""
    return _terms(text, vocabulary, _STOP_WORDS | ignoring if ignoring else _STOP_WORDS)


def _terms(text: str, vocabulary: Vocabulary, stop_words: frozenset[str]) -> Terms:
    terms: Terms = {}
    for run, unspaced in script_runs(normalize(text[:MAX_QUERY_LENGTH])):
        for term, role in (_unspaced if unspaced else _spaced)(run, vocabulary, stop_words):
            terms[term] = max(role, terms.get(term, role))
    if len(terms) > MAX_QUERY_TERMS:
        rarest = sorted(filter(vocabulary.frequency, terms), key=vocabulary.frequency)
        return {term: terms[term] for term in rarest[:MAX_QUERY_TERMS]}
    return terms


def _spaced(run: str, vocabulary: Vocabulary, stop_words: frozenset[str]) -> _Found:
    """Yield the terms of text in a script with spaces between words, such as English."""
    words = tokens(run)
    yield from _compounds(words, vocabulary)
    for token in words:
        word = token.casefold()
        spellings = token_terms(token)
        part = _part_role(spellings, vocabulary)
        for term in spellings:
            if term in stop_words or word in stop_words:
                yield term, STOP_WORD
                continue
            yield term, WORD if term == spellings[0] else part
            if term.startswith("."):
                yield stem(term[1:]), DOTFILE
            elif not vocabulary.frequency(term):
                yield from ((other, RESPELLING) for other in _completions(term, vocabulary))
        if word.isalpha() and word not in stop_words and len(word) <= _LONGEST_RESPELLED:
            yield from _related_spellings(word, vocabulary)


def _part_role(spellings: tuple[str, ...], vocabulary: Vocabulary) -> Role:
    """Return the role of a token's parts. Those of a known name like rack-24-node-12 must not outweigh it."""
    if len(spellings) > 2 and any(map(str.isdigit, spellings[1:])) and vocabulary.frequency(spellings[0]):
        return WORD._replace(weight=_PARTS_WEIGHT / (len(spellings) - 1))
    return WORD


def _compounds(words: list[str], vocabulary: Vocabulary) -> _Found:
    """Yield filename for "file name", if the index has it."""
    for first, second in pairwise(words):
        compound = (first + second).casefold()
        is_word = (
            compound.isalpha() and min(len(first), len(second)) > 1 and len(compound) <= _LONGEST_RESPELLED
        )
        if is_word and vocabulary.frequency(term := stem(compound)) and term not in ENGLISH_STOP_WORDS:
            yield term, RESPELLING


def _completions(term: str, vocabulary: Vocabulary) -> list[str]:
    # A number is never completed: build-07 is not a short way to write build-070.
    if len(term) < _SHORTEST_PREFIX or term[-1].isdigit():
        return []
    return vocabulary.completions(term)


def _related_spellings(word: str, vocabulary: Vocabulary) -> _Found:
    """Yield .env for env, dict for dictionary, and from and byte for frombyte, if the index has them."""
    if vocabulary.frequency("." + word):
        yield "." + word, DOTFILE
    is_unknown = not vocabulary.frequency(stem(word))
    for cut in range(_SHORTEST_ABBREVIATION, len(word) - 1):
        if word[:cut] not in ENGLISH_STOP_WORDS and vocabulary.frequency(word[:cut]):
            yield word[:cut], ABBREVIATION
        if is_unknown and len(word) - cut >= _SHORTEST_ABBREVIATION:
            halves = stem(word[:cut]), stem(word[cut:])
            if all(map(vocabulary.frequency, halves)):
                yield from ((half, ABBREVIATION) for half in halves if half not in ENGLISH_STOP_WORDS)


def _unspaced(run: str, vocabulary: Vocabulary, stop_words: frozenset[str]) -> _Found:
    """Return the terms of text in a script without spaces, such as Chinese."""
    words = [" " if word in stop_words else word for word in _longest_matches(run, vocabulary, stop_words)]
    phrases = "".join(words).split()
    # A character is too weak to make a hit, unless there is nothing longer to look for.
    character = CHARACTER if any(len(phrase) > 1 for phrase in phrases) else WORD
    return chain(
        ((pair, STOP_WORD) for pair in pairs(run)),
        ((pair, PAIR) for phrase in phrases for pair in pairs(phrase)),
        ((WORD_MARK + word, CHINESE_WORD) for word in words if len(word) > 1),
        ((single, character) for single in "".join(phrases)),
    )


def _longest_matches(run: str, vocabulary: Vocabulary, stop_words: frozenset[str]) -> Iterator[str]:
    """Segment a query with the index's own words, which spares loading jieba's dictionary."""
    start = 0
    while start < len(run):
        word, in_index = run[start], True
        for end in range(start + 2, min(start + LONGEST_WORD, len(run)) + 1):
            candidate = run[start:end]
            # No word of the index runs across a pair that the index lacks.
            in_index = in_index and vocabulary.frequency(candidate[-2:]) > 0
            if candidate in stop_words or (in_index and vocabulary.frequency(WORD_MARK + candidate)):
                word = candidate
        yield word
        start += len(word)
