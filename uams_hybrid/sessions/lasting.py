"""How likely a clause is to say something that lasts: logistic regression over its words and their classes.

`eval/fit_lasting.py` fits the weights, which are in `models/lasting.json`.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

from uams_hybrid.sessions.wording import STANDING, Clause
from uams_hybrid.shipped import shipped

PREFERENCE, DECISION, FACT = KINDS = ("preference", "decision", "note")
WORDS = "w:"  # starts the name of each feature that holds words, and not only classes

_MARKS = {*STANDING, "GENERALLY", "LIKE", "DECIDE", "MEANT", "WANT"}
# These classes bear on the clauses around them too.
_FAR_REACHING = {"FUTURE", "ALWAYS", "RULE", "NOW", "HEDGE", "ASK", "POLITE", "REMEMBER", "WRONG", "TROUBLE"}
_FAR_REACHING |= {"SAID", "DECIDE", "MEANT", "JOB", "POINT", "WHY", "JUST"}


class Setting(NamedTuple):
    """Where a sentence stands in its message."""

    length: int = 0  # of the message, in characters
    asks: bool = False  # the message holds a question mark
    on_rules: bool = False  # it speaks of rules, which then tend to come in numbers
    after_job: bool = False  # an order to make something came before, so this may only describe that thing
    heading: Sequence[str] = ()  # the tags of the line above its list


def judge(clauses: Sequence[Clause], at: int, setting: Setting) -> tuple[float, str]:
    """Return the chance that the clause `at` of a sentence lasts, and which of the `KINDS` it would be."""
    return weigh(features(clauses, at, setting), _weights())


def weigh(names: Iterable[str], weights: Mapping[str, Sequence[float]]) -> tuple[float, str]:
    rows = [(0.0,) * len(KINDS), *filter(None, map(weights.get, names))]
    odds = [math.exp(min(sum(column), 30)) for column in zip(*rows, strict=True)]
    return sum(odds) / (1 + sum(odds)), KINDS[odds.index(max(odds))]


def features(clauses: Sequence[Clause], at: int, setting: Setting) -> set[str]:
    _, _, words, tags = clauses[at]
    runs = ["^", *(tag for tag, _ in groupby(tags)), "$"]
    classes = sorted({tag for tag in tags if tag.isupper()})
    opening = next((tag for tag in tags if tag not in ("AND", "PLEASE")), "")
    found = {"bias", f"words {len(words).bit_length()}", *tags}
    message = [f"message over {least}" for least in (60, 120, 240) if setting.length > least]
    message += ["message asks"] if setting.asks else []
    message = ["message", *(["message on rules"] if setting.on_rules else message)]
    # Amid much else, little lasts, and least of all what is only implied. But "Always …" holds anywhere.
    if next((tag for tag in tags if tag not in ("AND", "PLEASE", "I")), "") not in _MARKS:
        found.update(message)
    if _MARKS.isdisjoint(classes):
        found.update(f"{name}, unmarked" for name in message)
    found.update(map(">".join, pairwise(runs)), map(">".join, zip(runs, runs[1:], runs[2:], strict=False)))
    found.update(map("&".join, combinations(classes, 2)))
    found.update(f"^{opening}&{tag}" for tag in ("", *classes, *{"-s", "name", "code"}.intersection(tags)))
    found.update(WORDS + word for word in words)
    found.update(f"{WORDS}{one} {other}" for one, other in pairwise(["^", *words, "$"]))
    for side, others in (("before", clauses[:at]), ("after", clauses[at + 1 :])):
        found.update(f"{side} {tag}" for other in others for tag in other.tags if tag in _FAR_REACHING)
        found.update([side] if others else [])
    found.update(f"affix&{tag}" for tag in classes if any(word.strip("_@") != word for word in words))
    found.update(f"heading {tag}" for tag in setting.heading if tag.isupper())
    if setting.after_job:
        found.update(("after a job", *(f"after a job&{tag}" for tag in classes)))
    return found


@cache
def _weights() -> dict[str, list[float]]:
    """Return each feature's weight for each of the `KINDS`."""
    file = shipped("models/lasting.json", "sessions")
    weights: dict[str, list[float]] = json.loads(file.read_bytes())
    return weights
