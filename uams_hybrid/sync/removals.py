"""What a merge does with memories that one side deleted, or whose files it merely removed.

Only an erasure destroys text. So a removed file goes to the trash, and a deletion gives way to an edit.
"""

from __future__ import annotations

from dataclasses import replace

from uams_hybrid.entry import Entry
from uams_hybrid.store import knowledge, trash
from uams_hybrid.store.conversations import gap
from uams_hybrid.store.entries import OpenFile, derived_id, entries_in, is_made_by_hand
from uams_hybrid.store.places import KB
from uams_hybrid.sync import erasures, paths
from uams_hybrid.sync.file_merge import are_unrelated, encoded, is_conversation
from uams_hybrid.sync.repository import Tree
from uams_hybrid.sync.sides import Sides
from uams_hybrid.text import similarity
from uams_hybrid.times import utc_now

REMOVED = "removed"  # the key that marks the tombstone of a file that was merely removed


def drop_overruled_tombstones(sides: Sides) -> None:
    """What one side deleted and the other changed or moved stays, so a restore must not bring a second."""
    sides.warnings += [
        f"{path} was deleted on one side and changed on the other, so it stays; you may delete it again"
        for path in sorted(sides.edited_and_deleted & sides.result.keys())
    ]
    for deleter, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        deleted = {
            sides.field(deleter, path, "entryid") or "": (path, former)
            for path in sides.changed(deleter, paths.is_tombstone)
            if path in sides.result and path not in other
            if (former := sides.field(deleter, path, "formerpath")) and former in sides.base
            # Remains that were changed before the deletion hold text that is nowhere else.
            if sides.base[former] == deleter.get(paths.remains_path(path))
        }
        if not deleted:
            continue
        alive = deleted.keys() & _changed_ids(sides, other) & _changed_ids(sides, sides.result)
        # If it lives on both sides, a third clone's version took its place and never had the deleted text.
        for entry_id in alive - _changed_ids(sides, deleter):
            path, former = deleted[entry_id]
            sides.remove(path, paths.remains_path(path))
            if former not in sides.edited_and_deleted:
                sides.warnings.append(f"{former} was deleted on one side and moved on the other, so it stays")


def drop_placeholder_tombstones(sides: Sides) -> None:
    """A tombstone that only told of a missing file, or came with an export, goes when its memory arrives."""
    placeholders = [
        path
        for path in sides.changed(sides.result, paths.is_tombstone)
        if path in sides.ours and path not in sides.theirs
        if sides.field(sides.result, path, REMOVED)
        or sides.field(sides.result, path, "formerpath") == trash.NOWHERE
    ]
    arrived = _changed_ids(sides, sides.theirs) if placeholders else set()
    for path in (path for path in placeholders if sides.field(sides.result, path, "entryid") in arrived):
        # Remains that differ from what arrived are nowhere else.
        if sides.result.get(paths.remains_path(path)) in (None, *sides.theirs.values()):
            sides.remove(path, paths.remains_path(path))


def trash_removed_files(sides: Sides) -> None:
    """Put in the trash the memories and documents of the base that the result lacks without a tombstone."""
    base, result = sides.base, sides.result
    present = set(result.values())
    gone = sorted(path for path in base if path not in result and base[path] not in present)
    edited = (path for path in base if path in result and result[path] != base[path] and paths.is_live(path))
    conversations = (path for path in edited if is_conversation(sides.read(base, path)))  # may lack turns
    if candidates := [*filter(paths.is_live, gone), *conversations]:
        _trash_memories(sides, candidates)
    _trash_displaced_notes(sides)
    _trash_documents(sides, [path for path in gone if _document_of(path) == path])


def _changed_ids(sides: Sides, tree: Tree) -> set[str]:
    return {one.entry_id for path in sides.changed(tree, paths.is_live) for one in sides.memories(tree, path)}


def _trash_memories(sides: Sides, candidates: list[str]) -> None:
    result = sides.result
    changed = {path: sides.memories(result, path) for path in sides.changed(result, paths.has_memory_text)}
    accounted_for = {
        sides.field(result, path, "entryid") for path in sides.changed(result, paths.is_tombstone)
    }
    accounted_for |= {entry.entry_id for entries in changed.values() for entry in entries}
    arrivals = [one[0].body for path, one in changed.items() if len(one) == 1 and path not in sides.base]
    erased = _erased_on_either_side(sides)
    for path in candidates:
        file = OpenFile(path, sides.read(sides.base, path))
        if lost := [entry for entry in entries_in(path, file.data) if entry.entry_id not in accounted_for]:
            # A note that was made by hand gets another id with another name, so only its text can tell.
            is_hand_made = is_made_by_hand(file.data) and not file.turns
            if not (is_hand_made and _is_erased_or_kept(lost[0].body, erased, arrivals)):
                _trash_file(sides, file, lost)


