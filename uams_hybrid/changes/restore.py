"""Undoing a deletion, archiving, supersession, cooling, a whole decay run, or an edit that git saw."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from uams_hybrid.changes import echoes, rules
from uams_hybrid.changes.curation import let_win, set_archived
from uams_hybrid.changes.editor import Editor, drop_digest_lines, editor_for
from uams_hybrid.changes.plan import Effect, Plan, has_changed
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import AmbiguousError, NotFoundError, RuleError
from uams_hybrid.index.audience import is_readable
from uams_hybrid.index.listing import entry_or_digest
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.sessions import rows_of_session
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result, camel_case, replace
from uams_hybrid.store import audit, conversations, files, git, trash, usage, versions
from uams_hybrid.store.entries import OpenFile, edit_file, entries_in, parse_file
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.trash import as_it_was
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import ARCHIVED, DELETED, HOT

_SHORTEST_ID_IN_GIT = 6
_MOST_EVENTS = 1000
_DECISIONS = ("pinned", "supersedes", "supersedes_notes", "compatible_with", "inject", "feedback")


class RestoreResult(Result):
    outcome: str  # "undeleted", "rewarmed", "unarchived", "reinstated", "reverted" or "preview"
    count: int
    entry_ids: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    session: str | None = None  # if a whole one came back
    effects: tuple[Effect, ...] = ()


def restore(context: Context, name: str, version: str | None, plan: Plan, *, both: bool) -> RestoreResult:
    """Undo the last thing that happened to a memory, a digest or a decay run, or go back to `version`."""
    editor = editor_for(context)
    if context.grant and context.grant.projects is not None:
        # Only an entry of its own: a decay run, and git's history, reach into every project.
        with editor.attempt("restore"):
            entry = editor.find(name, deleted=True)
            editor.require_change(entry.project_id)
        name = entry.entry_id
    with editor.changing("restore"):
        outcome, ids = _restore(editor, rules.label(name) or "", version, plan, both=both)
        if not plan.dry_run:
            projects = {one.project_id for one in editor.read(queries.with_ids, ids, with_trash=False)}
            project_id = projects.pop() if len(projects) == 1 else None
            editor.log(editor.event("restore", outcome, related_ids=tuple(ids), project_id=project_id))
    if (hidden := [one.entry_id for one in plan.effects if one.kind == "superseded"]) and not plan.dry_run:
        editor.warnings.append(f"it supersedes {', '.join(hidden)}, which agents no longer see")
    warnings = tuple(editor.warnings)
    return RestoreResult(plan.outcome(outcome), len(ids), tuple(ids), warnings, None, plan.effects)


def restore_session(context: Context, session: str, plan: Plan) -> RestoreResult:
    """Bring back all that was deleted with a session. Each of its files is written once."""
    editor = editor_for(context)
    root = editor.root.path
    with editor.changing("restore"):
        named = editor.index.read(lambda view: view.entries(rows_of_session(view.catalog, session)))
        tombstones = [one for one in named.values() if one.status == DELETED and trash.can_restore(one)]
        if not tombstones:
            raise RuleError("nothing of that session is in the trash here; restore it where it was deleted")
        plan.require_seen(tombstones)
        for tombstone in tombstones:
            editor.require_change(tombstone.project_id)
        ids = tuple(one.entry_id for one in tombstones)
        result = RestoreResult(plan.outcome("undeleted"), len(ids), ids, (), session)
        if plan.dry_run:
            return result
        turns: dict[str, dict[str, str]] = defaultdict(dict)
        own_files, spent = [], []
        for tombstone in tombstones:
            path, remains = trash.former_path(root, tombstone), trash.remains_path(Path(tombstone.path))
            if path and trash.is_turn(data := OpenFile.read(root, remains).data):
                turns[path][tombstone.entry_id] = data.decode(errors="surrogateescape")
                spent.append(Path(tombstone.path))
            elif path:
                own_files.append(tombstone)
        for path, texts in turns.items():
            _put_turns(editor, path, texts)
        files.remove([*map(trash.remains_path, spent), *spent])
        editor.index.record([*turns, *(path.relative_to(root).as_posix() for path in spent)])
        for tombstone in own_files:
            _undelete(editor, tombstone, plan)
        editor.log(editor.event("restore", "undeleted", related_ids=ids, project_id=tombstones[0].project_id))
    return replace(result, warnings=tuple(editor.warnings))


def _restore(
    editor: Editor, name: str, version: str | None, plan: Plan, *, both: bool
) -> tuple[str, list[str]]:
    if ids := editor.index.read(lambda view: queries.summarized_ids(view, "run", name)):
        paths = [] if plan.dry_run else editor.read(queries.digest_paths, "run", [name])
        drop_digest_lines(editor, paths, lambda line: line.run == name)
        return "rewarmed", ids
    if name.startswith("run-"):
        raise NotFoundError("nothing is left of that decay run to undo; `uams audit` shows the runs")
    try:
        entry = editor.find(name, deleted=True)
    except NotFoundError:
        if ids := editor.read(queries.summarized_ids, "digest_id", editor.read(View.find_digest, name)):
            plan.require_seen([editor.read(entry_or_digest, name, editor.now)] if plan.seen else [])
            return "rewarmed", _rewarm(editor, ids, plan)
        if plan.seen:
            raise has_changed([]) from None
        # A file that was removed or ruined by hand is known only to git.
        if len(name) < _SHORTEST_ID_IN_GIT or not (found := _versions(editor, name, None)):
            raise
        return "reverted", [_revert(editor, found, None, version, plan)]
    plan.require_seen([as_it_was(editor.root.path, entry)])
    editor.require_change(entry.project_id)
    return _restore_entry(editor, entry, version, plan, both=both)


def _restore_entry(
    editor: Editor, entry: Entry, version: str | None, plan: Plan, *, both: bool
) -> tuple[str, list[str]]:
    if version is None:
        if entry.status == ARCHIVED:
            _require_free_subject(editor, replace(entry, status="active"))
            plan.note("outdated", [entry] if entry.superseded_by else [])
            if not plan.dry_run:
                set_archived(editor, entry, archived=False)
            return "unarchived", [entry.entry_id]
        if entry.superseded_by and entry.status != DELETED:
            _reinstate(editor, entry, plan, both=both)
            return "reinstated", [entry.entry_id]
        if entry.tier != HOT and entry.status != DELETED:
            return "rewarmed", _rewarm(editor, [entry.entry_id], plan)
        # Last, since beside a live copy this makes a second memory with the id.
        if tombstone := _restorable(editor, entry):
            _undelete(editor, tombstone, plan)
            return "undeleted", [entry.entry_id]
    if entry.status == DELETED:
        if version and _restorable(editor, entry):
            raise RuleError(
                f"{entry.entry_id} is deleted; restore it without " + option("version") + " first"
            )
        raise RuleError(f"{entry.entry_id} was erased and cannot be restored; write it again", case="erased")
    if version is None and _was_just_restored(editor, entry):
        raise RuleError(
            "it is restored already; for an older version, add " + option("version") + " from `uams history`"
        )
    return "reverted", [_revert(editor, _versions(editor, entry.entry_id, entry), entry, version, plan)]


def _versions(editor: Editor, name: str, present: Entry | None) -> list[versions.Version]:
    found = versions.versions_of(editor.root.path, name, present)
    return [one for one in found if editor.grant is None or is_readable(one.entry, editor.grant)]


def _restorable(editor: Editor, entry: Entry) -> Entry | None:
    """Return this id's latest tombstone with remains; beside a live copy, only if it is another text."""
    root = editor.root.path
    candidates = [
        tombstone
        for tombstone in editor.read(queries.with_ids, [entry.entry_id], with_trash=True)
        if tombstone.status == DELETED
        and trash.can_restore(tombstone)
        and (path := trash.former_path(root, tombstone))
        and (entry.status == DELETED or not os.path.lexists(root / path) or _is_namesake(root, tombstone))
    ]
    return max(candidates, key=lambda tombstone: tombstone.updated_at, default=None)


