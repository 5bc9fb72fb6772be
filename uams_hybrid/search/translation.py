"""A question in the other language, word for word by dictionary, so that keywords can cross languages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from uams_hybrid.index import dictionary
from uams_hybrid.index.query import Role, Terms
from uams_hybrid.index.searcher import Searcher
from uams_hybrid.search.question import Question
from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.tokens import CHINESE_STOP_WORDS, LONGEST_WORD, WORD_MARK, script_runs

_AMBIGUITY = 0.25  # a word with n terms gives each the weight n to the power of minus this
_PART_WEIGHT = 0.7  # for a term that is only a part of a translation, as "money" is of "sum of money"
_CHINESE_PART_WEIGHT = 0.35  # the other way round there are many more of those
_CHARACTER_WEIGHT = 0.4
_MOST_GLOSSES = 4
_MAX_LENGTH = 300  # characters that are translated

Glosses = dict[str, float]  # terms of the index, with their weights


class Translation(NamedTuple):
    terms: Terms
    words: dict[str, str]  # the question's word for each term that is a gloss
    full_score: float  # of a memory that has the best gloss of each word
    unknown: float  # the share of that score which belongs to words with no gloss in the index


def translate(question: Question, keywords: Searcher, *, from_chinese: bool) -> Translation:
    """Names, numbers and code stay as they are."""
    asked = [term for term, role in question.terms.items() if role.is_asked and term.isascii()]
    found = _english(question) if from_chinese else _chinese(asked)
    terms: Terms = {term: role for term, role in question.terms.items() if term.isascii() and role.is_anchor}
    best = {term: question.asked[term] * bool(keywords.frequency(term)) for term in asked}
    words = {}
    for word, glosses in found.items():
        likeliest = sorted(glosses, key=glosses.__getitem__, reverse=True)
        known = list(islice(filter(keywords.frequency, likeliest), _MOST_GLOSSES))
        for term in known:
            if term not in terms or terms[term].weight < glosses[term]:
                # A lone character is too vague to make a hit, but adds to one.
                is_anchor = min(len(word), len(term)) > 1 or len(question.text.strip()) == 1
                terms[term], words[term] = Role(glosses[term], is_anchor, is_asked=False), word
        best[word] = max(
            [best.get(word, 0.0), *(glosses[term] * keywords.rarity(term) for term in known[:1])]
        )
    missing = sum(
        max(found.get(word, {}).values(), default=1.0) * keywords.highest_rarity
        for word, score in best.items()
        if not score
    )
    full_score = sum(best.values()) + missing
    return Translation(terms, words, full_score, missing / full_score if full_score else 1.0)


def _english(question: Question) -> dict[str, Glosses]:
    """Return the glosses of each Chinese word that is asked about."""
    runs = [run for run, _ in script_runs(normalize(question.text[:_MAX_LENGTH])) if is_han(run[0])]
    parts = {
        run[at : at + size] for run in runs for at in range(len(run)) for size in range(1, LONGEST_WORD + 1)
    }
    glosses: dict[str, Glosses] = defaultdict(dict)
    for word, term, count, is_whole in dictionary.senses_of_words(parts):
        weight = (1 if is_whole else _PART_WEIGHT) * (1 if len(word) > 1 else _CHARACTER_WEIGHT)
        glosses[word][term] = weight / count**_AMBIGUITY
    words = (word for run in runs for word in _longest_words(run, {*glosses, *CHINESE_STOP_WORDS}))
    return {word: glosses[word] for word in words if word in glosses and word[:2] in question.asked}


def _chinese(terms: list[str]) -> dict[str, Glosses]:
    """Return the Chinese words for each English term, as the index has them."""
    glosses: dict[str, Glosses] = defaultdict(dict)
    for word, term, count, is_whole in dictionary.senses_of_terms(terms):
        weight = (1 if is_whole else _CHINESE_PART_WEIGHT) * (1 if len(word) > 1 else _CHARACTER_WEIGHT)
        if word not in CHINESE_STOP_WORDS:
            glosses[term][word if len(word) < 3 else WORD_MARK + word] = weight / count**_AMBIGUITY
    return glosses


def _longest_words(run: str, known: set[str]) -> Iterator[str]:
    """Cut a run into the longest known words. From its end that errs less in Chinese."""
    end = len(run)
    while end:
        start = next((at for at in range(max(end - LONGEST_WORD, 0), end) if run[at:end] in known), end - 1)
        yield run[start:end]
        end = start
