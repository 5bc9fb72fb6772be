"""Merging two versions of a root. It loses no text that either side wrote, unless the other erased it.

Where the sides disagree, the remote's version keeps its place and id, since others may have it already.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from uams_hybrid.changes import move
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import entries, trash
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.places import archived_path, place_of
from uams_hybrid.store.projects import REGISTRY
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.store.scaffold import in_current_format
from uams_hybrid.sync import erasures, file_merge, paths, projects, settings
from uams_hybrid.sync.file_merge import MergeConflictError, are_unrelated, field, is_conversation, three_way
from uams_hybrid.sync.repository import Tree, changes_between
from uams_hybrid.sync.sides import Sides
from uams_hybrid.vocabulary import ARCHIVED


def merge(sides: Sides) -> None:
    """Fill in `sides.result`: first file by file, and then mend what must hold across files."""
    incoming = set(changes_between(sides.base, sides.theirs))
    if CONFIG_NAME in incoming and _is_usable(sides, CONFIG_NAME, settings.fault_in):
        _merge_settings(sides)
    if REGISTRY in incoming and _is_usable(sides, REGISTRY, projects.fault_in):
        _merge_registry(sides)
    incoming -= {CONFIG_NAME, REGISTRY}
    if REGISTRY in sides.result:
        sides.put(REGISTRY, projects.unite_twins(sides.read(sides.result, REGISTRY), sides.warnings))
    new_ids = projects.new_ids_in(sides.find(sides.result, REGISTRY))

    moves = _contested_moves(sides, sorted(incoming), new_ids)
    for path in sorted(incoming - moves.keys() - {mine for mine, _ in moves.values()}):
        _merge_path(sides, path)
    for path, (mine, other) in moves.items():
        _merge_moved(sides, path, mine, other)

    _match_copies(sides)
    _move_to_united_projects(sides, new_ids)
    _fork_repeated_ids(sides)
    _follow_moved_memories(sides)
    erasures.apply(sides)
    erasures.drop_overruled_tombstones(sides)
    erasures.drop_placeholder_tombstones(sides)
    erasures.trash_removed_files(sides)
    _break_supersession_cycles(sides)


def _is_usable(sides: Sides, path: str, fault_in: Callable[[bytes], str | None]) -> bool:
    """Check the remote's settings or registry. A root needs both, so neither is removed or taken damaged."""
    if path not in sides.theirs:
        return False
    if fault := fault_in(sides.read(sides.theirs, path)):
        sides.refused.add(path)
        sides.warnings.append(
            f"the remote's {path} is damaged (" + fault + ") and was not taken; mend it there"
        )
    return not fault


def _merge_settings(sides: Sides) -> None:
    base, ours, theirs = sides.versions(CONFIG_NAME)
    # No remote takes the format back, since that would let an earlier release in again.
    base, theirs = (data and in_current_format(data) for data in (base, theirs))
    try:
        sides.put(CONFIG_NAME, settings.received(base, ours, theirs or b"", sides.warnings))
    except MergeConflictError:
        sides.refused.add(CONFIG_NAME)
        sides.warnings.append(
            f"the remote's {CONFIG_NAME} was not taken; spell each table and setting as the manual does"
        )


def _merge_registry(sides: Sides) -> None:
    base, ours, theirs = sides.versions(REGISTRY)
    if ours is not None and ours not in (base, theirs):
        theirs = projects.merge(base, ours, theirs or b"")
    sides.put(REGISTRY, theirs)


def _merge_path(sides: Sides, path: str) -> None:
    """Merge by the ids of the contents if that is enough, so that most files are never read."""
    try:
        content = three_way(sides.base.get(path), sides.ours.get(path), sides.theirs.get(path))
    except MergeConflictError:
        _merge_contents(sides, path, *sides.versions(path))
        return
    if content:
        sides.result[path] = content
    else:
        sides.remove(path)


