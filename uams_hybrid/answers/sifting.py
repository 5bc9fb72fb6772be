"""What in a message will still be worth knowing next month. Rules only: no model, no index, no files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from uams_hybrid.answers import cues, implied, prose
from uams_hybrid.answers.subjects import subject_of
from uams_hybrid.credentials import MASK, mask_credentials
from uams_hybrid.decoding import normalized
from uams_hybrid.index.folding import fold
from uams_hybrid.ingest.turns import without_own_blocks
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.result import Result

PREFERENCE, DECISION, FACT = "preference", "decision", "note"
DURABLE = (PREFERENCE, DECISION, FACT)
# Why a sentence is left out.
SECRET, QUESTION, GUESS, PASTED = "secret", "question", "guess", "pasted"
PASSING, REQUEST, CHATTER = "passing", "request", "chatter"

LONGEST_STATEMENT = 400  # characters; what runs on for longer was pasted
_HIDDEN = (MASK, PRIVATE)
_CLAUSE_END = re.compile(r"[，；]|[,;] ?")
_PARTICULAR = re.compile(r"\d|(?<=.)[A-Z]|\w[/_.]\w|[\u3400-\u9fff] ?[a-z]|[a-z] ?[\u3400-\u9fff]")


@dataclass(frozen=True)
class Statement(Result):
    text: str
    memory_type: str  # "preference", "decision", or "note" for a fact
    subject: str


@dataclass(frozen=True)
class LeftOut(Result):
    text: str
    reason: str  # "secret", "question", "guess", "pasted", "passing", "request" or "chatter"


def statements(text: str) -> list[Statement]:
    """Return the durable facts, preferences and decisions in what a person wrote, in their own words."""
    return list(dict.fromkeys(found for found in sift(text) if isinstance(found, Statement)))


def sift(text: str) -> Iterator[Statement | LeftOut]:
    """Judge each sentence of a message. Code, logs and quoted lines are passed over."""
    in_job = False
    # Masked as a whole, since a secret may span sentences or follow its label on the next line.
    for sentence in prose.sentences(mask_credentials(without_own_blocks(without_private(text)))):
        point, is_marked = _point(sentence.text)
        was_in_job, in_job = in_job, in_job or bool(cues.JOB.search(fold(point[:LONGEST_STATEMENT])))
        kind = _kind(point, is_marked=is_marked, heading=sentence.heading, in_job=in_job)
        if kind not in (PREFERENCE, DECISION) and not is_marked:
            point, kind = _by_clause(point, kind, in_job=was_in_job)
        if holds_secret(sentence.text):
            yield left_out(sentence.text, SECRET)
        elif kind in DURABLE:
            yield Statement(point, kind, subject_of(point))
        else:
            yield left_out(sentence.text, kind)


def left_out(text: str, reason: str) -> LeftOut:
    shown = mask_credentials(normalized("NFKC", text)) if reason == SECRET else text
    return LeftOut(shown if len(shown) <= LONGEST_STATEMENT else f"{shown[:LONGEST_STATEMENT]}…", reason)


def holds_secret(text: str) -> bool:
    masked = mask_credentials(normalized("NFKC", text))
    return any(mark in masked for mark in _HIDDEN)


def _point(sentence: str) -> tuple[str, bool]:
    """Return a sentence without its opening words and the job that follows, and if it says "remember"."""
    start = 0
    while opener := cues.OPENER.match(sentence, start):
        start = opener.end()
    marked = cues.REMEMBER.match(sentence, start)
    point = sentence[marked.end() if marked else start :].strip()
    for pause in _CLAUSE_END.finditer(point[:LONGEST_STATEMENT]):
        head, rest = point[: pause.start()], fold(point[pause.end() : 2 * LONGEST_STATEMENT])
        is_job = cues.NEXT_JOB.match(rest) and not (cues.RULE.search(rest) or cues.STANDING.search(rest))
        # "From now on, please use pnpm" has no point before its pause.
        if is_job and _is_whole(fold(head)) and _kind(head) in DURABLE:
            return head, bool(marked)
    return point, bool(marked)


def _is_whole(clause: str) -> bool:
    is_frame = re.match(r"if |when|every time|each time|any time|如果|每次|每当|凡是", clause)
    return not (is_frame or re.search("[时前后候话]$", clause)) and _says_something(clause)


def _says_something(said: str) -> bool:
    """Tell a statement from a bare cue, such as "Agreed." or 就这么定了."""
    rest = cues.DECISION.sub("", cues.STANDING.sub("", said))
    rest = re.sub(
        r"\b(?:on|to|do|it|that|this|so|then|we|i)\b|[那就好吧了啊]|这[么样]|已经|我们?|\W", "", rest
    )
    return len(rest) >= 2


def _kind(sentence: str, *, is_marked: bool = False, heading: str = "", in_job: bool = False) -> str:
    """Return the type of memory that a sentence would make, or the reason why it makes none."""
    if len(sentence) > LONGEST_STATEMENT or sentence.endswith((":", "：")):
        return CHATTER
    written = prose.without_quotations(sentence)
    said = prose.spelled_out(fold(written))
    if not _says_something(said):
        return CHATTER
    if is_marked and "?" not in said:
        return DECISION if cues.DECISION.search(said) else _as_wish(said, heading, in_job=False) or FACT
    is_polite_rule = cues.POLITE_REQUEST.search(said) and (
        cues.STANDING.search(said) or cues.RULE.search(said)
    )
    if cues.QUESTION.search(said) and not is_polite_rule:
        return QUESTION
    if cues.GUESS.search(said):
        return GUESS
    if cues.PASSING.search(cues.STANDING.sub("", said)) and not _is_dated_decision(said):
        return PASSING
    if cues.DECISION.search(said) and not (cues.POINTING.search(said) or cues.REPORTED.search(said)):
        return DECISION
    return _as_wish(said, heading, in_job=in_job) or _as_fact(written, said, in_job=in_job)


def _by_clause(sentence: str, kind: str, *, in_job: bool) -> tuple[str, str]:
    """People run what lasts and what they want now into one sentence. Return the first part, and its type.

    Without such a part, return the sentence and the `kind` that it has as a whole.
    """
    if len(sentence) > LONGEST_STATEMENT or sentence.endswith((":", "：")):
        return sentence, kind
    spans = prose.clauses(sentence)
    written = [prose.without_quotations(sentence[start:end]) for start, end in spans]
    said = [cues.FILLER.sub("", prose.spelled_out(fold(clause))) for clause in written]
    said = [re.sub("^(?:can|could) you (?:please )?not ", "don't ", clause) for clause in said]
    if any(map(cues.FOR_NOW.search, said)):
        return sentence, kind
    for at, clause in enumerate(said):
        before = said[at - 1] if at else ""
        if cues.UNREAL.search(clause):
            break
        found = _implied(clause, before, in_job=in_job)
        if not found and len(said) > 1:
            found = _outright(written[at], clause, in_job=in_job)
        if found:
            # Its neighbours stay with it, up to the nearest on each side that is about the job at hand.
            first = next((n for n in range(at, 0, -1) if kind != FACT and _is_about_now(said[n - 1])), 0)
            last = next((n for n in range(at, len(said) - 1) if _is_next_job(said[n + 1])), len(said) - 1)
            if found == FACT or not any(map(_narrows, said[: last + 1])):
                return sentence[spans[first][0] : spans[last][1]], found
        in_job = in_job or bool(cues.JOB.search(clause) or cues.THIS_JOB.match(clause))
    return sentence, kind


def _implied(said: str, before: str, *, in_job: bool) -> str | None:
    if cues.QUESTION.search(said) or not _says_something(said):
        return None
    if implied.is_decision(said, before):
        return DECISION
    if not in_job and implied.is_wish(said, before):
        return PREFERENCE
    if cues.PASSING.search(said) or (cues.POINTING.search(said) and not said.startswith("this is a")):
        return None
    return FACT if implied.is_fact(said) and (_is_ours(said) or not in_job) else None


def _outright(written: str, said: str, *, in_job: bool) -> str | None:
    """A bare "X is Y" inside a longer sentence mostly describes the problem at hand."""
    kind = _kind(written, in_job=in_job)
    is_wish = kind == PREFERENCE and not in_job
    return kind if is_wish or kind == DECISION or (kind == FACT and _is_ours(said)) else None


def _is_ours(said: str) -> bool:
    return bool(cues.OURS.search(said) or said.startswith(("i ", "i'", "我")))


def _narrows(clause: str) -> bool:
    """After "in this file" or before "just today", a wish is no lasting one."""
    return bool(cues.THIS_ONE.search(clause) or cues.PASSING.search(clause))


def _is_about_now(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.POINTING, cues.YOUR_DOING))


def _is_next_job(clause: str) -> bool:
    return any(cue.search(clause) for cue in (cues.QUESTION, cues.JOB, cues.THIS_JOB))


def _is_dated_decision(said: str) -> bool:
    """In "Today we chose Go", the day is when it was decided and not how long it holds."""
    decided = cues.DECISION.search(said)
    return decided is not None and not (
        cues.PASSING.search(said, decided.start()) or cues.FOR_NOW.search(said)
    )


def _as_wish(said: str, heading: str, *, in_job: bool) -> str | None:
    if cues.STANDING.search(said):
        return PREFERENCE
    if cues.POINTING.search(said):
        return None
    if cues.RULES_HEADING.search(fold(heading[:LONGEST_STATEMENT])) and not in_job:
        return PREFERENCE
    found = cues.RULE.search(said) or cues.MANNER.search(said) or cues.LIKING.search(said)
    if not (found or in_job or cues.ON_THE_SPOT.search(said)):
        found = cues.REQUIREMENT.search(said)
    return PREFERENCE if found and not cues.REPORTED.search(said, 0, found.end()) else None


def _as_fact(written: str, said: str, *, in_job: bool) -> str:
    is_pointing = cues.POINTING.search(said)
    if cues.ABOUT_ME.search(said) and not is_pointing:
        return FACT
    if cues.ORDER.search(said):
        return REQUEST
    is_ours = cues.OURS.search(said)
    if is_pointing or cues.AT_HAND.search(said) or (in_job and not is_ours):
        return PASSING
    is_particular = is_ours or _PARTICULAR.search(written) or cues.GENERAL.search(said)
    return FACT if is_particular and cues.STATE.search(said) and not cues.SMALL_TALK.search(said) else CHATTER
