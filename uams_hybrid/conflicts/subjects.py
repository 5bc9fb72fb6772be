"""Subjects that are nearly the same: a letter more or less, or letters or parts in another order."""

from __future__ import annotations

import re

from uams_hybrid.index.folding import fold

_SHORTEST = 6  # in bytes: two Chinese characters
_LONGEST = 60
_SHORT_BODY = 300


def spellings(key: str) -> set[str]:
    """Return forms of a subject key, of which nearly equal keys share at least one."""
    if len(key.encode(errors="ignore")) < _SHORTEST or len(key) > _LONGEST:
        return {key}
    shorter = (key[:at] + key[at + 1 :] for at in range(len(key)) if not key[at].isdigit())
    return {"".join(sorted(form)) for form in (key, *shorter)}


def are_near(a: str, b: str) -> bool:
    """One character put for another is not near, since that is how node-a differs from node-b."""
    if re.findall(r"\d+", a) != re.findall(r"\d+", b):
        return False
    shorter, longer = sorted((a, b), key=len)
    return a == b or (
        len(shorter.encode(errors="ignore")) >= _SHORTEST and "".join(sorted(shorter)) in spellings(longer)
    )


def is_said_in(subject: str, body: str) -> bool:
    """Tell whether a short body holds every word of its subject, as with those that `add` guesses."""
    if len(body) > _SHORT_BODY:
        return False
    said = as_words(body)
    words = as_words(subject.removesuffix("+")).split()
    return all(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", said) for word in words)


def as_words(subject: str) -> str:
    return re.sub(r"[/_.:-]+", " ", fold(subject))
