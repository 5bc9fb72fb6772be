"""`rules`: listing what was said as a rule, accepting or rejecting one, and saving the sure ones."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import NamedTuple

from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.plan import Plan, has_changed
from uams_hybrid.changes.rules import labels, new_entry
from uams_hybrid.changes.write import correct, corrected
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, digest, title_from
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError
from uams_hybrid.index.queries.sessions import LEARNED_FROM
from uams_hybrid.index.selection import Scope, select
from uams_hybrid.index.view import View
from uams_hybrid.messages import command, option
from uams_hybrid.result import Result, replace
from uams_hybrid.sessions import caller
from uams_hybrid.sessions.rules import SAID, SAVED, Rule, rules_in, to_learn
from uams_hybrid.store import entries, trash
from uams_hybrid.store.places import Place
from uams_hybrid.store.projects import ProjectName

_MOST_AT_ONCE = 25  # entries that one call saves, since it holds the write lock
_MOST_NAMED = 5  # turns in a source


class SaidRule(Result):
    rule_id: str  # also the id of its entry, once it has one
    text: str
    memory_type: str
    state: str  # "saved", "sure" or "doubtful"
    is_global: bool
    said_at: datetime
    turn_ids: tuple[str, ...]
    project_id: str | None  # where it was said or saved
    confirmed: bool
    revision: str


class RulesResult(Result):
    outcome: str  # "changed" if a rule was saved or rejected, else "listed"
    count: int
    rules: tuple[SaidRule, ...]  # those that hold, the newest first
    saved_ids: tuple[str, ...] = ()
    rejected_ids: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class _Found(NamedTuple):
    rule: Rule
    shown: Entry  # its entry, or else the turn in which it was last said
    turns: list[Entry]


def rules(
    context: Context,
    identity: str | None,
    name: ProjectName,
    accept: Sequence[str],
    reject: Sequence[str],
    plan: Plan,
    *,
    learn: bool,
    wording: str | None,
) -> RulesResult:
    if wording is not None and len(labels(accept)) != 1:
        raise InvalidInputError(option("wording") + " is for one rule; name that with " + option("accept"))
    context = context.as_owner()
    scope = context.scope(None, name, allow_unregistered=True)

    def current() -> list[_Found]:
        return context.read(lambda view: _found(view, context, scope), [])

    saved, rejected, warnings = [], [], list(scope.warnings)
    with editor_for(context, identity).changing("rules") if plan.seen or wording else nullcontext():
        found = current()
        accepted, unwanted = ([_named(found, one, plan) for one in labels(ids)] for ids in (accept, reject))
        if accepted or unwanted or (learn and context.exists):
            editor = editor_for(context, identity)
            if scope.project_id:
                editor.place(name._replace(project_id=scope.project_id))  # refuses an excluded folder
            if wording is not None:
                reworded = corrected(_entry(editor, accepted[0]), {"body": wording})
                new_entry(reworded, editor.identity, editor.now)  # refuses it before anything is saved
            rejected = [_reject(context, editor, one) for one in unwanted]
            saved = _save(editor, [one for one in accepted if one not in unwanted], "confirmed")
            if wording is not None:
                saved = [correct(editor, one, {"body": wording}, Plan()).entry_id for one in saved]
            if learn:
                saved += _learn(context, editor, scope, current() if saved or rejected else found)
            warnings += editor.warnings
        listed = tuple(map(_listed, current() if saved or rejected else found))
    outcome = "changed" if saved or rejected else "listed"
    return RulesResult(outcome, len(listed), listed, tuple(saved), tuple(rejected), tuple(warnings))


def listed_rules(context: Context, scope: Scope) -> list[SaidRule]:
    return list(map(_listed, context.read(lambda view: _found(view, context, scope))))


def _found(view: View, context: Context, scope: Scope) -> list[_Found]:
    selection = select(view.catalog, caller.injectable(context, scope), context.clock())
    said = [rule for rule in rules_in(view, selection).holding if rule.origin != SAVED]
    loaded = view.entries({row for rule in said for row in (rule.row, *rule.turn_rows[:_MOST_NAMED])})
    return [
        _Found(rule, loaded[rule.row], [loaded[row] for row in rule.turn_rows[:_MOST_NAMED] if row in loaded])
        for rule in said
        if rule.row in loaded
    ]


def _listed(found: _Found) -> SaidRule:
    rule = found.rule
    state = "saved" if rule.origin != SAID else "sure" if rule.is_sure else "doubtful"
    return SaidRule(
        rule.rule_id,
        rule.text,
        rule.memory_type,
        state,
        rule.is_everywhere or not found.shown.project_id,
        datetime.fromtimestamp(rule.created, UTC),
        tuple(turn.entry_id for turn in found.turns),
        found.shown.project_id,
        rule.origin != SAID and found.shown.confidence == "confirmed",
        found.shown.revision,
    )


def _named(found: list[_Found], prefix: str, plan: Plan) -> _Found:
    named = [one for one in found if one.rule.rule_id.startswith(prefix.lower())]
    if len(named) > 1:
        raise AmbiguousError(f"several rules have an id that starts with {prefix!r}; give more of it")
    if plan.seen and not named:
        raise has_changed([])
    if not named:
        raise NotFoundError(
            f"no rule here has the id {prefix[:80]!r}; " + command("rules") + " shows their ids"
        )
    plan.require_seen([_listed(named[0])])
    return named[0]


def _learn(context: Context, editor: Editor, scope: Scope, found: list[_Found]) -> list[str]:
    """Save the caller's own sure rules, and end the entries of those that no longer hold."""
    unsaved, ended = editor.read(to_learn, context, scope)
    if ended:
        with editor.changing("write"):
            for entry in editor.read(lambda view: view.entries(to_learn(view, context, scope)[1])).values():
                editor.edit("write", entry, {"validUntil": editor.now.isoformat()})
    sure = [one for one in found if one.rule.is_sure and one.rule.row in unsaved]
    return _save(editor, sure[:_MOST_AT_ONCE], "tentative")


