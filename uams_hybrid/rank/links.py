"""A signal from `[[links]]`: what a good match points to is likely to matter too."""

from __future__ import annotations

import heapq

from uams_hybrid.index import traits
from uams_hybrid.index.searcher import Match
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View

LINK_WEIGHT = 0.4

_SEEDS = 3
_MAX_TARGETS = 20


def follow_links(
    view: View, strengths: dict[int, float], matches: dict[int, Match], selection: Selection
) -> tuple[dict[int, float], dict[int, Match]]:
    """Return what the memories linked from the best ones gain, and those memories."""
    best = heapq.nlargest(_SEEDS, strengths, key=strengths.__getitem__)
    seeds = [row for row in best if matches[row].traits & traits.HAS_LINKS]
    gains: dict[int, float] = {}
    linked: dict[int, Match] = {}
    for seed, stored in view.catalog.load(seeds).items() if seeds else ():
        start, end = matches[seed].span
        names = traits.link_targets(stored.fields["body"][start:end])
        for row, match in view.keywords.named(names, selection, _MAX_TARGETS).items():
            # A link lifts its target part of the way up to the memory that links to it, never past it.
            gain = LINK_WEIGHT * (strengths[seed] - strengths.get(row, 0.0))
            if gain > gains.get(row, 0.0):
                gains[row], linked[row] = gain, match
    return gains, linked
