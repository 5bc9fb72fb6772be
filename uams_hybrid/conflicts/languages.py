"""The terms by which to look for a statement in the other language. The rules are not loaded for this."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from uams_hybrid.index import dictionary
from uams_hybrid.index.searcher import Searcher
from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.tokens import STOP_WORDS, WORD_MARK, script_runs, token_terms, tokens

READ = 300  # characters of a text that are translated
_LONGEST_WORD = 4

Meanings = dict[str, dict[str, bool]]  # for each Chinese word its English terms, and which are all of a gloss


def is_chinese(text: str) -> bool:
    return not text.isascii() and any(map(is_han, text[:READ]))


def are_in_two_languages(a: str, b: str) -> bool:
    return not (a.isascii() and b.isascii()) and is_chinese(a) != is_chinese(b)


def has_other_language(keywords: Searcher, text: str) -> bool:
    return keywords.has_script(wide=not is_chinese(text))


def meanings(text: str) -> Meanings:
    """Return what each word that a text may hold means. The text is not segmented, so they overlap."""
    return _meanings(text[:READ]) if _is_compiled() else {}


def english_terms(texts: Sequence[str]) -> list[set[str]]:
    """Return what the words of each text mean. A lone character means too many things to look for."""
    words = [_possible_words(text[:READ], shortest=2) for text in texts]
    found = _looked_up(set().union(*words)) if _is_compiled() else {}
    return [{term for word in own & found.keys() for term in found[word]} for own in words]


def translated_terms(keywords: Searcher, text: str) -> dict[str, str]:
    """Return the terms of the index that mean a word of `text` in the other language, each with that word."""
    if not _is_compiled():
        return {}
    if is_chinese(text):
        senses = dictionary.senses_of_words(_possible_words(text[:READ], shortest=2))
        words = {sense.term: sense.word for sense in senses}
    else:
        own = {term for token in tokens(normalize(text[:READ])) for term in token_terms(token)}
        words = {
            word if len(word) == 2 else WORD_MARK + word: term
            for word, term, _, is_whole in dictionary.senses_of_terms(own - STOP_WORDS)
            if is_whole and len(word) > 1
        }
    return {
        term: words[term] for term in sorted(words) if term not in STOP_WORDS and keywords.frequency(term)
    }


@lru_cache(256)
def _meanings(text: str) -> Meanings:
    return _looked_up(_possible_words(text, shortest=1))


def _possible_words(text: str, shortest: int) -> set[str]:
    runs = [run for run, _ in script_runs(normalize(text)) if is_han(run[0])]
    sizes = range(shortest, _LONGEST_WORD + 1)
    return {run[at : at + size] for run in runs for size in sizes for at in range(len(run) - size + 1)}


def _looked_up(words: set[str]) -> Meanings:
    found: Meanings = {}
    for sense in dictionary.senses_of_words(words):
        found.setdefault(sense.word, {})[sense.term] = sense.is_whole
    return found


def _is_compiled() -> bool:
    """A hook cannot wait for the dictionary to be compiled. Who can calls `dictionary.prepare` first."""
    path = dictionary.table_path()
    if not (is_there := path.exists()):
        _compile_soon(path)
    return is_there


@cache
def _compile_soon(_path: Path) -> None:
    dictionary.prepare_soon()
