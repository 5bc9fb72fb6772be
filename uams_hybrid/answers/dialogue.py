"""What is durable in a conversation: what the user states, and the replies to lasting questions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.answers import cues
from uams_hybrid.answers.messages import OTHER, Message
from uams_hybrid.answers.pasted import parts_of
from uams_hybrid.answers.sifting import (
    CHATTER,
    DECISION,
    FACT,
    PASSING,
    PASTED,
    PREFERENCE,
    QUESTION,
    REQUEST,
    SECRET,
    LeftOut,
    Statement,
    left_out,
    sift,
)
from uams_hybrid.answers.subjects import subject_of
from uams_hybrid.credentials import MASK
from uams_hybrid.index.folding import fold
from uams_hybrid.ingest.turns import ASSISTANT

_SHORT_REPLY = 120  # bytes


def sift_conversation(messages: Sequence[Message]) -> Iterator[Statement | LeftOut]:
    question: str | None = None
    is_secret_due = is_about_paste = False
    for message in messages:
        if message.role == OTHER:
            continue
        own, pasted = (message.text, "") if message.role == ASSISTANT else parts_of(message.text)
        found = list(sift(own))
        asked = [one.text for one in found if isinstance(one, LeftOut) and one.reason == QUESTION]
        wants_secret = any(isinstance(one, LeftOut) and _asks_secret(one) for one in found)
        if is_secret_due:
            # A bare password has no look of its own.
            found, pasted = [left_out(MASK, SECRET) for _ in found[:1]], ""
        if message.role == ASSISTANT and is_about_paste:
            found = [_as_pasted(one) for one in found]  # a summary or a translation repeats the paste
        if message.role == ASSISTANT:
            found = [_from_assistant(one, is_reply=question is not None) for one in found]
        if question and found and _needs_its_question(found[0]):
            found[0] = _with_question(question, found[0].text)
        yield from found
        foreign = list(sift(pasted))
        yield from map(_as_pasted, foreign)
        if message.role != ASSISTANT:
            is_about_paste = any(isinstance(one, Statement) for one in foreign)
        is_secret_due = wants_secret
        question = asked[-1] if asked and _is_lasting(asked[-1]) else None


def _as_pasted(one: Statement | LeftOut) -> LeftOut:
    return one if isinstance(one, LeftOut) and one.reason == SECRET else left_out(one.text, PASTED)


def _asks_secret(one: LeftOut) -> bool:
    said = fold(one.text)
    return bool(cues.ASKS_SECRET.search(said) and (one.reason == QUESTION or cues.HAND_OVER.search(said)))


def _from_assistant(one: Statement | LeftOut, *, is_reply: bool) -> Statement | LeftOut:
    """An assistant has no preferences to keep, and what it says unasked is mostly its own doings."""
    if isinstance(one, LeftOut):
        return one
    said = fold(one.text)
    # "Go with Postgres" is advice, which the user may not take.
    is_decided = one.memory_type == DECISION and cues.DECISION.search(said)
    is_told = one.memory_type == FACT or (one.memory_type == PREFERENCE and not cues.ORDER.search(said))
    if cues.SPEAKS_OF_ITSELF.search(said) or not (is_decided or (is_reply and is_told)):
        return left_out(one.text, CHATTER)
    return one if one.memory_type != PREFERENCE else Statement(one.text, FACT, one.subject)


def _is_lasting(question: str) -> bool:
    said = fold(question)
    return not any(cue.search(said) for cue in (cues.FLEETING_QUESTION, cues.PASSING, cues.POINTING))


def _needs_its_question(reply: Statement | LeftOut) -> bool:
    """A bare "8443" and "It is in infra/" say something, but only after their question."""
    said = fold(reply.text)
    return (
        isinstance(reply, LeftOut)
        and reply.reason in (CHATTER, PASSING, REQUEST)
        and len(reply.text.encode()) <= _SHORT_REPLY
        and not any(cue.search(said) for cue in (cues.NO_ANSWER, cues.PASSING, cues.AT_HAND))
    )


def _with_question(question: str, reply: str) -> Statement:
    text = f"{question} {reply}" if question.endswith(("?", "？")) else f"{question}? {reply}"
    kind = PREFERENCE if cues.ASKS_TASTE.search(fold(question)) else FACT
    return Statement(text, kind, subject_of(text if kind == PREFERENCE else question))