def _merge_contents(
    sides: Sides, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> None:
    """Put at `path` what comes of two changes to one file, by the rules for its kind."""
    with suppress(MergeConflictError):
        sides.put(path, three_way(base, ours, theirs))
        return
    present = [data for data in (ours, theirs) if data is not None]
    if paths.is_log(path):
        sides.put(path, file_merge.merge_logs(ours, theirs))
    elif paths.is_digest(path) and all(field(data, "kind") == "digest" for data in present):
        try:
            sides.put(path, file_merge.merge_digests(base, ours, theirs))
        except InvalidInputError:
            sides.put(path, theirs)  # the encodings do not mix, and the next decay writes our lines again
    elif paths.is_entry_file(path) and all(map(is_conversation, present)):
        try:
            _merge_conversations(sides, path, base, ours, theirs)
        except InvalidInputError:
            assert ours is not None
            beside = file_merge.fork_path(path, sides.repository.id_of(ours))
            _put_fork(sides, beside, ours)
            sides.put(path, theirs)
            sides.warnings.append(
                f"the two sides saved {path} in different encodings; this side's is now {beside}"
            )
    elif ours is None or theirs is None:
        # An edit outweighs a deletion, which can be repeated.
        sides.put(path, present[0])
        if not paths.is_in_trash(path):
            sides.edited_and_deleted.add(path)
    elif paths.is_in_trash(path):
        sides.put(path, _merged_tombstone(sides, ours, theirs) if paths.is_tombstone(path) else theirs)
    else:
        _merge_or_fork(sides, path, base, ours, theirs)


def _merge_conversations(
    sides: Sides, path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None
) -> None:
    try:
        sides.put(path, file_merge.merge_conversations(path, base, ours, theirs))
    except MergeConflictError:
        assert ours is not None
        beside = file_merge.fork_path(path, sides.repository.id_of(ours))
        _put_fork(sides, beside, file_merge.conversation_head(path, ours))
        sides.put(path, file_merge.merge_conversations(path, base, ours, theirs, their_head=True))
        sides.warnings.append(f"both sides changed the top of {path}; this side's is now in {beside}")


def _merged_tombstone(sides: Sides, ours: bytes, theirs: bytes) -> bytes:
    """An erasure stands. Otherwise the remote's does, with a former path that only we know."""
    for tombstone in (theirs, ours):
        if erasures.is_erasure(sides, tombstone):
            return tombstone
    former = field(ours, "formerpath")
    is_bare = field(theirs, "formerpath") in (None, trash.NOWHERE)
    return entries.edit_file(theirs, {"formerPath": former}) if former and is_bare else theirs


def _merge_or_fork(sides: Sides, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> None:
    if base and paths.is_live(path) and not field(base, "entryid"):
        for named, new in ((ours, theirs), (theirs, ours)):
            if field(named, "entryid") and not field(new, "entryid") and are_unrelated(base, new):
                # One side wrote its id into this note, while the other put a new note at its path.
                sides.put(path, new)
                _put_fork(sides, file_merge.fork_path(path, sides.repository.id_of(named)), named)
                return
    if paths.is_markdown(path):
        with suppress(MergeConflictError):
            sides.put(path, file_merge.merge_note(path, base, ours, theirs))
            return
    mark = sides.repository.id_of(ours)
    if paths.is_entry_file(path):
        beside, content = file_merge.fork(path, ours, theirs, mark, sides.modified(path))
    else:
        beside, content = file_merge.fork_path(path, mark), ours
        sides.warnings.append(f"both sides changed {path}; this side's version is now {beside}")
    sides.put(path, theirs)
    _put_fork(sides, beside, content)


def _put_fork(sides: Sides, path: str, data: bytes) -> None:
    # An earlier sync may have left this very fork, and someone may have changed it since.
    if path not in sides.result and path not in sides.theirs:
        sides.put(path, data)


def _contested_moves(
    sides: Sides, incoming: list[str], new_ids: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """Return our path and theirs for each file that one side moved and the other changed or moved too."""
    in_ours, in_theirs = (_locator(sides, tree, new_ids) for tree in (sides.ours, sides.theirs))
    return {
        path: (mine, other)
        for path in incoming
        if path in sides.base and sides.ours.get(path) != sides.base[path]
        if not (path in sides.ours and path in sides.theirs)
        if (mine := in_ours(path)) and (other := in_theirs(path))
        # A name that the other side has given to another memory is a conflict of its own.
        if not (_is_taken(sides, path, sides.theirs, mine) or _is_taken(sides, path, sides.ours, other))
    }


def _locator(sides: Sides, tree: Tree, new_ids: dict[str, str]) -> Callable[[str], str | None]:
    """Return a function that tells where a file of the base is in `tree`, if it is still there."""

    @cache
    def by_id() -> dict[str | None, str]:
        new = (path for path in tree if path not in sides.synced and paths.is_live(path))
        return {_first_id(sides, tree, path): path for path in new}

    @cache
    def by_content() -> dict[str, str]:
        # A note that was made by hand gets another id with another name.
        return {tree[path]: path for path in by_id().values()}

    def locate(path: str) -> str | None:
        if path in tree:
            return path
        places = [home := projects.moved_path(path, new_ids)]
        if paths.is_live(path):
            places += [archived_path(home), archived_path(home, "active")]
        if found := next((place for place in places if place in tree and place not in sides.synced), None):
            return found
        entry_id = _first_id(sides, sides.base, path) if paths.is_live(path) else None
        return (by_id().get(entry_id) or by_content().get(sides.base[path])) if entry_id else None

    return locate


def _is_taken(sides: Sides, path: str, tree: Tree, new_path: str) -> bool:
    """Tell whether `tree` has at `new_path` another memory than the one that lay at `path`."""
    if new_path == path or new_path not in tree or not paths.is_live(path):
        return False
    if _first_id(sides, tree, new_path) == _first_id(sides, sides.base, path):
        return False
    return are_unrelated(sides.read(sides.base, path), sides.read(tree, new_path))


def _first_id(sides: Sides, tree: Tree, path: str) -> str | None:
    """Return the id that a file is known by; for a conversation, that of its first turn."""
    return next((entry.entry_id for entry in entries_in(path, sides.read(tree, path))), None)


def _merge_moved(sides: Sides, path: str, mine: str, other: str) -> None:
    target = mine if other == path else other
    if place_of(mine).layer != place_of(path).layer == place_of(target).layer and mine != target:
        # We archived it, or took it out of the archive, while they only renamed it.
        target = archived_path(target, "archive" if archived_path(mine) == mine else "active")
    # A path that only the remote has was merged already, as a new file.
    theirs = sides.find(sides.theirs if other in (path, mine) else sides.result, other)
    sides.remove(mine, other)
    _merge_contents(sides, target, sides.find(sides.base, path), sides.find(sides.ours, mine), theirs)


def _match_copies(sides: Sides) -> None:
    """Pair a new file with its deleted or archived copy on the other side.

    Roots that were copied from each other share files that no base has.
    """
    for tree, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        remains = filter(paths.is_remains, other.keys() - sides.synced.keys())
        tombstones = {path: sides.read(other, paths.tombstone_path(path)) for path in remains}
        deleted = {
            (other[path], archived_path(field(data, "formerpath") or ""))
            for path, data in tombstones.items()
            if not field(data, erasures.REMOVED)
        }
        for path in sorted(filter(paths.is_live, tree.keys() - other.keys() - sides.synced.keys())):
            archived = archived_path(path)
            if (sides.result.get(path), archived) in deleted:
                sides.remove(path)
            elif path in sides.result and archived in other and archived not in tree:
                active, copy = sides.read(sides.result, path), sides.read(sides.result, archived)
                sides.remove(path)
                _merge_contents(sides, archived, None, _as_archived(active, copy), copy or None)


def _as_archived(active: bytes, archived: bytes) -> bytes:
    """Return an entry with the layer and status of its archived copy, unless the status is a person's own."""
    with suppress(InvalidInputError):
        if field(active, "status") in (None, "active") and field(archived, "status") == ARCHIVED:
            return entries.edit_file(active, {key: field(archived, key) for key in ("layer", "status")})
    return active


def _move_to_united_projects(sides: Sides, new_ids: dict[str, str]) -> None:
    for path in sorted(sides.result) if new_ids else ():
        target = projects.moved_path(path, new_ids)
        if target != path and paths.is_shared(target):
            data = projects.moved_content(path, sides.read(sides.result, path), new_ids, sides.modified(path))
            sides.remove(path)
            _merge_contents(sides, target, None, data, sides.find(sides.result, target))


def _fork_repeated_ids(sides: Sides) -> None:
    """A note that one side edited and the other moved to a contested name now has its id in two files."""
    first_with: dict[str, bytes] = {}
    for path in sorted(sides.changed(sides.result, paths.is_live), key=lambda p: (p not in sides.theirs, p)):
        data = sides.read(sides.result, path)
        if is_conversation(data) or not (entry_id := field(data, "entryid")):
            continue
        if entry_id in first_with and not sides.is_one_sided:
            sides.remove(path)
            sides.put(*file_merge.fork(path, data, first_with[entry_id], sides.repository.id_of(data), None))
        first_with.setdefault(entry_id, data)


def _follow_moved_memories(sides: Sides) -> None:
    """What one side wrote to replace a memory goes where the other moved that, or both would be current."""
    changed = () if sides.is_one_sided else sides.changed(sides.result, paths.is_live)
    notes = {
        path: entry
        for path in changed
        if not is_conversation(sides.read(sides.result, path))
        for entry in sides.memories(sides.result, path)
    }
    homes = {entry.entry_id: entry.project_id for path, entry in notes.items() if path not in sides.base}
    for path, entry in sorted(notes.items(), key=lambda pair: pair[1].created_at):
        home = next((homes[old] for old in entry.supersedes if old in homes), entry.project_id)
        target, file = move.moved_path(path, home), OpenFile(path, sides.read(sides.result, path))
        if (
            home != entry.project_id
            and file.field("entryid")
            and not entry.ump
            and target not in sides.result
        ):
            with suppress(InvalidInputError):
                sides.put(target, entries.edit_file(file.data, move.moved_fields(file, entry, target)))
                sides.remove(path)
                homes[entry.entry_id] = home
                sides.warnings.append(f"{path} replaces a memory that was moved, and is now {target}")


def _break_supersession_cycles(sides: Sides) -> None:
    """Take back the verdicts that together form a cycle, in which each entry would hide the next."""
    if sides.is_one_sided:
        return
    # Only what was current can be kept or replaced, so a cycle runs through changed files alone.
    links = {
        (entry.entry_id, old_id): path
        for path in sides.changed(sides.result, paths.is_entry_file)
        if b"supersedes" in (data := sides.read(sides.result, path))
        for entry in entries_in(path, data)
        for old_id in entry.supersedes
    }
    # A link that its entry was written with is no verdict, and goes only if the cycle holds without those.
    for removable in ([link for link, path in links.items() if path in sides.synced], list(links)):
        older = defaultdict(list)
        for new_id, old_id in links:
            older[new_id].append(old_id)
        for new_id, old_id in [link for link in removable if link in links and _closes_cycle(older, *link)]:
            _unlink(sides, links.pop((new_id, old_id)), new_id, old_id)
            pair = " and ".join(sorted((new_id, old_id)))
            sides.warnings.append(f"the sides disagree on which of {pair} stands, so neither hides the other")


def _closes_cycle(older: Mapping[str, list[str]], new_id: str, old_id: str) -> bool:
    reached: set[str] = set()
    edge = {old_id}
    while edge and new_id not in edge:
        reached |= edge
        edge = {other for entry_id in edge for other in older.get(entry_id, ())} - reached
    return bool(edge)


def _unlink(sides: Sides, path: str, new_id: str, old_id: str) -> None:
    file = OpenFile(path, sides.read(sides.result, path))
    for entry in entries_in(path, file.data):
        if entry.entry_id == new_id:
            rest: dict[str, object] = {"supersedes": [other for other in entry.supersedes if other != old_id]}
            with suppress(InvalidInputError):
                # `with_fields` would give an undated note the date that stands for none.
                data = file.with_fields(entry, rest) if new_id in file.turns else None
                sides.put(path, data or entries.edit_file(file.data, rest))
