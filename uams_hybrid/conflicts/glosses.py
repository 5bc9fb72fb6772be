"""Which words of a Chinese text translate words of an English one, by dictionary.

Each such word is then read as if it were the English one, so the same rules judge a pair in two languages.
"""

from __future__ import annotations

from uams_hybrid.conflicts.clauses import Glosses, Token, read_tokens
from uams_hybrid.conflicts.languages import READ, are_in_two_languages, is_chinese, meanings
from uams_hybrid.conflicts.lexicon import CHOICE, FILLER, LINK, NOT, SENSES, SIDE, WEAK
from uams_hybrid.text.folding import normalize
from uams_hybrid.text.tokens import stem

_ROOT = 5  # letters, by which "maintenance" meets "maintain"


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
