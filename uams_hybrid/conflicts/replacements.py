"""Decide whether a later claim takes the place of an earlier one.

It does if it names the earlier value as gone, or gives the same thing another value of the same kind.
"""

from __future__ import annotations

from itertools import pairwise

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.claims import Claim, read_claims, telling
from uams_hybrid.conflicts.clauses import (
    NAME,
    Token,
    glosses_between,
    is_event,
    meet_by_chance,
    on_different_sides,
)
from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.conflicts.lexicon import CHOICE, LINK, NOT, PLURAL, SINGLE, WEAK, WORD
from uams_hybrid.conflicts.quantities import DAY, NUMBER, VERSION

_MOST = 0.66  # of a phrase's weight
_HALF = 0.5
# The weight of shared words that shows two claims to be on one thing, if neither tells of a change.
_SAME_FRAME = 2.0
_LONGEST_PLAIN_VALUE = 2.0  # in weight
_AFFIXES = ("prefix", "suffix")
_SWAPPING = ("renam", "switch", "chang", "换成", "换为", "改成", "改为", "改名")


def replacing_part(
    later: str, earlier: str, *, reported: bool = False, announced: bool = False
) -> str | None:
    """Return the words of `later` that replace something in `earlier`, if any do.

    `announced` asks for a word of change in them, and `reported` for a change that was made.
    """
    glosses = glosses_between(later, earlier)
    pair = _Pair(read_claims(later, glosses), read_claims(earlier, glosses))
    if pair.are_about_two_people():
        return None
    # A claim with no topic goes on about that of the one before: "Drop Celery, switch to arq".
    runs: list[list[Claim]] = []
    for claim in pair.later:
        if not runs or telling(claim.topic) or claim.sentence != runs[-1][0].sentence:
            runs.append([])
        runs[-1].append(claim)
    for first, *rest in runs:
        for claim in (first, *rest):
            topic = telling(first.topic + first.old if claim is not first else first.topic)
            counts = claim.is_done if reported else claim.cue or not announced
            if counts and any(pair.is_replaced(old, claim, topic) for old in pair.earlier):
                return first.sentence[first.tokens[0].start : (first, *rest)[-1].tokens[-1].end]
    return None


def is_plain(text: str) -> bool:
    """Tell a text that states something from one that only asks or supposes."""
    return any(claim.held for claim in read_claims(text))


