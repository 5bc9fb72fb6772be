"""Compare two clauses: first whether they are about one thing, then whether they disagree.

The rules rest on the weight of the words that both clauses share, and on those that only one has.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from uams_hybrid.conflicts import lexicon
from uams_hybrid.conflicts.clauses import HAN_CHARACTER_WEIGHT, NAME, VALUE, Clause, Token, on_different_sides
from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.conflicts.lexicon import CHOICE, LINK, NOT, PLURAL, POLE, SIDE, SINGLE, WEAK, WORD
from uams_hybrid.conflicts.quantities import CLOCK, DATE, DAY, NUMBER, TIMES, VERSION, WEEKDAY

APART = 0  # about different things
BOTH_HOLD = 1
OPEN = 2  # perhaps about one thing, but the words do not show whether they agree
SAME = 3
CLASH = 4

# Links that a paraphrase swaps freely: "is X", "uses X".
_ALIKE_LINKS = ({"is", ":", "use", "name"}, {"use", "with"}, {"in", "to"})


class Finding(NamedTuple):
    outcome: int
    shared: float = 0.0  # the weight of the words that both clauses have
    quotes: tuple[str, str] = ("", "")
    likeness: float = 0.0  # that weight as a share of all their words


def relate(first: Clause, second: Clause, *, same_subject: bool = False) -> Finding:
    """Compare two clauses. `same_subject` counts as one more shared word."""
    a, b = ClauseDiff(first, second), ClauseDiff(second, first)
    shared = sum(weight for key, weight in first.weights.items() if key in second.weights)
    outcome, quotes = _outcome(a, b, shared + same_subject)
    total = sum(first.weights.values()) + sum(second.weights.values())
    return Finding(outcome, shared, quotes or (first.text, second.text), 2 * shared / (total or 1))


def fill_one_slot(a: Clause, b: Clause) -> bool:
    """Tell whether they have different words next to the same one: "search service", "payment service"."""
    return not _slots(a, b).isdisjoint(_slots(b, a))


def are_about_two(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether they are about two people, two numbered things or two occasions."""
    return _have_two_subjects(a, b) or _are_labelled_apart(a, b) or _are_separate_events(a, b)


