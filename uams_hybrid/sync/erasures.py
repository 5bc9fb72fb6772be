"""What a merge does with memories that one side erased or deleted, or whose files it merely removed.

Only an erasure destroys text. So a removed file goes to the trash, and a deletion gives way to an edit.

What was erased goes. Whatever else the other side wrote into such a memory stays, or waits in its trash.
The hard case is a note made by hand: its id is that of its path, so it may turn up under another id, and
another note under its id. It is therefore known by the checksums of its sentences.
"""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from uams_hybrid.changes.echoes import turns_named
from uams_hybrid.entry import Entry
from uams_hybrid.result import replace
from uams_hybrid.store import digests, frontmatter, knowledge, trash
from uams_hybrid.store.conversations import gap
from uams_hybrid.store.entries import OpenFile, derived_id, edit_file, entries_in, is_made_by_hand
from uams_hybrid.store.places import KB, Place
from uams_hybrid.sync import paths
from uams_hybrid.sync.file_merge import are_unrelated, encoded, field, is_conversation, without_turns
from uams_hybrid.sync.repository import Tree
from uams_hybrid.sync.sides import Sides
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode, decode_exactly
from uams_hybrid.times import utc_now
from uams_hybrid.vocabulary import CAPTURED

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHANGED_MEANWHILE = "a memory was erased on one side and changed on the other; it is erased"
REMOVED = "removed"  # the key that marks the tombstone of a file that was merely removed


@dataclasses.dataclass
class Erasure:
    entry_id: str
    checksums: frozenset[str]  # of its sentences, if its id cannot tell it
    texts: list[str] = dataclasses.field(default_factory=list)  # the versions of it that the base has
    fork_of: str | None = None
    is_total: bool = False  # with its session, so what the other side added to it goes too

    def is_version(self, text: str) -> bool:
        """Tell whether a note under another name is this one, before or after an edit."""
        shared = len(trash.checksums_of(text) & self.checksums)
        shorter = min(len(self.checksums), len(similarity.sentences(text)))
        return bool(shared) and shared >= similarity.ALIKE * shorter

    def is_held_by(self, text: str) -> bool:
        """Tell whether `text` holds nearly all of this memory, or is nearly all a part of it."""
        own = trash.checksums_of(text)
        versions = (self.checksums, *map(trash.checksums_of, self.texts))
        return any(trash.is_nearly_all(len(own & one), len(own), len(one)) for one in versions)

    def rest_of(self, text: str) -> str:
        """Return `text` without the sentences of this memory."""
        if self.is_total:
            return ""
        repeats = similarity.repeating(self.texts)
        return similarity.without_sentences(
            text, lambda said: trash.checksum(said) in self.checksums or repeats(said)
        )


def apply(sides: Sides) -> None:
    """Take out of the result what either side has erased."""
    for tree in (sides.theirs, sides.ours):
        if erasures := new_erasures(sides, tree):
            _Eraser(sides, tree, erasures | _rest_of_sessions(sides, tree, erasures)).erase()
    # No remains lie beside a tombstone that has become an erasure.
    for path in list(filter(paths.is_remains, sides.result)):
        tombstone = paths.tombstone_path(path)
        is_new = sides.result.get(tombstone) not in (None, sides.synced.get(tombstone))
        if is_new and not sides.field(sides.result, tombstone, "formerpath"):
            sides.remove(path)


def new_erasures(sides: Sides, tree: Tree) -> dict[str, Erasure]:
    """Return what a side has erased that the other has yet to learn of, by id."""
    found: dict[str, Erasure] = {}
    for path in sides.changed(tree, paths.is_tombstone):
        is_known = path not in sides.base and sides.ours.get(path) == sides.theirs.get(path)
        if not is_known and is_erasure(sides, data := sides.read(tree, path)):
            # Several notes may have had one path, and so one id.
            entry_id = field(data, "entryid") or ""
            erasure = found.setdefault(entry_id, Erasure(entry_id, frozenset()))
            erasure.checksums |= set(trash.checksums_in(data))
    return found


def _rest_of_sessions(sides: Sides, tree: Tree, erasures: dict[str, Erasure]) -> dict[str, Erasure]:
    """Return erasures for what only the other side has of a session that was erased as a whole."""
    marks = {
        mark.entry_id: mark.updated_at
        for path in sides.changed(tree, paths.is_tombstone)
        if path.rpartition("/")[2].removesuffix(".md") in erasures
        for mark in entries_in(path, sides.read(tree, path))
    }
    own = (
        path
        for path in sides.result
        if marks and paths.is_live(path) and sides.result[path] != tree.get(path)
    )
    memories = [entry for path in own for entry in sides.memories(sides.result, path)]
    said = {
        one.entry_id: one
        for one in memories
        if one.session and one.source == CAPTURED
        if (erased_at := marks.get(trash.session_mark(one.session))) and one.created_at <= erased_at
    }
    learned = (one for one in memories if turns_named(one.source or "") & {*said, *erasures})
    rest = [*said.values(), *(learned if said else ())]
    for one in (one for one in rest if one.entry_id not in erasures):
        sides.put(trash.tombstone_path(one, one.entry_id), trash.render_erasure(one, one.created_at, None))
    return {one.entry_id: Erasure(one.entry_id, frozenset(), is_total=True) for one in rest}


