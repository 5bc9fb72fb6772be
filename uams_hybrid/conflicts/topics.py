"""Signs that two clauses which look alike are about different things, or can both hold."""

from __future__ import annotations

from itertools import pairwise

from uams_hybrid.conflicts.clauses import NAME, Clause, Token
from uams_hybrid.conflicts.halves import BOUNDS, Half, dimension, is_own
from uams_hybrid.conflicts.lexicon import (
    CHOICE,
    LINK,
    MODIFIERS,
    PLURAL,
    SIDE,
    SINGLE,
    WEAK,
)
from uams_hybrid.conflicts.quantities import CLOCK, DATE, DAY, NUMBER, TIMES, WEEKDAY


def on_different_sides(a: list[Token], b: list[Token]) -> bool:
    """Tell whether one names only staging, say, and the other only production."""
    sides = [{(token.family, token.key) for token in words if token.role == SIDE} for words in (a, b)]
    families = [{family for family, _ in side} for side in (*sides, sides[0] & sides[1])]
    return bool(families[0] & families[1] - families[2])


def fill_one_slot(a: Clause, b: Clause) -> bool:
    """Tell whether they have different words next to the same one: "search service", "payment service"."""
    return not _slots(a, b).isdisjoint(_slots(b, a))


def _slots(clause: Clause, other: Clause) -> set[tuple[str, str]]:
    slots = set()
    for left, right in pairwise(clause.tokens):
        if is_own(left, other) and right.key in other.weights:
            slots.add(("before", right.key))
        if is_own(right, other) and left.key in other.weights:
            slots.add(("after", left.key))
        if is_own(right, other) and left.key in ("for", "in") and (clause.values or _has_choice(clause)):
            slots.add(("where", ""))
    return slots


def _has_choice(clause: Clause) -> bool:
    return any(token.role == CHOICE for token in clause.words)


def modified(half: Half, other: Clause) -> set[str]:
    """Return the topic's words that directly follow one that `other` lacks: "timeout" of "read timeout"."""
    return {
        right.key
        for left, right in pairwise(half.clause.words)
        if right.start < half.topic_end
        and right.start - left.end <= 1
        and left.key not in other.weights
        and (left.role != WEAK or left.key in MODIFIERS)
        and left.role != CHOICE
    }


def are_alternatives(a: Half, b: Half) -> bool:
    families = [{token.family for token in half.own if token.role == CHOICE} for half in (a, b)]
    return bool(families[0] & families[1]) and not (a.changed and b.changed)


def name_different_things(a: Half, b: Half) -> bool:
    """Across languages only Latin names and known words can be compared."""
    known = [[t for t in half.own_topic if t.weight == 1] for half in (a, b)]
    return all(known) and not are_alternatives(a, b)


def is_translation(a: Clause, b: Clause) -> bool:
    return a.sentence.isascii() != b.sentence.isascii() and any(
        token.weight == 0.5 for token in a.words + b.words
    )


def end_differently(a: Half, b: Half) -> bool:
    """Tell whether both go on after their value to say what it is for: "30 s for uploads"."""
    return all(half.own[-1].start > half.changed[-1].start for half in (a, b))


def is_labelled_apart(a: Half, b: Half) -> bool:
    """Tell whether a number in the topic tells two things apart: "node 1 has", "node 2 has"."""
    if all(any(t.role == NAME and t.key[0].isdigit() for t in half.own) for half in (a, b)):
        return not all(half.own[0].start > half.topic_end for half in (a, b))
    return all(half.changed and _is_label(half) for half in (a, b))


def _is_label(half: Half) -> bool:
    value, tokens = half.changed[0], half.clause.tokens
    at = tokens.index(value)
    is_plain = dimension(value) == NUMBER and value.word[-1].isdigit()
    return is_plain and at <= 1 and len(tokens) > at + 2 and value.start <= half.topic_end


def are_separate_events(a: Half, b: Half) -> bool:
    dated = [[value for value in half.values if dimension(value) in (DATE, WEEKDAY, DAY)] for half in (a, b)]
    are_events = a.clause.is_event or b.clause.is_event
    if all(dated):
        other_changes = any(dimension(value) not in (*TIMES, "period") for value in a.changed)
        opens_with_date = all(half.clause.tokens[0] in days for half, days in zip((a, b), dated, strict=True))
        is_opposite = a.clause.is_negative != b.clause.is_negative
        return are_events or other_changes or opens_with_date or is_opposite
    if a.changed and dimension(a.changed[0]) == CLOCK:
        return are_events
    return a.clause.is_event and b.clause.is_event and bool(a.values or b.values)


def is_list(a: Half, b: Half) -> bool:
    """Tell whether both use a relation that holds for many things at once: "likes", "supports"."""
    common = [token for token in a.clause.words if token.key in b.clause.weights]
    is_limited = any(token.role == SINGLE and token.key != "port" for token in common)
    return not is_limited and any(token.role == PLURAL or token.key == "like" for token in common)


def is_item(half: Half) -> bool:
    """Tell "supports Python 3.12" and "allows port 22" from "supports 100 users"."""
    value, tokens = half.changed[0], half.clause.tokens
    before = tokens[tokens.index(value) - 1]
    is_bounded = any(token.family == BOUNDS for token in tokens)
    is_plain = dimension(value) == NUMBER and value.word[-1].isdigit()
    is_last = all(token.key == "port" for token in tokens if token.start > value.start)
    is_offered = not {"support", "allow", "provide"}.isdisjoint(half.clause.weights)
    return is_offered and is_plain and is_last and before.role != LINK and not is_bounded
