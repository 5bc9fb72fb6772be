"""Decide whether two texts, or two memories, contradict or repeat each other. No model is used."""

from __future__ import annotations

import heapq
import re
from functools import cached_property, lru_cache
from typing import NamedTuple

from uams_hybrid.conflicts import rules
from uams_hybrid.conflicts.clauses import (
    NAME,
    Clause,
    Glosses,
    glosses_between,
    on_different_sides,
    read_clauses,
)
from uams_hybrid.conflicts.languages import are_in_two_languages, is_chinese
from uams_hybrid.conflicts.lexicon import WEAK
from uams_hybrid.conflicts.notes import Note
from uams_hybrid.conflicts.quantities import DATE, DAY, Quantity
from uams_hybrid.conflicts.replacements import replacing_part
from uams_hybrid.conflicts.rewordings import reworded_clash
from uams_hybrid.result import Result
from uams_hybrid.text.folding import fold

CONTRADICTION = "contradiction"
DUPLICATE = "duplicate"
COMPATIBLE = "compatible"
UNRELATED = "unrelated"
OVERRIDE = "override"  # a contradiction between a project and global memory
FORK = "fork"

_CLAUSE_PAIRS = 12  # of two texts, the closest that are compared
# The weight of shared words by which a clause says what it is about, and by which it leaves no doubt.
_SELF_CONTAINED = 2.0
_UNMISTAKABLE = 3.5
_ALIKE = 0.6  # that weight as a share of all words
# In clauses.
_BRIEF_TEXT = 2
_SHORT_TEXT = 6
_LONG_TEXT = 15
# In characters.
_LONGEST_QUOTE = 80
_GREETING = 300
_SHORT_BODY = 300
_LONGEST_SUBJECT = 60
_LONGEST_KEY = 24
# In bytes.
_SHORTEST_SUBJECT = 6  # two Chinese characters
_TERSE = 100
_BRIEF_BYTES = 160


class Conflict(Result):
    """Two memories that need a person to decide between them."""

    entry_ids: tuple[str, ...]  # sorted; the reason quotes them in this order
    kind: str  # "contradiction", "duplicate", "override" or "fork"
    reason: str


class Verdict(NamedTuple):
    kind: str
    reason: str
    # Two clauses that may be about one thing, and that only a model could judge.
    open_question: tuple[str, str] | None = None
    likeness: float = 0.0  # of those clauses' words, from 0 to 1


class Statement:
    """A text, read once so that it can be compared with many."""

    def __init__(self, text: str, heading: str = "", glosses: Glosses = ()) -> None:
        self.text = text
        self.heading = heading
        self.headings = read_clauses(heading, glosses)
        self.clauses = read_clauses(text, glosses)
        self.is_message = _is_message(text[:_GREETING])

    @cached_property
    def keys(self) -> frozenset[str]:
        clauses = self.headings + self.clauses
        return frozenset(token.key for clause in clauses for token in clause.words if token.role != WEAK)

    @cached_property
    def days(self) -> frozenset[Quantity]:
        return _days(self.headings + self.clauses)

    def glossed_for(self, other: Statement) -> Statement:
        """Read a Chinese text again, in the words of an English one."""
        glosses = is_chinese(self.text) and glosses_between(
            f"{self.heading}\n{self.text}", f"{other.heading}\n{other.text}"
        )
        return Statement(self.text, self.heading, glosses) if glosses else self

    def opening(self, clause: Clause) -> list[Clause]:
        """Return what says which thing `clause` is about: title, subject and first clause."""
        return self.headings + [first for first in self.clauses[:1] if first is not clause]


def conflict_between(a: Note, b: Note) -> Conflict | None:
    """Judge two memories by their texts, subjects and scopes."""
    if a.is_settled_with(b) or not a.is_comparable_with(b):
        return None
    a, b = sorted((a, b), key=lambda note: note.entry_id)
    return conflict_from(a, b, verdict_on(a, b, _recent_statement(a), _recent_statement(b)))


def contradict(a: Note, b: Note) -> bool:
    conflict = conflict_between(a, b)
    return conflict is not None and conflict.kind == CONTRADICTION


def have_different_titles(a: Note, b: Note) -> bool:
    """Tell whether their titles or subjects name two things of a kind."""
    subjects = [
        "" if _is_said_in(note.written_subject, note.body) else note.written_subject for note in (a, b)
    ]
    first, second = (
        f"{note.own_title}\n{_as_words(name)}" for note, name in zip((a, b), subjects, strict=True)
    )
    glosses = glosses_between(first, second)
    return _have_different_headings(read_clauses(first, glosses), read_clauses(second, glosses))


