"""What must hold across files once each has been merged by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import documents, trash
from uams_hybrid.store.documents import entries_in
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import TRASH
from uams_hybrid.sync import notes, paths
from uams_hybrid.sync.removals import REMOVED
from uams_hybrid.sync.repository import Tree
from uams_hybrid.sync.sides import Sides


def _written_anew(sides: Sides, tree: Tree) -> set[str]:
    """Return the ids in new and changed files. A note made by hand where an erased one lay has its id."""
    live = {path: content for path, content in tree.items() if not path.startswith(f"{TRASH}/")}
    news = ((path, data) for path, data in sides.news(live) if notes.holds_memories(path))
    return {entry.entry_id for path, data in news for entry in entries_in(path, data)}


def lift_tombstones(sides: Sides) -> None:
    """What one side deleted and the other changed or moved stays, so a restore must not bring a second."""
    sides.warnings += [
        f"{path} was deleted on one side and changed on the other, so it stays; you may delete it again"
        for path in sorted(sides.edited_and_deleted & sides.result.keys())
    ]
    for deleter, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        buried = {}
        only_here = deleter.keys() & sides.result.keys() - other.keys()
        for path, data in sides.news({p: deleter[p] for p in only_here if p.startswith(f"{TRASH}/")}):
            former = paths.is_markdown(path) and notes.field(data, "formerpath")
            # Remains that were changed before the deletion hold text that is nowhere else.
            if (
                former
                and former in sides.base
                and sides.base[former] == deleter.get(notes.remains_path(path))
            ):
                buried[notes.field(data, "entryid") or ""] = path, former
        if not buried:
            continue
        alive = buried.keys() & _written_anew(sides, other) & _written_anew(sides, sides.result)
        # If it lives on both sides, a third clone's version took its place and never had the buried text.
        for entry_id in alive - _written_anew(sides, deleter):
            path, former = buried[entry_id]
            sides.put(notes.remains_path(path), None)
            sides.put(path, None)
            if former not in sides.edited_and_deleted:
                sides.warnings.append(f"{former} was deleted on one side and moved on the other, so it stays")


def lift_stand_ins(sides: Sides) -> None:
    """A tombstone that only told of a missing file, or came with an export, goes when its memory arrives."""
    only_here = {p: c for p, c in sides.result.items() if p.startswith(f"{TRASH}/") and p not in sides.theirs}
    waiting = {
        path: notes.field(data, "entryid")
        for path, data in sides.news(only_here)
        if notes.holds_memories(path) and path in sides.ours
        if notes.field(data, REMOVED) or notes.field(data, "formerpath") == trash.NOWHERE
    }
    alive = _written_anew(sides, sides.theirs) if waiting else set()
    for path in (path for path, entry_id in waiting.items() if entry_id in alive):
        # Remains that differ from what arrived are nowhere else.
        if sides.result.get(notes.remains_path(path)) in (None, *sides.theirs.values()):
            sides.put(notes.remains_path(path), None)
            sides.put(path, None)


def open_circles(sides: Sides) -> None:
    """If the sides' verdicts lead round in a circle, each entry would hide the next. Take them back."""
    if sides.result in (sides.ours, sides.theirs):
        return
    links = _new_links(sides)
    # A link that its entry was written with is no verdict, and goes only if the circle holds without them.
    for removable in ([link for link, path in links.items() if path in sides.settled], list(links)):
        older = defaultdict(list)
        for new_id, old_id in links:
            older[new_id].append(old_id)
        for new_id, old_id in [link for link in removable if link in links and _closes_circle(older, *link)]:
            _unlink(sides, links.pop((new_id, old_id)), new_id, old_id)
            pair = " and ".join(sorted((new_id, old_id)))
            sides.warnings.append(f"the sides disagree on which of {pair} stands, so neither hides the other")


def _new_links(sides: Sides) -> dict[tuple[str, str], str]:
    """Only what was current can be kept or replaced, so a circle runs through changed files alone."""
    notes_only = {path: content for path, content in sides.result.items() if notes.holds_memories(path)}
    return {
        (entry.entry_id, old_id): path
        for path, data in sides.news(notes_only)
        if b"supersedes" in data
        for entry in entries_in(path, data)
        for old_id in entry.supersedes
    }


def _closes_circle(older: Mapping[str, list[str]], new_id: str, old_id: str) -> bool:
    reached: set[str] = set()
    edge = {old_id}
    while edge and new_id not in edge:
        reached |= edge
        edge = {other for entry_id in edge for other in older.get(entry_id, ())} - reached
    return bool(edge)


def _unlink(sides: Sides, path: str, new_id: str, old_id: str) -> None:
    file = OpenFile(path, sides.read(sides.result, path) or b"")
    for entry in entries_in(path, file.data):
        if entry.entry_id == new_id:
            rest: dict[str, object] = {"supersedes": [other for other in entry.supersedes if other != old_id]}
            with suppress(InvalidInputError):
                is_turn = new_id in file.turns
                sides.put(
                    path, file.with_fields(entry, rest) if is_turn else documents.edit_file(file.data, rest)
                )
