"""Checking that a model's sentence says only what its sources say, as far as words can tell."""

from __future__ import annotations

import re

from uams_hybrid.sessions.statements import holds_secret
from uams_hybrid.text.folding import fold, normalize
from uams_hybrid.text.negation import has_negation
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.text.tokens import ENGLISH_STOP_WORDS, script_runs, stem, tokens

_LEAST_SHARED = 0.8  # of a sentence's words
_NUMBER = r"\d+(?:[.,:]\d+)*|[两二三四五六七八九十百千万]+"


def grounding_fault(text: str, sources: str, question: str = "") -> str | None:
    """Return why `text` cannot be trusted, or None. It may use the words of the `question`, but no number."""
    if holds_secret(text):
        return "holds what looks like a credential"
    said, known, asked = _words(text), _words(sources), _words(question)
    if not (said & known) - asked:
        return "takes nothing from its sources"
    if _numbers(text) - _numbers(sources) or _names(text) - known - asked:
        return "has a number or a name that its sources lack"
    originals = split_sentences(sources)
    for sentence in split_sentences(text):
        words = _words(sentence)
        if len(words & (known | asked)) < _LEAST_SHARED * len(words):
            return "has words that its sources lack"
        nearest = max(originals, key=lambda original: len(words & _words(original)))
        if has_negation(sentence) != has_negation(nearest):
            return "adds or drops a negation"
    return None


def keeps_specifics(text: str, original: str) -> bool:
    """Tell whether a rewording has every number and name of the original, and a negation if that has one."""
    has_all = _numbers(original) <= _numbers(text) and _names(original) <= _words(text)
    return has_all and (has_negation(text) or not has_negation(original))


def _words(text: str) -> set[str]:
    """Return stems and, for Chinese, characters: pairs of them would not survive another word order."""
    words: set[str] = set()
    for run, unspaced in script_runs(fold(text)):
        words.update(run if unspaced else (_stem(token) for token in tokens(run) if token[-1].isalnum()))
    return words - ENGLISH_STOP_WORDS - set("的了是在和")


def _stem(token: str) -> str:
    return stem(re.sub(r"n't$|'\w+$", "", token))


def _names(text: str) -> set[str]:
    """Return identifiers, words with a capital that start no sentence, and Latin words in Chinese."""
    names: set[str] = set()
    for sentence in split_sentences(normalize(text)):
        runs = list(script_runs(sentence))
        spaced = [token for run, unspaced in runs if not unspaced for token in tokens(run)]
        is_chinese = any(unspaced for _, unspaced in runs)
        for at, token in enumerate(spaced):
            if is_chinese or re.search(r"[\d/._]|.[A-Z]" + ("|^[A-Z]" if at else ""), token):
                names |= _words(token)
    return names


def _numbers(text: str) -> set[str]:
    return set(re.findall(_NUMBER, fold(text)))