def compare(a: str, b: str, *, same_subject: bool = False) -> Verdict:
    """Judge two texts. `same_subject` says that they are known to be about one thing."""
    return _judge(Statement(a), Statement(b), same_subject=same_subject)


def statement_of(note: Note) -> Statement:
    return Statement(note.body, f"{note.own_title}\n{_as_words(note.written_subject)}")


def verdict_on(a: Note, b: Note, first: Statement, second: Statement) -> Verdict:
    """Judge the texts of two notes, given the `statement_of` each."""
    same_subject = bool(a.subject and b.subject and are_near_subjects(a.subject, b.subject))
    are_repeats = (note.subject and _is_said_in(note.written_subject, note.body) for note in (a, b))
    if not same_subject and all(are_repeats):
        # "redis-cache" and "memcached-cache" would pass for two things, where the bodies show two choices.
        first, second = (Statement(note.body, note.own_title) for note in (a, b))
    return _judge(first, second, same_subject=same_subject)


def conflict_from(a: Note, b: Note, verdict: Verdict) -> Conflict | None:
    """Turn a verdict on two notes into a conflict. Two on one subject and type always are one."""
    kind, reason = verdict.kind, verdict.reason
    if kind not in (CONTRADICTION, DUPLICATE) or (kind == DUPLICATE and _differ_only_in_title(a, b)):
        if not a.competes_with(b):
            return None
        kind, reason = CONTRADICTION, f'both are the current {a.memory_type} on "{a.written_subject}"'
    if kind == CONTRADICTION and a.is_global != b.is_global:
        kind = OVERRIDE
    return Conflict(tuple(sorted((a.entry_id, b.entry_id))), kind, reason)


def against(a: str, b: str) -> str:
    """Return the reason of a contradiction, which quotes both sides."""
    return " against ".join(
        f'"{text}"' if len(text) <= _LONGEST_QUOTE else f'"{text[:_LONGEST_QUOTE]}…"' for text in (a, b)
    )


def are_near_subjects(a: str, b: str) -> bool:
    """Tell whether two subject keys differ only by one added character, or in order.

    A replaced character does not count, since that is how node-a differs from node-b.
    """
    if re.findall(r"\d+", a) != re.findall(r"\d+", b):
        return False
    shorter, longer = sorted((a, b), key=len)
    is_long_enough = len(shorter.encode(errors="ignore")) >= _SHORTEST_SUBJECT
    return a == b or (is_long_enough and "".join(sorted(shorter)) in subject_variants(longer))


def subject_variants(key: str) -> set[str]:
    """Return forms of a subject key, of which nearly equal keys share at least one."""
    if len(key.encode(errors="ignore")) < _SHORTEST_SUBJECT or len(key) > _LONGEST_SUBJECT:
        return {key}
    shorter = (key[:at] + key[at + 1 :] for at in range(len(key)) if not key[at].isdigit())
    return {"".join(sorted(form)) for form in (key, *shorter)}


def _judge(a: Statement, b: Statement, *, same_subject: bool = False) -> Verdict:
    if is_across := are_in_two_languages(a.text, b.text):
        a, b = a.glossed_for(b), b.glossed_for(a)
    findings = [
        (rules.relate(first, second, same_subject=same_subject), first, second)
        for first, second in _closest_clauses(a, b)
    ]
    # A clause that the other text repeats is not denied by it, whatever else that text says.
    repeated = {clause for found, *clauses in findings if found.outcome == rules.SAME for clause in clauses}
    findings = [
        (found, first, second)
        for found, first, second in findings
        if found.outcome != rules.APART
        and (found.outcome == rules.SAME or repeated.isdisjoint((first, second)))
        and (same_subject or _share_context(a, b, first, second, found.shared))
    ]
    for found, _, _ in findings:
        if found.outcome == rules.CLASH:
            return Verdict(CONTRADICTION, against(*found.quotes))
    # A translation is kept on purpose, and is no duplicate.
    are_apart = _have_different_headings(a.headings, b.headings) or is_across
    if (same_subject or not are_apart) and _say_the_same(a, b, repeated):
        return Verdict(DUPLICATE, "both say the same")
    if not repeated and (quotes := _reworded_clash(a, b)):
        return Verdict(CONTRADICTION, against(*quotes))
    # Across languages, most of what the model adds are false alarms.
    question, likeness = (None, 0.0) if is_across else _open_question(a, b, findings)
    if same_subject or any(found.shared >= 1 for found, _, _ in findings):
        return Verdict(COMPATIBLE, "no words disagree", question, likeness)
    return Verdict(UNRELATED, "they are about different things", question, likeness)


