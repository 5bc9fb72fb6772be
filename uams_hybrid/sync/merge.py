"""JOINED"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import entries, trash
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.places import DIGESTS, TRASH, archived_path, place_of
from uams_hybrid.store.projects import REGISTRY
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import erasures, lists, notes, projects, removals, repository, settings
from uams_hybrid.sync.notes import DisagreementError
from uams_hybrid.sync.removals import REMOVED
from uams_hybrid.sync.repository import Tree, changes_between
from uams_hybrid.sync.sides import Sides

# JOINED: What must hold across files once each has been merged by itself.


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
            former = repository.is_markdown(path) and notes.field(data, "formerpath")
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
                    path, file.with_fields(entry, rest) if is_turn else entries.edit_file(file.data, rest)
                )


# JOINED: Merging two versions of a root. It loses no text that either side wrote, unless the other erased it.
#
# Where the sides disagree, the remote's version keeps its place and id, since others may have it already.


_FAULT_FINDERS = {CONFIG_NAME: settings.fault_in, REGISTRY: projects.fault_in}


def merge(sides: Sides) -> None:
    """Fill in `sides.result`."""
    incoming = changes_between(sides.base, sides.theirs)
    for path in (CONFIG_NAME, REGISTRY):
        if path in incoming:
            del incoming[path]
            _merge_vital(sides, path)
    if (registry := sides.read(sides.result, REGISTRY)) is not None:
        sides.put(REGISTRY, projects.unite_twins(registry, sides.warnings))
    new_ids = projects.successors(sides.read(sides.result, REGISTRY))

    moves = _contested_moves(sides, sorted(incoming), new_ids)
    for path in sorted(incoming.keys() - moves.keys() - {mine for mine, _ in moves.values()}):
        _merge_path(sides, path)
    for path, (mine, other) in moves.items():
        _merge_moved(sides, path, mine, other)
    _match_copies(sides)
    _rehome(sides, new_ids)
    _fork_twins(sides)
    erasures.apply(sides)
    lift_tombstones(sides)
    lift_stand_ins(sides)
    removals.keep_removed(sides)
    open_circles(sides)


def _merge_vital(sides: Sides, path: str) -> None:
    """Without these two files a root does not work, so neither is removed or replaced by a damaged one."""
    base, ours, theirs = (sides.read(tree, path) for tree in (sides.base, sides.ours, sides.theirs))
    if theirs is None:
        return
    if fault := _FAULT_FINDERS[path](theirs):
        sides.refused.add(path)
        sides.warnings.append(f"the remote's {path} is damaged ({fault}) and was not taken; mend it there")
    elif path == CONFIG_NAME:
        _merge_settings(sides, base, ours, theirs)
    else:
        sides.put(
            path, theirs if ours is None or ours in (base, theirs) else projects.merge(base, ours, theirs)
        )


def _merge_settings(sides: Sides, base: bytes | None, ours: bytes | None, theirs: bytes) -> None:
    try:
        shared = ours and settings.alike(ours, base)
        is_unchanged = shared is None or shared in (base, theirs) or ours == theirs
        merged = theirs if is_unchanged else settings.merge(base, shared or b"", theirs, sides.warnings)
        merged = settings.taken(merged, base, ours, theirs)
    except DisagreementError:
        sides.refused.add(CONFIG_NAME)
        sides.warnings.append(
            f"the remote's {CONFIG_NAME} was not taken; write each setting on a line of its own"
        )
        return
    sides.put(CONFIG_NAME, merged)
    if keys := settings.differences(ours or b"", merged):
        sides.warnings.append(f"the remote changed these settings in {CONFIG_NAME}: {', '.join(keys)}")
    if kept := set(settings.differences(base or b"", theirs)) & set(settings.differences(theirs, merged)):
        sides.warnings.append(f"this machine keeps its own {', '.join(sorted(kept))} in {CONFIG_NAME}")


def _merge_path(sides: Sides, path: str) -> None:
    versions = [tree.get(path) for tree in (sides.base, sides.ours, sides.theirs)]
    with suppress(DisagreementError):
        if content := notes.three_way(*versions):
            sides.result[path] = content
        else:
            sides.result.pop(path, None)
        return
    _combine(sides, path, *(sides.read(tree, path) for tree in (sides.base, sides.ours, sides.theirs)))


def _combine(sides: Sides, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> None:
    """Put at `path` what comes of two changes to one file."""
    with suppress(DisagreementError):
        sides.put(path, notes.three_way(base, ours, theirs))
        return
    present = [data for data in (ours, theirs) if data is not None]
    if repository.is_log(path):
        sides.put(path, lists.merge_logs(ours, theirs))
    elif path.startswith(f"{DIGESTS}/") and all(notes.field(data, "kind") == "digest" for data in present):
        sides.put(path, lists.merge_digests(base, ours, theirs))
    elif notes.holds_memories(path) and all(map(lists.is_conversation, present)):
        _combine_conversations(sides, path, base, ours, theirs)
    elif ours is None or theirs is None:
        sides.put(path, present[0])
        if not path.startswith(f"{TRASH}/"):
            sides.edited_and_deleted.add(path)
    elif path.startswith(f"{TRASH}/"):
        sides.put(path, _later_tombstone(sides, ours, theirs) if notes.holds_memories(path) else theirs)
    else:
        _combine_notes(sides, path, base, ours, theirs)


def _later_tombstone(sides: Sides, ours: bytes, theirs: bytes) -> bytes:
    """An erasure stands, and a path that only we know is still needed to restore."""
    if erasures.is_erasure(sides, ours) or erasures.is_erasure(sides, theirs):
        return theirs if erasures.is_erasure(sides, theirs) else ours
    former = notes.field(ours, "formerpath")
    is_bare = notes.field(theirs, "formerpath") in (None, trash.NOWHERE)
    return entries.edit_file(theirs, {"formerPath": former}) if former and is_bare else theirs


def _combine_notes(sides: Sides, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> None:
    for named, new in ((ours, theirs), (theirs, ours)):
        was_named = (
            base
            and notes.field(named, "entryid")
            and not (notes.field(base, "entryid") or notes.field(new, "entryid"))
        )
        if base and was_named and notes.is_live(path) and notes.are_unrelated(base, new):
            # One side referred to this note, while the other gave its name to a new one.
            sides.put(path, new)
            _put_beside(sides, notes.sibling(path, sides.repository.id_of(named)), named)
            return
    if repository.is_markdown(path):
        with suppress(DisagreementError):
            sides.put(path, notes.merge_file(path, base, ours, theirs))
            return
    mark = sides.repository.id_of(ours)
    if notes.holds_memories(path):
        beside, content = notes.fork(path, ours, theirs, mark, sides.modified(path))
    else:
        beside, content = notes.sibling(path, mark), ours
        sides.warnings.append(f"both sides changed {path}; this side's version is now {beside}")
    sides.put(path, theirs)
    _put_beside(sides, beside, content)


def _combine_conversations(
    sides: Sides, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> None:
    try:
        sides.put(path, lists.merge_conversations(path, base, ours, theirs))
    except DisagreementError:
        assert ours is not None
        assert theirs is not None
        beside = notes.sibling(path, sides.repository.id_of(ours))
        _put_beside(sides, beside, lists.head_as_note(path, ours))
        sides.put(path, lists.merge_conversations(path, base, lists.with_head_of(path, ours, theirs), theirs))
        sides.warnings.append(f"both sides changed the top of {path}; this side's is now in {beside}")


def _put_beside(sides: Sides, path: str, data: bytes) -> None:
    """An earlier sync may have left this very fork, and someone may have changed it since."""
    if path not in sides.result and path not in sides.theirs:
        sides.put(path, data)


def _contested_moves(
    sides: Sides, incoming: list[str], new_ids: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """Return where each side now has the files that one moved and the other changed or moved too."""
    in_ours, in_theirs = (_finder(sides, tree, new_ids) for tree in (sides.ours, sides.theirs))
    return {
        path: (mine, other)
        for path in incoming
        if path in sides.base and sides.ours.get(path) != sides.base[path]
        if not (path in sides.ours and path in sides.theirs)
        if (mine := in_ours(path)) and (other := in_theirs(path))
        # A name that the other side has given to another memory is a conflict of its own.
        if not (_is_another(sides, path, sides.theirs, mine) or _is_another(sides, path, sides.ours, other))
    }


def _is_another(sides: Sides, path: str, tree: Tree, new_path: str) -> bool:
    """Tell whether what a side has at `new_path` is not the memory that lay at `path`."""
    if new_path == path or new_path not in tree or not notes.is_live(path):
        return False
    if _id_of(sides, tree, new_path) == _id_of(sides, sides.base, path):
        return False
    return notes.are_unrelated(sides.read(sides.base, path) or b"", sides.read(tree, new_path) or b"")


def _finder(sides: Sides, tree: Tree, new_ids: dict[str, str]) -> Callable[[str], str | None]:
    @cache
    def by_id() -> dict[str | None, str]:
        new = (path for path in tree if path not in sides.settled and notes.is_live(path))
        return {_id_of(sides, tree, path): path for path in new}

    @cache
    def by_content() -> dict[str, str]:
        """A note that was made by hand gets another id with another name."""
        return {tree[path]: path for path in by_id().values()}

    def find(path: str) -> str | None:
        if path in tree:
            return path
        home = projects.rehomed_path(path, new_ids)
        places = (
            (home, archived_path(home), archived_path(home, "active")) if notes.is_live(path) else (home,)
        )
        if found := next((place for place in places if place in tree and place not in sides.settled), None):
            return found
        entry_id = _id_of(sides, sides.base, path) if notes.is_live(path) else None
        return (by_id().get(entry_id) or by_content().get(sides.base[path])) if entry_id else None

    return find


def _id_of(sides: Sides, tree: Tree, path: str) -> str | None:
    """A conversation is known by its first turn."""
    return next((entry.entry_id for entry in entries_in(path, sides.read(tree, path) or b"")), None)


def _merge_moved(sides: Sides, path: str, mine: str, other: str) -> None:
    target = mine if other == path else other
    if place_of(mine).layer != place_of(path).layer == place_of(target).layer and mine != target:
        # We archived it, or took it out of the archive, while they only renamed it.
        target = archived_path(target, "archive" if archived_path(mine) == mine else "active")
    theirs = sides.read(sides.theirs if other in (path, mine) else sides.result, other)
    for former in (mine, other):
        sides.put(former, None)
    _combine(sides, target, sides.read(sides.base, path), sides.read(sides.ours, mine), theirs)


def _match_copies(sides: Sides) -> None:
    """Roots that were copied share files without a base, and one may have archived or deleted some."""
    for tree, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        remains = (path for path in other.keys() - sides.settled.keys() if path.endswith(".deleted"))
        tombstones = {path: sides.read(other, notes.tombstone_path(path)) or b"" for path in remains}
        trashed = {
            (other[path], archived_path(notes.field(data, "formerpath") or ""))
            for path, data in tombstones.items()
            if not notes.field(data, removals.REMOVED)
        }
        for path in sorted(filter(notes.is_live, tree.keys() - other.keys() - sides.settled.keys())):
            archived = archived_path(path)
            if (sides.result.get(path), archived) in trashed:
                sides.put(path, None)
            elif path in sides.result and archived in other and archived not in tree:
                active, shelved = (sides.read(sides.result, place) or b"" for place in (path, archived))
                sides.put(path, None)
                _combine(sides, archived, None, notes.as_archived(active, shelved), shelved or None)


def _fork_twins(sides: Sides) -> None:
    """A note that one side edited and the other moved to a contested name now has its id in two files."""
    news = (path for path, content in sides.result.items() if content != sides.settled.get(path))
    first_with: dict[str, bytes] = {}
    for path in sorted(filter(notes.is_live, news), key=lambda path: (path not in sides.theirs, path)):
        data = sides.read(sides.result, path) or b""
        if lists.is_conversation(data) or not (entry_id := notes.field(data, "entryid")):
            continue
        if entry_id in first_with and sides.result not in (sides.ours, sides.theirs):
            sides.put(path, None)
            sides.put(*notes.fork(path, data, first_with[entry_id], sides.repository.id_of(data), None))
        first_with.setdefault(entry_id, data)


def _rehome(sides: Sides, new_ids: dict[str, str]) -> None:
    for path in sorted(sides.result) if new_ids else ():
        home = projects.rehomed_path(path, new_ids)
        if home != path and repository.is_shared(home):
            content = projects.rehomed_content(
                path, sides.read(sides.result, path) or b"", new_ids, sides.modified(path)
            )
            sides.put(path, None)
            _combine(sides, home, None, content, sides.read(sides.result, home))
