"""Tell whether a later statement updates an earlier one.

Searches and hooks call this. So a look at the words comes first, and the rules, which take some 20 ms to
load, are imported only for a pair that passes it.
"""

from __future__ import annotations

from functools import lru_cache

from uams_hybrid.conflicts.change_words import CHANGING, CHANGING_TO, NOWADAYS, WITHDRAWING
from uams_hybrid.conflicts.sketches import look_alike

_LONGEST = 500  # characters of a statement
_CUES = f"{CHANGING} {CHANGING_TO} {WITHDRAWING} {NOWADAYS} → ->".split()
# With the space before it and without a final e, a verb is found in most of its forms.
_ENGLISH_CUES = [f" {cue.replace('_', ' ').removesuffix('e')}" for cue in _CUES if cue.isascii()]
_OTHER_CUES = [cue for cue in _CUES if not cue.isascii()]
_SIGNS_OF_A_VALUE = frozenset("0123456789_")


def is_update(later: str, earlier: str, *, reported: bool = False) -> bool:
    """Tell whether `later` gives a new value for what `earlier` states, or withdraws it.

    Both are a sentence or a few. With `reported`, only the report of a change that was made counts. That
    suits an agent's answers, which are full of proposals and examples.
    """
    later, earlier = later[:_LONGEST], earlier[:_LONGEST]
    if later == earlier or not may_update(later, earlier, reported=reported):
        return False
    from uams_hybrid.conflicts import replacements

    if replacements.replaces(later, earlier, reported=reported):
        return True
    if reported or not (look_alike(later, earlier) and replacements.is_plain(later)):
        return False
    from uams_hybrid.conflicts.judge import CONTRADICTION, compare

    # The judge does not know which came first, and an old value that is said again takes nothing back.
    return compare(later, earlier).kind == CONTRADICTION


def may_update(later: str, earlier: str, *, reported: bool = False) -> bool:
    """The cheap test, which lets through all that `is_update` accepts."""
    if announces_change(later):
        return True
    have_values = all(not _SIGNS_OF_A_VALUE.isdisjoint(text) for text in (later, earlier))
    return not reported and (have_values or look_alike(later, earlier))


@lru_cache(256)
def announces_change(text: str) -> bool:
    words = " " + text.lower().replace("*", " ").replace("(", " ")
    cues = _ENGLISH_CUES if text.isascii() else _ENGLISH_CUES + _OTHER_CUES
    return any(cue in words for cue in cues)
