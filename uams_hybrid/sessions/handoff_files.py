"""Writing handoffs to files: those that someone records, and the built ones that a sync sends.

So other machines learn where the work stands without getting the raw sessions.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import named_or_current_place
from uams_hybrid.entry import Entry, body_key, digest
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.index.queries.sessions import turn_fingerprints
from uams_hybrid.index.view import View
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.result import replace
from uams_hybrid.sessions import handoffs
from uams_hybrid.sessions.capture import format_ranks, latest_ranks, parse_ranks
from uams_hybrid.sessions.current_work import TALK, UNFINISHED, Summary, latest_summaries, recent_work
from uams_hybrid.sessions.handoffs import HandoffResult
from uams_hybrid.sessions.turns import sanitize
from uams_hybrid.store import entries, files, places
from uams_hybrid.store.checkouts import LONGEST_NAME, Worktree
from uams_hybrid.store.entries import OpenFile, derived_id, stored_fields
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF

# In `index/`: each project's fingerprint at the last sync, so that only projects with new turns are read.
_FINGERPRINTS_FILE = "carried.json"
_MAX_FOLLOWED_RANKS = 6
_REWRITTEN = ("title", "createdAt", "tags", "externalId", "importDigest", "branch", "follows", "inject")


def record(
    editor: Editor, parts: Mapping[str, Sequence[str]], name: ProjectName, here: Worktree, *, is_global: bool
) -> HandoffResult:
    """Save a handoff. It is stored as a session of one turn, so it ranks as chatter and is in no conflict."""
    with editor.attempt("handoff", name):
        body = handoffs.render(parts)
        if not body:
            raise InvalidInputError("the handoff is blank; say what is done, what failed or what comes next")
        editor.note_private(body)
        draft = rules.Draft("Handoff", body, None, None, (), None, None, None, ())
        entry = rules.new_entry(draft, editor.identity, editor.now)
        place = named_or_current_place(editor, name, is_global=is_global)
        folder = place.folder(SESSIONS)
        path = f"{folder}/{places.file_name(f'handoff {editor.now:%Y-%m-%d}', entry.entry_id)}"
        with editor.root.changing():
            earlier = editor.index.read(
                lambda view: recent_work(view, place, editor.now, here, captured=False), scan_files=False
            )
            last = next((work.entries[0] for work in reversed(earlier) if work.where.name == here.name), None)
            if last and body_key(last.body) == body_key(entry.body):
                return HandoffResult("duplicate", handoffs.parse(last), tuple(editor.warnings))
            seen = latest_ranks(editor.root.path / folder, editor.now) + [work.rank for work in earlier[-1:]]
            entry = replace(
                entry,
                title=handoffs.title_of(entry.body),
                layer=place.layer,
                project_id=place.project_id,
                memory_type=HANDOFF,
                session=f"handoff-{entry.entry_id[:8]}",
                branch=here.branch and sanitize(here.branch, LONGEST_NAME),
                worktree=here.name and sanitize(here.name, LONGEST_NAME),
                follows=format_ranks(seen),
            )
            _save(editor, path, _new_file(entry), entry)
    saved = replace(entry, path=str(editor.root.path / path))
    return HandoffResult("accepted", handoffs.parse(saved), tuple(editor.warnings))


def _new_file(entry: Entry) -> bytes:
    """Return the content of a conversation's file whose only turn is this handoff."""
    return entries.add_turns(None, [entry.entry_id], {entry.entry_id: entry}).encode()


def _save(editor: Editor, path: str, content: bytes, entry: Entry) -> None:
    """Write, log and index a handoff's file, whose path is given from the root. The caller holds the lock."""
    editor.save({editor.root.path / path: content})
    editor.log(editor.event("handoff", "accepted", entry))
    editor.index.record([path])


def write_built_handoffs(editor: Editor) -> None:
    """Keep one file for each session and worktree worth syncing, and rewrite it as the work goes on."""
    path, before = editor.index.folder / _FINGERPRINTS_FILE, None
    with suppress(OSError, ValueError, RecursionError):
        before = json.loads(path.read_bytes())
    fingerprints = editor.index.read(lambda view: turn_fingerprints(view.catalog), scan_files=True)
    exclusions = Exclusions.current(editor.root, is_strict=False)
    for project in editor.registry().projects if fingerprints else ():
        if any(map(exclusions.cover, filter(None, project.paths))):
            fingerprints.pop(project.project_id, None)
    for project_id, fingerprint in fingerprints.items():
        if not isinstance(before, dict) or before.get(project_id) != fingerprint:
            with editor.changing("sync"):
                _write_project(editor, Place.active(project_id))
    if fingerprints:
        files.write_if_changed(path, json.dumps(fingerprints).encode())


def _write_project(editor: Editor, place: Place) -> None:
    def built_and_stored(view: View) -> list[tuple[Entry, list[Entry]]]:
        summaries = latest_summaries(recent_work(view, place, editor.now, None, captured=True))
        built = [entry for entry in map(_to_entry, _worth_syncing(summaries)) if entry.body]
        return [(e, list(view.entries(view.catalog.rows_with_id(e.entry_id)).values())) for e in built]

    root = editor.root.path
    for entry, stored in editor.index.read(built_and_stored, scan_files=False):
        path = f"{place.folder(SESSIONS)}/{places.file_name(HANDOFF, entry.entry_id)}"
        if old := next((old for old in stored if old.status != DELETED), None):
            path, file = Path(old.path).relative_to(root).as_posix(), OpenFile.read(root, old.path)
            is_current = old.external_id == entry.external_id or old.created_at > entry.created_at
            if not is_current and old.entry_id in file.turns:
                fields = stored_fields(entry)
                changes = {key: fields.get(key) for key in _REWRITTEN}
                turn = file.edited_turn(entry.entry_id, changes, entry.body)
                _save(editor, path, file.with_turns({entry.entry_id: turn}), entry)
        elif not stored and not (root / path).exists():  # else someone deleted it, and it stays away
            _save(editor, path, _new_file(entry), entry)


def _worth_syncing(summaries: list[Summary]) -> list[Summary]:
    """Return each worktree's last work, or its last talk if it has no work, and all unfinished work."""
    last = {one.work.where.name: one for one in sorted(summaries, key=lambda one: not one.is_talk)}
    chosen = (one for one in summaries if one in last.values() or (one.is_unfinished and not one.is_talk))
    return [one for one in chosen if not one.work.is_handoff]


def _to_entry(summary: Summary) -> Entry:
    """Derive the entry from the turns alone, so that machines with the same session write the same file."""
    turns, handoff = summary.work.entries, summary.handoff
    body, session = handoffs.render(handoffs.sections_of(handoff)), turns[-1].session or ""
    followed = sorted({earlier for turn in turns for earlier in parse_ranks(turn.follows)})
    tags = {TALK: summary.is_talk, UNFINISHED: summary.is_unfinished}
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
        follows=format_ranks(followed[-_MAX_FOLLOWED_RANKS:]),
    )
