"""`decay`: plan each memory's tier and the lines that each digest must gain or lose, then write the digests.

A digest is written whole or not at all. A configured model may reword the summaries.
"""

from __future__ import annotations

import heapq
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.changes.editor import Editor, editor_for, read_digest, save_digests
from uams_hybrid.chat import llm
from uams_hybrid.chat.llm import Endpoint, UnusableReplyError, grounding_fault, keeps_specifics
from uams_hybrid.config import DecaySettings
from uams_hybrid.context import Context
from uams_hybrid.decay.pieces import GAP
from uams_hybrid.decay.summarizer import SHORT_NOTE, gist, keywords, shorten, summarize
from uams_hybrid.entry import Entry, body_key, match_key, text_of
from uams_hybrid.errors import ModelError
from uams_hybrid.grants import ADMIN
from uams_hybrid.index.audience import private_to
from uams_hybrid.index.index import Index
from uams_hybrid.index.queries import decay as queries
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, Result
from uams_hybrid.search.signals import retention
from uams_hybrid.store import digests, usage
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import DIGESTS, Place, place_of
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.vocabulary import COLD, HOT, TIERS, WARM

_SHARES = {WARM: 0.5, COLD: 0.25}  # of their texts that summaries keep
# The lock is released between batches, so that other agents can write during a long run.
_BATCH = 50

_REWORDED = "≈ "  # tells a reader that the line is no quote

_LONGEST_TEXT = 4000  # characters
_JSON_TOKENS = 20
_TIMEOUTS_PER_RUN = 10
_TASK = (
    "Shorten the text to one sentence in its own language and words, within max_characters. "
    'Keep its numbers, names and negations: {"summary": "..."}.'
)

# The number of notes in a topic that is named by a shared word.
SMALLEST_TOPIC = 5
LARGEST_TOPIC = 40
# The length of a topic's name, if it is such a word, and if it is a subject or a tag.
_LONGEST_WORD = 30
_LONGEST_LABEL = 60


class DigestChange(Result):
    digest_id: str
    tier: str
    period: str
    topic: str
    added: int
    removed: int
    path: str


class DecayResult(Result):
    outcome: str  # "preview" or "applied"
    run_id: str | None = None  # for `restore`; None unless the run cooled something
    hot: int = 0  # the tiers after the run
    warm: int = 0
    cold: int = 0
    cooled: int = 0
    rewarmed: int = 0
    digests: tuple[DigestChange, ...] = ()
    warnings: tuple[str, ...] = ()


def decay(context: Context, *, apply: bool) -> DecayResult:
    context.require(ADMIN, everywhere=True)
    if not context.exists:
        return DecayResult("applied" if apply else "preview")
    if apply:
        return _apply(editor_for(context), context.progress)
    return _result(context.root, _plan(context.root, context.index, context.clock()), None)


def _apply(editor: Editor, progress: Progress) -> DecayResult:
    run = f"run-{editor.now:%Y%m%d}-{os.urandom(3).hex()}"
    with editor.attempt("decay"):
        editor.root.require_authoritative()
        model = llm.configured(editor.root, llm.DECAY)
        rewording = _Rewording(model) if model else None
        plan = _plan(editor.root, editor.index, editor.now)
        for changes in _batches(editor, plan, progress):
            batch = [(change, _summaries(change.tier, added, rewording)) for change, added in changes]
            with editor.root.changing():
                texts = editor.read(_rewritten, editor.root, batch, run)
                save_digests(editor, texts)
                ids = (change.digest_id for change, _ in changes)
                editor.log(*(editor.event("decay", "accepted", entry_id=one, reason=run) for one in ids))
    warnings = (*editor.warnings, *(rewording.warnings if rewording else ()))
    return _result(editor.root, plan, run, warnings)


def _batches(editor: Editor, plan: _Plan, progress: Progress) -> Iterator[list[tuple[_Change, list[Entry]]]]:
    """Yield the changes with the memories they add. A rebuild renumbers those, and needs a new plan."""

    def load(view: View) -> list[tuple[_Change, list[Entry]]]:
        changes = plan.changes[done : done + _BATCH] if view.catalog.path == plan.build else []
        return [(change, list(_entries_at(view, change.added).values())) for change in changes]

    done = 0
    while done < len(plan.changes):
        progress("Summarizing", done, len(plan.changes))
        if batch := editor.read(load):
            yield batch
            done += len(batch)
        else:
            plan, done = _plan(editor.root, editor.index, editor.now), 0


