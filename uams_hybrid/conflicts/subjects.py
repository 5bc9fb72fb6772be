"""Subjects that are nearly the same: a letter more or less, or letters or parts in another order."""

from __future__ import annotations

import re

from uams_hybrid.index.folding import fold

_SHORTEST = 6  # in bytes: two Chinese characters
_LONGEST = 60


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


def as_words(subject: str) -> str:
    return re.sub(r"[/_.:-]+", " ", fold(subject))
