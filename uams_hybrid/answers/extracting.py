"""`extract`: the rules, and then a model's second look at what they left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from uams_hybrid.answers.dialogue import sift_conversation
from uams_hybrid.answers.endpoint import Endpoint
from uams_hybrid.answers.messages import Message
from uams_hybrid.answers.sifting import (
    CHATTER,
    DECISION,
    FACT,
    LONGEST_STATEMENT,
    PASSING,
    PREFERENCE,
    REQUEST,
    SECRET,
    LeftOut,
    Statement,
)
from uams_hybrid.answers.subjects import subject_of
from uams_hybrid.errors import ModelError
from uams_hybrid.result import Result

_MOST_LISTED = 100
_MOST_OFFERED = 40
_TYPES = {"preference": PREFERENCE, "decision": DECISION, "fact": FACT}
_TASK = (
    "You keep the long-term memory of an AI agent. Of the numbered sentences, choose those that will still "
    "be worth knowing next month: a lasting fact, a preference or a decision. Leave out chatter, guesses, "
    'the state of the work and one-off orders. Most often none is: {"durable": []}. '
    'Else: {"durable": [{"number": 1, "type": "fact"}]}.'
)


@dataclass(frozen=True)
class Extraction(Result):
    method: str  # "rules", or "model" if one looked too
    count: int
    statements: tuple[Statement, ...]
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...] = ()


def extract(messages: Sequence[Message], endpoint: Endpoint | None) -> Extraction:
    found = list(dict.fromkeys(sift_conversation(messages)))
    method, warnings = "rules", []
    doubtful = [one for one in found if isinstance(one, LeftOut) and _may_be_durable(one)]
    if endpoint and doubtful:
        try:
            chosen = _second_look(doubtful[:_MOST_OFFERED], endpoint)
            method, found = "model", [chosen.get(one, one) for one in found]
            if len(doubtful) > _MOST_OFFERED:
                warnings.append(f"the model saw {_MOST_OFFERED} of {len(doubtful)} doubtful sentences")
        except ModelError as error:
            warnings.append(f"extracted by rules only: {error}")
    kept = tuple(one for one in found if isinstance(one, Statement))
    rest = sorted((one for one in found if isinstance(one, LeftOut)), key=lambda one: one.reason != SECRET)
    if len(rest) > _MOST_LISTED:
        warnings.append(f"{len(rest)} sentences were left out, of which {_MOST_LISTED} are listed")
    return Extraction(method, len(kept), kept, tuple(rest[:_MOST_LISTED]), tuple(warnings))


def _may_be_durable(one: LeftOut) -> bool:
    return one.reason in (CHATTER, PASSING, REQUEST) and len(one.text) <= LONGEST_STATEMENT


def _second_look(doubtful: list[LeftOut], endpoint: Endpoint) -> dict[Statement | LeftOut, Statement]:
    """The model chooses sentences by number and writes none, so it cannot make a memory up."""
    numbered = dict(enumerate(doubtful, 1))
    choice = {
        "type": "object",
        "properties": {"number": {"enum": [*numbered]}, "type": {"enum": [*_TYPES]}},
        "required": ["number", "type"],
    }
    reply = endpoint.ask(
        _TASK,
        {"sentences": [{"number": number, "text": one.text} for number, one in numbered.items()]},
        {"durable": {"type": "array", "items": choice, "maxItems": len(numbered)}},
    )
    try:
        picks = [(numbered[pick["number"]], _TYPES[pick["type"]]) for pick in reply["durable"]]
    except (LookupError, TypeError) as error:
        raise ModelError("the model chose a sentence or a type that there is not") from error
    return {one: Statement(one.text, kind, subject_of(one.text)) for one, kind in picks}