def _is_namesake(root: Path, tombstone: Entry) -> bool:
    """Tell whether a deleted note has no id but its path, which any later note at that path has too."""
    remains = trash.remains_of(root, tombstone)
    return bool(remains and not remains.turns and not remains.field("entryid"))


def _reinstate(editor: Editor, entry: Entry, plan: Plan, *, both: bool) -> None:
    """Make `entry` current. Unless `both` hold, it supersedes what replaced it, so the chain stays whole."""
    later = _later(editor, entry)
    returning = replace(entry, superseded_by=())
    heads = [one for one in later if one.is_current(editor.now) and not _is_new_at_path(editor, entry, one)]
    heads = heads if returning.is_current(editor.now) and not both else []
    _require_free_subject(editor, replace(returning, supersedes=tuple(one.entry_id for one in heads)))
    plan.note("outdated", [] if returning.is_current(editor.now) else [entry])
    # The old links go first: a crash in between leaves both current, and never neither.
    for successor in () if plan.dry_run else later:
        if entry.entry_id in successor.supersedes:
            rest = [old_id for old_id in successor.supersedes if old_id != entry.entry_id]
            editor.edit("reinstate", successor, {"supersedes": rest}, [entry.entry_id])
    if heads:
        let_win(editor, entry, heads, plan, "reinstate")


