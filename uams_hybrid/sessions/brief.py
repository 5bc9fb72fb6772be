"""JOINED"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from uams_hybrid.agent_format import estimate_tokens, heading_line, quoted
from uams_hybrid.conflicts.finder import Conflict, find_conflicts
from uams_hybrid.entry import Entry, match_key, text_of
from uams_hybrid.index.catalog import IN_LIST, subject_key
from uams_hybrid.index.selection import Criteria, Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.sessions import worktrees
from uams_hybrid.sessions.handoffs import HEADINGS, Handoff
from uams_hybrid.sessions.pasted import typed_in
from uams_hybrid.sessions.statements import is_guessed, replaces, statements
from uams_hybrid.sessions.tasks import Task, tasks_in
from uams_hybrid.sessions.timeline import SAID
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store.places import Place
from uams_hybrid.store.worktrees import Worktree
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING, DONE

# JOINED: Fitting the sections of a brief into a budget of tokens, so that none starves the others.


_FEWEST_TOKENS = 12  # of an item's text that are worth showing


class Item(NamedTuple):
    entry_ids: tuple[str, ...]
    facts: Sequence[str]  # its id, date and author
    lines: Sequence[str]  # stored text
    most_tokens: int


class Layout(NamedTuple):
    text: str
    entry_ids: tuple[str, ...]
    omitted: dict[str, int]


def lay_out(sections: Mapping[str, Sequence[Item]], budget: int) -> Layout:
    """Take the first item of each section, then the second of each, and so on while they fit."""
    sections = {name: items for name, items in sections.items() if items}
    if not sections:
        return Layout("", (), {})
    worst_omission = _omission({name: len(items) for name, items in sections.items()})
    room = budget - estimate_tokens(f"{BLOCK_OPENING}\n{worst_omission}\n{BLOCK_CLOSING}") - 1
    shown: dict[str, list[str]] = {name: [] for name in sections}
    ids: list[str] = []
    full: set[str] = set()
    for turn in zip_longest(*sections.values()):
        for name, item in zip(sections, turn, strict=True):
            if item is None or name in full:
                continue
            heading = "" if shown[name] else f"## {name.capitalize()}\n"
            # Only a section's first item is shortened to fit; of later ones, a count says more than a scrap.
            limit = min(item.most_tokens, max(room // 2, room - 100)) if heading else item.most_tokens
            block = _block(heading, item, limit)
            if (cost := estimate_tokens(block) + 1) > room:
                full.add(name)
                continue
            shown[name].append(block)
            ids += item.entry_ids
            room -= cost
    omitted = {name: left for name, items in sections.items() if (left := len(items) - len(shown[name]))}
    blocks = [block for section in shown.values() for block in section]
    lines = [BLOCK_OPENING, *blocks, *([_omission(omitted)] if omitted else []), BLOCK_CLOSING]
    return Layout("\n".join(lines), tuple(dict.fromkeys(ids)), omitted)


def _block(heading: str, item: Item, limit: int) -> str:
    """Share `limit` among the item's lines: short ones stay whole, and the long ones are cut alike."""
    head = heading + heading_line(item.facts)
    lines = [quoted(line) for line in item.lines]
    costs = [estimate_tokens(line) + 1 for line in lines]
    left, share = limit - estimate_tokens(head), limit
    for done, cost in enumerate(sorted(costs)):
        share = left // (len(costs) - done)
        if cost > share:
            break
        left -= cost
    return "\n".join([head, *(_cut(line, max(share, _FEWEST_TOKENS)) for line in lines)])


