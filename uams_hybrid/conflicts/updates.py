"""Tell whether a later statement updates an earlier one.

Searches and hooks call this. So a look at the words comes first, and the rules, which take some 10 ms to
load, are imported only for a pair that passes it.
"""

from __future__ import annotations

from uams_hybrid.conflicts.suspects import (
    may_contradict,
    may_update,
)

_LONGEST = 500  # characters of a statement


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
    if not (may_contradict(later, earlier) and is_plain(later) and is_plain(earlier)):
        return None
    from uams_hybrid.conflicts.judge import CONTRADICTION, compare

    return later if compare(later, earlier).kind == CONTRADICTION else None