class _Pair:
    def __init__(self, later: tuple[Claim, ...], earlier: tuple[Claim, ...]) -> None:
        self.later, self.earlier = later, earlier
        self._said_later = [token for claim in later for token in claim.tokens]
        self._said_earlier = [token for claim in earlier for token in claim.tokens]
        self._held_earlier = [token for claim in earlier for token in claim.held]

    def are_about_two_people(self) -> bool:
        later, earlier = ({t.key for t in said if t.family == lexicon.PEOPLE} for said in self._sides())
        words = [{token.word for token in said} for said in self._sides()]
        is_mine = [not said.isdisjoint(lexicon.FIRST_PERSON) for said in words]
        is_theirs = [not said.isdisjoint(lexicon.THIRD_PERSON) for said in words]
        return bool(later) != bool(earlier) or (is_mine[0] != is_mine[1] and is_theirs == is_mine[::-1])

    def is_replaced(self, old: Claim, claim: Claim, topic: list[Token]) -> bool:
        if not old.held or on_different_sides(claim.tokens, old.tokens):
            return False
        if are_in_two_languages(claim.sentence, old.sentence) and meet_by_chance(
            telling(topic + claim.topic + claim.old), telling(old.held)
        ):
            return False
        if claim.cue is None or (not claim.old and any(_kind(token) in _AFFIXES for token in claim.new)):
            return self._fills_the_same_frame(old, claim)
        if old.is_denial or self._has_another_subject(claim) or self._modify_differently(claim, old):
            return False
        if claim.new and _is_all_in(claim.new, self._held_earlier):
            return False
        if telling(claim.old) or _values(claim.old):
            return self._names_as_gone(old, claim)
        return self._gives_another_value(old, claim, topic) or _swaps_its_value(old, claim)

    def _sides(self) -> tuple[list[Token], list[Token]]:
        return self._said_later, self._said_earlier

    def _has_another_subject(self, claim: Claim) -> bool:
        """Tell "Bob switched to Helix" from "I switched to Helix"."""
        subject = [token for token in telling(claim.topic) if claim.cue and token.start < claim.cue.start]
        return bool(subject) and not _shared(subject, self._said_earlier)

    def _modify_differently(self, claim: Claim, old: Claim) -> bool:
        """Tell whether each puts a word of its own before a shared one: "read timeout", "idle timeout"."""
        ours = _modified(
            self._said_later, self._said_earlier, [*claim.new, *claim.old, *filter(None, [claim.cue])]
        )
        return not ours.isdisjoint(_modified(old.tokens, self._said_later, []))

    def _names_as_gone(self, old: Claim, claim: Claim) -> bool:
        gone, numbers = telling(claim.old), _values(claim.old)
        names = [token for token in gone if claim.is_name(token)]
        if not all(any(_is_same_value(number, value) for value in _values(old.held)) for number in numbers):
            return False
        least = _MOST * _weight(gone) if names else _weight(gone)
        if _shared(names, old.held) < _weight(names) or _shared(gone, old.held) < least:
            return False
        if any(_shared(gone, one.old if one.new else one.tokens) for one in self.earlier if one.old):
            return False  # it was gone already, or was to go
        topic = [token for token in telling(claim.topic) if token.key not in lexicon.WHOLE_PROJECT]
        if numbers and not names:
            return _shared(topic + gone, self._said_earlier) >= 1
        others = [t for t in telling(self._said_later) if t.key not in {token.key for token in gone}]
        if topic and _shared(others, self._said_earlier) < 1:
            return False
        # A common word must be most of what was said.
        is_rare = any(token.role in (NAME, CHOICE) or not claim.is_quoted(token) for token in names)
        if not (is_rare or claim.new or claim.is_done or any(token.role == NOT for token in claim.tokens)):
            return False  # "delete old branches" is a routine
        return is_rare or _shared(gone + topic, old.held) >= _HALF * _weight(telling(self._said_earlier))

    def _gives_another_value(self, old: Claim, claim: Claim, topic: list[Token]) -> bool:
        new = [token for token in claim.new if token.quantity or token in telling(claim.new)]
        if not new:
            return False
        shared = _shared(topic, old.tokens)
        is_same_topic = shared >= 1 and _shared(topic, self._said_earlier) >= _HALF * _weight(topic)
        if value := next((token for token in new[:2] if _kind(token)), None):
            is_named_by_value = _shared(new, old.held) >= 1 and not topic  # "upgraded to Python 3.12"
            return (is_same_topic or is_named_by_value) and self._has_rival(old, claim, value)
        own = [token for token in telling(old.held) if not _shared([token], self._said_later)]
        families = {token.family for token in new if token.role == CHOICE}
        if any(token.role == CHOICE and token.family in families for token in own):
            return is_same_topic or not topic
        if _changes_a_life(old, claim):
            return bool(own)
        if any(token.role == PLURAL or _is_own_part(token, old) for token in claim.topic):
            return False
        things = [token for token in claim.topic if token.key in lexicon.THINGS - {"user"}]
        if not (is_same_topic or (not topic and _shared(things, old.held))):
            return False
        # What the earlier names where a value stands: after a link, as in "is Vim" or "on Heroku".
        links = [token.start for token in old.held if token.role in (LINK, SINGLE)]
        rivals = [token for token in own if links and token.start > links[0]]
        is_single = any(token.role == SINGLE and _shared([token], old.held) for token in topic)
        if is_single and max(_weight(new), _weight(own) - 1) <= _LONGEST_PLAIN_VALUE:
            return bool(rivals) and not _values(old.held)
        is_all_shared = shared == _weight(topic) and len(own) == len(rivals) <= 2
        return is_all_shared and claim.is_name(new[0]) and any(map(old.is_name, rivals))

    def _has_rival(self, old: Claim, claim: Claim, value: Token) -> bool:
        """Tell whether the earlier has a value of this kind, and neither has the other's."""
        if any(_is_same_value(value, other) for other in self._held_earlier):
            return False
        held_later = [token for later in self.later for token in later.held]
        counted = _counted(claim, value)
        return any(
            _kind(other) == _kind(value)
            and not any(_is_same_value(other, token) for token in held_later)
            and (counted is None or _counted(old, other) in (None, counted))
            for other in old.held
        )

    def _fills_the_same_frame(self, old: Claim, claim: Claim) -> bool:
        """Tell whether the same words stand round another value: "names end with _a", "… with _b"."""
        if claim.is_denial or old.is_denial or is_event(claim.tokens) or is_event(old.tokens):
            return False
        values = [token for token in claim.held if _kind(token)]
        frames = [[t for t in telling(one.held) if not _kind(t)] for one in (claim, old)]
        is_affix = any(_kind(value) in _AFFIXES for value in values)
        if is_affix:  # the value itself says where it goes, and to what
            frames = [[t for t in frame if t.key not in lexicon.AFFIXING] for frame in frames]
        shared = _shared(*frames)
        if shared < (1 if is_affix else _SAME_FRAME) or len(values) != 1:
            return False
        if _extends(claim, *frames) or _extends(old, *frames[::-1]):
            return False
        is_close = is_affix or shared >= _MOST * max(map(_weight, frames))
        is_list = any(token.role == PLURAL and token.key != "has" for token in frames[0])
        return is_close and not is_list and self._has_rival(old, claim, values[0])


