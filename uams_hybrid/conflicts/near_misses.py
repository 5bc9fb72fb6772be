"""Tell a text that has a question's words but is about another thing of the same kind."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.clauses import NAME, Token, on_different_sides, read_tokens
from uams_hybrid.conflicts.lexicon import SIDE, SINGLE, WORD
from uams_hybrid.text.folding import normalize

_READ = 2000  # characters
_SUBJECT = 3  # tokens
_DETERMINERS = lexicon.word_set("the my our your . 。 : 我 我们 的")


def is_near_miss(question: str, statement: str, context: str) -> bool:
    """Tell whether `statement` is on staging, say, and `question` on production.

    `context` is the text round the statement, with its title. What that names is not missing.
    """
    asked, said, around = (read_tokens(normalize(text[:_READ])) for text in (question, statement, context))
    known = {token.key for token in said + around}
    if any(token.role == SIDE and token.key not in known for token in asked) and on_different_sides(
        asked, said
    ):
        return True
    asked_keys = {token.key for token in asked}
    wanted = {noun.key for kind, noun in _compounds(asked) if kind.key not in known}
    others = [(kind, noun) for kind, noun in _compounds(said) if kind.key not in asked_keys]
    if any(noun.key in wanted for _, noun in others):
        return True
    # "My sister's editor" is not "my editor".
    if owner := _relative(asked):
        return owner not in known and _is_on_me(said)
    return _is_on_me(asked) and _relative(said[:_SUBJECT]) is not None


def _relative(tokens: list[Token]) -> str | None:
    """Return the "sister" of "my sister's" and 我妹妹的."""
    people = ((a, b) for a, b in pairwise(tokens) if a.family == lexicon.PEOPLE)
    return next(
        (person.key for person, after in people if person.word.endswith("'s") or after.word == "的"), None
    )


def _is_on_me(tokens: list[Token]) -> bool:
    is_mine = any(token.word in ("my", "我") for token in tokens)
    return is_mine and not any(token.family == lexicon.PEOPLE for token in tokens)


def _compounds(tokens: list[Token]) -> Iterator[tuple[Token, Token]]:
    """Yield the two nouns of "the billing database"."""
    for at, (kind, noun) in enumerate(pairwise(tokens)):
        is_noun = kind.role in (WORD, NAME, SIDE) and kind.weight == 1 and kind.key not in lexicon.QUALIFIERS
        opens = tokens[at - 1].word in _DETERMINERS if at else not kind.word.isascii()
        if is_noun and opens and noun.role in (WORD, SINGLE) and noun.weight == 1:
            yield kind, noun