def _cut(text: str, tokens: int) -> str:
    if estimate_tokens(text) < tokens:
        return text
    start = text[: tokens * 3]
    while estimate_tokens(start) + 3 > tokens:
        start = start[: len(start) * 19 // 20]
    # A cut just after a line break would leave a line that lacks its bar.
    return start.rstrip("\n| ") + "…"


def _omission(omitted: Mapping[str, int]) -> str:
    return f"(left out to fit the budget: {', '.join(f'{name} {count}' for name, count in omitted.items())})"


# JOINED: Lasting preferences and decisions that the user only said in a prompt, and that nobody saved.


_PROMPTS_READ = 300
_LONGEST_PROMPT = 1500  # a longer one is mostly pasted, and its "always" and "never" are someone else's
# A pick from a list that the agent offered says nothing without that list.
_PICKED = (
    r"(?i)\b(?:option|approach|plan) [a-d\d]\b|\bthe (?:(?:first|second|third|last) (?:one|option|approach)"
    r"|former|latter)\b|方案 ?[a-d\d一二三](?![a-z])|第[一二三][个种]"
)


def wishes(view: View, place: Place, saved: Collection[Entry], now: datetime) -> list[tuple[Entry, str]]:
    """Return each wish with the turn that holds it, newest first, but for those that a later one replaces."""
    rows = view.catalog.column(
        f"SELECT row FROM memories CROSS JOIN records USING (row) WHERE shelf {IN_LIST} AND {SAID} "
        "AND injectable AND instr(record, ?) AND NOT instr(record, ?) "
        "ORDER BY created DESC, position DESC LIMIT ?",
        json.dumps([place.shelf, Place.active(None).shelf]),
        f'"body":"{USER}: ',
        '"unattended":true',
        _PROMPTS_READ,
    )
    saved_text = match_key("\n".join(entry.body for entry in saved))
    found: list[tuple[Entry, str]] = []
    for turn in view.entries(rows).values():
        typed = typed_in(role_and_text(turn.body)[1]) if turn.is_current(now) else ""
        for wish in statements(typed) if len(typed) <= _LONGEST_PROMPT else ():
            if wish.memory_type == "note" or re.search(_PICKED, wish.text):
                continue
            later = [text for _, text in found] + [e.body for e in saved if e.created_at > turn.created_at]
            if not any(replaces(text, wish.text) for text in later if len(text) <= _LONGEST_PROMPT):
                found.append((turn, wish.text))
    return [(turn, text) for turn, text in found if match_key(text) not in saved_text]


# JOINED: The brief: what an agent should know before its first prompt.


_HANDOFF_TOKENS = 700
_ENTRY_TOKENS = 220
_SHORT_TOKENS = 120
# Comparing a whole large root would keep a session waiting; `uams conflicts` does that.
_NEWEST_COMPARED = 300


@dataclass(frozen=True)
class Brief(Result):
    scope: str
    resolved_project_id: str | None
    text: str = ""  # empty if nothing is known
    tokens: int = 0  # estimated, on the high side
    entry_ids: tuple[str, ...] = ()  # of what the text shows
    omitted: tuple[str, ...] = ()  # each section that lost items, with their number
    warnings: tuple[str, ...] = ()


def brief(
    view: View,
    scope: Scope,
    criteria: Criteria,
    budget: int,
    now: datetime,
    here: Worktree,
    *,
    captured: bool,
) -> Brief:
    selection = select(view.catalog, criteria, now)
    place = Place.active(scope.project_id)
    work = worktrees.standing(view, place, now, here, captured=captured)
    preferences, decisions = (
        _in_force(_saved(view, selection, "type = ?", kind)) for kind in ("preference", "decision")
    )
    withheld = set(
        view.catalog.column(
            f"SELECT entry_id FROM memories WHERE shelf {IN_LIST} AND NOT injectable",
            json.dumps(selection.shelves),
        )
    )
    tasks = [
        task for task in tasks_in(view, scope.layers, scope.project_id, now) if task.entry_id not in withheld
    ]
    pinned = _saved(
        view, selection, "row IN (SELECT row FROM records WHERE instr(record, ?))", '"pinned":true'
    )
    layout = lay_out(
        {
            "preferences": [_entry(entry) for entry in preferences.values()],
            "last handoff": [_handoff(handoff) for handoff in work.shown],
            "other unfinished work": [_other_work(handoff) for handoff in work.others],
            "open tasks": [_task(task) for task in tasks[::-1] if task.status != DONE],
            "decisions": [_entry(entry) for entry in decisions.values()],
            "said by the user": [
                _wish(*wish) for wish in wishes(view, place, (preferences | decisions).values(), now)
            ],
            "pinned": [
                _entry(e) for row, e in pinned.items() if e.pinned and row not in preferences | decisions
            ],
            "open conflicts": [
                _conflict(view, c) for c in _conflicts(view, selection, [*preferences, *decisions])
            ],
        },
        budget,
    )
    return Brief(
        scope.name,
        scope.project_id,
        layout.text,
        estimate_tokens(layout.text),
        layout.entry_ids,
        tuple(f"{name}: {count}" for name, count in layout.omitted.items()),
        (*scope.warnings, *view.warnings),
    )


def _saved(view: View, selection: Selection, condition: str, value: str) -> dict[int, Entry]:
    """Return the current memories that meet `condition`: pinned ones first, then confirmed, then newest."""
    rows = view.catalog.column(
        f"SELECT row FROM memories WHERE shelf {IN_LIST} AND {condition} ORDER BY confidence, created DESC",
        json.dumps(selection.shelves),
        value,
    )
    entries = view.entries([row for row in rows if selection.allows(row)])
    return dict(sorted(entries.items(), key=lambda pair: not pair[1].pinned))


def _in_force(entries: dict[int, Entry]) -> dict[int, Entry]:
    """Leave out the global memories on whose subject the project has its own, if neither is a guess."""
    topics = {
        row: (subject_key(e.subject), e.user_id)
        for row, e in entries.items()
        if e.subject and not is_guessed(e)
    }
    own = {topic for row, topic in topics.items() if entries[row].project_id}
    return {row: entry for row, entry in entries.items() if entry.project_id or topics.get(row) not in own}


def _conflicts(view: View, selection: Selection, shown: list[int]) -> list[Conflict]:
    newest = view.catalog.column(
        f"SELECT row FROM memories WHERE shelf {IN_LIST} AND position IS NULL ORDER BY created DESC LIMIT ?",
        json.dumps(selection.shelves),
        _NEWEST_COMPARED,
    )
    compared = selection._replace(only=frozenset(newest + shown[:_NEWEST_COMPARED]))
    return [found for found in find_conflicts(view, compared) if found.kind in ("contradiction", "fork")]


def _facts(entry_id: str, time: datetime, author: str | None, *others: str | None) -> list[str]:
    return [
        entry_id[:13],
        f"{local(time):%Y-%m-%d}",
        f"by {author or 'unknown'}",
        *filter(None, others),
    ]


def _entry(entry: Entry) -> Item:
    remarks = (
        "this project" if entry.project_id else None,
        "tentative" if entry.confidence == "tentative" else None,
        entry.user_id and f"about {entry.user_id}",
    )
    facts = _facts(entry.entry_id, entry.created_at, entry.ai_identity, *remarks)
    return Item((entry.entry_id,), facts, [text_of(entry).strip()], _ENTRY_TOKENS)


def _wish(turn: Entry, text: str) -> Item:
    facts = _facts(turn.entry_id, turn.created_at, "user", f"to {turn.ai_identity}", "tentative")
    return Item((turn.entry_id,), facts, [text], _SHORT_TOKENS)


def _handoff_facts(handoff: Handoff) -> list[str]:
    origin = "pieced together from a captured session" if handoff.built else None
    where = (
        handoff.branch and f"on {handoff.branch}",
        handoff.worktree and f"in worktree {handoff.worktree}",
    )
    facts = _facts(handoff.entry_id, handoff.created_at, handoff.ai_identity, *where, origin)
    facts[1] += f" {local(handoff.created_at):%H:%M}"
    return facts


def _other_work(handoff: Handoff) -> Item:
    line = next(filter(None, (handoff.goal, *handoff.next_steps, *handoff.done, *handoff.dead_ends)), "")
    return Item((handoff.entry_id,), _handoff_facts(handoff), [line], _SHORT_TOKENS)


def _handoff(handoff: Handoff) -> Item:
    parts = ((heading, getattr(handoff, part)) for part, heading in HEADINGS.items())
    lines = [
        f"{heading}: {said if isinstance(said, str) else _listed(said)}" for heading, said in parts if said
    ]
    return Item((handoff.entry_id,), _handoff_facts(handoff), lines, _HANDOFF_TOKENS)


def _listed(items: tuple[str, ...]) -> str:
    ends = (" " if item.endswith(tuple(".!?。！？")) else "; " for item in items[:-1])
    return "".join(item + end for item, end in zip(items, [*ends, ""], strict=True))


def _task(task: Task) -> Item:
    state = f"{task.status} by {task.owner}" if task.owner else task.status
    text = ": ".join(filter(None, (task.title, task.note, task.body)))
    facts = _facts(task.entry_id, task.created_at, task.ai_identity, task.task_type, state)
    return Item((task.entry_id,), facts, [text], _SHORT_TOKENS)


def _conflict(view: View, conflict: Conflict) -> Item:
    sides = view.entries(
        [row for side in conflict.entry_ids for row in view.catalog.rows_with_id(side)]
    ).values()
    lines = [f"{', '.join(_facts(e.entry_id, e.created_at, e.ai_identity))}: {e.body.strip()}" for e in sides]
    return Item((), [conflict.kind], lines, _ENTRY_TOKENS)
