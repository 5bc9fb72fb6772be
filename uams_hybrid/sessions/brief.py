"""The brief: what an agent should know before its first prompt, in sections that share a budget of tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from uams_hybrid.agent_format import SHORT_ID, estimate_tokens, heading_line, quoted
from uams_hybrid.conflicts.finder import find_conflicts
from uams_hybrid.conflicts.updates import announces_change
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, match_key, text_of
from uams_hybrid.index.catalog import subject_key
from uams_hybrid.index.queries import sessions as queries
from uams_hybrid.index.queries.steering import rows_with_feedback
from uams_hybrid.index.selection import Criteria, Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.code import PATIENCE_OF_A_BRIEF, CodeCheck
from uams_hybrid.search.last_word import last_word
from uams_hybrid.sessions import caller, reasons
from uams_hybrid.sessions.current_work import current_work
from uams_hybrid.sessions.handoffs import HEADINGS, Handoff, sections_of
from uams_hybrid.sessions.rules import LIKELY, SAVED, Rule, current_rules, outdated_rows
from uams_hybrid.sessions.statements import is_guessed
from uams_hybrid.sessions.tasks import Task, tasks_in
from uams_hybrid.sessions.turns import USER, role_and_text
from uams_hybrid.store import usage
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.text.sentences import split_sentences
from uams_hybrid.times import local
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING, DONE, LASTING_TYPES

_HANDOFF_TOKENS = 700
_ENTRY_TOKENS = 220
_SHORT_TOKENS = 120
_MIN_LINE_TOKENS = 12
# Comparing a whole large root would keep a session waiting; `uams conflicts` does that.
_NEWEST_COMPARED = 300
_MOST_LOOKED_UP = 20  # saved memories of a type for which a later word is looked for
_OFFER = "perhaps a rule; if the user confirms or denies that, give this id to uams_rules"
_REASONS = {
    "preferences": reasons.PREFERENCE,
    "last handoff": reasons.HANDOFF,
    "other unfinished work": reasons.OTHER_WORK,
    "open tasks": reasons.TASK,
    "decisions": reasons.DECISION,
    "changed since": reasons.CHANGE,
    "pinned": reasons.PINNED,
    "open conflicts": reasons.CONFLICT,
}


@dataclass(frozen=True)
class Brief(Result):
    scope: str
    resolved_project_id: str | None
    text: str = ""  # empty if nothing is known
    tokens: int = 0  # estimated, on the high side
    entry_ids: tuple[str, ...] = ()  # of what the text shows
    omitted: tuple[str, ...] = ()  # each section that lost items, with their number
    warnings: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # one for each id; see `sessions/reasons.py`


class _Item(NamedTuple):
    entry_id: str | None
    facts: Sequence[str | None]  # for its heading, if it has one: id, date, author and remarks
    lines: Sequence[str]  # stored text
    max_tokens: int
    reason: str | None = None  # if it is not that of its section
    sides: Sequence[str] = ()  # the ids in a conflict


def brief(
    context: Context, name: ProjectName, given: Worktree, budget: int, *, subagent: bool, user_id: str | None
) -> Brief:
    caller.require_budget(budget)
    scope = context.scope(None, name, allow_unregistered=True)
    if not context.exists:
        return Brief(scope.name, None)
    criteria, here = caller.injectable(context, scope, user_id), caller.current_worktree(context, name, given)
    captured = bool(scope.project_id or user_id) or caller.is_home(context, name)
    code = CodeCheck(context, name, PATIENCE_OF_A_BRIEF)
    code.start(scope.project_id)
    found = context.read(
        lambda view: _brief(
            view, scope, criteria, budget, context.clock(), here, code, captured=captured, subagent=subagent
        )
    )
    code.wait(scope.project_id)  # so that the session's prompts need not
    context.note_use(usage.BRIEFED, found.entry_ids)
    return found


def _brief(
    view: View,
    scope: Scope,
    criteria: Criteria,
    budget: int,
    now: datetime,
    here: Worktree,
    code: CodeCheck,
    *,
    captured: bool,
    subagent: bool,
) -> Brief:
    """Return the brief for the worktree `here`. Only if `captured` may a session supply the handoff."""
    catalog, place = view.catalog, Place.active(scope.project_id)
    selection = select(catalog, criteria, now)
    work = current_work(view, place, now, here, captured=captured, person=criteria.for_user)
    rules = [rule for rule in current_rules(view, selection) if rule.origin != SAVED and rule.score >= LIKELY]
    # An entry that was learned from a turn stands among what was said, in fewer tokens.
    learned = outdated_rows(view, selection).union(rule.row for rule in rules)
    preferences, decisions = (
        _without_overridden(_load(view, selection, [row for row in rows if row not in learned]))
        for rows in (queries.rows_of_type(catalog, selection.partitions, kind) for kind in LASTING_TYPES)
    )
    updates = _Updates(view, selection, rules)
    preferences, decisions = updates.current(preferences), updates.current(decisions)
    lasting = preferences | decisions
    saved_text = match_key("\n".join(entry.body for entry in lasting.values()))
    rules = [rule for rule in rules if match_key(rule.text) not in saved_text]
    # A brief answers no prompt, so what was called useless has no better match there.
    marked = catalog.entries(rows_with_feedback(catalog))
    said = list(_rule_items(view, [rule for rule in rules if rule.row not in marked], updates, budget))
    withheld = queries.uninjectable_ids(catalog, selection.partitions)
    tasks = tasks_in(view, scope.layers, scope.project_id, now)[::-1]
    pinned = _load(view, selection, queries.pinned_rows(catalog, selection.partitions))
    sections = {
        "preferences": [_entry_item(entry) for entry in preferences.values()],
        "last handoff": [_handoff_item(one) for one in _unmarked(view, work.shown, marked)],
        "other unfinished work": [_other_work_item(one) for one in _unmarked(view, work.others, marked)],
        "open tasks": [
            _task_item(task) for task in tasks if task.status != DONE and task.entry_id not in withheld
        ],
        "decisions": [_entry_item(entry) for entry in decisions.values()],
        "said by the user": said,
        "changed since": updates.items({*lasting, *(rule.row for rule in rules)}),
        "pinned": [
            _entry_item(entry)
            for row, entry in pinned.items()
            if entry.pinned and row not in lasting and row not in learned
        ],
        "open conflicts": _conflict_items(
            view,
            selection._replace(hidden=selection.hidden.union(updates.replaced, learned, marked)),
            list(lasting),
        ),
    }
    if subagent:
        # It has its task from its parent, and other work would only lead it astray.
        sections |= {name: [] for name in ("last handoff", "other unfinished work", "open tasks")}
    unwanted = {entry.entry_id for entry in marked.values()}
    wanted = {
        name: [one for one in items if one.entry_id not in unwanted] for name, items in sections.items()
    }
    filled = {name: items for name, items in wanted.items() if items}
    text, why, omitted = _lay_out(filled, budget, partial(_code_line, view, code, scope.project_id))
    lost = tuple(f"{name}: {count}" for name, count in omitted.items())
    warnings = (*scope.warnings, *view.warnings)
    return Brief(
        scope.name,
        scope.project_id,
        text,
        estimate_tokens(text),
        tuple(why),
        lost,
        warnings,
        tuple(why.values()),
    )


def _unmarked(view: View, handoffs: list[Handoff], marked: dict[int, Entry]) -> list[Handoff]:
    """A built handoff has the id of its last turn. If that is wrong, it must not be built from the rest."""
    ends = {
        (entry.path, entry.created_at) for entry in view.entries(marked).values() if entry.session is not None
    }
    return [
        one for one in handoffs if not any(one.path == path and one.created_at <= time for path, time in ends)
    ]


def _load(view: View, selection: Selection, rows: list[int]) -> dict[int, Entry]:
    """Return those of these memories that are selected, in the same order but with the pinned ones first."""
    entries = view.entries([row for row in rows if selection.allows(row)])
    return dict(sorted(entries.items(), key=lambda pair: not pair[1].pinned))


def _without_overridden(entries: dict[int, Entry]) -> dict[int, Entry]:
    """Leave out a global memory if the project has one on its subject, unless either is a guess."""
    topics = {
        row: (subject_key(entry.subject), entry.user_id)
        for row, entry in entries.items()
        if entry.subject and not is_guessed(entry)
    }
    own = {topic for row, topic in topics.items() if entries[row].project_id}
    return {row: entry for row, entry in entries.items() if entry.project_id or topics.get(row) not in own}


class _Updates:
    """Finds the later word on a preference or decision, which is then shown in its place."""

    def __init__(self, view: View, selection: Selection, rules: list[Rule]) -> None:
        self._view, self._selection = view, selection
        self._ruling = {row for rule in rules for row in rule.turn_rows}
        self.replaced: set[int] = set()
        self._found: dict[tuple[int, str], Entry] = {}

    def current(self, entries: dict[int, Entry]) -> dict[int, Entry]:
        return {
            row: entry
            for at, (row, entry) in enumerate(entries.items())
            if at >= _MOST_LOOKED_UP
            or entry.pinned
            or not self.replace(row, entry.body, entry.memory_type, is_saved=True)
        }

    def replace(self, row: int, text: str, memory_type: str, *, is_saved: bool = False) -> bool:
        """Tell whether something later replaces this text, and if so keep that for `items`."""
        # Of several sentences, the others may still hold.
        update = len(split_sentences(text)) == 1 and last_word(self._view, self._selection, row, text)
        if not update:
            return False
        later = self._view.entries([update[0]])[update[0]]
        # What was done can end a decision. But it may as well have broken a rule, which only a rule ends.
        if memory_type != "decision" and later.session and update[0] not in self._ruling:
            return False
        # Two saved memories that only disagree are a conflict, for a person to settle.
        if is_saved and later.session is None and not announces_change(update[1]):
            return False
        self._found[update] = later
        self.replaced.add(row)
        return True

    def items(self, shown_rows: set[int]) -> list[_Item]:
        return [
            _Item(entry.entry_id, _facts(entry, _speaker(entry)), [text], _SHORT_TOKENS)
            for (row, text), entry in self._found.items()
            if row not in shown_rows
        ]


def _speaker(entry: Entry) -> str | None:
    return USER if entry.session and role_and_text(entry.body)[0] == USER else None


def _rule_items(view: View, rules: list[Rule], updates: _Updates, budget: int) -> Iterator[_Item]:
    """Yield the sure rules and then the doubtful, each on a line. A run of them shares one heading."""
    heading: Sequence[str | None] = ()
    has_offered = False
    for rule in sorted(rules, key=lambda rule: not rule.is_sure):
        item = _Item(
            None, (), [rule.text], _ENTRY_TOKENS, reasons.RULE if rule.is_sure else reasons.DOUBTFUL_RULE
        )
        if budget < 0:
            yield item  # it cannot fit, and is only counted
            continue
        entry = view.entries([rule.row]).get(rule.row)
        if entry is None or (not entry.pinned and updates.replace(rule.row, rule.text, rule.memory_type)):
            continue
        author = f"by {rule.user or USER}"
        facts: Sequence[str | None] = ["standing" if rule.is_sure else "tentative", author, "newest first"]
        if not (rule.is_sure or has_offered):
            facts, has_offered = [rule.rule_id[:SHORT_ID], author, _OFFER], True
        yield item._replace(entry_id=entry.entry_id, facts=() if facts == heading else facts)
        heading, budget = facts, budget - estimate_tokens(rule.text)


def _conflict_items(view: View, selection: Selection, shown: list[int]) -> list[_Item]:
    """Return the contradictions and forks among the newest memories and those that the brief shows."""
    newest = queries.newest_rows(view.catalog, selection.partitions, _NEWEST_COMPARED)
    items = []
    for conflict in find_conflicts(
        view, selection._replace(only=frozenset(newest + shown[:_NEWEST_COMPARED]))
    ):
        if conflict.kind in ("contradiction", "fork"):
            rows = [row for side in conflict.entry_ids for row in view.catalog.rows_with_id(side)]
            lines = [
                f"{', '.join(_facts(side))}: {side.body.strip()}" for side in view.entries(rows).values()
            ]
            items.append(_Item(None, [conflict.kind], lines, _ENTRY_TOKENS, sides=conflict.entry_ids))
    return items


def _facts(
    source: Entry | Handoff | Task, author: str | None = None, time_format: str = "%Y-%m-%d"
) -> list[str]:
    time = local(source.created_at).strftime(time_format)
    return [source.entry_id[:SHORT_ID], time, f"by {author or source.ai_identity or 'unknown'}"]


def _entry_item(entry: Entry) -> _Item:
    remarks = (
        entry.project_id and "this project",
        "tentative" if entry.confidence == "tentative" else None,
        entry.user_id and f"about {entry.user_id}",
    )
    return _Item(entry.entry_id, [*_facts(entry), *remarks], [text_of(entry).strip()], _ENTRY_TOKENS)


def _task_item(task: Task) -> _Item:
    state = f"{task.status} by {task.owner}" if task.owner else task.status
    text = ": ".join(filter(None, (task.title, task.note, task.body)))
    return _Item(task.entry_id, [*_facts(task), task.task_type, state], [text], _SHORT_TOKENS)


def _handoff_item(handoff: Handoff) -> _Item:
    facts = [
        *_facts(handoff, time_format="%Y-%m-%d %H:%M"),
        handoff.branch and f"on {handoff.branch}",
        handoff.worktree and f"in worktree {handoff.worktree}",
        "pieced together from a captured session" if handoff.built else None,
    ]
    lines = [
        f"{HEADINGS[part]}: {_on_one_line(items)}" for part, items in sections_of(handoff).items() if items
    ]
    return _Item(handoff.entry_id, facts, lines, _HANDOFF_TOKENS)


def _other_work_item(handoff: Handoff) -> _Item:
    line = next(filter(None, (handoff.goal, *handoff.next_steps, *handoff.done, *handoff.dead_ends)), "")
    return _handoff_item(handoff)._replace(lines=[line], max_tokens=_SHORT_TOKENS)


def _on_one_line(items: Sequence[str]) -> str:
    return (
        "".join(item + (" " if item.endswith(tuple(".!?。！？")) else "; ") for item in items[:-1])
        + items[-1]
    )


def _code_line(view: View, code: CodeCheck, project_id: str | None, item: _Item) -> str:
    """Return a line on the code that an item names and that is gone. Its heading may be shared."""
    if not (remark := code.remark(project_id, "\n".join(item.lines))):
        return ""
    sources = view.entries(view.catalog.rows_with_id(item.entry_id) if item.entry_id else []).values()
    is_global = any(source.project_id is None for source in sources)
    return "" if is_global else f"\n({heading_line([remark]).removeprefix('- ')})"


def _lay_out(
    sections: Mapping[str, list[_Item]], budget: int, code_line: Callable[[_Item], str]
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
    for one_of_each in zip_longest(*sections.values()):
        for name, item in zip(sections, one_of_each, strict=True):
            if item is None or name in full:
                continue
            heading = "" if shown[name] else f"## {name.capitalize()}\n"
            # Only a section's first item is shortened to fit; of later ones, a count says more than a scrap.
            limit = min(item.max_tokens, max(room // 2, room - 100)) if heading else item.max_tokens
            block = _render(heading, item, limit) + code_line(item)
            if (cost := estimate_tokens(block) + 1) > room:
                full.add(name)
                continue
            shown[name].append(block)
            ids[name] += [(one, item.reason or _REASONS[name]) for one in (item.entry_id, *item.sides) if one]
            room -= cost
    omitted = {name: left for name, items in sections.items() if (left := len(items) - len(shown[name]))}
    blocks = [block for section in shown.values() for block in section]
    lines = [BLOCK_OPENING, *blocks, *([_omission(omitted)] if omitted else []), BLOCK_CLOSING]
    why: dict[str, str] = {}
    for entry_id, reason in chain(*ids.values()):
        why.setdefault(entry_id, reason)
    return "\n".join(lines), why, omitted


def _render(heading: str, item: _Item, limit: int) -> str:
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