def _later(editor: Editor, entry: Entry) -> list[Entry]:
    """Return all that supersedes `entry`, at any distance, be it deleted or not."""

    def chain(view: View) -> list[Entry]:
        rows = view.catalog.rows_with_id(entry.entry_id) if entry.superseded_by else []
        return [one for row in rows for one in queries.supersession_chain(view, row, later=True)]

    return list({one.path + one.entry_id: one for one in editor.read(chain)}.values())


def _is_new_at_path(editor: Editor, entry: Entry, successor: Entry) -> bool:
    """Tell a note that is superseded only because it has the path, and so the id, of an earlier note."""
    file = OpenFile.read(editor.root.path, entry.path)
    return entry.created_at > successor.created_at and not (file.turns or file.field("entryid"))


def _links_of(editor: Editor, returning: Entry, plan: Plan) -> list[str]:
    """Return what a memory that comes back supersedes, less what has since come to supersede it."""
    later = {one.entry_id for one in _later(editor, returning)}
    links = [old_id for old_id in returning.supersedes if old_id not in later]
    olds = editor.read(queries.with_ids, links, with_trash=False)
    plan.note("superseded", (one for one in olds if one.is_current(editor.now)))
    plan.note("outdated", [] if returning.is_current(editor.now) else [returning])
    return links


def _was_just_restored(editor: Editor, entry: Entry) -> bool:
    """A repeated command must not go one version further back."""
    logged = audit.read(editor.root, entry_id=entry.entry_id, outcome=None, limit=_MOST_EVENTS).events
    events = [event for event in reversed(logged) if event.outcome != "refused"]
    is_last = bool(events) and events[0].operation == "restore"
    return is_last and os.stat(entry.path).st_mtime <= events[0].timestamp.timestamp()


def _rewarm(editor: Editor, entry_ids: list[str], plan: Plan) -> list[str]:
    """Make these memories hot, and with a turn its whole conversation."""
    ids = {*entry_ids, *editor.read(queries.ids_in_same_files, entry_ids)}
    plan.note("rewarmed", editor.read(queries.with_ids, ids.difference(entry_ids), with_trash=False))
    if plan.dry_run:
        return sorted(ids)
    paths = editor.read(queries.digest_paths, "entry_id", ids)
    drop_digest_lines(editor, paths, lambda line: line.entry_id in ids)
    # Otherwise the next run would cool them again at once.
    usage.record(editor.root.path, "restored", sorted(ids), editor.now)
    return sorted(ids)


def _undelete(editor: Editor, tombstone: Entry, plan: Plan) -> None:
    root = editor.root.path
    remains, path = trash.remains_path(Path(tombstone.path)), trash.former_path(root, tombstone) or ""
    editor.root.require_unlinked([root / path])
    data = OpenFile.read(root, remains).data
    is_in_session = path.startswith(f"{SESSIONS}/")
    is_turn = trash.is_turn(data) and (os.path.exists(root / path) or is_in_session)
    if not is_turn and os.path.lexists(root / path):
        raise RuleError(f"{root / path} is in the way; rename it and try again")
    relinked = []
    for entry, _ in () if is_turn else parse_file(path, data, tombstone.created_at).memories:
        masked = as_it_was(root, tombstone)
        returning = replace(
            entry, title=masked.title, body=masked.body, superseded_by=tombstone.superseded_by
        )
        _require_free_subject(editor, returning)
        if len(links := _links_of(editor, returning, plan)) < len(entry.supersedes):
            relinked.append((returning, links))
    saved = [] if is_in_session else entries_in(path, data)
    if plan.dry_run:
        plan.note("revived", (turn for entry in saved for turn in echoes.silenced_with(editor, entry)))
        return
    if is_turn:
        _put_turns(editor, path, {tombstone.entry_id: data.decode(errors="surrogateescape")})
    else:
        files.move(remains, root / path)
    files.remove([remains, Path(tombstone.path)])
    editor.index.record([path, Path(tombstone.path).relative_to(root).as_posix()])
    for entry, links in relinked:
        editor.edit("reinstate", replace(entry, path=path), {"supersedes": links})
    for entry in saved:
        echoes.revive(editor, entry)


