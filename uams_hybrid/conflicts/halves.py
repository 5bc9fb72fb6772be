"""A clause beside another: what it has that the other lacks."""

from __future__ import annotations

from uams_hybrid.conflicts.clauses import VALUE, Clause, Token
from uams_hybrid.conflicts.lexicon import (
    LIGHT,
    LINK,
    NOT,
    PLURAL,
    POLE,
    SINGLE,
    WEAK,
)
from uams_hybrid.conflicts.quantities import NUMBER, VERSION

BOUNDS = "minimum"  # the family of "at least" and "at most"


class Half:
    """One clause, with what the other one lacks."""

    def __init__(self, clause: Clause, other: Clause) -> None:
        self.clause = clause
        self.own = [token for token in clause.words if is_own(token, other)]
        self.extra = sum(token.weight for token in self.own if token.family != BOUNDS)
        self.values = [value for value in clause.values if not any(_agree(value, v) for v in other.values)]
        # Of those, the ones for which the other clause has a value of the same kind.
        rivals = {dimension(v) for v in other.values if not any(_agree(v, value) for value in clause.values)}
        self.changed = [value for value in self.values if dimension(value) in rivals]
        first_shared = next((t.start for t in clause.words if t.key in other.weights and t.role != WEAK), 0)
        verbs = (t.start for t in clause.tokens[1:] if t.role in (LINK, NOT, PLURAL, POLE, VALUE))
        self.topic_end = next(verbs, first_shared)
        self.own_topic = [t for t in self.own if t.start < self.topic_end and t.role not in (SINGLE, POLE)]

    def leading_in(self) -> Token | None:
        """Return the token just before this clause's own words."""
        earlier = [token for token in self.clause.tokens if token.start < self.own[0].start]
        return earlier[-1] if earlier else None

    def own_is_one_phrase(self) -> bool:
        inside = (t for t in self.clause.tokens if self.own[0].start < t.start < self.own[-1].start)
        return all(token in self.own or token.role == WEAK for token in inside)


def is_own(token: Token, other: Clause) -> bool:
    return (
        token.weight > 0 and token.role != WEAK and token.key not in other.weights and token.key not in LIGHT
    )


def dimension(value: Token) -> str:
    kind = value.quantity.dimension if value.quantity else ""
    return NUMBER if kind == VERSION else kind


def _agree(a: Token, b: Token) -> bool:
    return bool(a.quantity and b.quantity and a.quantity.agrees_with(b.quantity))
