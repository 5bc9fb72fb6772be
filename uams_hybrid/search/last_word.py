"""The last word wins: before a statement is shown, look for a later one that updates it.

One keyword search finds later memories with the statement's rarest words. Of their sentences, only the few
that share most with it are judged (`conflicts/updates.py`).
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from uams_hybrid.conflicts import languages
from uams_hybrid.conflicts.notes import Note, load_notes
from uams_hybrid.conflicts.suspects import announces_change, has_value, may_update, words_of
from uams_hybrid.conflicts.updates import updating_part
from uams_hybrid.index import dictionary
from uams_hybrid.index.queries import conflicts as queries
from uams_hybrid.index.query import WORD
from uams_hybrid.index.searcher import Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import fold, normalize
from uams_hybrid.text.sentences import Span, sentences
from uams_hybrid.text.tokens import STOP_WORDS, WORD_MARK, matched_terms, token_terms

_USER, _ASSISTANT = "user", "assistant"
_WORK = ("automated", "edit", "failed", "passed", "plan")  # the other roles in an agent's session
_LONGEST_SENTENCE = 500  # characters
_SHORT_STATEMENT = 100  # only for such are translations and alternatives sought too
_LONGEST_SPEAKER = 24
_LONGEST_CHAIN = 4
_TERMS_SOUGHT = 12
_NEAR = 6  # words
_FAR_WEIGHT = 0.4
_CANDIDATES = 16  # memories
_MOST_JUDGED = 4  # sentences
_FOR_EVER = 1e11  # seconds since 1970
_LEAST_SHARE = 0.25  # of the weight of the statement's words, which an update must repeat
_SAME_WORDS = 0.4  # that share for one in its language which announces no change
_STANDING = r"(?i)\b(?:always|never|from now on)\b|以后|一律|永远|禁止"
_FOR_NOW = r"(?i)\b(?:(?:just|only) for (?:this|now|today)|this (?:time|once)|temporarily)\b|暂时|临时|这次先"


class _Word(NamedTuple):
    weight: float
    start: str  # how it starts in a text
    meaning: str  # itself, or the word that it translates


class _Candidate(NamedTuple):
    promise: float
    age: int  # its memory's place among the candidates, the latest first
    row: int
    sentence: str


def last_word(
    view: View,
    selection: Selection,
    row: int,
    sentence: str,
    asked: Iterable[str] = (),
    *,
    can_wait: bool = False,
) -> tuple[int, str] | None:
    """Return the row and sentence that last updated a `sentence` of the memory at `row`, if any did.

    An update is a later selected memory: one that was saved, a prompt as far as the person typed it, or an
    agent's report of a change that it made. This is a guess, so name the older memory and never hide it.
    Who has `asked` for the name "build-07" wants no look-alike on "build-70", unless that announces a change.
    Who has asked for a value, such as "8080", does want the value that followed it.
    Unless it `can_wait`, a caller goes without the dictionary while that is not compiled.
    """
    if can_wait and _is_translated(view, sentence):
        dictionary.prepare()
    named = matched_terms(sentence, asked)
    found = None
    for _ in range(_LONGEST_CHAIN):
        if not (update := _update(view, selection, row, sentence)):
            break
        row, whole, sentence = update
        if _has_look_alike(whole, named) and not announces_change(whole):
            break
        found = row, whole
    # Loading checks it against its file.
    return found if found and view.load([row]) else None


def best_sentence(body: str, span: Span, weights: Mapping[str, float]) -> str:
    """Return the sentence in `span` that holds most of a question's terms."""
    return max(_weighed(body[slice(*span)], _words(weights)), key=lambda pair: pair[0], default=(0.0, ""))[1]


def _update(view: View, selection: Selection, row: int, sentence: str) -> tuple[int, str, str] | None:
    """Return the latest direct update: its row, its sentence, and the part of that which updates."""
    earlier = load_notes(view.catalog, [row], of_any_kind=True).get(row)
    created = queries.creation_time(view.catalog, row)
    if not earlier or created is None or _speaker(earlier) in _WORK or _is_label(sentence):
        return None
    sentence = sentence.removeprefix(f"{_speaker(earlier)}: ")[:_LONGEST_SENTENCE]
    weights = _weights(view, sentence)
    matches = _matches_since(view, selection, weights, created)
    translations = (
        languages.translated_terms(view.keywords, sentence) if _is_translated(view, sentence) else {}
    )
    foreign = {term: _rarity(view, term) for term in translations}
    # Sought apart, since a word has many translations, which would take all the places.
    if foreign:
        matches = _matches_since(view, selection, foreign, created) | matches
    later = queries.said_after(view.catalog, row, matches)
    notes = load_notes(view.catalog, later, of_any_kind=True)
    own_words, any_words = _words(weights), _words(weights | foreign, translations)
    folded = fold(sentence)
    whole = sum(word.weight for word in own_words if word.start in folded)
    candidates = []
    for age, (other, typed) in enumerate(later.items()):
        if _may_overrule(note := notes[other], earlier, sentence):
            text = _passage(note, typed, matches[other].span)
            is_foreign = bool(foreign) and languages.are_in_two_languages(text, sentence)
            candidates += [
                _Candidate(shared, age, other, said)
                for shared, said in _weighed(
                    text, any_words if is_foreign else own_words, _LEAST_SHARE * whole
                )
                if shared and may_update(said, sentence, reported=_speaker(note) == _ASSISTANT)
                if is_foreign or shared >= _SAME_WORDS * whole or announces_change(said)
            ]
    for one in sorted(heapq.nlargest(_MOST_JUDGED, candidates), key=lambda one: one.age):
        note = notes[one.row]
        part = updating_part(one.sentence, sentence, reported=_speaker(note) == _ASSISTANT)
        if (
            part
            and not re.search(_FOR_NOW, one.sentence)
            and not _are_told_apart(note, earlier, one.sentence)
        ):
            return one.row, one.sentence, part
    return None


