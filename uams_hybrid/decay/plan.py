"""Decide each memory's tier, and which lines each digest must gain or lose for that."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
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
    added: list[int] = field(default_factory=list)  # rows
    dropped: set[tuple[str, str]] = field(default_factory=set)  # id and key of a line


class Plan(NamedTuple):
    build: Path  # of the catalog whose rows it names
    tiers: Counter[str]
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
    """Only one file's memories are loaded at a time, and then one month's notes."""
    catalog, uses = view.catalog, usage.read(view.root)
    digests = {found[1]: Change(*found) for found in queries.digests(catalog)}
    for path, entry_id, key in queries.unfitting_lines(catalog):
        digests[path].dropped.add((entry_id, key))

    tiers: Counter[str] = Counter()
    rewarmed = set()
    # What has cooled and has no line for its tier yet: notes by month, and turns by their day and session.
    waiting: dict[_Group, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for rows in queries.rows_in_use(catalog):
        entries = {row: one for row, one in entries_at(view, rows).items() if _may_cool(one, now)}
        tier, recorded = _tier(entries.values(), uses, settings, now), set()
        tiers[tier] += len(entries)
        ids = [entry.entry_id for entry in entries.values()]
        for path, line_tier, entry_id, key, fits in queries.lines_on(catalog, ids) if digests else ():
            # A warm line stays when its memory goes cold, so that undoing that run makes it warm again.
            if TIERS.index(line_tier) > TIERS.index(tier):
                digests[path].dropped.add((entry_id, key))
                rewarmed.add(entry_id)
            elif fits and line_tier == tier:
                recorded.add(entry_id)
        day = next((entry.created_at.isoformat()[:10] for entry in entries.values() if entry.session), "")
        for row, entry in entries.items() if tier != HOT else ():
            if entry.entry_id not in recorded:
                period = day if entry.session else entry.created_at.isoformat()[:7]
                group = _Group(Place(entry.layer, entry.project_id), tier, period, private_to(entry))
                waiting[group][entry.session or ""].append(row)

    existing: dict[_Group, dict[str, Change]] = defaultdict(dict)
    owners = queries.digest_owners(catalog)
    for change in digests.values():
        group = _Group(place_of(change.path), change.tier, change.period, owners.get(change.digest_id))
        existing[group][change.topic] = change
    for group, by_session in waiting.items():
        topics = _by_topic(view, by_session.pop("", []), group.tier, list(existing[group]))
        for topic, members in (topics | by_session).items():
            change = existing[group].get(topic) or _new_digest(group, topic)
            digests.setdefault(change.path, change).added += members
    changes = [change for change in digests.values() if change.added or change.dropped]
    return Plan(catalog.path, tiers, len(rewarmed), changes)


def entries_at(view: View, rows: Sequence[int]) -> dict[int, Entry]:
    """Return those of these memories that are still there, in order, with paths relative to the root."""
    stored = view.catalog.load(rows)
    return {row: Entry(**stored[row].fields, path=stored[row].path) for row in rows if row in stored}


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


def _may_cool(entry: Entry, now: datetime) -> bool:
    return entry.is_current(now) and entry.entry_id.isprintable()


def _tier(
    entries: Iterable[Entry], uses: dict[str, usage.Use], settings: DecaySettings, now: datetime
) -> str:
    """Return the tier of a file. A conversation cools as a whole: it is as warm as its warmest turn."""
    each = (retention(one, uses.get(one.entry_id, usage.Use()), now, settings.half_lives) for one in entries)
    kept = max(each, default=0.0)
    return COLD if kept < settings.cold_below else WARM if kept < settings.warm_below else HOT


def _by_topic(view: View, notes: list[int], tier: str, known: list[str]) -> dict[str, list[int]]:
    """Group cold notes by subject, by tag or by the words that they share."""
    if tier == WARM:
        return {"": notes} if notes else {}  # each is shown by itself, so topics would only make more files
    groups: dict[str, list[int]] = defaultdict(list)
    unlabelled, texts = [], []
    for row, entry in entries_at(view, notes).items():
        if label := entry.subject.partition("/")[0] if entry.subject else next(iter(entry.tags), ""):
            groups[match_key(label)[:_LONGEST_LABEL].strip()].append(row)
        else:
            unlabelled.append(row)
            texts.append(text_of(entry))
    for topic, members in group_by_topic(texts, known).items() if texts else ():
        groups[topic] += [unlabelled[member] for member in members]
    return {topic: group for topic, group in groups.items() if group}


def _new_digest(group: _Group, topic: str) -> Change:
    owner = [] if group.private_to is None else [f"private to {group.private_to}"]
    digest_id = derived_id("digest", group.place.partition_key, group.tier, group.period, topic, *owner)
    # The name leaves out the topic, which a hard delete may have to erase.
    path = f"{group.place.folder(DIGESTS)}/{group.period}-{group.tier}--{digest_id[:13]}.md"
    return Change(digest_id, path, group.tier, group.period, topic)