def _reworded_clash(a: Statement, b: Statement) -> tuple[str, str] | None:
    """Return what disagrees in two brief texts that share few words, or of which one tells of a change."""
    if not all(text.clauses and len(text.text.encode(errors="ignore")) <= _BRIEF_BYTES for text in (a, b)):
        return None
    is_talk = any(text.is_message or "!" in text.text or "！" in text.text for text in (a, b))
    if is_talk or _have_different_headings(a.headings, b.headings):
        return None
    if part := replacing_part(a.text, b.text, announced=True):
        return part, b.clauses[0].sentence.rstrip(".。")
    if part := replacing_part(b.text, a.text, announced=True):
        return a.clauses[0].sentence.rstrip(".。"), part
    if max(len(a.clauses), len(b.clauses)) > _BRIEF_TEXT:
        return None
    pairs = ((first, second) for first in a.clauses for second in b.clauses)
    return next(
        filter(None, (reworded_clash(*pair) for pair in pairs if _share_context(a, b, *pair, 1))), None
    )


def _closest_clauses(a: Statement, b: Statement) -> list[tuple[Clause, Clause]]:
    """Return the pairs of clauses that are worth comparing."""
    if len(a.clauses) * len(b.clauses) <= _BRIEF_TEXT**2:
        return [(first, second) for first in a.clauses for second in b.clauses]
    scored = [
        (len(shared) / (len(first.weights) + len(second.weights)), first, second)
        for first in a.clauses
        for second in b.clauses
        if (shared := first.weights.keys() & second.weights.keys())
        and 2 * len(shared) >= min(len(first.weights), len(second.weights))
    ]
    # Clauses that both texts have word for word must not use up the places.
    equal = [(first, second) for _, first, second in scored if first.text == second.text]
    taken = {clause for pair in equal for clause in pair}
    rest = (item for item in scored if taken.isdisjoint(item[1:]))
    best = heapq.nlargest(_CLAUSE_PAIRS, rest, key=lambda item: item[0])
    return [(first, second) for _, first, second in best] + list(dict(equal).items())


def _share_context(a: Statement, b: Statement, first: Clause, second: Clause, shared: float) -> bool:
    """Tell whether what surrounds two clauses lets them be about one thing."""
    if a.is_message or b.is_message or (first.before - second.before and second.before - first.before):
        return False
    if _are_properties_of_two(a, b, first, second):
        return False
    openings = a.opening(first), b.opening(second)
    if not any(openings):
        return True
    words = [[token for clause in opening for token in clause.words] for opening in openings]
    if on_different_sides(words[0] + first.words, words[1] + second.words):
        return False
    if _have_different_headings(*openings, names_only=shared >= _UNMISTAKABLE):
        return False
    # Different days mean two occasions, unless the days are what these clauses disagree on.
    if a.days and b.days and a.days != b.days and (a.days, b.days) != (_days([first]), _days([second])):
        return False
    if shared < _UNMISTAKABLE and all(any(clause.is_event for clause in opening) for opening in openings):
        return False
    length = min(len(a.clauses), len(b.clauses))
    if length >= _LONG_TEXT:  # two articles on things of one kind have whole sentences in common
        return (a.headings or a.clauses)[0].text == (b.headings or b.clauses)[0].text
    keys = [{token.key for token in opening if token.role != WEAK} for opening in words]
    are_first = first is a.clauses[0] and second is b.clauses[0]
    is_opening_repeated = all(keys) and (keys[0] <= b.keys or keys[1] <= a.keys)
    if (are_first and (shared >= 1 or length == 1)) or is_opening_repeated:
        return True
    # They open differently. The longer they are, the likelier it is that two clauses look alike by chance.
    is_whole = length == 1 and not all(keys)
    return shared >= (1 if is_whole else _SELF_CONTAINED + max(length - _SHORT_TEXT, 0) / 3)


