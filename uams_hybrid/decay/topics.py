"""Part notes that have no subject into groups, each named by a word that its notes hold."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from uams_hybrid.decay.keywords import keywords

SMALLEST = 5
LARGEST = 40
_LONGEST_NAME = 30


def group_by_topic(texts: Sequence[str], known: Sequence[str]) -> dict[str, list[int]]:
    """Return the positions of the texts of each topic, and under "" those that fit none.

    A `known` topic has a digest already, so it comes first and takes even a single text.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for at, text in enumerate(texts):
        for word in keywords(text):
            holders[word.key].add(at)
            if word.is_noun and len(word.written) <= _LONGEST_NAME:
                spellings[word.key][word.written] += 1

    left = set(range(len(texts)))
    groups: dict[str, list[int]] = {}

    def take(name: str, members: set[int]) -> None:
        if members:
            groups[name] = sorted([*groups.get(name, ()), *members])
            left.difference_update(members)

    for name in sorted(set(known)):
        if keys := [word.key for word in keywords(name)]:
            take(name, left.intersection(*(holders[key] for key in keys)))

    # A summary of a few notes can leave little out, so a busy month gets larger groups.
    smallest = min(max(len(texts) // 15, SMALLEST), 2 * SMALLEST)

    def merit(key: str) -> float:
        """Prefer a large group, and a word that few texts of other groups hold."""
        size = len(holders[key] & left)
        return size * size / len(holders[key]) if smallest <= size <= LARGEST else 0.0

    queue = sorted((-merit(key), key) for key in spellings if len(holders[key]) >= smallest)
    while queue:
        _, key = heapq.heappop(queue)
        now = merit(key)
        if queue and (-now, key) > queue[0]:
            heapq.heappush(queue, (-now, key))
        elif now:
            take(spellings[key].most_common(1)[0][0], holders[key] & left)
    take("", set(left))
    return groups
