"""What needs a person: rules that nobody confirmed, conflicts, and memories that name code which is gone."""

from __future__ import annotations

from collections.abc import Iterator

from uams_hybrid.changes.curation import EntryChange
from uams_hybrid.changes.editor import editor_for
from uams_hybrid.changes.plan import Plan
from uams_hybrid.conflicts.finder import standing_conflicts
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.listing import Page
from uams_hybrid.index.queries.changes import with_ids
from uams_hybrid.index.queries.sessions import saved_in_projects
from uams_hybrid.index.selection import Criteria, Scope, Selection, select
from uams_hybrid.index.view import View
from uams_hybrid.result import Result
from uams_hybrid.search.code import CodeCheck
from uams_hybrid.sessions.learning import SaidRule, listed_rules
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import GLOBAL, PROJECT_ACTIVE

RULES, CONFLICTS, CODE = KINDS = ("rules", "conflicts", "code")

_KNOWN_GONE = "knownGone"  # in a memory's file: the lost names with which a person found it still true


class ReviewItem(Result, kw_only=True):
    """It has a `rule`, or a `conflict` and its `entries`, or one entry and what is `gone_from_code`."""

    rule: SaidRule | None = None
    conflict: Conflict | None = None
    entries: tuple[Entry, ...] = ()
    gone_from_code: tuple[tuple[str, str], ...] = ()  # each name, with its present path or ""


class Review(Result):
    """The first `count` of `total` items of one kind."""

    kind: str
    count: int = 0
    total: int = 0
    offset: int = 0
    items: tuple[ReviewItem, ...] = ()
    warnings: tuple[str, ...] = ()


def review(context: Context, kind: str, scope: Scope, page: Page) -> Review:
    if kind not in KINDS:
        raise InvalidInputError(f"the kind must be one of {', '.join(KINDS)}")
    if not context.exists:
        return Review(kind)
    shown = slice(page.offset, page.offset + page.limit)
    if kind == CONFLICTS:
        total, items = context.read(lambda view: _conflicts(view, _selection(view, context, scope), shown))
    else:
        found = list((_rules if kind == RULES else _naming_gone_code)(context.as_owner(), scope))
        total, items = len(found), found[shown]
    return Review(kind, len(items), total, page.offset, tuple(items), scope.warnings)


def acknowledge(context: Context, entry_id: str, plan: Plan) -> EntryChange:
    """Record that a memory holds although the code that it names is gone, so that it needs no more review."""
    editor = editor_for(context)
    gone = CodeCheck(context.as_owner(), ProjectName()).fields(editor.find(entry_id, deleted=True))[0]
    with editor.changing("acknowledge"):
        plan.require_unchanged(editor, [entry_id])
        entry = editor.find(entry_id)
        editor.require_change(entry.project_id)
        if gone:
            editor.edit("acknowledge", entry, {_KNOWN_GONE: ", ".join(gone)})
    return EntryChange("acknowledged" if gone else "unchanged", entry.entry_id, tuple(editor.warnings))


def _selection(view: View, context: Context, scope: Scope) -> Selection:
    criteria = Criteria(scope.layers, scope.project_id, project_names=scope.project_names)
    return select(view.catalog, criteria, context.clock())


def _rules(context: Context, scope: Scope) -> list[ReviewItem]:
    """Return the rules that are not confirmed: first those that agents are told, and the newest first."""
    places = [Scope(PROJECT_ACTIVE, (GLOBAL, PROJECT_ACTIVE), project) for project in scope.project_names]
    found = {rule.rule_id: rule for place in places or [scope] for rule in listed_rules(context, place)}
    waiting = [rule for rule in found.values() if not rule.confirmed]
    waiting.sort(key=lambda rule: (rule.state != "doubtful", rule.said_at), reverse=True)
    return [ReviewItem(rule=rule) for rule in waiting]


def _conflicts(view: View, selection: Selection, shown: slice) -> tuple[int, list[ReviewItem]]:
    found = standing_conflicts(view, selection)
    items = [
        ReviewItem(conflict=one, entries=tuple(with_ids(view, one.entry_ids, with_trash=False)))
        for one in found[shown]
    ]
    return len(found), items


def _naming_gone_code(context: Context, scope: Scope) -> Iterator[ReviewItem]:
    """A team's server has no checkouts, and so finds none."""
    code, now = CodeCheck(context, ProjectName()), context.clock()
    checked = {one for one in scope.project_names or [scope.project_id] if code.wait(one)}
    saved = context.read(lambda view: view.entries(saved_in_projects(view.catalog))) if checked else {}
    for entry in reversed(saved.values()):
        gone, moved = (
            code.fields(entry) if entry.project_id in checked and entry.is_current(now) else ((), {})
        )
        known = gone and OpenFile.read(context.root.path, entry.path).field(_KNOWN_GONE.lower())
        if set(gone).difference((known or "").split(", ")):
            yield ReviewItem(
                entries=(entry,), gone_from_code=tuple((one, moved.get(one, "")) for one in gone)
            )
