"""Reading a text as clauses, each with its words, its values and whether it affirms or denies.

Chinese is not segmented: known words are found by longest match, and every other character stands alone.
Beside an English text, a Chinese word that translates one of its words is read as that word. So the same
rules judge a pair in two languages.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.languages import READ, are_in_two_languages, is_chinese, meanings
from uams_hybrid.conflicts.lexicon import CHOICE, FILLER, LINK, NOT, SENSES, SIDE, WEAK, WORD, Sense
from uams_hybrid.conflicts.quantities import DAY, DAYPART, NUMBER, Quantity, quantity_at
from uams_hybrid.text.fences import without_code_blocks
from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.negation import URGING
from uams_hybrid.text.sentences import sentences
from uams_hybrid.text.tokens import BASE_FORMS, stem

VALUE = "value"
NAME = "name"  # an identifier, or a number that labels a thing

_MAX_CHARACTERS = 6000
_MAX_CLAUSES = 80
_LONGEST_SENTENCE = 400
_LONGEST_HAN_WORD = 4
_ROOT = 5  # letters, by which "maintenance" meets "maintain"
# A whole word weighs 1. These say less about what a clause is about.
HAN_CHARACTER_WEIGHT = 0.5
_WEAK_WEIGHT = 0.25
_SHORTEST_CLAUSE = 2  # in weight
_LONGEST_OPENING = 5  # in weight: a lighter phrase after a preposition is no clause yet

_TOKEN = re.compile(r"[~./]{0,2}[a-z0-9_]+(?:[-./@'][a-z0-9_]+|:[/\d]+[a-z0-9_]*)*(?:\+\+|#)?|\S")
_LINE_OF_CODE = r"(?m)^(?: {4}|\t|(?:async )?def |class |import ).*"
# What a sentence does not claim: the "from 8080" of "moved from 8080 to 9090", and "don't forget to".
_UNCLAIMED = (
    r"\bfrom \S+(?: \S+)? (?=to )|(?<=[Rr]eplaced )\S+ (?=with )"
    r"|从[^,从]{1,16}?(?=改|换|调|升|降|迁|切|搬)"
    f"|{URGING}"
)
_BREAKS = frozenset(
    {",", ";", "(", ")", "—", "so", "but", "because", "instead", "rather", "但", "但是", "所以"}
)
_ENDINGS = {"s": "", "es": "", "ies": "y", "ied": "y", "ed": "e", "ing": "e"}
_AUXILIARIES = frozenset({"is", "are", "be", "been", "being", "am", "not", "never"})
_MARKERS = lexicon.LABELS | lexicon.PAST | lexicon.FORMERLY | lexicon.CONDITIONS | _BREAKS
_HAN_WORDS = frozenset(word for word in (*SENSES, *_MARKERS) if not word.isascii())
_HAN_OPENINGS = frozenset(word[:2] for word in _HAN_WORDS)
_NOT_NEGATIONS = frozenset(word for word, sense in SENSES.items() if word[0] == "不" and sense.role == WORD)
_PHRASE_OPENINGS = frozenset(word.partition(" ")[0] for word in (*SENSES, *_MARKERS) if " " in word)


Glosses = tuple[tuple[str, tuple[str, ...]], ...]  # Chinese words, each with the English ones to read it as


class Token(NamedTuple):
    role: str
    key: str  # equal for synonyms and for all forms of a word
    word: str  # in lower case
    start: int
    end: int
    weight: float  # how much it says about what the clause is about
    family: str = ""
    is_negative: bool = False
    quantity: Quantity | None = None


class Clause:
    """A part of a sentence that makes one claim."""

    def __init__(self, sentence: str, tokens: list[Token], before: frozenset[str]) -> None:
        self.sentence = sentence
        self.before = before  # the keys of earlier clauses in this sentence
        self.tokens = [token for token in tokens if token.role != FILLER]
        self.words = [token for token in tokens if token.weight]
        self.weights = {token.key: token.weight for token in self.words}
        self.values = [token for token in tokens if token.quantity]
        said = {token.word for token in tokens}
        self.is_former = not said.isdisjoint(lexicon.FORMERLY)
        self.is_conditional = not said.isdisjoint(lexicon.CONDITIONS)
        self.is_additive = not said.isdisjoint(lexicon.ADDITIONS)
        self.is_possible = not said.isdisjoint(lexicon.POSSIBLY)
        self.is_denial = any(token.role == NOT for token in tokens)
        self.is_event = is_event(tokens)
        self.text = sentence[tokens[0].start : tokens[-1].end].rstrip(".。!")

    def quote(self, tokens: list[Token]) -> str:
        return self.sentence[tokens[0].start : tokens[-1].end]


def read_clauses(text: str, glosses: Glosses = ()) -> list[Clause]:
    """Return the clauses at the start of `text`. Code and questions claim nothing, and are left out."""
    text = re.sub(_LINE_OF_CODE, "", without_code_blocks(normalize(text[:_MAX_CHARACTERS])))
    clauses: list[Clause] = []
    for start, end in sentences(text, longest=_LONGEST_SENTENCE):
        if len(clauses) < _MAX_CLAUSES and text[end - 1] != "?":
            clauses += _clauses(re.sub(_UNCLAIMED, "", text[start:end]), glosses)
    return clauses[:_MAX_CLAUSES]


def read_tokens(sentence: str, glosses: Glosses = ()) -> list[Token]:
    return list(_tokens(sentence, glosses))


def on_different_sides(a: list[Token], b: list[Token]) -> bool:
    """Tell whether one names only staging, say, and the other only production."""
    sides = [{(token.family, token.key) for token in words if token.role == SIDE} for words in (a, b)]
    families = [{family for family, _ in side} for side in (*sides, sides[0] & sides[1])]
    return bool(families[0] & families[1] - families[2])


def _clauses(sentence: str, glosses: Glosses) -> Iterator[Clause]:
    parts: list[list[Token]] = [[]]
    for token in _tokens(sentence, glosses):
        # An opening such as "In staging," belongs to what follows.
        if token.word in _BREAKS and _stands_alone(parts[-1]):
            parts.append([])
        else:
            parts[-1].append(token)
    if len(parts) > 1 and len(parts[-1]) <= 2 and not any(token.role == NOT for token in parts[-1]):
        parts[-2:] = [parts[-2] + parts[-1]]
    before: frozenset[str] = frozenset()
    for part in parts:
        if any(token.weight or token.quantity for token in part):
            clause = Clause(sentence, part, before)
            before |= {token.key for token in clause.words if token.role != WEAK}
            yield clause


def _stands_alone(tokens: list[Token]) -> bool:
    """Tell whether `tokens` say enough to be a clause."""
    if not tokens or tokens[0].word in lexicon.CONDITIONS:
        return False
    weight = sum(token.weight or token.role in (VALUE, LINK) for token in tokens)
    opens_with_preposition = tokens[0].role == LINK and tokens[0].key != "use"
    return weight >= (_LONGEST_OPENING if opens_with_preposition else _SHORTEST_CLAUSE)


def _tokens(sentence: str, glosses: Glosses) -> Iterator[Token]:
    text = sentence.lower()
    if len(text) != len(sentence):
        text = sentence
    at, previous = 0, ""
    value_end = None
    while match := _TOKEN.search(text, at):
        start = match.start()
        word = _known_phrase(text, start, match[0])
        at = start + len(word)
        found = quantity_at(text, start, match[0])
        if found and found[1] >= at:
            quantity, at = found
            word = text[start:at]
            is_label = previous in lexicon.LABELS or word.endswith("号")
            if is_label and quantity.dimension == NUMBER and "每月" not in text:
                yield Token(NAME, word, word, start, at, 1.0)
            else:
                yield Token(VALUE, word, word, start, at, 0.0, quantity=quantity)
                value_end = at
        elif glosses and (gloss := _longest_gloss(text, start, len(word), glosses)):
            word, at = gloss[0], start + len(gloss[0])
            for sense, weight in map(_sense, gloss[1]):
                yield Token(sense.role, sense.key, word, start, at, weight, sense.family, sense.is_negative)
        elif word in lexicon.DAYPARTS and value_end is not None and start - value_end <= 1:
            quantity = Quantity(DAYPART, (lexicon.DAYPARTS[word],))
            yield Token(VALUE, word, word, start, at, 0.0, quantity=quantity)
        elif word == "long" and (value_end is not None or previous == "how"):  # "32 characters long"
            yield Token(WEAK, word, word, start, at, _WEAK_WEIGHT)
        elif measure := re.match(r"[\d.]+(?=[a-z]{1,4}$)", word) if found else None:  # 3.3v, 50mg
            word, at = measure[0], start + measure.end()
            yield Token(VALUE, word, word, start, at, 0.0, quantity=found and found[0])
        elif sentence[start:at] in ("A", "I") and _is_letter_name(sentence, start):
            yield Token(NAME, word, word, start, at, 1.0)
        elif word == "deleted" or (
            word in ("删除", "删掉", "删") and ("已" in text[:start] or "了" in text[at:])
        ):
            yield Token(NOT, "", word, start, at, 0.0, is_negative=True)  # what was deleted is not there
        elif word == "on" and previous in ("is", "are") and text[at:].lstrip()[:3] in ("", ".", "by ", "in "):
            yield Token(lexicon.POLE, "enable", word, start, at, 1.0)
        elif word in lexicon.NOUNS_OF_CHANGE and not any(lead in text[at:] for lead in "到至为成了"):
            yield Token(WORD, lexicon.NOUNS_OF_CHANGE[word], word, start, at, 1.0)
        else:
            is_language = sentence[start:at] == "Go" and (start > 0 or not sentence.isascii())
            sense, weight = _sense("golang" if is_language else word)
            yield Token(sense.role, sense.key, word, start, at, weight, sense.family, sense.is_negative)
        previous = word


def _longest_gloss(text: str, start: int, least: int, glosses: Glosses) -> tuple[str, tuple[str, ...]] | None:
    fitting = (gloss for gloss in glosses if len(gloss[0]) >= least and text.startswith(gloss[0], start))
    return max(fitting, key=lambda gloss: len(gloss[0]), default=None)


def _is_letter_name(sentence: str, at: int) -> bool:
    """Tell the A of "service A" or "A 项目" from the article."""
    return not sentence[at : at + 3].isascii() or (
        sentence[at] == "A" and sentence[:at].rstrip()[-1:].isalnum()
    )


def _known_phrase(text: str, start: int, word: str) -> str:
    """Return `word`, or the longest known phrase that begins with it."""
    if word in _PHRASE_OPENINGS:
        following = _TOKEN.match(text, start + len(word) + 1)
        phrase = text[start : following.end()] if following else word
        return phrase if phrase in SENSES or phrase in _MARKERS else word
    if "-" in word and word not in SENSES and word.replace("-", "").isalpha():
        return word.partition("-")[0]
    if word == "不" and text[start + 1 : start + 3] in SENSES:  # 不同步 does not begin with 不同
        return word if text[start : start + 2] in _NOT_NEGATIONS else _han_word(text, start, word)
    return _han_word(text, start, word)


def _han_word(text: str, start: int, word: str) -> str:
    """Return the longest known Chinese word at `start`, or else `word`."""
    if text[start : start + 2] in _HAN_OPENINGS:
        for end in range(start + _LONGEST_HAN_WORD, start + 1, -1):
            if text[start:end] in _HAN_WORDS:
                return text[start:end]
    return word


@lru_cache(50_000)
def _sense(word: str) -> tuple[Sense, float]:
    """Return the sense of a word, and its weight."""
    if word.endswith("n't"):
        word = "not"
    word = word.removesuffix("'s")
    if sense := next((SENSES[form] for form in _base_forms(word) if form in SENSES), None):
        return sense, 0.0 if sense.role in (
            FILLER,
            LINK,
            NOT,
        ) else _WEAK_WEIGHT if sense.role == WEAK else 1.0
    if (len(word) == 1 and not word.isalnum()) or word in _BREAKS:
        return Sense(FILLER, ""), 0.0
    if word.endswith("less") and word[:-4] in SENSES:  # childless
        sense, weight = _sense(word[:-4])
        return sense._replace(is_negative=True), weight
    if word.startswith("un") and word.endswith(("ed", "ble")) and not word.startswith(("uni", "under")):
        sense, weight = _sense(word[2:])
        return sense._replace(is_negative=True), weight
    if len(word) == 1 and is_han(word):
        return Sense(WORD, word), HAN_CHARACTER_WEIGHT
    return (Sense(WORD, stem(word)) if word.isalpha() else Sense(NAME, word)), 1.0


def _base_forms(word: str) -> Iterator[str]:
    """Yield the forms under which the lexicon may list `word`."""
    yield word
    yield word.replace("_", " ")
    yield BASE_FORMS.get(word, word)
    for ending, replacement in _ENDINGS.items():
        if word.endswith(ending) and len(word) > len(ending) + 1:
            base = word.removesuffix(ending)
            yield base + replacement
            if len(base) > 2:
                yield base[:-1] if base[-1] == base[-2] and base not in SENSES else base


def is_event(tokens: list[Token]) -> bool:
    """Tell a report of something that happened from a statement of how things are."""
    if any(token.key in lexicon.CHANGES and token.word not in ("用", "使用") for token in tokens):
        return False
    has_verb = False
    for at, token in enumerate(tokens):
        is_present = token.word.startswith(("this", "今年", "本"))
        is_other_day = token.quantity and token.quantity.dimension == DAY and not is_present
        if token.word in lexicon.PAST or is_other_day:
            return True
        if token.word in ("了", "过") and at + 2 < len(tokens) and tokens[at - 1].role != LINK:
            return True
        has_verb = has_verb or token.word in _AUXILIARIES
        is_past = (token.word.endswith("ed") and not token.word.endswith("eed")) or token.word in BASE_FORMS
        may_be_verb = not has_verb and token.role not in (NOT, lexicon.CHOICE)  # Memcached is none
        if is_past and may_be_verb and not any(t.key == "is" for t in tokens[at:]):
            return True
    return False


def glosses_between(a: str, b: str) -> Glosses:
    """Return the Chinese words of one text that mean words of the other."""
    if not are_in_two_languages(a, b):
        return ()
    chinese, english = (a, b) if is_chinese(a) else (b, a)
    tokens = {token.key: token for token in read_tokens(normalize(english[:READ])) if token.weight}
    words = {stem(form)[:_ROOT]: token.word for token in tokens.values() for form in (token.key, token.word)}
    glosses = []
    for word, terms in meanings(chinese).items():
        known = SENSES.get(word)
        if known and (known.key in tokens or known.role in (NOT, SIDE, CHOICE)):
            continue
        matches = {words[term[:_ROOT]]: terms[term] for term in terms if term[:_ROOT] in words}
        if len(word) == 1 and known and known.role in (FILLER, LINK):
            continue
        if len(matches) > 1 or any(matches.values()):
            glosses.append((word, tuple(matches)))
        elif matches and len(word) > 1:
            # "Code" is only a part of 验证码, so a character stays as a word that the other text lacks.
            glosses.append((word, (word[0], *matches)))
    return tuple(glosses)


def meet_by_chance(a: list[Token], b: list[Token]) -> bool:
    """Tell clauses in two languages that share less than they differ in. A word has many meanings."""
    first, second = ({t.key: t for t in side if t.weight and t.role not in (WEAK, CHOICE)} for side in (a, b))
    if not {token.word for token in a if token.weight}.isdisjoint(token.word for token in b):
        return False  # both have one name, which needed no dictionary
    shared = first.keys() & second.keys()
    return len(shared) < sum(token.weight for key, token in (first | second).items() if key not in shared)
