"""Writing down the handoffs of captured work, so that a sync carries it while the sessions stay at home."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from uams_hybrid.changes.editor import Editor
from uams_hybrid.entry import Entry, digest
from uams_hybrid.index.view import View
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions import capture, handoffs, worktrees
from uams_hybrid.sessions.timeline import SAID, recent_work
from uams_hybrid.sessions.worktrees import Told
from uams_hybrid.store import conversation, files, places
from uams_hybrid.store.entries import OpenFile, derived_id
from uams_hybrid.store.fields import stored_fields
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF, PROJECT_ACTIVE

# In `index/`: how each project's turns stood at the last sync, so that only those that changed are read.
_SEEN = "carried.json"
_MOST_NAMED = 6  # of the ranks that a session follows
_REWRITTEN = ("title", "createdAt", "tags", "externalId", "importDigest", "branch", "follows", "inject")


def write_built_handoffs(editor: Editor) -> None:
    """Each session has one file for each worktree. It is rewritten when what is built changes."""
    seen: object = None
    with suppress(OSError, ValueError, RecursionError):
        seen = json.loads((editor.index.folder / _SEEN).read_bytes())
    states = editor.index.read(_states, scan_files=True)
    exclusions = Exclusions.current(editor.root, is_strict=False)
    for project in editor.registry().projects if states else ():
        if any(map(exclusions.cover, filter(None, project.paths))):
            states.pop(project.project_id, None)
    for project_id, state in states.items():
        if not isinstance(seen, dict) or seen.get(project_id) != state:
            with editor.changing("sync"):
                _write_for(editor, Place.active(project_id))
    if states:
        files.write_if_changed(editor.index.folder / _SEEN, json.dumps(states).encode())


def _states(view: View) -> dict[str, str]:
    """A turn that changes gets a new row."""
    return dict(
        view.catalog.query(
            "SELECT project, count(*) || ' ' || max(row) || ' ' || max(created) FROM memories "
            f"WHERE shelf LIKE '{PROJECT_ACTIVE}/%' AND {SAID} GROUP BY project ORDER BY project"
        )
    )


def _write_for(editor: Editor, place: Place) -> None:
    def changes(view: View) -> list[tuple[Entry, list[Entry]]]:
        told = worktrees.latest(recent_work(view, place, editor.now, None, captured=True))
        entries = (_entry(one) for one in _worth_carrying(told))
        return [(e, list(view.entries(view.catalog.rows_with_id(e.entry_id)).values())) for e in entries]

    root = editor.root.path
    for entry, olds in editor.index.read(changes, scan_files=False):
        path = root / place.folder(SESSIONS) / places.file_name(HANDOFF, entry.entry_id)
        if old := next((old for old in olds if old.status != DELETED), None):
            path, file = Path(old.path), OpenFile.read(root, old.path)
            is_current = old.external_id == entry.external_id or old.created_at > entry.created_at
            if is_current or old.entry_id not in file.turns:
                continue
            fields = stored_fields(entry)
            turn = file.edited_turn(entry.entry_id, {key: fields.get(key) for key in _REWRITTEN}, entry.body)
            content = file.with_turns({entry.entry_id: turn})
        elif olds or path.exists():
            continue  # someone deleted it
        else:
            content = conversation.merge(None, [entry.entry_id], {entry.entry_id: entry}).encode()
        editor.save({path: content})
        editor.log(editor.event("handoff", "accepted", entry))
        editor.index.record([path.relative_to(root).as_posix()])


def _worth_carrying(told: list[Told]) -> list[Told]:
    """Of each worktree the last work, and what is unfinished. A talk goes only where there was no work."""
    last = {one.work.where.name: one for one in sorted(told, key=lambda one: not one.is_talk)}
    chosen = (one for one in told if one in last.values() or (one.is_unfinished and not one.is_talk))
    return [one for one in chosen if not one.work.is_handoff and handoffs.body_of(one.handoff)]


def _entry(told: Told) -> Entry:
    """All of it follows from the turns, so machines that have the same session write the same file."""
    turns, handoff = told.work.entries, told.handoff
    body, session = handoffs.body_of(handoff), turns[-1].session or ""
    seen = sorted({earlier for turn in turns for earlier in capture.ranks_in(turn.follows)})
    tags = {worktrees.TALK: told.is_talk, worktrees.UNFINISHED: told.is_unfinished}
    return Entry(
        entry_id=derived_id(HANDOFF, session, handoff.worktree or ""),
        layer=turns[-1].layer,
        project_id=handoff.project_id,
        title=handoffs.title_of(body),
        body=body,
        created_at=handoff.created_at,
        updated_at=handoff.created_at,
        memory_type=HANDOFF,
        tags=tuple(tag for tag, applies in tags.items() if applies),
        source=CAPTURED,
        ai_identity=handoff.ai_identity,
        external_id=digest(handoff.entry_id + body)[:12],
        session=session,
        branch=handoff.branch,
        worktree=handoff.worktree,
        follows=capture.spelled(seen[-_MOST_NAMED:]),
    )