def _plan(root: Root, index: Index, now: datetime) -> _Plan:
    return index.read(lambda view: _make_plan(view, root.decay, now), scan_files=True, patient=True)


def _summaries(tier: str, added: list[Entry], rewording: _Rewording | None) -> list[tuple[Entry, str]]:
    if not added:
        return []
    # Much of a conversation may go unquoted, but someone chose to save each note.
    if added[0].session:
        kept = summarize([text_of(entry) for entry in added], _SHARES[tier])
    elif tier == WARM:
        kept = [shorten(entry.body) for entry in added]
    else:
        kept = [gist(text_of(entry), _SHARES[COLD]) for entry in added]
    lines = zip(added, kept, strict=True)
    return [(entry, rewording.line(text_of(entry), line) if rewording else line) for entry, line in lines]


def _rewritten(
    view: View, root: Root, batch: list[tuple[_Change, list[tuple[Entry, str]]]], run: str
) -> dict[str, str | None]:
    """Return the new text of each digest by its path, or None for one that has no line left."""
    texts = {}
    for change, summaries in batch:
        text = read_digest(root, change.path)
        before = digests.parse(text) if text else None
        present = {(line.entry_id, line.key) for line in before.lines} - change.dropped if before else set()
        # The plan was made without the lock: a memory may since have been erased, or cooled.
        lines = [
            digests.render_line(line, entry.created_at, entry.path, change.path)
            for entry, kept in summaries
            if queries.has_body(view.catalog, entry.entry_id, body_key(entry.body))
            and (line := digests.new_line(entry.entry_id, entry.body, run, kept))[:2] not in present
        ]
        head = digests.render_head(change.digest_id, change.tier, change.period, change.topic)
        texts[change.path] = digests.changed(text if text and before else head, _among(change.dropped), lines)
    return texts


def _among(dropped: set[tuple[str, str]]) -> Callable[[digests.Line], bool]:
    return lambda line: (line.entry_id, line.key) in dropped


def _result(root: Root, plan: _Plan, run: str | None, warnings: tuple[str, ...] = ()) -> DecayResult:
    cooled = sum(len(change.added) for change in plan.changes)
    changes = tuple(
        DigestChange(
            c.digest_id, c.tier, c.period, c.topic, len(c.added), len(c.dropped), str(root.path / c.path)
        )
        for c in plan.changes
    )
    return DecayResult(
        "applied" if run else "preview",
        run if cooled else None,
        plan.tiers[HOT],
        plan.tiers[WARM],
        plan.tiers[COLD],
        cooled,
        plan.rewarmed,
        changes,
        warnings,
    )


class _Rewording:
    """Asks a model for a sentence in place of each extract, during one run.

    Each request holds one memory, so a line can still be erased with its memory.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._deadline = time.monotonic() + _TIMEOUTS_PER_RUN * endpoint.timeout
        self._stopped_by: str | None = None
        self._wanted = self._reworded = 0

    def line(self, text: str, extract: str) -> str:
        """Return the model's sentence if it passes the checks, or else `extract`."""
        is_short = len(text.encode(errors="replace")) <= SHORT_NOTE
        if GAP not in extract or is_short or len(text) > _LONGEST_TEXT:
            return extract
        self._wanted += 1
        if self._stopped_by is None and time.monotonic() > self._deadline:
            self._stopped_by = f"the run has used its {_TIMEOUTS_PER_RUN} times timeout_seconds"
        summary = None if self._stopped_by else self._summary(text, extract)
        self._reworded += summary is not None
        return _REWORDED + summary if summary else extract

    @property
    def warnings(self) -> list[str]:
        if self._reworded == self._wanted:
            return []
        cause = self._stopped_by or "the model's sentences did not pass the checks"
        failed = self._wanted - self._reworded
        return [f"{failed} of {self._wanted} summaries are extracts after all: " + cause]

    def _summary(self, text: str, extract: str) -> str | None:
        data = {"text": text, "max_characters": len(extract)}
        room = estimate_tokens(extract) + _JSON_TOKENS
        try:
            written = self._endpoint.ask(_TASK, data, {"summary": {"type": "string"}}, room).get("summary")
        except UnusableReplyError:
            return None
        except ModelError as error:
            self._stopped_by = error.message
            return None
        summary = " ".join(clean_text(written).split()) if isinstance(written, str) else ""
        is_sound = len(summary) <= len(extract) and keeps_specifics(summary, extract)
        return summary if is_sound and "<!--" not in summary and not grounding_fault(summary, text) else None


