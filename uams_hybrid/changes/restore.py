"""Undoing a deletion, archiving, supersession, cooling, a whole decay run, or an edit that git saw."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from uams_hybrid.changes import echoes, rules
from uams_hybrid.changes.curation import set_archived
from uams_hybrid.changes.digests import drop_digest_lines
from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import AmbiguousError, NotFoundError, RuleError
from uams_hybrid.index.audience import is_readable
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.queries.steering import rows_of_session
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.result import Result
from uams_hybrid.store import audit, files, git, trash, usage, versions
from uams_hybrid.store.entries import OpenFile, entries_in, parse_file
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import ARCHIVED, DELETED, HOT

_SHORTEST_ID_IN_GIT = 6


@dataclass(frozen=True)
class RestoreResult(Result):
    outcome: str  # "undeleted", "rewarmed", "unarchived", "reinstated" or "reverted"
    count: int
    entry_ids: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    session: str | None = None  # if a whole one came back


def restore(context: Context, name: str, version: str | None) -> RestoreResult:
    """Undo the last thing that happened to a memory, a digest or a decay run, or go back to `version`."""
    editor = editor_for(context)
    if context.grant and context.grant.projects is not None:
        # Only an entry of its own: a decay run, and git's history, reach into every project.
        with editor.attempt("restore"):
            entry = editor.find(name, deleted=True)
            editor.require_change(entry.project_id)
        name = entry.entry_id
    with editor.changing("restore"):
        outcome, ids = _restore(editor, rules.label(name) or "", version)
        editor.log(editor.event("restore", outcome, related_ids=tuple(ids)))
    return RestoreResult(outcome, len(ids), tuple(ids), tuple(editor.warnings))


def restore_session(context: Context, session: str) -> RestoreResult:
    """Bring back all that was deleted with a session. Each of its files is written once."""
    editor = editor_for(context)
    root = editor.root.path
    with editor.changing("restore"):
        named = editor.index.read(lambda view: view.entries(rows_of_session(view.catalog, session)))
        tombstones = [one for one in named.values() if one.status == DELETED and trash.can_restore(one)]
        if not tombstones:
            raise RuleError("nothing of that session is in the trash here; restore it where it was deleted")
        turns: dict[str, dict[str, str]] = defaultdict(dict)
        own_files, spent = [], []
        for tombstone in tombstones:
            editor.require_change(tombstone.project_id)
            path, remains = trash.former_path(root, tombstone), trash.remains_path(Path(tombstone.path))
            if path and (data := OpenFile.read(root, remains).data).startswith(b"<!-- turn "):
                turns[path][tombstone.entry_id] = data.decode(errors="surrogateescape")
                spent += [remains, Path(tombstone.path)]
            elif path:
                own_files.append(tombstone)
        for path, texts in turns.items():
            _put_turns(editor, path, texts)
        files.remove(spent)
        editor.index.record([*turns, *(path.relative_to(root).as_posix() for path in spent[1::2])])
        for tombstone in own_files:
            _undelete(editor, tombstone)
        ids = tuple(one.entry_id for one in tombstones)
        editor.log(editor.event("restore", "undeleted", related_ids=ids))
    return RestoreResult("undeleted", len(ids), ids, tuple(editor.warnings), session)


def _restore(editor: Editor, name: str, version: str | None) -> tuple[str, list[str]]:
    if ids := editor.index.read(lambda view: queries.summarized_ids(view, "run", name)):
        paths = editor.read(queries.digest_paths, "run", [name])
        drop_digest_lines(editor, paths, lambda line: line.run == name)
        return "rewarmed", ids
    if name.startswith("run-"):
        raise NotFoundError("nothing is left of that decay run to undo; `uams audit` shows the runs")
    try:
        entry = editor.find(name, deleted=True)
    except NotFoundError:
        if ids := editor.read(queries.summarized_ids, "digest_id", editor.read(View.find_digest, name)):
            return "rewarmed", _rewarm(editor, ids)
        # A file that was removed or ruined by hand is known only to git.
        if len(name) < _SHORTEST_ID_IN_GIT or not (found := _versions(editor, name, None)):
            raise
        return "reverted", [_revert(editor, found, None, version)]
    return _restore_entry(editor, entry, version)


def _restore_entry(editor: Editor, entry: Entry, version: str | None) -> tuple[str, list[str]]:
    if version is None:
        if entry.status == ARCHIVED:
            _require_free_subject(editor, replace(entry, status="active"))
            set_archived(editor, entry, archived=False)
            return "unarchived", [entry.entry_id]
        if entry.superseded_by and entry.status != DELETED:
            _reinstate(editor, entry)
            return "reinstated", [entry.entry_id]
        if entry.tier != HOT and entry.status != DELETED:
            return "rewarmed", _rewarm(editor, [entry.entry_id])
        # Last, since beside a live copy this makes a second memory with the id.
        if tombstone := _restorable(editor, entry):
            _undelete(editor, tombstone)
            return "undeleted", [entry.entry_id]
    if entry.status == DELETED:
        if version and _restorable(editor, entry):
            raise RuleError(
                f"{entry.entry_id} is deleted; restore it without " + option("version") + " first"
            )
        raise RuleError(f"{entry.entry_id} was erased and cannot be restored; write it again")
    if version is None and _was_just_restored(editor, entry):
        raise RuleError(
            "it is restored already; for an older version, add " + option("version") + " from `uams history`"
        )
    path = Path(entry.path).relative_to(editor.root.path).as_posix()
    return "reverted", [_revert(editor, _versions(editor, entry.entry_id, path), entry, version)]


def _versions(editor: Editor, name: str, path: str | None) -> list[versions.Version]:
    found = versions.versions_of(editor.root.path, name, path)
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


def _reinstate(editor: Editor, entry: Entry) -> None:
    """Take `entry` out of the `supersedes` of its successors, be they deleted or not."""

    def successors(view: View) -> list[Entry]:
        pairs = view.catalog.successors(view.catalog.rows_with_id(entry.entry_id))
        return list(view.entries([row for _, row, _ in pairs]).values())

    _require_free_subject(editor, replace(entry, superseded_by=()))
    for successor in editor.read(successors):
        rest = [old_id for old_id in successor.supersedes if old_id != entry.entry_id]
        editor.edit("reinstate", successor, {"supersedes": rest}, [entry.entry_id])


def _was_just_restored(editor: Editor, entry: Entry) -> bool:
    """A repeated command must not go one version further back."""
    events = audit.read(editor.root, entry_id=entry.entry_id, outcome=None, limit=1).events
    is_last = bool(events) and events[0].operation == "restore"
    return is_last and os.stat(entry.path).st_mtime <= events[0].timestamp.timestamp()


def _rewarm(editor: Editor, entry_ids: list[str]) -> list[str]:
    """Make these memories hot, and with a turn its whole conversation."""
    ids = {*entry_ids, *editor.read(queries.ids_in_same_files, entry_ids)}
    paths = editor.read(queries.digest_paths, "entry_id", ids)
    drop_digest_lines(editor, paths, lambda line: line.entry_id in ids)
    # Otherwise the next run would cool them again at once.
    usage.record(editor.root.path, "restored", sorted(ids), editor.now)
    return sorted(ids)


def _undelete(editor: Editor, tombstone: Entry) -> None:
    root = editor.root.path
    remains, path = trash.remains_path(Path(tombstone.path)), trash.former_path(root, tombstone) or ""
    editor.root.require_unlinked([root / path])
    data = OpenFile.read(root, remains).data
    if data.startswith(b"<!-- turn ") and (os.path.exists(root / path) or path.startswith(f"{SESSIONS}/")):
        _put_turns(editor, path, {tombstone.entry_id: data.decode(errors="surrogateescape")})
    elif os.path.lexists(root / path):
        raise RuleError(f"{root / path} is in the way; rename it and try again")
    else:
        for entry, _ in parse_file(path, data, tombstone.created_at).memories:
            _require_free_subject(editor, replace(entry, superseded_by=tombstone.superseded_by))
        files.move(remains, root / path)
    files.remove([remains, Path(tombstone.path)])
    editor.index.record([path, Path(tombstone.path).relative_to(root).as_posix()])
    for entry in entries_in(path, data) if not path.startswith(f"{SESSIONS}/") else ():
        echoes.revive(editor, entry)


def _put_turns(editor: Editor, path: str, texts: dict[str, str]) -> None:
    root = editor.root.path
    data = OpenFile.read(root, path).data if (root / path).exists() else b"---\nkind: conversation\n---\n"
    editor.save({root / path: OpenFile(path, data).with_turns(texts)})


def _revert(editor: Editor, found: list[versions.Version], entry: Entry | None, commit: str | None) -> str:
    """Put back the version of `commit`, or else the latest that differs from the memory as it is now."""
    root = editor.root.path
    if len(ids := {version.entry.entry_id for version in found}) > 1:
        raise AmbiguousError(f"git holds several such ids ({', '.join(sorted(ids)[:5])}); give more of it")
    present = entry and OpenFile.read(root, entry.path)
    content = entry and present and versions.own_content(present, entry.entry_id)
    fitting = (v for v in found if (v.commit.startswith(commit) if commit else v.content != content))
    if (chosen := next(fitting, None)) is None:
        if commit:
            raise NotFoundError(
                f"git has no version {commit[:40]!r} of that entry; `uams history` lists them"
            )
        raise RuleError("nothing to restore: it is current and hot, and git has no other version")
    path, old = present.path if present else chosen.file.path, chosen.content
    rules.refuse_credentials([("old version", old if isinstance(old, str) else decode(old)[0])])
    returning = replace(chosen.entry, superseded_by=entry.superseded_by if entry else ())
    _require_free_subject(editor, returning)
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


def _require_free_subject(editor: Editor, returning: Entry) -> None:
    editor.read(rules.require_free_subject, returning, editor.now)