def _trash_displaced_notes(sides: Sides) -> None:
    """A removed note looks edited if another note took its name, or an import brought an older copy back."""
    base, result = sides.base, sides.result
    changed = [path for path in base if result.get(path) != base[path] and paths.is_live(path)]
    moved = {base[path] for path in changed}
    new = [path for path in result if result[path] != base.get(path) and paths.has_memory_text(path)]
    events = erasures.logged(sides, "accepted", only_new=True) if changed else ()
    imported = {event.get("entryId") for event in events if event.get("operation") == "import"}
    for path in filter(result.__contains__, changed):
        is_taken = result[path] in moved and are_unrelated(sides.read(base, path), sides.read(result, path))
        if is_taken or (imported and any(one.entry_id in imported for one in sides.memories(base, path))):
            texts = [entry.body for other in new for entry in sides.memories(result, other)]
            erased = _erased_on_either_side(sides)
            for entry in sides.memories(base, path):
                if not _is_erased_or_kept(entry.body, erased, texts):
                    erasures.keep_in_trash(sides, entry, entry.body, sides.read(base, path))
                    sides.trashed.append(path)


def _erased_on_either_side(sides: Sides) -> list[erasures.Erasure]:
    return [one for tree in (sides.ours, sides.theirs) for one in erasures.new_erasures(sides, tree).values()]


def _is_erased_or_kept(text: str, erased: list[erasures.Erasure], others: list[str]) -> bool:
    """Tell whether a note's text was erased, or stands in one of `others`."""

    def keeps_it(other: str) -> bool:
        # Likeness alone is not enough: an older copy of a note is much like it, and lacks its last lines.
        is_alike = similarity.likeness(similarity.pieces(text), similarity.pieces(other)) >= similarity.ALIKE
        return is_alike and all(map(similarity.repeating([other]), similarity.sentences(text)))

    return any(erasure.is_version(text) for erasure in erased) or any(map(keeps_it, others))


def _trash_file(sides: Sides, file: OpenFile, lost: list[Entry]) -> None:
    turns = [entry for entry in lost if entry.entry_id in file.turns]
    if turns and file.path not in sides.result:
        # The gaps are where a restore puts the turns back.
        sides.put(file.path, file.with_turns({turn_id: gap(turn_id) for turn_id in file.turns}))
    for entry in turns if file.turns else lost:
        path = trash.tombstone_path(entry, derived_id(entry.entry_id, sides.base[file.path]))
        # Without its file, it had ceased to hide what it superseded.
        unlinked = replace(entry, supersedes=())
        sides.put(path, trash.render_tombstone(unlinked, file.path, utc_now(), **{REMOVED: True}))
        sides.put(
            paths.remains_path(path),
            encoded(file.turn_text(entry.entry_id), file.data) if turns else file.data,
        )
    sides.trashed.append(file.path)


def _trash_documents(sides: Sides, gone: list[str]) -> None:
    """Documents leave no tombstone, so the audit log tells which were erased, singly or with their base."""
    events = (e for e in erasures.logged(sides, only_new=True) if str(e.get("operation")).startswith("kb-"))
    ids = {event.get("entryId") or event.get("targetLayer") for event in events}

    def is_erased(path: str) -> bool:
        return derived_id(path) in ids or knowledge.partition_key(path.split("/")[1]) in ids

    for path in gone:
        if not is_erased(path):
            _trash_document(sides, path, sides.read(sides.base, path))
            sides.trashed.append(path)
    for path in list(sides.result) if ids else ():
        document = _document_of(path)
        if document is None or document not in sides.base or not is_erased(document):
            continue
        # The other side has edited or trashed it meanwhile, and the erasing side does not know that copy.
        if any(document not in tree and path not in tree for tree in (sides.ours, sides.theirs)):
            repeats = similarity.repeating([OpenFile(document, sides.read(sides.base, document)).body])
            rest = similarity.without_sentences(OpenFile(path, sides.read(sides.result, path)).body, repeats)
            sides.remove(path)
            if similarity.sentences(rest):
                _trash_document(sides, document, encoded(rest, sides.read(sides.result, path)))
                sides.warnings.append(
                    f"{document} was erased on one side; what the other added is in the trash"
                )


def _document_of(path: str) -> str | None:
    """Return where a document lies, or lay if this is its copy in the trash."""
    parts = path.split("/")
    if path.startswith(f"{knowledge.TRASH_FOLDER}/"):
        parts = [KB, *parts[2:3], *parts[4:]]
    return "/".join(parts) if parts[0] == KB and len(parts) > 2 and paths.is_markdown(path) else None


def _trash_document(sides: Sides, path: str, data: bytes) -> None:
    _, base, stored = path.split("/", 2)
    folder = knowledge.new_trash_folder(sides.repository.root, base).relative_to(sides.repository.root)
    sides.put(f"{folder.as_posix()}/{stored}", data)