def _swaps_its_value(old: Claim, claim: Claim) -> bool:
    """Tell "renamed master to main", where what seems to be the topic is the earlier value."""
    topic, new = telling(claim.topic), telling(claim.new)
    if not (len(topic) == len(new) == 1 and claim.cue and claim.cue.word.startswith(_SWAPPING)):
        return False
    return any(left.role == LINK and right.key == topic[0].key for left, right in pairwise(old.held))


def _changes_a_life(old: Claim, claim: Claim) -> bool:
    """Tell "I moved to Ghent" after "I live in Porto"."""
    is_bare = all(token.key == "user" for token in claim.topic if token.weight)
    is_place = all(token.role == WORD or token.family == lexicon.CITIES for token in telling(claim.new))
    verb = claim.cue.word if claim.cue and is_bare and is_place else ""
    states = tuple(
        state for verbs, states in lexicon.LIFE_CHANGES if verb.startswith(verbs) for state in states
    )
    return any(token.word.startswith(states) for token in old.held)


def _is_own_part(token: Token, old: Claim) -> bool:
    return token.key in lexicon.PARTS and not _shared([token], old.tokens)


def _kind(token: Token) -> str:
    """Return what kind of value a token is, or nothing if it is none."""
    if token.quantity:
        dimension = token.quantity.dimension
        return "" if dimension == DAY else NUMBER if dimension == VERSION else dimension
    if token.role == NAME and token.word.startswith("_") != token.word.endswith("_"):
        return _AFFIXES[token.word.startswith("_")]
    return ""


def _values(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.quantity and _kind(token)]


def _is_same_value(a: Token, b: Token) -> bool:
    """A bare number is also the same as one with a unit: 10, and 10 seconds."""
    if not (a.quantity and b.quantity):
        return a.word == b.word
    bare, other = sorted((a.word, b.word), key=len)
    is_its_number = other.startswith(bare) and other[len(bare) :].strip().isalpha()
    return a.quantity.agrees_with(b.quantity) or is_its_number


def _counted(claim: Claim, value: Token) -> str | None:
    """Return what a number counts: the "books" of "12 books"."""
    following = next((token for token in claim.tokens if token.start >= value.end), None)
    is_noun = following and following.role == WORD and following.weight == 1 and telling([following])
    return following.key if following and is_noun and _kind(value) == NUMBER else None


def _weight(tokens: list[Token]) -> float:
    return sum({token.key: token.weight for token in tokens}.values())


def _shared(tokens: list[Token], others: list[Token]) -> float:
    keys = {token.key for token in others if token.weight}
    return _weight([token for token in tokens if token.key in keys])


def _is_all_in(tokens: list[Token], others: list[Token]) -> bool:
    words, values = telling(tokens), _values(tokens)
    has_values = all(any(_is_same_value(value, other) for other in others) for value in values)
    return bool(words or values) and has_values and _shared(words, others) == _weight(words)


def _modified(tokens: list[Token], others: list[Token], values: list[Token]) -> set[str]:
    """Return the shared words before which stands a word that `others` lack."""
    return {
        right.key
        for left, right in pairwise(tokens)
        if right.weight
        and _shared([right], others)
        and not _shared([left], others)
        and (telling([left]) or left.key in lexicon.MODIFIERS)
        and left.key not in lexicon.QUALIFIERS
        and left not in values
        and right not in values
    }


def _extends(claim: Claim, frame: list[Token], other: list[Token]) -> bool:
    """Tell whether a word of its own touches a shared one: "function argument" is not "function"."""
    tokens = [token for token in claim.held if token.word not in ("of", "your", "the", "my", "our", "的")]
    for left, right in pairwise(tokens):
        named = [t for t in (left, right) if t in frame or (t.role == WEAK and t.key in lexicon.MODIFIERS)]
        if len(named) == 2 and bool(_shared([left], other)) != bool(_shared([right], other)):
            return True
    return False
