"""What two memories are to each other, given their texts, subjects and scopes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from uams_hybrid.conflicts import subjects
from uams_hybrid.conflicts.judge import CONTRADICTION, DUPLICATE, Statement, Verdict, judge
from uams_hybrid.conflicts.notes import Note
from uams_hybrid.result import Result
from uams_hybrid.vocabulary import GLOBAL

OVERRIDE = "override"
FORK = "fork"


@dataclass(frozen=True)
class Conflict(Result):
    entry_ids: tuple[str, ...]  # sorted; the reason quotes them in this order
    kind: str  # "contradiction", "duplicate", "override" or "fork"
    reason: str


def statement_of(note: Note) -> Statement:
    return Statement(note.body, f"{note.own_title}\n{subjects.as_words(note.written_subject)}")


def verdict_on(a: Note, b: Note, first: Statement, second: Statement) -> Verdict:
    same_subject = bool(a.subject and b.subject and subjects.are_near(a.subject, b.subject))
    if a.subject and b.subject and not same_subject and all(map(_subject_only_repeats, (a, b))):
        # "redis-cache" and "memcached-cache" would pass for two things, where the bodies show two choices.
        first, second = (Statement(note.body, note.own_title) for note in (a, b))
    return judge(first, second, same_subject=same_subject)


def _subject_only_repeats(note: Note) -> bool:
    return subjects.is_said_in(note.written_subject, note.body)


def _lean_on_titles(a: Note, b: Note) -> bool:
    """Tell whether one body, such as "Not allowed.", stands under two titles that it does not repeat."""
    if not (a.own_title and b.own_title and a.body.strip() == b.body.strip() and a.title != b.title):
        return False
    return not any(subjects.is_said_in(word, a.body) for note in (a, b) for word in note.title.split())


def conflict_from(a: Note, b: Note, verdict: Verdict) -> Conflict | None:
    """Return what to report about two notes whose texts were judged so, if anything."""
    kind, reason = verdict.kind, verdict.reason
    if kind not in (CONTRADICTION, DUPLICATE) or (kind == DUPLICATE and _lean_on_titles(a, b)):
        if not a.competes_with(b):
            return None
        kind, reason = CONTRADICTION, f'both are the current {a.memory_type} on "{a.written_subject}"'
    if kind == CONTRADICTION and (a.shelf == GLOBAL) != (b.shelf == GLOBAL):
        kind = OVERRIDE
    return Conflict(tuple(sorted((a.entry_id, b.entry_id))), kind, reason)


def conflict_between(a: Note, b: Note) -> Conflict | None:
    if a.is_settled_with(b) or not a.is_comparable_with(b):
        return None
    a, b = sorted((a, b), key=lambda note: note.entry_id)
    return conflict_from(a, b, verdict_on(a, b, _recent_statement(a), _recent_statement(b)))


def contradict(a: Note, b: Note) -> bool:
    conflict = conflict_between(a, b)
    return conflict is not None and conflict.kind == CONTRADICTION


_recent_statement = lru_cache(16)(statement_of)
