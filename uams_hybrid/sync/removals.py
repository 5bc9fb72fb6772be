"""A file that one side removed, but did not delete or erase, goes to the trash: only an erasure destroys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from uams_hybrid.entry import Entry
from uams_hybrid.store import conversation, knowledge, trash
from uams_hybrid.store import knowledge as kb_trash
from uams_hybrid.store.entries import OpenFile, derived_id, entries_in, is_made_by_hand
from uams_hybrid.store.places import KB, TRASH
from uams_hybrid.sync import erasures, lists, notes, repository
from uams_hybrid.sync.sides import Sides
from uams_hybrid.text import similarity
from uams_hybrid.times import utc_now

REMOVED = "removed"  # the key that marks such a tombstone


def keep_removed(sides: Sides) -> None:
    present = set(sides.result.values())
    gone = sorted(
        path for path, content in sides.base.items() if path not in sides.result and content not in present
    )
    changed = (path for path, content in sides.base.items() if sides.result.get(path, content) != content)
    shortened = (p for p in changed if notes.is_live(p) and lists.is_conversation(sides.read(sides.base, p)))
    if memories := [*filter(notes.is_live, gone), *shortened]:
        _keep_memories(sides, memories)
    _keep_displaced(sides)
    _settle_documents(sides, [path for path in gone if _document_of(path) == path])


def _keep_memories(sides: Sides, gone: list[str]) -> None:
    news = [path for path, content in sides.result.items() if content != sides.settled.get(path)]
    tombstones = (path for path in news if path.startswith(f"{TRASH}/") and notes.holds_memories(path))
    changed = {path: sides.memories(sides.result, path) for path in news if notes.holds_text(path)}
    ids = {notes.field(sides.read(sides.result, path) or b"", "entryid") for path in tombstones}
    ids |= {entry.entry_id for entries in changed.values() for entry in entries}
    arrivals = [one[0].body for path, one in changed.items() if len(one) == 1 and path not in sides.base]
    erased = _erased_on_either_side(sides)

    def has_moved(entry: Entry) -> bool:
        """A note that was made by hand gets another id with another name."""
        is_erased = any(erasure.is_version(entry.body) for erasure in erased)
        return is_erased or any(_is_kept_in(entry.body, other) for other in arrivals)

    for path in gone:
        file = OpenFile(path, sides.read(sides.base, path) or b"")
        lost = [entry for entry in entries_in(path, file.data) if entry.entry_id not in ids]
        if lost and not (is_made_by_hand(file.data) and not file.turns and has_moved(lost[0])):
            _bury(sides, file, lost)


def _is_kept_in(text: str, other: str) -> bool:
    """Likeness alone is not enough: an older copy of a note is much like it, and lacks its last lines."""
    is_alike = similarity.likeness(similarity.pieces(text), similarity.pieces(other)) >= similarity.ALIKE
    return is_alike and all(map(similarity.repeating([other]), similarity.sentences(text)))


def _keep_displaced(sides: Sides) -> None:
    """A note that was removed, and whose name another note then took, would look as if it had been edited."""
    changed = [path for path, content in sides.base.items() if sides.result.get(path) != content]
    old = {path: sides.read(sides.base, path) or b"" for path in changed if notes.is_live(path)}
    moved = {sides.base[path] for path in old}
    news = [path for path, content in sides.result.items() if content != sides.base.get(path)]
    for path in (path for path in old if sides.result.get(path) in moved):
        if not notes.are_unrelated(old[path], sides.read(sides.result, path) or b""):
            continue
        texts = [
            one.body for new in news if notes.holds_text(new) for one in sides.memories(sides.result, new)
        ]
        erased = _erased_on_either_side(sides)
        for entry in sides.memories(sides.base, path):
            is_elsewhere = any(_is_kept_in(entry.body, text) for text in texts)
            if not is_elsewhere and not any(erasure.is_version(entry.body) for erasure in erased):
                erasures.keep_in_trash(sides, entry, entry.body)
                sides.trashed.append(path)


def _erased_on_either_side(sides: Sides) -> list[erasures.Erasure]:
    return [one for tree in (sides.ours, sides.theirs) for one in erasures.new_erasures(sides, tree).values()]


def _bury(sides: Sides, file: OpenFile, entries: list[Entry]) -> None:
    turns = [entry for entry in entries if entry.entry_id in file.turns]
    if turns and file.path not in sides.result:
        sides.put(
            file.path, file.with_turns({entry_id: conversation.gap(entry_id) for entry_id in file.turns})
        )
    for entry in turns if file.turns else entries:
        path = trash.tombstone_path(entry, derived_id(entry.entry_id, sides.base[file.path]))
        # Without its file, it had ceased to hide what it superseded.
        tombstone = trash.render_tombstone(
            replace(entry, supersedes=()), file.path, utc_now(), **{REMOVED: True}
        )
        sides.put(path, tombstone)
        text = file.turn_text(entry.entry_id).encode(errors="surrogateescape") if turns else file.data
        sides.put(notes.remains_path(path), text)
    sides.trashed.append(file.path)


def _settle_documents(sides: Sides, gone: list[str]) -> None:
    """Documents leave no tombstone, so the audit log tells which were erased."""
    events = [
        event for event in erasures.logged(sides, only_new=True) if f"{event.get('operation')}"[:3] == "kb-"
    ]
    ids = {event.get("entryId") or event.get("targetLayer") for event in events}

    def is_erased(path: str) -> bool:
        return derived_id(path) in ids or knowledge.shelf_of(path.split("/")[1]) in ids

    for path in gone:
        if not is_erased(path):
            _trash_document(sides, path, sides.read(sides.base, path) or b"")
            sides.trashed.append(path)
    for path, document in list(_copies_unknown_to_eraser(sides) if ids else ()):
        if is_erased(document) and (old := sides.read(sides.base, document)) is not None:
            repeats = similarity.repeating([OpenFile(document, old).body])
            rest = similarity.without_sentences(
                OpenFile(path, sides.read(sides.result, path) or b"").body, repeats
            )
            sides.put(path, None)
            if similarity.sentences(rest):
                _trash_document(sides, document, rest.encode(errors="surrogateescape"))
                sides.warnings.append(
                    f"{document} was erased on one side; what the other added is in the trash"
                )


def _copies_unknown_to_eraser(sides: Sides) -> Iterator[tuple[str, str]]:
    """Yield each path, with its document's, that one side changed or trashed while the other removed that."""
    for path in sides.result:
        if (document := _document_of(path)) and document in sides.base:
            removers = [tree for tree in (sides.ours, sides.theirs) if document not in tree]
            if any(path not in tree for tree in removers):
                yield path, document


def _document_of(path: str) -> str | None:
    """Return where a document lies, or lay if this is its copy in the trash."""
    parts = path.split("/")
    if path.startswith(f"{kb_trash.FOLDER}/"):
        parts = [KB, *parts[2:3], *parts[4:]]
    return "/".join(parts) if parts[0] == KB and len(parts) > 2 and repository.is_markdown(path) else None


def _trash_document(sides: Sides, path: str, data: bytes) -> None:
    _, base, stored = path.split("/", 2)
    folder = kb_trash.new_folder(sides.repository.root, base).relative_to(sides.repository.root)
    sides.put(f"{folder.as_posix()}/{stored}", data)
