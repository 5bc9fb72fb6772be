"""Keeping what was merely said in a session from crowding out what someone chose to save."""

from collections.abc import Mapping, Sequence

CHATTER_WEIGHT = 0.7
SAVED_BETWEEN = 3  # saved memories between one turn of chatter and the next

_JUST_BELOW = 0.98  # more than retention can make up


def losses(said: Mapping[int, float], saved: Sequence[float], *, may_lead: bool) -> dict[int, float]:
    """Return what each turn loses of its score. Both `said` and the scores in `saved` are in falling order.

    The best turn comes after the best saved memory, unless it `may_lead`.
    """
    lost = {}
    for place, (row, score) in enumerate(said.items()):
        lowered = min(score, CHATTER_WEIGHT * score)
        if saved and (place or not may_lead):
            lowered = min(lowered, _JUST_BELOW * saved[min(place * SAVED_BETWEEN, len(saved) - 1)])
        # Turns that meet the same ceiling keep their order.
        lost[row] = lowered - abs(lowered) * place / 1000 - score
    return lost