@dataclass
class _Change:
    """What a run does to one digest."""

    digest_id: str
    path: str
    tier: str
    period: str
    topic: str
    added: list[int] = field(default_factory=list)  # rows
    dropped: set[tuple[str, str]] = field(default_factory=set)  # id and key of a line


class _Plan(NamedTuple):
    build: Path  # of the catalog whose rows it names
    tiers: Counter[str]
    rewarmed: int
    changes: list[_Change]


class _Group(NamedTuple):
    """What digests that differ only in topic have in common."""

    place: Place
    tier: str
    period: str
    # A digest's topic and lines depend on all of its memories, so private records share none with others.
    private_to: str | None


def _make_plan(view: View, settings: DecaySettings, now: datetime) -> _Plan:
    """Only one file's memories are loaded at a time, and then one month's notes."""
    catalog, uses = view.catalog, usage.read(view.root)
    by_path = {found[1]: _Change(*found) for found in queries.digests(catalog)}
    for path, entry_id, key in queries.unfitting_lines(catalog):
        by_path[path].dropped.add((entry_id, key))

    tiers: Counter[str] = Counter()
    rewarmed = set()
    # What has cooled and has no line for its tier yet: notes by month, and turns by their day and session.
    waiting: dict[_Group, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for rows in queries.rows_in_use(catalog):
        entries = {row: one for row, one in _entries_at(view, rows).items() if _may_cool(one, now)}
        tier, recorded = _tier(entries.values(), uses, settings, now), set()
        tiers[tier] += len(entries)
        ids = [entry.entry_id for entry in entries.values()]
        for path, line_tier, entry_id, key, fits in queries.lines_on(catalog, ids) if by_path else ():
            # A warm line stays when its memory goes cold, so that undoing that run makes it warm again.
            if TIERS.index(line_tier) > TIERS.index(tier):
                by_path[path].dropped.add((entry_id, key))
                rewarmed.add(entry_id)
            elif fits and line_tier == tier:
                recorded.add(entry_id)
        day = next((entry.created_at.isoformat()[:10] for entry in entries.values() if entry.session), "")
        for row, entry in entries.items() if tier != HOT else ():
            if entry.entry_id not in recorded:
                period = day if entry.session else entry.created_at.isoformat()[:7]
                group = _Group(Place(entry.layer, entry.project_id), tier, period, private_to(entry))
                waiting[group][entry.session or ""].append(row)

    existing: dict[_Group, dict[str, _Change]] = defaultdict(dict)
    owners = queries.digest_owners(catalog)
    for change in by_path.values():
        group = _Group(place_of(change.path), change.tier, change.period, owners.get(change.digest_id))
        existing[group][change.topic] = change
    for group, by_session in waiting.items():
        topics = _by_topic(view, by_session.pop("", []), group.tier, list(existing[group]))
        for topic, members in (topics | by_session).items():
            change = existing[group].get(topic) or _new_digest(group, topic)
            by_path.setdefault(change.path, change).added += members
    changes = [change for change in by_path.values() if change.added or change.dropped]
    return _Plan(catalog.path, tiers, len(rewarmed), changes)


def _entries_at(view: View, rows: Sequence[int]) -> dict[int, Entry]:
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
    for row, entry in _entries_at(view, notes).items():
        if label := entry.subject.partition("/")[0] if entry.subject else next(iter(entry.tags), ""):
            groups[match_key(label)[:_LONGEST_LABEL].strip()].append(row)
        else:
            unlabelled.append(row)
            texts.append(text_of(entry))
    for topic, members in group_by_topic(texts, known).items() if texts else ():
        groups[topic] += [unlabelled[member] for member in members]
    return {topic: group for topic, group in groups.items() if group}


def _new_digest(group: _Group, topic: str) -> _Change:
    owner = [] if group.private_to is None else [f"private to {group.private_to}"]
    digest_id = derived_id("digest", group.place.partition_key, group.tier, group.period, topic, *owner)
    # The name leaves out the topic, which a hard delete may have to erase.
    path = f"{group.place.folder(DIGESTS)}/{group.period}-{group.tier}--{digest_id[:13]}.md"
    return _Change(digest_id, path, group.tier, group.period, topic)