def _put_turns(editor: Editor, path: str, texts: dict[str, str]) -> None:
    root = editor.root.path
    data = OpenFile.read(root, path).data if (root / path).exists() else conversations.BARE_HEAD
    editor.save({root / path: OpenFile(path, data).with_turns(texts)})


def _revert(
    editor: Editor, found: list[versions.Version], entry: Entry | None, commit: str | None, plan: Plan
) -> str:
    """Put back the version of `commit`, or else the latest that differs from the memory as it is now."""
    root = editor.root.path
    if len(ids := {version.entry.entry_id for version in found}) > 1:
        raise AmbiguousError(f"git holds several such ids ({', '.join(sorted(ids)[:5])}); give more of it")
    present = entry and OpenFile.read(root, entry.path)

    def differs(version: versions.Version) -> bool:
        if not (entry and present):
            return True
        kept = _decisions_since(version.entry, entry)
        if kept and replace(version.entry, **kept, updated_at=entry.updated_at).revision == entry.revision:
            return False
        return version.content != versions.own_content(present, entry.entry_id)

    fitting = (one for one in found if (one.commit.startswith(commit) if commit else differs(one)))
    if (chosen := next(fitting, None)) is None:
        if commit:
            raise NotFoundError(
                f"git has no version {commit[:40]!r} of that entry; `uams history` lists them"
            )
        raise RuleError("nothing to restore: it is current and hot, and git has no other version")
    path, old = present.path if present else chosen.file.path, chosen.content
    rules.refuse_credentials([("old version", old if isinstance(old, str) else decode(old)[0])])
    returning = chosen.entry
    if entry:
        where = {name: getattr(entry, name) for name in ("project_id", "status", "superseded_by")}
        returning = replace(returning, **where, **_decisions_since(returning, entry))
        plan.note("pinned", [returning] if returning.pinned and not entry.pinned else [])
    returning = replace(returning, supersedes=tuple(_links_of(editor, returning, plan)))
    _require_free_subject(editor, returning)
    if changes := {
        camel_case(name): list(value) if isinstance(value, tuple) else value
        for name in _DECISIONS
        if (value := getattr(returning, name)) != getattr(chosen.entry, name)
    }:
        old = (
            chosen.file.edited_turn(returning.entry_id, changes)
            if isinstance(old, str)
            else edit_file(old, changes)
        )
    if plan.dry_run:
        return returning.entry_id
    if os.path.exists(root / path):
        overwritten = OpenFile.read(root, path)
        if entry is None and isinstance(old, bytes) and overwritten.field("entryid"):
            raise RuleError(f"{root / path} is in the way; rename it and try again")
        # What is overwritten goes into git first, so that this can be undone too.
        git.commit(root, path)
        if not git.is_tracked(root, path):
            raise RuleError(
                f"git ignores {root / path}, so what it holds now would be lost; move it away first"
            )
    if isinstance(old, str):
        _put_turns(editor, path, {returning.entry_id: old})
    else:
        editor.save({root / path: old})
    editor.index.record([path])
    return returning.entry_id


def _decisions_since(old: Entry, present: Entry) -> dict[str, Any]:
    """Return the pin, the links and the marks that a memory has gained. An older text does not undo them."""
    gained: dict[str, Any] = {}
    for name in _DECISIONS:
        before, now = getattr(old, name), getattr(present, name)
        if isinstance(now, tuple) and not set(now).issubset(before):
            gained[name] = tuple(sorted({*before, *now}))
        elif now and not isinstance(now, tuple) and now != before:
            gained[name] = now
    if old.body != present.body:
        gained.pop("feedback", None)  # it was on the other text
    return gained


def _require_free_subject(editor: Editor, returning: Entry) -> None:
    editor.read(rules.require_free_subject, returning, editor.now)
