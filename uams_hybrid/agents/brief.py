"""The brief: what an agent should know before its first prompt."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime

from uams_hybrid.agent_format import estimate_tokens
from uams_hybrid.agents import sessions
from uams_hybrid.agents.handoffs import HEADINGS, Handoff
from uams_hybrid.agents.layout import Item, lay_out
from uams_hybrid.agents.tasks import Task, tasks_in
from uams_hybrid.agents.wishes import wishes
from uams_hybrid.answers.subjects import is_guessed
from uams_hybrid.conflicts.finder import Conflict, find_conflicts
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.scopes import Scope
from uams_hybrid.index.selection import Criteria, Selection, select
from uams_hybrid.index.subjects import subject_key
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.store.places import Place
from uams_hybrid.store.worktrees import Worktree
from uams_hybrid.times import local
from uams_hybrid.vocabulary import DONE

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
    work = sessions.standing(view, place, now, here, captured=captured)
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