def _are_properties_of_two(a: Statement, b: Statement, first: Clause, second: Clause) -> bool:
    """Tell lines such as `url: …`, which each say something of their own note, unless the titles agree."""
    keys = {clause.sentence[:_LONGEST_KEY].partition(":")[:2] for clause in (first, second)}
    if len(keys) > 1 or not (key := keys.pop())[1]:
        return False
    titles = [{word for clause in text.headings for word in clause.weights} for text in (a, b)]
    if all(titles):
        return not (titles[0] <= titles[1] or titles[1] <= titles[0])
    return " " not in key[0] and (any(titles) or "://" in first.sentence)


def _have_different_headings(a: list[Clause], b: list[Clause], *, names_only: bool = False) -> bool:
    """Tell whether titles or first clauses name two things of a kind: "Billing service", "Search service"."""
    for first, second in zip(a, b, strict=False):
        names = [{t.key for t in clause.words if t.role == NAME} for clause in (first, second)]
        has_other_names = names[0] - names[1] and names[1] - names[0]
        if has_other_names or on_different_sides(first.words, second.words):
            return True
        if not names_only and rules.fill_one_slot(first, second):
            return True
    return False


def _say_the_same(a: Statement, b: Statement, repeated: set[Clause]) -> bool:
    """Tell whether each clause of either text has its equal in the other."""
    if a.text.strip() and fold(a.text).split() == fold(b.text).split():
        return True
    # What was left unread (code, questions, the end of a long text) might differ.
    is_all_read = all(
        sum(len(clause.text) for clause in text.clauses) > 0.8 * len(text.text.strip()) for text in (a, b)
    )
    return is_all_read and repeated.issuperset(a.clauses + b.clauses)


def _open_question(
    a: Statement, b: Statement, findings: list[tuple[rules.Finding, Clause, Clause]]
) -> tuple[tuple[str, str] | None, float]:
    """Return the two sentences that a model should be asked about, if any, and their likeness."""
    # The model takes any two long sentences on one theme for a contradiction, and long texts hold many.
    clauses = max(len(a.clauses), len(b.clauses))
    for found, first, second in sorted(findings, key=lambda item: -item[0].likeness):
        is_terse = max(len(clause.sentence.encode()) for clause in (first, second)) <= _TERSE
        is_close = found.shared >= _SELF_CONTAINED and found.likeness >= _ALIKE and clauses <= _SHORT_TEXT
        is_plain = is_terse and not any(map(_needs_context, (a, b), (first, second)))
        if found.outcome == rules.OPEN and is_plain and (clauses <= _BRIEF_TEXT or is_close):
            return (first.sentence.rstrip(".。"), second.sentence.rstrip(".。")), found.likeness
    return None, 0.0


def _needs_context(text: Statement, clause: Clause) -> bool:
    """Tell whether a clause means little without its occasion or its speaker, which the model lacks."""
    is_dated = any(day.dimension == DAY for day in text.days)
    return clause.is_event or is_dated or ":" in clause.sentence.partition(" ")[0][:12]


def _is_said_in(subject: str, body: str) -> bool:
    """Tell whether a short body holds every word of its subject, as with those that `add` guesses."""
    if len(body) > _SHORT_BODY:
        return False
    said = _as_words(body)
    words = _as_words(subject.removesuffix("+")).split()
    return all(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", said) for word in words)


def _as_words(subject: str) -> str:
    return re.sub(r"[/_.:-]+", " ", fold(subject))


def _is_message(text: str) -> bool:
    """Tell chat and notifications, which speak to someone about the moment, from notes on how things are."""
    is_chat = re.search(r"[!?！？]", text) and re.search(r"\b(?:I|[Yy]our?)\b|[我你]", text)
    return bool(is_chat or "您" in text or re.match(r"【.{1,12}】.*(?:你|请|建议|点击|成功)", text))


def _days(clauses: list[Clause]) -> frozenset[Quantity]:
    values = (value.quantity for clause in clauses for value in clause.values)
    return frozenset(value for value in values if value and value.dimension in (DATE, DAY))


def _differ_only_in_title(a: Note, b: Note) -> bool:
    """Tell whether one body, such as "Not allowed.", stands under two titles that it does not repeat."""
    if not (a.own_title and b.own_title and a.body.strip() == b.body.strip() and a.title != b.title):
        return False
    return not any(_is_said_in(word, a.body) for note in (a, b) for word in note.title.split())


@lru_cache(16)
def _recent_statement(note: Note) -> Statement:
    """Read a note only once, although a write or a search compares it with several."""
    return statement_of(note)
