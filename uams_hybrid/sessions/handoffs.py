"""Handoffs: where the work stands, as an agent or a person wrote it down."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import place_at_hand
from uams_hybrid.entry import Entry, body_key, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Result
from uams_hybrid.sessions import capture
from uams_hybrid.sessions.timeline import recent_work
from uams_hybrid.sessions.turns import kept_text
from uams_hybrid.store import conversation, places
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.worktrees import LONGEST_NAME, Worktree
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

HEADINGS = {
    "goal": "Goal",
    "done": "Done",
    "dead_ends": "Dead ends",
    "open_questions": "Open questions",
    "next_steps": "Next steps",
}


@dataclass(frozen=True, kw_only=True)
class Handoff(Result):
    entry_id: str  # for one that was built, of the last captured turn
    project_id: str | None
    ai_identity: str | None
    created_at: datetime
    built: bool  # from a captured session, rather than written down
    branch: str | None = None
    worktree: str | None = None  # git's name for a linked one
    goal: str | None = None
    done: tuple[str, ...] = ()
    dead_ends: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    path: str


@dataclass(frozen=True)
class HandoffResult(Result):
    outcome: str  # "accepted" or "duplicate" on recording one; "found" or "none" on asking for the last
    handoff: Handoff | None
    warnings: tuple[str, ...] = ()


def record(
    editor: Editor, parts: Mapping[str, Sequence[str]], name: ProjectName, here: Worktree, *, is_global: bool
) -> HandoffResult:
    """Save a handoff as a session of one turn: it ranks as chatter, and never contradicts a memory."""
    with editor.attempt("handoff"):
        body = _body(parts)
        if not body:
            raise InvalidInputError("the handoff is blank; say what is done, what failed or what comes next")
        editor.note_private(body)
        draft = rules.Draft("Handoff", body, None, None, (), None, None, None, ())
        entry = rules.new_entry(draft, editor.identity, editor.now)
        place = place_at_hand(editor, name, is_global=is_global)
        path = (
            f"{place.folder(SESSIONS)}/{places.file_name(f'handoff {editor.now:%Y-%m-%d}', entry.entry_id)}"
        )
        entry = replace(
            entry,
            title=title_of(entry.body),
            layer=place.layer,
            project_id=place.project_id,
            memory_type=HANDOFF,
            session=f"handoff-{entry.entry_id[:8]}",
            branch=here.branch and kept_text(here.branch, LONGEST_NAME),
            worktree=here.name and kept_text(here.name, LONGEST_NAME),
        )
        with editor.root.changing():
            works = editor.index.read(
                lambda view: recent_work(view, place, editor.now, here, captured=False), scan_files=False
            )
            for last in [work.entries[0] for work in works if work.where.name == here.name][-1:]:
                if body_key(last.body) == body_key(entry.body):
                    return HandoffResult("duplicate", parsed(last), tuple(editor.warnings))
            seen = capture.latest_in(editor.root.path / place.folder(SESSIONS), editor.now)
            entry = replace(entry, follows=capture.spelled([*seen, *(work.rank for work in works[-1:])]))
            text = conversation.merge(None, [entry.entry_id], {entry.entry_id: entry})
            editor.save({editor.root.path / path: text.encode()})
            editor.log(editor.event("handoff", "accepted", entry))
            editor.index.record([path])
    saved = replace(entry, path=str(editor.root.path / path))
    return HandoffResult("accepted", parsed(saved), tuple(editor.warnings))


def title_of(body: str) -> str:
    return f"Handoff: {title_from(body.partition('- ')[2])}"


def body_of(handoff: Handoff) -> str:
    return _body({part: getattr(handoff, part) or () for part in HEADINGS})


def parsed(entry: Entry) -> Handoff:
    """Read a handoff's sections. What a person wrote under another heading, or none, counts as done."""
    by_heading = {heading.lower(): part for part, heading in HEADINGS.items()}
    items: dict[str, list[str]] = {part: [] for part in HEADINGS}
    part = "done"
    for line in filter(None, map(str.strip, entry.body.splitlines())):
        if line.startswith("#"):
            part = by_heading.get(line.strip("#: ").lower(), "done")
        else:
            items[part].append(re.sub(r"^[-*] ", "", line))
    return Handoff(
        entry_id=entry.entry_id,
        project_id=entry.project_id,
        ai_identity=entry.ai_identity,
        created_at=entry.created_at,
        built=entry.source == CAPTURED,
        branch=entry.branch,
        worktree=entry.worktree,
        goal=" ".join(items["goal"]) or None,
        done=tuple(items["done"]),
        dead_ends=tuple(items["dead_ends"]),
        open_questions=tuple(items["open_questions"]),
        next_steps=tuple(items["next_steps"]),
        path=entry.path,
    )


def _body(parts: Mapping[str, Sequence[str]]) -> str:
    sections = []
    for part, heading in HEADINGS.items():
        given = parts[part]
        items = [" ".join(item.split()) for item in ([given] if isinstance(given, str) else given)]
        if lines := [f"- {item}" for item in items if item]:
            sections.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(sections)