def is_erasure(sides: Sides, tombstone: bytes) -> bool:
    """An old export's tombstones look like old erasures, so for those that do not say, the log decides."""
    if field(tombstone, "formerpath") or not (entry_id := field(tombstone, "entryid")):
        return False
    return trash.is_erasure(decode(tombstone)[0]) or any(e.get("entryId") == entry_id for e in logged(sides))


def logged(sides: Sides, outcome: str = "erased", *, only_new: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the audit events with this outcome."""
    for tree in (sides.ours, sides.theirs):
        for path in (path for path in tree if path.startswith("audit/events/")):
            lines = {line for line in sides.read(tree, path).split(b"\n") if f'"{outcome}"'.encode() in line}
            for line in lines.difference(sides.read(sides.synced, path).split(b"\n") if only_new else ()):
                with suppress(ValueError, AttributeError):
                    if (event := json.loads(line)).get("outcome") == outcome:
                        yield event


def keep_in_trash(sides: Sides, old: Entry, text: str, source: bytes) -> str | None:
    """Put some of a memory's text in the trash under a new id. Return that, unless it is there already."""
    entry_id = derived_id(old.entry_id, "rest", text)
    entry = replace(old, entry_id=entry_id, supersedes=())
    path = trash.tombstone_path(entry, entry_id)
    if path in sides.result:
        return None
    former = f"{Place.active(entry.project_id).folder()}/{entry_id}.md"
    sides.put(path, trash.render_tombstone(entry, former, utc_now()))
    head = frontmatter.render_yaml({"entryId": entry_id})
    sides.put(paths.remains_path(path), encoded(f"{head}{text.strip()}\n", source))
    return entry_id


@dataclasses.dataclass
class _Eraser:
    """Applies the erasures of the side whose files are `tree`. Files as that side has them are left alone."""

    sides: Sides
    tree: Tree
    erasures: dict[str, Erasure]

    def erase(self) -> None:
        sides = self.sides
        self._recall_texts()
        if self.tree is sides.theirs:
            sides.remote_erased = True
            sides.had_erased_text = any(one.texts or one.checksums for one in self.erasures.values())
            for path in self._differing(sides.ours):
                sides.erased += self._erased_in(sides.ours, path)
        for path in self._differing(sides.result):
            if paths.is_digest(path):
                self._erase_from_digest(path)
            else:
                self._erase_from_memories(path)

    def _differing(self, other: Tree) -> list[str]:
        return [path for path in other if other[path] != self.tree.get(path) and not paths.is_log(path)]

    def _recall_texts(self) -> None:
        """Note what the erased memories said when both sides last had them."""
        base, kept = self.sides.base, set(self.tree.values())
        for path in self._differing(base):
            for entry in self._suspects(base, path) if base[path] not in kept else ():
                is_gone = not self._has_version(self.tree, path, entry)
                for erasure in self.erasures.values():
                    if is_gone and (erasure.is_version(entry.body) or erasure.entry_id == entry.entry_id):
                        erasure.texts.append(entry.body)
                        erasure.fork_of = erasure.fork_of or entry.fork_of

    def _has_version(self, tree: Tree, path: str, entry: Entry) -> bool:
        """Tell whether `tree` has this memory at this path, and not just another with its id."""
        own = trash.checksums_of(entry.body)
        others = (other for other in self.sides.memories(tree, path) if other.entry_id == entry.entry_id)
        return any(not own.isdisjoint(trash.checksums_of(other.body)) for other in others)

    def _suspects(self, tree: Tree, path: str) -> list[Entry]:
        """Return a file's memories, unless a quick look shows that none of them was erased."""
        if not (paths.has_memory_text(path) and (data := self.sides.read(tree, path))):
            return []
        text = decode(data)[0]
        is_named = not self.erasures.keys().isdisjoint(_UUID.findall(text)) or any(
            entry_id in text for entry_id in self.erasures if not _UUID.fullmatch(entry_id)
        )
        lacks_ids = "entryId" not in text or (not is_conversation(data) and is_made_by_hand(data))
        return self.sides.memories(tree, path) if is_named or lacks_ids else []

    def _erased_in(self, tree: Tree, path: str) -> dict[Entry, Erasure]:
        return {
            one: erasure for one in self._suspects(tree, path) if (erasure := self._erasure_of(path, one))
        }

    def _erasure_of(self, path: str, entry: Entry) -> Erasure | None:
        """Return the erasure that reaches a memory: by its id or, if that may be another's, by its text."""
        sides, erasures = self.sides, self.erasures.values()
        is_kept = self._has_version(self.tree, path, entry)
        is_new = not (is_kept or self._has_version(sides.base, path, entry))
        data = sides.read(sides.result, path) or sides.read(sides.ours, path)
        # A fork goes with its original, unless the erasing side knew it as a memory of its own.
        named = self.erasures.get(entry.entry_id) or self.erasures.get((is_new and entry.fork_of) or "")
        # The id is enough if it is a real one and stands in the file, or if we have no text to compare.
        if named and not named.checksums and entry.entry_id.encode() in data:
            return named
        if named and not is_made_by_hand(data) and not named.texts:
            return named
        candidates = [named]
        if not (is_conversation(data) or is_kept):
            # The erasing side renamed the note first, and here it still has its old path.
            before = {old.body for old in sides.memories(sides.base, path)}
            candidates += (one for one in erasures if one.checksums and not before.isdisjoint(one.texts))
            # It was renamed or copied here, or is another fork of the same original.
            if is_new and (entry.fork_of or is_made_by_hand(data)):
                candidates += (
                    one
                    for one in erasures
                    if one.is_held_by(entry.body) or (entry.fork_of and entry.fork_of == one.fork_of)
                )
        return next((one for one in candidates if one and one.rest_of(entry.body) != entry.body), None)

    def _erase_from_memories(self, path: str) -> None:
        sides = self.sides
        if not (erased := self._erased_in(sides.result, path)):
            return
        data = sides.read(sides.result, path)
        for entry, erasure in erased.items():
            # If we never saw the erased text, we cannot tell it from what was added, and all goes.
            rest = erasure.rest_of(entry.body) if erasure.texts or erasure.checksums else ""
            if erasure.checksums and not paths.is_in_trash(path) and 2 * len(rest) > len(entry.body):
                # It has become another note, with a line or two of the old one.
                has_head = frontmatter.parse(decode(data)[0]).body_start
                sides.put(path, edit_file(data, {}, rest) if has_head else encoded(rest, data))
                return
            if entry.fork_of in self.erasures:
                # With an erasure of its own, no export brings the fork back.
                tombstone = trash.render_erasure(entry, entry.created_at, None)
                sides.put(trash.tombstone_path(entry, entry.entry_id), tombstone)
            if not similarity.sentences(rest):
                if path in sides.edited_and_deleted:
                    sides.warnings.append(_CHANGED_MEANWHILE)
            elif entry_id := keep_in_trash(sides, entry, rest, data):
                sides.warnings.append(
                    f"{_CHANGED_MEANWHILE}, and `uams restore {entry_id}` brings back what was added to it"
                )
        if is_conversation(data):
            sides.put(path, without_turns(path, data, {entry.entry_id for entry in erased}))
        elif paths.is_remains(path):
            sides.remove(path, paths.tombstone_path(path))
        else:
            sides.remove(path)

    def _erase_from_digest(self, path: str) -> None:
        data = self.sides.read(self.sides.result, path)
        text = decode_exactly(data)[0]
        if any(map(self._is_erased_line, digests.lines_in(text))):
            rest = digests.changed(text, self._is_erased_line)
            # The topic may have been a word of the erased text.
            self.sides.put(path, encoded(frontmatter.update(rest, {"topic": ""}), data) if rest else None)

    def _is_erased_line(self, line: digests.Line) -> bool:
        # A line may still name the id that a note had before it was renamed, and start with its title.
        texts = (line.text, line.text.partition(": ")[2])
        return line.entry_id in self.erasures or any(
            one.rest_of(text) != text for one in self.erasures.values() if one.checksums for text in texts
        )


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
    events = logged(sides, "accepted", only_new=True) if changed else ()
    imported = {event.get("entryId") for event in events if event.get("operation") == "import"}
    for path in filter(result.__contains__, changed):
        is_taken = result[path] in moved and are_unrelated(sides.read(base, path), sides.read(result, path))
        if is_taken or (imported and any(one.entry_id in imported for one in sides.memories(base, path))):
            texts = [entry.body for other in new for entry in sides.memories(result, other)]
            erased = _erased_on_either_side(sides)
            for entry in sides.memories(base, path):
                if not _is_erased_or_kept(entry.body, erased, texts):
                    keep_in_trash(sides, entry, entry.body, sides.read(base, path))
                    sides.trashed.append(path)


def _erased_on_either_side(sides: Sides) -> list[Erasure]:
    return [one for tree in (sides.ours, sides.theirs) for one in new_erasures(sides, tree).values()]


def _is_erased_or_kept(text: str, erased: list[Erasure], others: list[str]) -> bool:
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
    events = (e for e in logged(sides, only_new=True) if str(e.get("operation")).startswith("kb-"))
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
            data = sides.read(sides.result, path)
            rest = similarity.without_sentences(OpenFile(path, data).body, repeats)
            sides.remove(path)
            if similarity.sentences(rest):
                _trash_document(sides, document, encoded(rest, data))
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