def _matches_since(
    view: View, selection: Selection, weights: dict[str, float], created: float
) -> dict[int, Match]:
    sought = heapq.nlargest(_TERMS_SOUGHT, weights, key=weights.__getitem__)
    terms = {term: WORD._replace(weight=weights[term] / _rarity(view, term)) for term in sought}
    matches = view.keywords.search(terms, selection, _CANDIDATES, [(created, _FOR_EVER)])
    return dict(islice(matches.items(), _CANDIDATES))


def _is_translated(view: View, sentence: str) -> bool:
    return len(sentence) <= _SHORT_STATEMENT and languages.has_other_language(view.keywords, sentence)


def _has_look_alike(text: str, names: list[str]) -> bool:
    """Tell whether a text lacks one of the names, but has another that starts alike: "C#" for "C++"."""
    lacking = set(names).difference(matched_terms(text, names))
    starts = {found[1] for name in lacking if (found := re.match(r"\W*([a-z]+)", name))}
    return not starts.isdisjoint(re.findall(r"[a-z]+", text.lower()))


def _is_label(sentence: str) -> bool:
    return sentence.startswith("#") or sentence.rstrip("*").endswith((":", "："))


def _may_overrule(later: Note, earlier: Note, sentence: str) -> bool:
    if later.is_settled_with(earlier) or not later.is_comparable_with(earlier):
        return False
    speakers = {_speaker(later), _speaker(earlier)}
    if later.is_unattended and _speaker(later) == _USER:
        return False
    # What an agent did can end a decision. But it may as well have broken a rule, which only a person ends.
    if _speaker(later) == _ASSISTANT and _speaker(earlier) != _ASSISTANT and _is_rule(earlier, sentence):
        return False
    # In a conversation between people, each speaks for themselves.
    return speakers <= {"", _USER, _ASSISTANT} or len(speakers) == 1


def _is_rule(note: Note, sentence: str) -> bool:
    return note.is_pinned or note.memory_type == "preference" or bool(re.search(_STANDING, sentence))


def _are_told_apart(later: Note, earlier: Note, sentence: str) -> bool:
    """Tell whether two saved memories are on two things, as their titles, subjects or openings show."""
    if later.is_turn or earlier.is_turn:
        return False
    from uams_hybrid.conflicts import judge

    if announces_change(sentence):
        return judge.have_different_titles(later, earlier)
    conflict = judge.conflict_between(later, earlier)
    return conflict is None or conflict.kind == judge.DUPLICATE


def _speaker(note: Note) -> str:
    name, colon, _ = note.body[:_LONGEST_SPEAKER].replace("：", ": ").partition(": ")
    return name if colon and note.is_turn else ""


def _passage(note: Note, typed: str | None, span: Span) -> str:
    """Return the passage that matched, without its speaker, its code and what was pasted."""
    start, end = span
    if typed is not None:
        return typed[: end - start]
    name = _speaker(note)
    text = note.body[max(start, len(name) + 1 if name else 0) : end]
    # Most of an agent's answers report no change, and are spared the reading.
    return "" if name == _ASSISTANT and not announces_change(text) else without_code_blocks(text)


def _weights(view: View, sentence: str) -> dict[str, float]:
    """Return the terms to look for that other memories have, weighted by their rarity.

    Those that stand far from any value count for less, since they seldom say what it is the value of.
    """
    words = words_of(normalize(sentence))
    values = [at for at, word in enumerate(words) if has_value(word)]
    far = {word for at, word in enumerate(words) if values and all(abs(at - one) > _NEAR for one in values)}
    own = set(words)
    if len(sentence) <= _SHORT_STATEMENT:
        from uams_hybrid.conflicts.lexicon import stand_ins

        words += words_of(" ".join(other for word in words for other in stand_ins(word.lower())))
    return {
        term: _rarity(view, term) * (_FAR_WEIGHT if word in far else 1)
        for word in words
        for term in token_terms(word)
        if term not in STOP_WORDS and (len(term) > 1 or term.isdigit())
        if view.keywords.frequency(term) > (word in own)
    }


def _rarity(view: View, term: str) -> float:
    return view.keywords.rarity(term) / view.keywords.highest_rarity


def _words(weights: Mapping[str, float], translations: Mapping[str, str] | None = None) -> list[_Word]:
    """Return the lightest first, so that of several translations of one word the rarest counts."""
    meant = translations or {}
    return sorted(
        _Word(weight, _start(term), meant.get(term) or _start(term)) for term, weight in weights.items()
    )


def _weighed(text: str, words: list[_Word], least: float = 0.0) -> Iterator[tuple[float, str]]:
    """Yield each sentence after the weight of the words that it holds, if that is at least `least`."""
    folded = fold(text)
    present = [word for word in words if word.start in folded]
    if sum(word.weight for word in present) < least:
        return
    for start, end in sentences(text, longest=_LONGEST_SENTENCE):
        said = folded[start:end] if len(folded) == len(text) else fold(text[start:end])
        shared = sum({meaning: weight for weight, begins, meaning in present if begins in said}.values())
        if shared >= least:
            yield shared, text[start:end]


def _start(term: str) -> str:
    """Return how the words with this term start. A stem may end in a letter that they lack: "retri"."""
    return term[:-1] if len(term) > 3 and term[-1] in "ei" else term.lstrip(WORD_MARK)
