"""How much of a memory's weight is left after disuse. It decides tiers, and in a search only near-ties."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING

from uams_hybrid.entry import Entry
from uams_hybrid.index.view import View
from uams_hybrid.store import usage
from uams_hybrid.store.usage import Use

if TYPE_CHECKING:
    from uams_hybrid.rank.ranker import Ranked

NEAR_TIE = 0.01  # the share of its score that full retention adds to a hit

_DAY = 86_400


def retention(entry: Entry, use: Use, now: datetime, half_lives: Mapping[str, float]) -> float:
    """Return the share of an entry's weight left at `now`, from 1 when fresh down towards 0."""
    if entry.pinned or entry.memory_type == "preference":
        return 1.0
    if entry.memory_type == "decision" and not entry.superseded_by:
        return 1.0
    kind = "conversation" if entry.session else entry.memory_type
    # Each doubling of its use adds another half-life.
    half_life = half_lives.get(kind, half_lives["note"]) * (1 + math.log2(1 + use.weight))
    # Whole days, so that scores hold still; and a clock that was set back earns no bonus.
    idle_days = max(now.timestamp() - max(entry.updated_at.timestamp(), use.last), 0) // _DAY
    return float(0.5 ** (idle_days / half_life))


def break_near_ties(
    view: View, ranked: list[Ranked], now: datetime, half_lives: Mapping[str, float]
) -> list[Ranked]:
    if not any(better.score - worse.score <= NEAR_TIE * worse.score for better, worse in pairwise(ranked)):
        return ranked
    entries = {
        row: Entry(**stored.fields) for row, stored in view.catalog.load([r.row for r in ranked]).items()
    }
    uses = usage.read(view.root, [entry.entry_id for entry in entries.values()])
    raised = []
    for item in ranked:
        entry = entries.get(item.row)
        kept = retention(entry, uses[entry.entry_id], now, half_lives) if entry else 0.0
        # Rounded as the ranker rounds its noise, so that its order of equals stands.
        if gain := round(NEAR_TIE * kept * max(item.score, 0.0), 4):
            item = item._replace(score=item.score + gain, signals=item.signals | {"retention": gain})
        raised.append(item)
    return sorted(raised, key=lambda item: -round(item.score, 4))
