"""Find the contradiction between two short statements that are worded differently.

`rules` starts from the words that two clauses share. This starts from two values that exclude each other, and
asks whether anything else tells the clauses apart. In a long text that would find too much by chance.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.clauses import NAME, Clause, Token, meet_by_chance, on_different_sides
from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.conflicts.lexicon import CHOICE, LINK, NOT, PLURAL, POLE, SIDE, SINGLE, WEAK, WORD
from uams_hybrid.conflicts.rules import (
    ClauseDiff,
    are_about_two,
    links_are_alike,
    only_seems_denied,
    values_can_both_hold,
)

_Rivals = tuple[list[Token], list[Token]]

# The weight of the words, beside the rival values, that only one of the clauses has.
_MOST_LEFT_OVER = 2.0
_LONGEST_VALUE = 3.0
_TAKING = ("eat", "drink", "add")
_LIKING = ("like", "prefer")


def reworded_clash(first: Clause, second: Clause) -> tuple[str, str] | None:
    """Return the words of each clause that exclude each other, if any do."""
    a, b = ClauseDiff(first, second), ClauseDiff(second, first)
    if on_different_sides(first.words, second.words) or first.is_former or second.is_former:
        return None
    if _exclude_each_other(a, b) or _exclude_each_other(b, a):
        return first.text, second.text
    if (
        first.is_conditional != second.is_conditional
        or first.is_event
        or second.is_event
        or are_about_two(a, b)
    ):
        return None
    if any(map(_is_going_on, (first, second))):
        return None
    if are_in_two_languages(first.sentence, second.sentence) and meet_by_chance(first.words, second.words):
        return None
    if a.is_negative != b.is_negative:
        return (first.text, second.text) if _is_denied(a, b) or _is_denied(b, a) else None
    if first.is_denial or second.is_denial or first.is_additive or second.is_additive:
        return None
    for ours, theirs in _rival_values(a, b):
        if _are_on_one_thing(a, b, ours, theirs):
            return first.quote(ours), second.quote(theirs)
    return None


def _exclude_each_other(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell a state such as "vegetarian" from what it rules out, said of the same person."""
    for state, ruled_out in lexicon.EXCLUSIONS:
        ours, theirs = (
            [t for t in d.clause.words if {t.key, t.word} & keys] for d, keys in ((a, state), (b, ruled_out))
        )
        if ours and theirs and not (a.clause.is_denial or b.is_negative):
            return _subject(a.clause, ours) == _subject(b.clause, theirs)
    return False


def _subject(clause: Clause, found: list[Token]) -> list[str]:
    words = [token for token in clause.tokens if token.start < found[0].start and token.role != WEAK]
    end = next((at for at, token in enumerate(words) if token.role not in (WORD, NAME, SIDE)), len(words))
    return [token.key for token in words[:end]]


def _is_denied(denial: ClauseDiff, claim: ClauseDiff) -> bool:
    """Tell whether one rules out, with no restriction, the very thing that the other names."""
    clause = denial.clause
    if not denial.is_negative or denial.values or only_seems_denied(denial, claim):
        return False
    if any(token.role == SIDE and token.family not in lexicon.TIMES_OF_DAY for token in claim.own):
        return False  # an exception for staging, say
    if claim.own_topic and clause.tokens[0].role == WEAK and clause.tokens[0].key not in claim.clause.weights:
        return False
    if clause.before and clause.before.isdisjoint(claim.clause.weights):
        return False  # the start of its sentence is about something else
    shared = _shared(clause, claim.clause)
    is_named = any(token.role in (CHOICE, NAME) or _stands_out(clause, token) for token in shared)
    # Beside a name, the verb may differ: "is sold on Steam" and "no longer ship on Steam".
    verbs = [right for left, right in pairwise(clause.tokens) if left.role == NOT]
    is_loose = is_named and _weight(shared) >= 2
    if any(token not in verbs or not (is_loose or token.key in _TAKING) for token in denial.own):
        return False
    return is_named or (_weight(shared) >= 1 and claim.extra <= _MOST_LEFT_OVER)


def _rival_values(a: ClauseDiff, b: ClauseDiff) -> Iterator[_Rivals]:
    """Yield numbers of one kind, choices of one set, two names, or two values of a property that has one."""
    if a.changed and b.changed:
        if not values_can_both_hold(a, b):
            yield a.changed[:1], b.changed[:1]
        return
    if any(token.role == PLURAL or token.key == "like" for token in _shared(a.clause, b.clause)) and not any(
        token.family in lexicon.ONE_AT_A_TIME for token in a.own + b.own
    ):
        return
    choices = [[token for token in diff.own if token.role == CHOICE] for diff in (a, b)]
    for ours in choices[0]:
        yield from (([ours], [theirs]) for theirs in choices[1] if theirs.family == ours.family)
    is_single = any(token.role == SINGLE for token in _shared(a.clause, b.clause))
    # "Stored in S3" and "stored as WebP" answer two questions.
    says_how = [any(token.key == "as" for token in diff.clause.tokens) for diff in (a, b)]
    if (all(choices) and not is_single) or bool(a.values) != bool(b.values) or says_how[0] != says_how[1]:
        return
    names = [_phrase(diff, [t for t in diff.own if _stands_out(diff.clause, t)]) for diff in (a, b)]
    rests = [diff.extra - _weight(name) for diff, name in zip((a, b), names, strict=True)]
    are_values = all(
        name and _follows_link(diff.clause, name[0]) for diff, name in zip((a, b), names, strict=True)
    )
    if are_values and min(rests) == 0 and max(rests) <= (0 if any(choices) else 1):
        yield names[0], names[1]
    leads = [diff.token_before_own() if diff.own else None for diff in (a, b)]
    if not (is_single and leads[0] and leads[1] and {leads[0].role, leads[1].role} <= {LINK, SINGLE}):
        return
    is_short = all(_phrase(diff, diff.own) and diff.extra <= _LONGEST_VALUE for diff in (a, b))
    is_linked = leads[0].role == leads[1].role == LINK and links_are_alike(leads[0], leads[1])
    if is_short and (is_linked or all(names) or not any(diff.own[0].word.isascii() for diff in (a, b))):
        yield a.own, b.own


