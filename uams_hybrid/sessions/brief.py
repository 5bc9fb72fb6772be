"""The brief: what an agent should know before its first prompt, in sections that share a budget of tokens."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from itertools import chain, zip_longest

from uams_hybrid.agent_format import estimate_tokens, heading_line, quoted
from uams_hybrid.context import Context
from uams_hybrid.index.memos import remembered, state_of
from uams_hybrid.index.selection import Criteria, Scope, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.code import PATIENCE_OF_A_BRIEF, CodeCheck
from uams_hybrid.sessions import caller, reasons
from uams_hybrid.sessions.brief_items import Item
from uams_hybrid.store import usage
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import BLOCK_CLOSING, BLOCK_OPENING

_MIN_LINE_TOKENS = 12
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
    selection = select(view.catalog, criteria, now)
    basis, whose = state_of(view, selection), [sorted(selection.partitions), criteria.for_user]

    # Most briefs were prepared, and are spared loading the rules by which these are worked out.
    def lasting() -> object:
        from uams_hybrid.sessions.brief_lasting import sections

        return sections(view, selection, budget)

    def work() -> object:
        from uams_hybrid.sessions.brief_work import sections

        return sections(view, scope, selection, now, here, captured=captured, person=criteria.for_user)

    found = remembered(view, ["lasting", whose, budget], basis, lasting)
    # A subagent has its task from its parent, and other work would only lead it astray.
    if not subagent:
        name = ["work", whose, here, captured]
        found |= remembered(view, name, basis, work, holds=lambda kept: now.timestamp() < kept[1])[0]
    filled = {name: [Item(*one) for one in found[name]] for name in _REASONS if found.get(name)}
    text, why, omitted = _lay_out(filled, budget, partial(_code_line, view, code, scope.project_id))
    view.load([row for entry_id in why for row in view.catalog.rows_with_id(entry_id)])  # checks their files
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
    for one_of_each in zip_longest(*sections.values()):
        for name, item in zip(sections, one_of_each, strict=True):
            if item is None or not item.lines or name in full:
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
