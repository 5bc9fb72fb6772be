"""The sections of a brief that say where the work stands: handoffs and open tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime

from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.sessions import rows_with_feedback, uninjectable_ids
from uams_hybrid.index.selection import Scope, Selection
from uams_hybrid.index.view import View
from uams_hybrid.sessions.brief_items import SHORT_TOKENS, Item, Sections, facts_of, without
from uams_hybrid.sessions.current_work import current_work
from uams_hybrid.sessions.handoffs import HEADINGS, Handoff, sections_of
from uams_hybrid.sessions.tasks import Task, tasks_in
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.vocabulary import CLAIMED, DONE

_HANDOFF_TOKENS = 700


def sections(
    view: View,
    scope: Scope,
    selection: Selection,
    now: datetime,
    here: Worktree,
    *,
    captured: bool,
    person: str | None,
) -> tuple[Sections, float]:
    """Return the sections, and until when they hold: a lease runs out with no file changing."""
    work = current_work(view, Place.active(scope.project_id), now, here, captured=captured, person=person)
    marked = view.catalog.entries(rows_with_feedback(view.catalog))
    withheld = uninjectable_ids(view.catalog, selection.partitions)
    tasks = tasks_in(view, scope.layers, scope.project_id, now)[::-1]
    found = {
        "last handoff": [_handoff_item(one) for one in _unmarked(view, work.shown, marked)],
        "other unfinished work": [_other_work_item(one) for one in _unmarked(view, work.others, marked)],
        "open tasks": [
            _task_item(task) for task in tasks if task.status != DONE and task.entry_id not in withheld
        ],
    }
    leases = (task.lease_until.timestamp() for task in tasks if task.status == CLAIMED and task.lease_until)
    return without(marked.values(), found), min(leases, default=math.inf)


def _unmarked(view: View, handoffs: list[Handoff], marked: dict[int, Entry]) -> list[Handoff]:
    """A built handoff has the id of its last turn. If that is wrong, it must not be built from the rest."""
    ends = {
        (entry.path, entry.created_at) for entry in view.entries(marked).values() if entry.session is not None
    }
    return [
        one for one in handoffs if not any(one.path == path and one.created_at <= time for path, time in ends)
    ]


def _task_item(task: Task) -> Item:
    state = f"{task.status} by {task.owner}" if task.owner else task.status
    text = ": ".join(filter(None, (task.title, task.note, task.body)))
    return Item(task.entry_id, [*facts_of(task), task.task_type, state], [text], SHORT_TOKENS)


def _handoff_item(handoff: Handoff) -> Item:
    facts = [
        *facts_of(handoff, time_format="%Y-%m-%d %H:%M"),
        handoff.branch and f"on {handoff.branch}",
        handoff.worktree and f"in worktree {handoff.worktree}",
        "pieced together from a captured session" if handoff.built else None,
    ]
    lines = [
        f"{HEADINGS[part]}: {_on_one_line(items)}" for part, items in sections_of(handoff).items() if items
    ]
    return Item(handoff.entry_id, facts, lines, _HANDOFF_TOKENS)


def _other_work_item(handoff: Handoff) -> Item:
    line = next(filter(None, (handoff.goal, *handoff.next_steps, *handoff.done, *handoff.dead_ends)), "")
    return _handoff_item(handoff)._replace(lines=[line], max_tokens=SHORT_TOKENS)


def _on_one_line(items: Sequence[str]) -> str:
    return (
        "".join(item + (" " if item.endswith(tuple(".!?。！？")) else "; ") for item in items[:-1])
        + items[-1]
    )