def _are_on_one_thing(a: ClauseDiff, b: ClauseDiff, ours: list[Token], theirs: list[Token]) -> bool:
    rests = [
        [
            token
            for token in diff.own
            if token not in value and not _is_bound(token) and token.key not in _LIKING
        ]
        for diff, value in ((a, ours), (b, theirs))
    ]
    shared = _shared(a.clause, b.clause)
    roles = [{token.role for token in rest} for rest in rests]
    is_exclusive = ours[0].family in lexicon.ONE_AT_A_TIME
    if (
        SIDE in roles[0] | roles[1]
        or CHOICE in roles[0] & roles[1]
        or max(map(_weight, rests)) > _MOST_LEFT_OVER
    ):
        return False
    if (
        _modified(a, b, ours)
        or _modified(b, a, theirs)
        or (PLURAL in roles[0] | roles[1] and not is_exclusive)
    ):
        return False
    # Words of their own in the same place name two things. Elsewhere they reword one.
    if not _places(a.clause, rests[0], ours).isdisjoint(_places(b.clause, rests[1], theirs)):
        return False
    if shared:
        left_over = max(1, *map(_weight, rests)) if all(rests) else min(1, _weight(rests[0] + rests[1]))
        return _weight(shared) >= left_over
    # "The user is a nurse" names no topic, since the choice itself is one.
    is_same_subject = any(t.role == WEAK and t.key in b.clause.weights for t in a.clause.words)
    if is_exclusive:
        return WORD not in roles[0] | roles[1]
    opens_alike = is_same_subject and a.clause.tokens[0].key == b.clause.tokens[0].key
    return ours[0].role == CHOICE and opens_alike and roles[0] | roles[1] == {SINGLE}


def _places(clause: Clause, own: list[Token], value: list[Token]) -> set[tuple[str, str]]:
    """Return where the `own` words stand, each by the word next to it. The start counts as a word."""
    keys = ["^", *("=" if token in value else token.key for token in clause.tokens), "$"]
    places = set()
    for at, token in enumerate(clause.tokens, 1):
        if token in own:
            places |= {("after", keys[at - 1]), ("before", keys[at + 1])}
    return places


def _modified(diff: ClauseDiff, other: ClauseDiff, value: list[Token]) -> bool:
    """Tell whether it narrows the topic, as "backup bucket" and "TTL for avatars" do."""
    for left, right in pairwise(diff.clause.tokens):
        is_own = (left in diff.own and left.role != POLE) or (
            left.key in lexicon.MODIFIERS - {"user", "code", "write"} and left.key not in other.clause.weights
        )
        is_narrowing = (
            is_own and left not in value and left.role not in (SINGLE, CHOICE) and not _is_bound(left)
        )
        is_topic = right.weight and right.key in other.clause.weights and right.start - left.end <= 1
        if is_narrowing and is_topic and left.key not in lexicon.QUALIFIERS and right.start <= diff.topic_end:
            return True
        if left.key == "for" and right in diff.own and right not in value and right.role == WORD:
            return True
    return False


def _phrase(diff: ClauseDiff, words: list[Token]) -> list[Token]:
    """Return `words` if no link or negation stands between them."""
    inside = (t for t in diff.clause.tokens if words and words[0].start < t.start < words[-1].start)
    return [] if any(token.role in (LINK, NOT) for token in inside) else words


def _stands_out(clause: Clause, token: Token) -> bool:
    """Tell a name that is not the subject: a product, an identifier, or a Latin word in Chinese."""
    if token is clause.tokens[0] or not token.word.isascii() or token.role not in (WORD, NAME, CHOICE):
        return False
    if token.word.strip("_") != token.word:
        return False  # a prefix and a suffix go together
    return token.role != WORD or clause.sentence[token.start].isupper() or not clause.sentence.isascii()


def _follows_link(clause: Clause, token: Token) -> bool:
    return clause.tokens[clause.tokens.index(token) - 1].role in (LINK, SINGLE)


def _is_going_on(clause: Clause) -> bool:
    """Tell what is happening just now from how things are."""
    return any(
        a.key == "is" and b.word.endswith("ing") and b.role != LINK for a, b in pairwise(clause.tokens)
    )


def _is_bound(token: Token) -> bool:
    return token.family == lexicon.BOUNDS


def _shared(a: Clause, b: Clause) -> list[Token]:
    return [
        token for token in a.words if token.role != WEAK and token.key in b.weights and not _is_bound(token)
    ]


def _weight(tokens: list[Token]) -> float:
    return sum({token.key: token.weight for token in tokens}.values())