def _save(editor: Editor, chosen: list[_Found], confidence: str) -> list[str]:
    if not chosen:
        return []
    root = editor.root
    editor.require_storable_here()
    with editor.changing("write"):
        # Since the rules were read, a turn may have been erased, or another session may have saved them.
        new = editor.read(
            lambda view: [
                replace(_entry(editor, one), confidence=confidence)
                for one in chosen
                if not view.has(one.rule.rule_id) and view.load([one.rule.row])
            ]
        )
        paths = [entries.entry_path(entry, for_kit=root.made_by_kit) for entry in new]
        editor.save(
            {
                root.path / path: entries.render_entry(entry, for_kit=root.made_by_kit)
                for path, entry in zip(paths, new, strict=True)
            }
        )
        editor.log(*(editor.event("write", "accepted", entry) for entry in new))
        editor.index.record(paths)
        saved = [entry.entry_id for entry in new]
        for one in chosen:
            if one.rule.origin != SAID:
                editor.edit("write", one.shown, {"confidence": confidence})
                saved.append(one.rule.rule_id)
    return saved


def _reject(context: Context, editor: Editor, found: _Found) -> str:
    """Delete a rule's entry. If it has none, leave the tombstone by which it is not learned again."""
    if found.rule.origin != SAID:
        from uams_hybrid.changes.delete import Choice, delete

        delete(context, Choice([found.rule.rule_id], None, None, ProjectName()), hard=False, confirmed=True)
        return found.rule.rule_id
    entry = _entry(editor, found)
    with editor.changing("delete"):
        editor.save_indexed(
            trash.tombstone_path(entry), trash.render_tombstone(entry, trash.NOWHERE, editor.now)
        )
        editor.log(editor.event("delete", "deleted", entry))
    return entry.entry_id


def _entry(editor: Editor, found: _Found) -> Entry:
    """Derive the entry from the turns alone, so that machines with the same sessions write the same file."""
    from uams_hybrid.sessions.statements import subject_of

    rule, turn = found.rule, found.shown
    # Every user of a server can read a global entry, so there the rule stays in its project.
    place = Place.active(None if rule.is_everywhere and not (editor.grant or rule.user) else turn.project_id)
    return Entry(
        entry_id=rule.rule_id,
        layer=place.layer,
        project_id=place.project_id,
        title=title_from(rule.text),
        body=rule.text,
        created_at=turn.created_at,
        updated_at=turn.created_at,
        content_digest=digest(rule.text),
        memory_type=rule.memory_type,
        # A guessed subject must not take the place that a later write asks for.
        subject=f"{subject_of(rule.text)}/{rule.rule_id[:8]}",
        subject_guessed=True,
        source=LEARNED_FROM + ", ".join(one.entry_id for one in found.turns),
        ai_identity=turn.ai_identity,
        user_id=turn.user_id,
    )
