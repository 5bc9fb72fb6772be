"""A handoff says where the work stands. Here are its sections, its Markdown, and the recording of one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from uams_hybrid.changes import rules
from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.projects import named_or_current_place
from uams_hybrid.entry import Entry, body_key, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Result
from uams_hybrid.sessions.capture import format_ranks, latest_ranks
from uams_hybrid.sessions.timeline import recent_work
from uams_hybrid.sessions.turns import sanitize
from uams_hybrid.store import entries, places
from uams_hybrid.store.checkouts import LONGEST_NAME, Worktree
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.projects import ProjectName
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
    """Save a handoff. It is stored as a session of one turn, so it ranks as chatter and is in no conflict."""
    with editor.attempt("handoff", name):
        body = render(parts)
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
                return HandoffResult("duplicate", parse(last), tuple(editor.warnings))
            seen = latest_ranks(editor.root.path / folder, editor.now) + [work.rank for work in earlier[-1:]]
            entry = replace(
                entry,
                title=title_of(entry.body),
                layer=place.layer,
                project_id=place.project_id,
                memory_type=HANDOFF,
                session=f"handoff-{entry.entry_id[:8]}",
                branch=here.branch and sanitize(here.branch, LONGEST_NAME),
                worktree=here.name and sanitize(here.name, LONGEST_NAME),
                follows=format_ranks(seen),
            )
            save(editor, path, new_file(entry), entry)
    saved = replace(entry, path=str(editor.root.path / path))
    return HandoffResult("accepted", parse(saved), tuple(editor.warnings))


def new_file(entry: Entry) -> bytes:
    """Return the content of a conversation's file whose only turn is this handoff."""
    return entries.add_turns(None, [entry.entry_id], {entry.entry_id: entry}).encode()


def save(editor: Editor, path: str, content: bytes, entry: Entry) -> None:
    """Write, log and index a handoff's file, whose path is given from the root. The caller holds the lock."""
    editor.save({editor.root.path / path: content})
    editor.log(editor.event("handoff", "accepted", entry))
    editor.index.record([path])


def title_of(body: str) -> str:
    return f"Handoff: {title_from(body.partition('- ')[2])}"


def sections_of(handoff: Handoff) -> dict[str, Sequence[str]]:
    """Return the items of each section, by the keys of `HEADINGS`."""
    return {part: getattr(handoff, part) for part in HEADINGS} | {
        "goal": [handoff.goal] if handoff.goal else []
    }


def render(parts: Mapping[str, Sequence[str]]) -> str:
    """Return a handoff's body: a heading and a list for each section that has items."""
    sections = []
    for part, heading in HEADINGS.items():
        given = parts[part]
        items = [" ".join(item.split()) for item in ([given] if isinstance(given, str) else given)]
        if lines := [f"- {item}" for item in items if item]:
            sections.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(sections)


def parse(entry: Entry) -> Handoff:
    """Read a handoff's sections. What a person wrote under another heading, or none, counts as done."""
    by_heading = {heading.lower(): part for part, heading in HEADINGS.items()}
    items: dict[str, list[str]] = {part: [] for part in HEADINGS}
    part = "done"
    for line in filter(None, map(str.strip, entry.body.splitlines())):
        if line.startswith("#"):
            part = by_heading.get(line.strip("#: ").lower(), "done")
        else:
            items[part].append(re.sub(r"^[-*] ", "", line))
    return from_entry(entry, " ".join(items.pop("goal")), built=entry.source == CAPTURED, **items)


def from_entry(entry: Entry, goal: str, *, built: bool, **sections: Sequence[str]) -> Handoff:
    """Return a handoff with these sections, and with the id, author, time and place of `entry`."""
    return Handoff(
        entry_id=entry.entry_id,
        project_id=entry.project_id,
        ai_identity=entry.ai_identity,
        created_at=entry.created_at,
        built=built,
        branch=entry.branch,
        worktree=entry.worktree,
        goal=goal or None,
        path=entry.path,
        **{part: tuple(items) for part, items in sections.items()},
    )