def values_can_both_hold(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell a limit and a value within it, two items of a list, or numbers that say which thing is meant."""
    is_listed = _is_list_item(a) and _is_list_item(b)
    return _meets_bound(a, b) or _meets_bound(b, a) or is_listed or _differ_in_several_numbers(a, b)


def only_seems_denied(denial: ClauseDiff, claim: ClauseDiff) -> bool:
    """Tell a claim that names what the other denies, and yet says something else of it."""
    # A short denial is read with the clause after it, but its translation may stand by itself.
    if "," in denial.clause.text and are_in_two_languages(denial.clause.sentence, claim.clause.sentence):
        return True
    # "On by default" and "can be turned off".
    if any(
        "default" in (t.key for t in a.own) and b.clause.is_possible
        for a, b in ((denial, claim), (claim, denial))
    ):
        return True
    # "Never push to main" and "a push to main starts a deploy", or "pushes to main are signed".
    last_shared = max((t.start for t in claim.clause.words if t.key in denial.clause.weights), default=0)
    goes_on = sum(token.weight for token in claim.own if token.start > last_shared) >= (
        1 if "会" in claim.clause.text else 2
    )
    predicates = any(left.key == "is" and right in claim.own for left, right in pairwise(claim.clause.tokens))
    tokens = denial.clause.tokens
    forbids = tokens[0].role == NOT or any(token.word.startswith(lexicon.PROHIBITING) for token in tokens)
    return (goes_on and forbids) or (predicates and (forbids or all(token.key != "is" for token in tokens)))


class ClauseDiff:
    """The words and values found in only one of two clauses."""

    def __init__(self, clause: Clause, other: Clause) -> None:
        self.clause = clause
        # "Long and detailed" is one pole said twice, not a double negation.
        negatives = {token.key or token.start for token in clause.tokens if token.is_negative}
        self.is_negative = len(negatives - (lexicon.SCALES - other.weights.keys())) % 2 == 1
        self.own = [token for token in clause.words if _is_own(token, other)]
        # The weight of its own words.
        self.extra = sum(token.weight for token in self.own if token.family != lexicon.BOUNDS)
        self.values = [value for value in clause.values if not any(_agree(value, v) for v in other.values)]
        # Of those, the ones for which the other clause has a value of the same kind.
        rivals = {_dimension(v) for v in other.values if not any(_agree(v, value) for value in clause.values)}
        self.changed = [value for value in self.values if _dimension(value) in rivals]
        # The topic is what stands before the first verb or value, or else before the first shared word.
        first_shared = next((t.start for t in clause.words if t.key in other.weights and t.role != WEAK), 0)
        verbs = (t.start for t in clause.tokens[1:] if t.role in (LINK, NOT, PLURAL, POLE, VALUE))
        self.topic_end = next(verbs, first_shared)
        self.own_topic = [t for t in self.own if t.start < self.topic_end and t.role not in (SINGLE, POLE)]

    def token_before_own(self) -> Token | None:
        earlier = [token for token in self.clause.tokens if token.start < self.own[0].start]
        return earlier[-1] if earlier else None

    def own_is_one_phrase(self) -> bool:
        inside = (t for t in self.clause.tokens if self.own[0].start < t.start < self.own[-1].start)
        return all(token in self.own or token.role == WEAK for token in inside)


def _outcome(a: ClauseDiff, b: ClauseDiff, shared: float) -> tuple[int, tuple[str, str] | None]:
    """Return the outcome, and the words to quote for it if those are less than the whole clauses."""
    first, second = a.clause, b.clause
    if on_different_sides(first.words, second.words) or _are_separate_events(a, b):
        return APART, None
    if _have_two_subjects(a, b):
        return APART, None
    if _differ_in_language(first, second) and a.extra and b.extra and not _is_list(a, b):
        return (APART if _name_different_things(a, b) else OPEN), None
    if shared >= 2 and _names_only_an_owner(a) and _names_only_an_owner(b):
        return CLASH, (first.quote(a.own), second.quote(b.own))
    if _are_labelled_apart(a, b) or not _modified_words(a, second).isdisjoint(_modified_words(b, first)):
        return APART, None
    if a.own_topic and b.own_topic and not (min(len(a.own), len(b.own)) == 1 and _are_alternatives(a, b)):
        is_reworded = shared >= 1 and not (fill_one_slot(first, second) or _is_list(a, b))
        return (OPEN if is_reworded else APART), None
    if first.is_former != second.is_former or first.is_conditional != second.is_conditional:
        return BOTH_HOLD, None
    if a.changed and b.changed:
        outcome = _compare_values(a, b, shared)
        return outcome, (first.quote(a.changed[:1]), second.quote(b.changed[:1]))
    shared -= _speaker_weight(first, second)
    if a.is_negative != b.is_negative:
        return _compare_opposites(a, b, shared), None
    if a.extra and b.extra:
        return _compare_words(a, b, shared), (first.quote(a.own), second.quote(b.own))
    if a.extra or b.extra or a.values or b.values or _precision(first) != _precision(second):
        return (OPEN if a.extra or b.extra else BOTH_HOLD), None
    if _order_of_shared(first, second) == _order_of_shared(second, first):
        return SAME, None
    is_translated = are_in_two_languages(first.sentence, second.sentence)  # which changes the order
    return (OPEN if is_translated or lexicon.ORDERINGS.isdisjoint(first.weights) else CLASH), None


def _compare_values(a: ClauseDiff, b: ClauseDiff, shared: float) -> int:
    """Judge clauses that have different values of one kind: "port 8080" against "port 9090"."""
    if _differ_in_several_numbers(a, b):
        return APART  # one of the numbers most likely says which thing is meant
    if a.clause.is_denial != b.clause.is_denial or _hold_opposite_poles(a.clause, b.clause):
        return BOTH_HOLD
    if values_can_both_hold(a, b):
        return BOTH_HOLD
    if a.extra and b.extra and (fill_one_slot(a.clause, b.clause) or _end_differently(a, b)):
        return APART
    if any(token.family == lexicon.PEOPLE for token in a.own + b.own):
        return APART
    return CLASH if shared and shared >= 1.1 * (a.extra + b.extra) else OPEN


def _differ_in_several_numbers(a: ClauseDiff, b: ClauseDiff) -> bool:
    is_schedule = all(_dimension(value) in TIMES for value in a.changed + b.changed)
    return min(len(a.changed), len(b.changed)) > 1 and not is_schedule


def _have_two_subjects(a: ClauseDiff, b: ClauseDiff) -> bool:
    if _has_another_owner(a) or _has_another_owner(b):
        return True
    # "The app is hosted on…" and "The blog is hosted on…", although a paraphrase may drop "app".
    frames = [dict(_frames(diff.clause, other.clause)) for diff, other in ((a, b), (b, a))]
    rivals = ((frames[0][frame], frames[1][frame]) for frame in frames[0].keys() & frames[1].keys())
    return (
        any(WEAK in (x.role, y.role) for x, y in rivals)
        or _inserts_a_subject(a, b)
        or _inserts_a_subject(b, a)
    )


def _frames(clause: Clause, other: Clause) -> Iterator[tuple[tuple[str, ...], Token]]:
    """Yield the nouns that `other` lacks, each after the keys round it."""
    keys = ["", *("=" if token.quantity else token.key for token in clause.tokens), ""]
    for at, token in enumerate(clause.tokens[:-1]):
        is_noun = token.key in lexicon.THINGS or token.role in (WORD, NAME)
        if is_noun and token.key not in other.weights:
            yield (keys[at] if token.weight != HAN_CHARACTER_WEIGHT else "", *keys[at + 2 : at + 4]), token


def _inserts_a_subject(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell "the user's dog weighs" from "the user weighs"."""
    ours, theirs = a.clause.tokens, b.clause.tokens
    if len(ours) < 3 or ours[1] not in a.own or ours[1].role != WORD:
        return False
    owns = ours[0].word.endswith("'s") or a.clause.sentence.startswith("的", ours[0].end)
    is_plain = theirs[0].word == ours[0].word.removesuffix("'s") and not b.clause.sentence.startswith(
        "的", theirs[0].end
    )
    return (
        owns and is_plain and [ours[2].key] == [token.key for token in theirs[1:2]] and ours[2].role != LINK
    )


def links_are_alike(a: Token, b: Token) -> bool:
    return a.key == b.key or any({a.key, b.key} <= alike for alike in _ALIKE_LINKS)


def _has_another_owner(diff: ClauseDiff) -> bool:
    """Tell whether only this clause is about a relative, or about what is someone's: "Ann's editor"."""
    owners = (t for t in diff.own_topic if t.family == lexicon.PEOPLE or t.word.endswith("'s"))
    return any(token.key not in lexicon.NO_OWNERS for token in owners)


def _compare_opposites(a: ClauseDiff, b: ClauseDiff, shared: float) -> int:
    """Judge a clause that affirms against one that denies."""
    denial, claim = (a, b) if a.is_negative else (b, a)
    if a.extra and b.extra:
        is_list = any(map(_holds_for_many, a.clause.words + b.clause.words))
        # "Eats no pork" and "eats chicken" both hold, but two long clauses may just be worded differently.
        return BOTH_HOLD if (is_list or fill_one_slot(a.clause, b.clause)) and shared < 2 else OPEN
    if "before" in a.clause.weights and _order_of_shared(a.clause, b.clause) != _order_of_shared(
        b.clause, a.clause
    ):
        return OPEN  # "x before y" is "y after x"
    # A narrow denial is an exception to the claim, whereas a broad one rules it out.
    if denial.values or any(token.role == SIDE for token in a.own + b.own):
        return BOTH_HOLD
    if only_seems_denied(denial, claim):
        return OPEN
    return CLASH if shared >= max(0.75, 2.5 * denial.extra, claim.extra) else OPEN


def _compare_words(a: ClauseDiff, b: ClauseDiff, shared: float) -> int:
    """Judge clauses that each have words of their own: "stored in X" against "stored in Y"."""
    if (a.clause.is_denial and b.clause.is_denial) or (a.clause.is_event and b.clause.is_event):
        return BOTH_HOLD
    if a.clause.is_additive or b.clause.is_additive:
        return BOTH_HOLD
    if _is_list(a, b):
        return OPEN if shared >= 2.5 and not _is_name(a) else BOTH_HOLD
    if a.clause.is_event or b.clause.is_event or a.values or b.values:
        return BOTH_HOLD if bool(a.values) != bool(b.values) and fill_one_slot(a.clause, b.clause) else OPEN
    if a.clause.is_denial or b.clause.is_denial:
        return OPEN
    is_single = any(token.role == SINGLE and token.key in b.clause.weights for token in a.clause.words)
    if _are_alternatives(a, b):
        # More than the alternative on both sides says where each applies: "tabs in Makefiles".
        if min(a.extra, b.extra) > 1 or min(len(a.own), len(b.own)) > 1:
            return APART if _links(a) == _links(b) or (a.own_topic and b.own_topic) else OPEN
        return CLASH if max(a.extra, b.extra) - 1 <= shared else OPEN
    if all(any(token.role == CHOICE for token in diff.own) for diff in (a, b)) and not is_single:
        return BOTH_HOLD  # a database and a cache, say
    leads = a.token_before_own(), b.token_before_own()
    if not (leads[0] and leads[1]):
        return APART if fill_one_slot(a.clause, b.clause) else OPEN
    if not (a.own_is_one_phrase() and b.own_is_one_phrase()) or shared < 1 or max(a.extra, b.extra) > 4:
        return OPEN
    keys = {leads[0].key, leads[1].key}
    are_linked = all(lead and lead.role in (LINK, SINGLE) for lead in leads) and "for" not in keys
    if not (are_linked and links_are_alike(leads[0], leads[1])):
        return OPEN
    are_names = ":" not in keys and _is_name(a) and _is_name(b)
    # What a long topic is or uses is one thing; of a short one ("Ann is"), many things can be said.
    is_narrow = shared >= 2 and keys <= {"is", "use"}
    return CLASH if is_single or are_names or is_narrow else OPEN


def _modified_words(diff: ClauseDiff, other: Clause) -> set[str]:
    """Return the topic's words that directly follow one that `other` lacks: "timeout" of "read timeout"."""
    return {
        right.key
        for left, right in pairwise(diff.clause.words)
        if right.start < diff.topic_end
        and right.start - left.end <= 1
        and left.key not in other.weights
        and (left.role != WEAK or left.key in lexicon.MODIFIERS)
        and left.role != CHOICE
    }


def _are_alternatives(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether each names another member of one set of choices: tabs and spaces."""
    families = [{token.family for token in diff.own if token.role == CHOICE} for diff in (a, b)]
    return bool(families[0] & families[1]) and not (a.changed and b.changed)


def _name_different_things(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether both topics have a name or known word of their own. No others compare across languages."""
    known = [[t for t in diff.own_topic if t.weight == 1] for diff in (a, b)]
    return all(known) and not _are_alternatives(a, b)


def _differ_in_language(a: Clause, b: Clause) -> bool:
    return a.sentence.isascii() != b.sentence.isascii() and any(
        token.weight == HAN_CHARACTER_WEIGHT for token in a.words + b.words
    )


def _end_differently(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether both go on after their value to say what it is for: "30 s for uploads"."""
    return all(diff.own[-1].start > diff.changed[-1].start for diff in (a, b))


def _are_labelled_apart(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether a number in the topic tells two things apart: "node 1 has", "node 2 has"."""
    if all(any(t.role == NAME and t.key[0].isdigit() for t in diff.own) for diff in (a, b)):
        return not all(diff.own[0].start > diff.topic_end for diff in (a, b))
    return all(diff.changed and _is_label(diff) for diff in (a, b))


def _is_label(diff: ClauseDiff) -> bool:
    value, tokens = diff.changed[0], diff.clause.tokens
    at = tokens.index(value)
    return _is_bare_number(value) and at <= 1 and len(tokens) > at + 2 and value.start <= diff.topic_end


def _are_separate_events(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether they report two occasions: "On 2 May the import took…", "On 9 May…"."""
    dated = [[value for value in diff.values if _dimension(value) in (DATE, WEEKDAY, DAY)] for diff in (a, b)]
    are_events = a.clause.is_event or b.clause.is_event
    if all(dated):
        other_changes = any(_dimension(value) not in TIMES for value in a.changed)
        opens_with_date = all(diff.clause.tokens[0] in days for diff, days in zip((a, b), dated, strict=True))
        is_opposite = a.is_negative != b.is_negative
        return are_events or other_changes or opens_with_date or is_opposite
    if a.changed and _dimension(a.changed[0]) == CLOCK:
        return are_events
    return a.clause.is_event and b.clause.is_event and bool(a.values or b.values)


def _is_list(a: ClauseDiff, b: ClauseDiff) -> bool:
    """Tell whether both use a relation that holds for many things at once: "likes", "supports"."""
    common = [token for token in a.clause.words if token.key in b.clause.weights]
    is_limited = any(token.role == SINGLE and token.key != "port" for token in common)
    return not is_limited and any(map(_holds_for_many, common))


def _holds_for_many(token: Token) -> bool:
    return token.role == PLURAL or token.key == "like"


def _is_list_item(diff: ClauseDiff) -> bool:
    """Tell one item of a list ("supports Python 3.12", "allows port 22") from an amount ("100 users")."""
    value, tokens = diff.changed[0], diff.clause.tokens
    before = tokens[tokens.index(value) - 1]
    is_bounded = any(token.family == lexicon.BOUNDS for token in tokens)
    is_last = all(token.key == "port" for token in tokens if token.start > value.start)
    is_offered = not {"support", "allow", "provide"}.isdisjoint(diff.clause.weights)
    return is_offered and _is_bare_number(value) and is_last and before.role != LINK and not is_bounded


def _names_only_an_owner(diff: ClauseDiff) -> bool:
    """Tell whether its own words only say who is in charge: "Priya owns", "owned by Priya", "由张伟负责"."""
    if not diff.own or diff.clause.is_denial or not diff.own_is_one_phrase():
        return False
    later = [token for token in diff.clause.tokens if token.start > diff.own[-1].start]
    if len(later) > 1 and later[0].key == "is" and not diff.token_before_own():  # "Rahul is the team lead"
        return any(token.key in ("owner", "manager") for token in later)
    if later:
        return later[0].key == "owner" and later[0].word.endswith(("s", "负责"))
    lead = diff.token_before_own()
    return "owner" in diff.clause.weights and lead is not None and lead.key in ("by", "is", ":")


def _hold_opposite_poles(a: Clause, b: Clause) -> bool:
    return any(x.key == y.key and x.is_negative != y.is_negative for x in a.words for y in b.words)


def _speaker_weight(a: Clause, b: Clause) -> float:
    """Return the weight of a shared name before a colon, which says who speaks and not of what."""
    colon = next((at for at, token in enumerate(a.tokens[:4]) if token.key == ":"), 0)
    name = a.tokens[:colon]
    is_name = all(token.role == WORD and token.key in b.weights for token in name)
    return sum(token.weight for token in name) if is_name and len(a.tokens) > colon + 1 else 0.0


def _links(diff: ClauseDiff) -> list[str]:
    return [token.key for token in diff.clause.tokens if token.role == LINK]


def _precision(clause: Clause) -> int:
    """Count the parts of the values: Python 3.12 says more than Python 3."""
    return sum(len(value.quantity.parts) for value in clause.values if value.quantity)


def _is_name(diff: ClauseDiff) -> bool:
    written = diff.clause.quote(diff.own)
    stands_out = not written.islower() or diff.own[0].role == NAME or not diff.clause.sentence.isascii()
    return written.isascii() and stands_out


def _meets_bound(bounded: ClauseDiff, other: ClauseDiff) -> bool:
    """Tell whether one only sets a limit and the other's value is within it: at least 3, and 5."""
    bound = next((token.key for token in bounded.own if token.family == lexicon.BOUNDS), None)
    limit, value = (diff.changed[0].quantity for diff in (bounded, other))
    if not (bound and limit and value) or limit.dimension in TIMES:
        return False
    return (value.parts > limit.parts) == (bound == lexicon.BOUNDS)


def _order_of_shared(clause: Clause, other: Clause) -> list[str]:
    return list(dict.fromkeys(t.key for t in clause.words if t.role != WEAK and t.key in other.weights))


def _is_bare_number(value: Token) -> bool:
    return _dimension(value) == NUMBER and value.word[-1].isdigit()


def _slots(clause: Clause, other: Clause) -> set[tuple[str, str]]:
    """Return the places of the clause's own words, each named by the shared word next to it."""
    slots = set()
    for left, right in pairwise(clause.tokens):
        if _is_own(left, other) and right.key in other.weights:
            slots.add(("before", right.key))
        if _is_own(right, other) and left.key in other.weights:
            slots.add(("after", left.key))
        if _is_own(right, other) and left.key in ("for", "in") and (clause.values or _has_choice(clause)):
            slots.add(("where", ""))
    return slots


def _has_choice(clause: Clause) -> bool:
    return any(token.role == CHOICE for token in clause.words)


def _is_own(token: Token, other: Clause) -> bool:
    is_telling = token.weight > 0 and token.role != WEAK and token.key not in lexicon.LIGHT
    return is_telling and token.key not in other.weights


def _dimension(value: Token) -> str:
    kind = value.quantity.dimension if value.quantity else ""
    return NUMBER if kind == VERSION else kind


def _agree(a: Token, b: Token) -> bool:
    return bool(a.quantity and b.quantity and a.quantity.agrees_with(b.quantity))
