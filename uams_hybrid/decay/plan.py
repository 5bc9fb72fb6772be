"""Decide each memory's tier, and which lines each digest must gain or lose for that."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from uams_hybrid.config import DecaySettings
from uams_hybrid.decay.keywords import keywords
from uams_hybrid.entry import Entry, match_key, text_of
from uams_hybrid.index.audience import private_to
from uams_hybrid.index.queries import decay as queries
from uams_hybrid.index.view import View
from uams_hybrid.search.signals import retention
from uams_hybrid.store import usage
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import DIGESTS, Place, place_of
from uams_hybrid.vocabulary import COLD, HOT, TIERS, WARM

# The number of notes in a topic that is named by a shared word.
SMALLEST_TOPIC = 5
LARGEST_TOPIC = 40
# The length of a topic's name, if it is such a word, and if it is a subject or a tag.
_LONGEST_WORD = 30
_LONGEST_LABEL = 60


@dataclass
class Change:
    """What a run does to one digest."""

    digest_id: str
    path: str
    tier: str
    period: str
    topic: str
    added: list[Entry] = field(default_factory=list)  # their paths are relative to the root
    dropped: set[tuple[str, str]] = field(default_factory=set)  # id and key of a line


class Plan(NamedTuple):
    tiers: dict[str, str]  # by entry id
    rewarmed: int
    changes: list[Change]


class _Group(NamedTuple):
    """What digests that differ only in topic have in common."""

    place: Place
    tier: str
    period: str
    # A digest's topic and lines depend on all of its memories, so private records share none with others.
    private_to: str | None


def make_plan(view: View, settings: DecaySettings, now: datetime) -> Plan:
    entries = _current_entries(view, now)
    tiers = _tiers(entries, usage.read(view.root), settings, now)
    keys = queries.line_keys(view.catalog)

    digests: dict[str, Change] = {}
    recorded, rewarmed = set(), set()
    for path, digest_id, tier, period, topic, entry_id, key in queries.digest_lines(view.catalog):
        change = digests.setdefault(path, Change(digest_id, path, tier, period, topic))
        # A warm line stays when its memory goes cold, so that undoing that run makes it warm again.
        is_too_cold = TIERS.index(tier) > TIERS.index(tiers.get(entry_id, COLD))
        if is_too_cold or (entry_id, key) not in keys:
            change.dropped.add((entry_id, key))
            rewarmed |= {entry_id} if is_too_cold else set()
        else:
            recorded.add((entry_id, tier))

    existing: dict[_Group, dict[str, Change]] = defaultdict(dict)
    owners = queries.digest_owners(view.catalog)
    for change in digests.values():
        group = _Group(place_of(change.path), change.tier, change.period, owners.get(change.digest_id))
        existing[group][change.topic] = change
    for group, waiting in _without_lines(entries, tiers, recorded).items():
        for topic, members in _by_topic(waiting, group.tier, list(existing[group])).items():
            change = existing[group].get(topic) or _new_digest(group, topic)
            digests.setdefault(change.path, change).added += members
    changes = [change for change in digests.values() if change.added or change.dropped]
    return Plan(tiers, len(rewarmed), changes)


def group_by_topic(texts: Sequence[str], known: Sequence[str]) -> dict[str, list[int]]:
    """Group texts by a noun that they share. Return their positions by topic, under "" those that fit none.

    A `known` topic has a digest already, so it comes first and takes even a single text.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for at, text in enumerate(texts):
        for word in keywords(text):
            holders[word.key].add(at)
            if word.is_noun and len(word.written) <= _LONGEST_WORD:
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
    smallest = min(max(len(texts) // 15, SMALLEST_TOPIC), 2 * SMALLEST_TOPIC)

    def merit(key: str) -> float:
        """Prefer a large group, and a word that few texts of other groups hold."""
        size = len(holders[key] & left)
        return size * size / len(holders[key]) if smallest <= size <= LARGEST_TOPIC else 0.0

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


def _current_entries(view: View, now: datetime) -> list[Entry]:
    """Return what `read` would show, notes by time and turns in the order spoken."""
    rows = queries.rows_in_use(view.catalog)
    stored = view.catalog.load(rows)
    entries = (Entry(**stored[row].fields, path=stored[row].path) for row in rows)
    return [entry for entry in entries if entry.is_current(now) and entry.entry_id.isprintable()]


def _tiers(
    entries: list[Entry], uses: dict[str, usage.Use], settings: DecaySettings, now: datetime
) -> dict[str, str]:
    # By file, so that a conversation cools as a whole: it is as warm as its warmest turn.
    warmest: dict[str, float] = defaultdict(float)
    for entry in entries:
        kept = retention(entry, uses[entry.entry_id], now, settings.half_lives)
        warmest[entry.path] = max(warmest[entry.path], kept)

    def tier(kept: float) -> str:
        return COLD if kept < settings.cold_below else WARM if kept < settings.warm_below else HOT

    return {entry.entry_id: tier(warmest[entry.path]) for entry in entries}


def _without_lines(
    entries: list[Entry], tiers: dict[str, str], recorded: set[tuple[str, str]]
) -> dict[_Group, list[Entry]]:
    """Group the cooled memories that have no line for their tier yet: notes by month, turns by their day."""
    groups: dict[_Group, list[Entry]] = defaultdict(list)
    first_days = {
        entry.path: entry.created_at.isoformat()[:10] for entry in reversed(entries) if entry.session
    }
    for entry in entries:
        tier = tiers[entry.entry_id]
        if tier != HOT and (entry.entry_id, tier) not in recorded:
            period = first_days[entry.path] if entry.session else entry.created_at.isoformat()[:7]
            groups[_Group(Place(entry.layer, entry.project_id), tier, period, private_to(entry))].append(
                entry
            )
    return groups


def _by_topic(entries: list[Entry], tier: str, known: list[str]) -> dict[str, list[Entry]]:
    """Group turns by session, and cold notes by subject, by tag or by the words that they share."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    unlabelled = []
    for entry in entries:
        label = entry.subject.partition("/")[0] if entry.subject else next(iter(entry.tags), "")
        if entry.session:
            groups[entry.session].append(entry)
        elif tier == WARM:
            groups[""].append(entry)  # each is shown by itself, so topics would only make more files
        elif label:
            groups[match_key(label)[:_LONGEST_LABEL].strip()].append(entry)
        else:
            unlabelled.append(entry)
    if unlabelled:
        for topic, members in group_by_topic([text_of(entry) for entry in unlabelled], known).items():
            groups[topic] += [unlabelled[member] for member in members]
    return {topic: group for topic, group in groups.items() if group}


def _new_digest(group: _Group, topic: str) -> Change:
    owner = [] if group.private_to is None else [f"private to {group.private_to}"]
    digest_id = derived_id("digest", group.place.partition_key, group.tier, group.period, topic, *owner)
    # The name leaves out the topic, which a hard delete may have to erase.
    path = f"{group.place.folder(DIGESTS)}/{group.period}-{group.tier}--{digest_id[:13]}.md"
    return Change(digest_id, path, group.tier, group.period, topic)
