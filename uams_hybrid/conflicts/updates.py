"""Tell whether a later statement updates an earlier one.

Searches and hooks call this. So a look at the words comes first, and the rules, which take some 10 ms to
load, are imported only for a pair that passes it.
"""

from __future__ import annotations

from functools import lru_cache

from uams_hybrid.conflicts.change_words import CHANGING, CHANGING_TO, LEAVING, NOWADAYS, WITHDRAWING
from uams_hybrid.conflicts.languages import are_in_two_languages
from uams_hybrid.conflicts.sketches import look_alike

_LONGEST = 500  # characters of a statement
_PHRASES = "rather_than anymore any_more up_to down_to pushed rewrote my_new our_new → -> 别用 不用 不要用"
_CUES = f"{CHANGING} {CHANGING_TO} {WITHDRAWING} {LEAVING} {NOWADAYS} {_PHRASES}".split()
# With the space before it and without a final e, a verb is found in most of its forms.
_ENGLISH_CUES = [f" {cue.replace('_', ' ').removesuffix('e')}" for cue in _CUES if cue.isascii()] + ["t use "]
_OTHER_CUES = [cue for cue in _CUES if not cue.isascii()]
_SIGNS_OF_A_REPORT = ("ed ", "ed.", "ed:", "ed*", "now", "no longer", "rewr", "gone", "已", "了", "现在")
_SIGNS_OF_A_VALUE = frozenset("0123456789_")


def is_update(later: str, earlier: str, *, reported: bool = False) -> bool:
    """Tell whether `later` gives a new value for what `earlier` states, or withdraws it.

    Both are a sentence or a few. With `reported`, only the report of a change that was made counts. That
    suits an agent's answers, which are full of proposals and examples.
    """
    return updating_part(later, earlier, reported=reported) is not None


def updating_part(later: str, earlier: str, *, reported: bool = False) -> str | None:
    """Return the part of `later` that is the update, since the rest may be about other things."""
    later, earlier = later[:_LONGEST], earlier[:_LONGEST]
    if later == earlier or not may_update(later, earlier, reported=reported):
        return None
    from uams_hybrid.conflicts.replacements import is_plain, replacing_part

    if (part := replacing_part(later, earlier, reported=reported)) or reported:
        return part
    if not (_may_contradict(later, earlier) and is_plain(later) and is_plain(earlier)):
        return None
    from uams_hybrid.conflicts.judge import CONTRADICTION, compare

    return later if compare(later, earlier).kind == CONTRADICTION else None


def may_update(later: str, earlier: str, *, reported: bool = False) -> bool:
    """The cheap test, which lets through all that `is_update` accepts."""
    if announces_change(later):
        return not reported or any(sign in f"{later.lower()} " for sign in _SIGNS_OF_A_REPORT)
    return not reported and ((has_value(later) and has_value(earlier)) or _may_contradict(later, earlier))


def _may_contradict(later: str, earlier: str) -> bool:
    return are_in_two_languages(later, earlier) or look_alike(later, earlier)


def has_value(text: str) -> bool:
    """Tell whether a text may hold a number or an affix such as `_test`."""
    return not _SIGNS_OF_A_VALUE.isdisjoint(text)


@lru_cache(256)
def announces_change(text: str) -> bool:
    words = " " + text.lower().replace("*", " ").replace("(", " ")
    cues = _ENGLISH_CUES if text.isascii() else _ENGLISH_CUES + _OTHER_CUES
    return any(cue in words for cue in cues)
