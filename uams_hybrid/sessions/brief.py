"""The brief: what an agent should know before its first prompt, in sections that share a budget of tokens.

A session waits for it, so the sections are kept until a memory changes, and their costly parts for longer.
What works those out is imported only when it is needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, heading_line, quoted
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, match_key, text_of
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.index.memos import chains_of, remembered, state_of
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.selection import Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.code import PATIENCE_OF_A_BRIEF, CodeCheck
from uams_hybrid.sessions import caller, reasons
from uams_hybrid.sessions.rules import LIKELY, SAVED, Rule, rules_in
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store import usage
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING, CLAIMED, DONE, LASTING_TYPES

if TYPE_CHECKING:
    from uams_hybrid.sessions.handoffs import Handoff
    from uams_hybrid.sessions.tasks import Task
    from uams_hybrid.sessions.updates import Updates

_HANDOFF_TOKENS, _ENTRY_TOKENS, _SHORT_TOKENS, _MIN_LINE_TOKENS = 700, 220, 120, 12
# Comparing a whole large root would keep a session waiting; `uams conflicts` does that.
_NEWEST_COMPARED = 300
_ALWAYS_COMPARED = 20  # of more memories, only the new ones are compared with the rest
_OFFER = "perhaps a rule; if the user confirms or denies that, give this id to uams_rules"
# The sections in their order, each with why its items are shown.
_REASONS = {
    "preferences": reasons.PREFERENCE,
    "last handoff": reasons.HANDOFF,
    "other unfinished work": reasons.OTHER_WORK,
    "open tasks": reasons.TASK,
    "decisions": reasons.DECISION,
    "said by the user": reasons.RULE,
    "changed since": reasons.CHANGE,
    "pinned": reasons.PINNED,
    "open conflicts": reasons.CONFLICT,
}


class Brief(Result):
    scope: str
    resolved_project_id: str | None
    text: str = ""  # empty if nothing is known
    tokens: int = 0  # estimated, on the high side
    entry_ids: tuple[str, ...] = ()  # of what the text shows
    omitted: tuple[str, ...] = ()  # each section that lost items, with their number
    warnings: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # one for each id; see `sessions/reasons.py`


class Item(NamedTuple):
    entry_id: str | None
    facts: Sequence[str | None]  # for its heading, if it has one: id, date, author and remarks
    lines: Sequence[str]  # stored text; none if the item is only to be counted
    max_tokens: int
    reason: str | None = None  # if it is not that of its section
    sides: Sequence[str] = ()  # the ids in a conflict


Sections = dict[str, list[Item]]


def brief(
    context: Context,
    name: ProjectName,
    given: Worktree,
    budget: int,
    *,
    subagent: bool,
    seen: Sequence[str],
    user_id: str | None,
) -> Brief:
    caller.require_budget(budget)
    scope = context.scope(None, name, allow_unregistered=True)
    if not context.exists:
        return Brief(scope.name, None)
    criteria, now = caller.injectable(context, scope, user_id), context.clock()
    here = caller.current_worktree(context, name, given)
    # In a folder that is no project yet, the sessions of the home folder must not supply the handoff.
    captured = bool(scope.project_id or user_id) or caller.is_home(context, name)
    code = CodeCheck(context, name, PATIENCE_OF_A_BRIEF)
    code.start(scope.project_id)

    def read(view: View) -> Brief:
        selection = select(view.catalog, criteria, now)
        basis, whose = state_of(view, selection), [sorted(selection.partitions), criteria.for_user]
        lasting = partial(_lasting_sections, view, selection, budget, criteria.for_user)
        found = remembered(view, ["lasting", whose, budget], basis, lasting)
        # A subagent has its task from its parent, and other work would only lead it astray.
        if not subagent:
            work = partial(_work_sections, view, scope, selection, now, here, captured, criteria.for_user)
            owner = ["work", whose, here, captured]
            found |= remembered(view, owner, basis, work, holds=lambda kept: now.timestamp() < kept[1])[0]
        sections = {name: [Item(*one) for one in found.get(name, ())] for name in _REASONS}
        return _checked_brief(view, scope, _without(set(seen), sections), budget, code)

    found = context.read(read)
    code.wait(scope.project_id)  # so that the session's prompts need not
    context.note_use(usage.BRIEFED, found.entry_ids)
    return found


def _checked_brief(view: View, scope: Scope, sections: Sections, budget: int, code: CodeCheck) -> Brief:
    """Lay the sections out, without what has changed in its file while a writer holds up the index."""
    while True:
        filled = {name: items for name, items in sections.items() if items}
        text, why, omitted = _lay_out(filled, budget, partial(_code_line, view, code, scope.project_id))
        ids = {row: entry_id for entry_id in why for row in view.catalog.rows_with_id(entry_id)}
        if not (changed := {ids[row] for row in ids.keys() - view.load(ids).keys()}):
            break
        sections = _without(changed, sections)
    lost = tuple(f"{name}: {count}" for name, count in omitted.items())
    tokens, warnings = estimate_tokens(text), (*scope.warnings, *view.warnings)
    return Brief(scope.name, scope.project_id, text, tokens, tuple(why), lost, warnings, tuple(why.values()))


def _without(ids: set[str], sections: Sections) -> Sections:
    return {
        name: [one for one in items if ids.isdisjoint((one.entry_id, *one.sides))]
        for name, items in sections.items()
    }


def _with_feedback(view: View) -> dict[int, Entry]:
    """A brief leaves all of these out: it answers no prompt, so what was useless has no better match."""
    return view.catalog.entries(queries.rows_with_feedback(view.catalog))


def _lasting_sections(view: View, selection: Selection, budget: int, person: str | None) -> Sections:
    """Return the preferences, decisions, rules and pins, what has changed of them, and their conflicts."""
    from uams_hybrid.sessions.updates import Updates

    catalog, known = view.catalog, rules_in(view, selection)
    rules = [rule for rule in known.holding if rule.origin != SAVED and rule.score >= LIKELY]
    # An entry that was learned from a turn stands among what was said, in fewer tokens.
    learned = known.outdated.union(rule.row for rule in rules)

    def load(rows: list[int]) -> dict[int, Entry]:
        """Return those that may be shown, in the same order but with the pinned ones first."""
        entries = catalog.entries(
            rows := [row for row in rows if selection.allows(row) and row not in learned]
        )
        return {row: entries[row] for row in sorted(rows, key=lambda row: not entries[row].pinned)}

    updates = Updates(view, selection, rules, person)
    preferences, decisions = (
        updates.current(_without_overridden(load(queries.rows_of_type(catalog, selection.partitions, kind))))
        for kind in LASTING_TYPES
    )
    lasting, marked = preferences | decisions, _with_feedback(view)
    saved_text = match_key("\n".join(entry.body for entry in lasting.values()))
    rules = [rule for rule in rules if match_key(rule.text) not in saved_text]
    decided = [_entry_item(entry) for entry in decisions.values() if entry.feedback is None]
    unmarked = [rule for rule in rules if rule.row not in marked]
    said = list(_rule_items(view, unmarked, updates, budget, decided))
    updates.keep()
    shown = {*lasting, *(rule.row for rule in rules)}
    pinned = load(queries.pinned_rows(catalog, selection.partitions))
    compared = selection._replace(hidden=selection.hidden.union(updates.replaced, learned, marked))
    sections = {
        "preferences": list(map(_entry_item, preferences.values())),
        "decisions": decided,
        "said by the user": said,
        "changed since": [
            Item(entry.entry_id, _facts(entry, _speaker(entry)), [text], _SHORT_TOKENS)
            for (row, text), entry in updates.found.items()
            if row not in shown
        ],
        "pinned": [_entry_item(entry) for row, entry in pinned.items() if row not in lasting],
        "open conflicts": _conflict_items(view, compared, list(lasting)),
    }
    return _without({entry.entry_id for entry in marked.values()}, sections)


def _without_overridden(entries: dict[int, Entry]) -> dict[int, Entry]:
    """Leave out a global memory if the project has one on its subject, unless either is a guess."""
    topics = {row: (subject_key(one.subject), one.user_id) for row, one in entries.items() if one.subject}
    general = {topic for row, topic in topics.items() if not entries[row].project_id}
    if not (rivals := [row for row, topic in topics.items() if entries[row].project_id and topic in general]):
        return entries
    from uams_hybrid.sessions.statements import is_guessed

    own = {topics[row] for row in rivals if not is_guessed(entries[row])}
    return {
        row: entry
        for row, entry in entries.items()
        if entry.project_id or topics.get(row) not in own or is_guessed(entry)
    }


def _rule_items(
    view: View, rules: list[Rule], updates: Updates, budget: int, beside: list[Item]
) -> Iterator[Item]:
    """Yield the sure rules and then the doubtful, each on a line.

    Each costs a search for its update. So they are checked only while they can fit, in turn with `beside`.
    """
    others = (min(estimate_tokens(one.lines[0]), one.max_tokens // 2) for one in beside)
    budget += _ENTRY_TOKENS * bool(beside)  # what may be left once no more of those fit
    has_offered = False
    for rule in sorted(rules, key=lambda rule: not rule.is_sure):
        item = Item(
            None, (), [rule.text], _ENTRY_TOKENS, reasons.RULE if rule.is_sure else reasons.DOUBTFUL_RULE
        )
        if budget < 0:
            yield item._replace(lines=())  # it cannot fit, and is only counted
            continue
        entry = view.catalog.entries([rule.row])[rule.row]
        if updates.replace(rule.row, entry, rule.text, rule.memory_type):
            continue
        author = f"by {rule.user or USER}"
        facts: Sequence[str | None] = ["standing" if rule.is_sure else "tentative", author, "newest first"]
        if not (rule.is_sure or has_offered):
            facts, has_offered = [rule.rule_id[:SHORT_ID], author, _OFFER], True
        yield item._replace(entry_id=entry.entry_id, facts=facts)
        budget -= estimate_tokens(rule.text) + next(others, 0)


def _conflict_items(view: View, selection: Selection, shown: list[int]) -> list[Item]:
    """Return the contradictions and forks among the newest memories and those that the brief shows."""
    newest = queries.newest_rows(view.catalog, selection.partitions, _NEWEST_COMPARED)
    rows = frozenset(filter(selection.allows, newest + shown[:_NEWEST_COMPARED]))

    def compare() -> object:
        from uams_hybrid.conflicts.finder import standing_conflicts

        found = standing_conflicts(view, selection._replace(only=rows), _ALWAYS_COMPARED)
        return [(one.kind, one.entry_ids) for one in found if one.kind in ("contradiction", "fork")]

    items = []
    # A session changes no saved memory, so this outlasts the rest of the brief.
    owner = ["conflicts", sorted(selection.partitions)]
    for kind, ids in remembered(view, owner, [rows, chains_of(view)], compare):
        sides = view.catalog.entries(
            [row for side in ids for row in view.catalog.rows_with_id(side)]
        ).values()
        lines = [f"{', '.join(_facts(side))}: {side.body.strip()}" for side in sides]
        items.append(Item(None, [kind], lines, _ENTRY_TOKENS, sides=ids))
    return items


def _entry_item(entry: Entry) -> Item:
    remarks = (
        entry.project_id and "this project",
        "tentative" if entry.confidence == "tentative" else None,
        entry.user_id and f"about {entry.user_id}",
    )
    return Item(entry.entry_id, [*_facts(entry), *remarks], [text_of(entry).strip()], _ENTRY_TOKENS)


def _work_sections(
    view: View,
    scope: Scope,
    selection: Selection,
    now: datetime,
    here: Worktree,
    captured: bool,
    person: str | None,
) -> tuple[Sections, float]:
    """Return the handoffs and open tasks, and until when they hold: a lease ends with no file changing."""
    catalog, place, marked = view.catalog, Place.active(scope.project_id), _with_feedback(view)

    def handoffs() -> Sections:
        from uams_hybrid.sessions.current_work import current_work

        work = current_work(view, place, now, here, captured=captured, person=person)
        # A built handoff has the id of its last turn. If that is wrong, it must not be built from the rest.
        ends = [
            (one.path, one.created_at) for one in view.entries(marked).values() if one.session is not None
        ]
        shown, others = (
            [one for one in some if not any(one.path == path and one.created_at <= end for path, end in ends)]
            for some in (work.shown, work.others)
        )
        return {
            "last handoff": list(map(_handoff_item, shown)),
            "other unfinished work": list(map(_other_work_item, others)),
        }

    # A saved memory changes no handoff.
    basis = queries.state_of_work(catalog, place.partition_key, selection.hidden)
    kept = remembered(view, ["handoffs", place.partition_key, person, here, captured], basis, handoffs)
    sections = {name: [Item(*one) for one in items] for name, items in kept.items()}
    leases = []
    if queries.task_rows(catalog, selection.partitions):
        from uams_hybrid.sessions.tasks import tasks_in

        tasks = tasks_in(view, scope, now)[::-1]
        withheld = queries.uninjectable_ids(catalog, selection.partitions)
        waiting = (task for task in tasks if task.status != DONE and task.entry_id not in withheld)
        sections["open tasks"] = list(map(_task_item, waiting))
        leases = [
            task.lease_until.timestamp() for task in tasks if task.status == CLAIMED and task.lease_until
        ]
    return _without({entry.entry_id for entry in marked.values()}, sections), min(leases, default=math.inf)


def _task_item(task: Task) -> Item:
    state = f"{task.status} by {task.owner}" if task.owner else task.status
    text = ": ".join(filter(None, (task.title, task.note, task.body)))
    return Item(task.entry_id, [*_facts(task), task.task_type, state], [text], _SHORT_TOKENS)


def _handoff_item(handoff: Handoff) -> Item:
    from uams_hybrid.sessions.handoffs import HEADINGS, sections_of

    facts = [
        *_facts(handoff, time_format="%Y-%m-%d %H:%M"),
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
    return _handoff_item(handoff)._replace(lines=[line], max_tokens=_SHORT_TOKENS)


def _on_one_line(items: Sequence[str]) -> str:
    return (
        "".join(item + (" " if item.endswith(tuple(".!?。！？")) else "; ") for item in items[:-1])
        + items[-1]
    )


def _facts(
    source: Entry | Handoff | Task, author: str | None = None, time_format: str = "%Y-%m-%d"
) -> list[str]:
    time = local(source.created_at).strftime(time_format)
    return [source.entry_id[:SHORT_ID], time, f"by {author or source.ai_identity or 'unknown'}"]


def _speaker(entry: Entry) -> str | None:
    return USER if entry.session and role_and_text(entry.body)[0] == USER else None


def _code_line(view: View, code: CodeCheck, project_id: str | None, item: Item) -> str:
    """Return a line on the code that an item names and that is gone. Its heading may be shared."""
    if not (remark := code.remark(project_id, "\n".join(item.lines))):
        return ""
    sources = view.entries(view.catalog.rows_with_id(item.entry_id) if item.entry_id else []).values()
    is_global = any(source.project_id is None for source in sources)
    return "" if is_global else f"\n({heading_line([remark]).removeprefix('- ')})"


def _lay_out(
    sections: Mapping[str, list[Item]], budget: int, code_line: Callable[[Item], str]
) -> tuple[str, dict[str, str], dict[str, int]]:
    """Return the text, the reason for each id that it shows, and how many items of each section did not fit.

    It takes the first item of each section, then the second of each and so on, so that no section starves.
    """
    if not sections:
        return "", {}, {}
    worst_omission = _omission({name: len(items) for name, items in sections.items()})
    room = budget - estimate_tokens(f"{BLOCK_OPENING}\n{worst_omission}\n{BLOCK_CLOSING}") - 1
    shown: dict[str, list[str]] = {name: [] for name in sections}
    ids: dict[str, list[tuple[str, str]]] = {name: [] for name in sections}
    full: set[str] = set()
    last_facts: dict[str, Sequence[str | None]] = {}
    for one_of_each in zip_longest(*sections.values()):
        for name, item in zip(sections, one_of_each, strict=True):
            if item is None or not item.lines or name in full:
                continue
            heading = "" if shown[name] else f"## {name.capitalize()}\n"
            # Only a section's first item is shortened to fit; of later ones, a count says more than a scrap.
            limit = min(item.max_tokens, max(room // 2, room - 100)) if heading else item.max_tokens
            # A run of rules shares one heading. Only here is it known which of them comes first.
            goes_on = item.entry_id and item.facts == last_facts.get(name)
            block = _render(heading, item._replace(facts=()) if goes_on else item, limit) + code_line(item)
            if (cost := estimate_tokens(block) + 1) > room:
                full.add(name)
                continue
            shown[name].append(block)
            last_facts[name] = item.facts
            ids[name] += [(one, item.reason or _REASONS[name]) for one in (item.entry_id, *item.sides) if one]
            room -= cost
    omitted = {name: left for name, items in sections.items() if (left := len(items) - len(shown[name]))}
    blocks = [block for section in shown.values() for block in section]
    lines = [BLOCK_OPENING, *blocks, *([_omission(omitted)] if omitted else []), BLOCK_CLOSING]
    why: dict[str, str] = {}
    for entry_id, reason in chain(*ids.values()):
        why.setdefault(entry_id, reason)
    return "\n".join(lines), why, omitted


def _render(heading: str, item: Item, limit: int) -> str:
    """Render an item in `limit` tokens. Short lines stay whole, and long ones are cut to one length."""
    head = heading + heading_line(item.facts) if item.facts else ""
    lines = [quoted(line) for line in item.lines]
    costs = [estimate_tokens(line) + 1 for line in lines]
    left, share = limit - estimate_tokens(head), limit
    for done, cost in enumerate(sorted(costs)):
        share = left // (len(costs) - done)
        if cost > share:
            break
        left -= cost
    return "\n".join(filter(None, [head, *(_truncate(line, max(share, _MIN_LINE_TOKENS)) for line in lines)]))


def _truncate(text: str, tokens: int) -> str:
    if estimate_tokens(text) < tokens:
        return text
    start = text[: tokens * 3]
    while estimate_tokens(start) + 3 > tokens:
        start = start[: len(start) * 19 // 20]
    # A cut just after a line break would leave a line that lacks its bar.
    return start.rstrip("\n| ") + "…"


def _omission(omitted: Mapping[str, int]) -> str:
    return f"(left out to fit the budget: {', '.join(f'{name} {count}' for name, count in omitted.items())})"
