"""Making one side's hard deletes hold for whatever the other did with those memories meanwhile.

What was erased goes. Whatever else the other side wrote into such a memory stays, or waits in its trash.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from uams_hybrid.entry import Entry
from uams_hybrid.store import digests, entries, frontmatter, trash
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.places import DIGESTS, TRASH, Place
from uams_hybrid.sync import lists, notes, repository
from uams_hybrid.sync.repository import Tree
from uams_hybrid.sync.sides import Sides
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode, decode_exactly
from uams_hybrid.times import utc_now

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Erasure:
    entry_id: str
    checksums: frozenset[str]  # of its sentences, if its id cannot tell it
    texts: list[str] = field(default_factory=list)  # the versions of it that this side has seen
    fork_of: str | None = None

    def is_version(self, text: str) -> bool:
        """Tell whether a note under another name is this one, before or after an edit."""
        shared = len(trash.checksums_of(text) & self.checksums)
        return bool(shared) and shared >= similarity.ALIKE * min(
            len(self.checksums), len(similarity.sentences(text))
        )

    def is_held_by(self, text: str) -> bool:
        own = trash.checksums_of(text)
        versions = (self.checksums, *map(trash.checksums_of, self.texts))
        return any(trash.is_nearly_all(len(own & one), len(own), len(one)) for one in versions)

    def rest_of(self, text: str) -> str:
        repeats = similarity.repeating(self.texts)
        return similarity.without_sentences(
            text, lambda said: trash.checksum(said) in self.checksums or repeats(said)
        )


def apply(sides: Sides) -> None:
    for eraser in (sides.theirs, sides.ours):
        if not (erasures := new_erasures(sides, eraser)):
            continue
        _recall_texts(sides, eraser, erasures)
        if eraser is sides.theirs:
            sides.has_erased = True
            sides.knew_erased = any(erasure.texts or erasure.checksums for erasure in erasures.values())
            sides.erased += [
                entry
                for path in _differing(sides.ours, eraser)
                for entry in _suspects(sides, sides.ours, path, erasures)
                if _erasure_of(sides, path, entry, eraser, erasures)
            ]
        for path in _differing(sides.result, eraser):
            _erase_from(sides, path, eraser, erasures)
    for path in [path for path in sides.result if path.endswith(".deleted")]:
        # Nothing lies beside a tombstone that has become an erasure.
        tombstone = notes.tombstone_path(path)
        is_new = sides.result.get(tombstone) not in (None, sides.settled.get(tombstone))
        if is_new and not notes.field(sides.read(sides.result, tombstone) or b"", "formerpath"):
            sides.put(path, None)


def new_erasures(sides: Sides, tree: Tree) -> dict[str, Erasure]:
    """Return what a side has erased that the other has yet to learn of, by id."""
    found: dict[str, Erasure] = {}
    for path, data in sides.news({p: content for p, content in tree.items() if p.startswith(f"{TRASH}/")}):
        is_known = path not in sides.base and sides.ours.get(path) == sides.theirs.get(path)
        if notes.holds_memories(path) and not is_known and is_erasure(sides, data):
            entry_id = notes.field(data, "entryid") or ""
            earlier = found[entry_id].checksums if entry_id in found else frozenset()
            found[entry_id] = Erasure(entry_id, earlier.union(trash.checksums_in(data)))
    return found


def is_erasure(sides: Sides, tombstone: bytes) -> bool:
    """An old export's tombstones look like old erasures, so for those that do not say, the log decides."""
    if notes.field(tombstone, "formerpath") or not (entry_id := notes.field(tombstone, "entryid")):
        return False
    return trash.is_erasure(decode(tombstone)[0]) or any(e.get("entryId") == entry_id for e in logged(sides))


def logged(sides: Sides, *, only_new: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the audit events of erasures."""
    for tree in (sides.ours, sides.theirs):
        for path in (path for path in tree if path.startswith("audit/events/")):
            lines = {line for line in (sides.read(tree, path) or b"").split(b"\n") if b'"erased"' in line}
            for line in lines - set(((only_new and sides.read(sides.settled, path)) or b"").split(b"\n")):
                with suppress(ValueError, AttributeError):
                    if (event := json.loads(line)).get("outcome") == "erased":
                        yield event


def _differing(tree: Tree, eraser: Tree) -> list[str]:
    return [
        path for path, content in tree.items() if content != eraser.get(path) and not repository.is_log(path)
    ]


def _recall_texts(sides: Sides, eraser: Tree, erasures: dict[str, Erasure]) -> None:
    """Note what the erased memories said when both sides last had them."""
    kept = set(eraser.values())
    for path in _differing(sides.base, eraser):
        for entry in _suspects(sides, sides.base, path, erasures) if sides.base[path] not in kept else ():
            is_gone = not _has_version(sides, eraser, path, entry)
            for erasure in erasures.values():
                if is_gone and (erasure.is_version(entry.body) or erasure.entry_id == entry.entry_id):
                    erasure.texts.append(entry.body)
                    erasure.fork_of = erasure.fork_of or entry.fork_of


def _has_version(sides: Sides, tree: Tree, path: str, entry: Entry) -> bool:
    """Tell whether a side has this memory at this path, and not just another that lies there."""
    own = trash.checksums_of(entry.body)
    others = (other for other in sides.memories(tree, path) if other.entry_id == entry.entry_id)
    return any(not own.isdisjoint(trash.checksums_of(other.body)) for other in others)


def _suspects(sides: Sides, tree: Tree, path: str, erasures: dict[str, Erasure]) -> list[Entry]:
    """Return a file's memories, unless a quick look shows that none of them was erased."""
    data = sides.read(tree, path) or b"" if notes.holds_text(path) else b""
    text = decode(data)[0]
    is_named = not erasures.keys().isdisjoint(_UUID.findall(text)) or any(
        entry_id in text for entry_id in erasures if not _UUID.fullmatch(entry_id)
    )
    by_hand = data and not lists.is_conversation(data) and entries.is_made_by_hand(data)
    return sides.memories(tree, path) if is_named or by_hand or (data and "entryId" not in text) else []


def _erasure_of(
    sides: Sides, path: str, entry: Entry, eraser: Tree, erasures: dict[str, Erasure]
) -> Erasure | None:
    """Return the erasure that reaches a memory: by its id or, where that may be another's, by its text."""
    is_new = not (_has_version(sides, eraser, path, entry) or _has_version(sides, sides.base, path, entry))
    data = sides.read(sides.result, path) or sides.read(sides.ours, path) or b""
    named = erasures.get(entry.entry_id) or erasures.get((is_new and entry.fork_of) or "")
    if named and not named.checksums and entry.entry_id.encode() in data:
        return named
    if named and not entries.is_made_by_hand(data) and not named.texts:
        return named
    candidates = [named]
    if not (lists.is_conversation(data) or _has_version(sides, eraser, path, entry)):
        before = {old.body for old in sides.memories(sides.base, path)}
        candidates += (one for one in erasures.values() if one.checksums and not before.isdisjoint(one.texts))
        if is_new and (entry.fork_of or entries.is_made_by_hand(data)):
            candidates += (
                one
                for one in erasures.values()
                if one.is_held_by(entry.body) or (entry.fork_of and entry.fork_of == one.fork_of)
            )
    return next((one for one in candidates if one and one.rest_of(entry.body) != entry.body), None)


def _erase_from(sides: Sides, path: str, eraser: Tree, erasures: dict[str, Erasure]) -> None:
    data = sides.read(sides.result, path) or b""
    if path.startswith(f"{DIGESTS}/"):
        _erase_from_digest(sides, path, data, partial(_is_erased, erasures))
        return
    doomed = {
        entry: erasure
        for entry in _suspects(sides, sides.result, path, erasures)
        if (erasure := _erasure_of(sides, path, entry, eraser, erasures))
    }
    for entry, erasure in doomed.items():
        rest = erasure.rest_of(entry.body) if erasure.texts or erasure.checksums else ""
        if erasure.checksums and not path.startswith(f"{TRASH}/") and 2 * len(rest) > len(entry.body):
            # It has become another note, with a line or two of the old one.
            sides.put(
                path,
                entries.edit_file(data, {}, rest)
                if frontmatter.parse(decode(data)[0]).body_start
                else rest.encode(),
            )
            return
        if entry.fork_of in erasures:
            # With an erasure of its own, no export brings it back.
            sides.put(
                trash.tombstone_path(entry, entry.entry_id),
                trash.render_erasure(entry, entry.created_at, None),
            )
        if similarity.sentences(rest):
            if entry_id := keep_in_trash(sides, entry, rest):
                sides.warnings.append(
                    "a memory was erased on one side and changed on the other; it is erased, "
                    f"and `uams restore {entry_id}` brings back what was added to it"
                )
        elif path in sides.edited_and_deleted:
            sides.warnings.append("a memory was erased on one side and changed on the other; it is erased")
    if doomed and lists.is_conversation(data):
        sides.put(path, lists.without_turns(path, data, {entry.entry_id for entry in doomed}))
    elif doomed:
        sides.put(path, None)
        if path.endswith(".deleted"):
            sides.put(notes.tombstone_path(path), None)


def _is_erased(erasures: dict[str, Erasure], line: digests.Line) -> bool:
    """A line may still name the id that a note had before it was renamed, and start with its title."""
    texts = (line.text, line.text.partition(": ")[2])
    return line.entry_id in erasures or any(
        one.rest_of(text) != text for one in erasures.values() if one.checksums for text in texts
    )


def _erase_from_digest(sides: Sides, path: str, data: bytes, drop: Callable[[digests.Line], bool]) -> None:
    text = decode_exactly(data)[0]
    if (rest := digests.changed(text, drop)) != text and any(
        map(drop, filter(None, map(digests.parse_line, text.split("\n"))))
    ):
        # The topic may have been a word of the erased text.
        rest = rest and frontmatter.update(rest, {"topic": ""})
        sides.put(path, rest.encode(errors="surrogateescape") if rest else None)


def keep_in_trash(sides: Sides, old: Entry, text: str) -> str | None:
    """Put some of a memory's text in the trash under a new id. Return that, unless it is there already."""
    entry_id = derived_id(old.entry_id, "rest", text)
    entry = replace(old, entry_id=entry_id, supersedes=())
    path = trash.tombstone_path(entry, entry_id)
    if path in sides.result:
        return None
    former = f"{Place.active(entry.project_id).folder()}/{entry_id}.md"
    sides.put(path, trash.render_tombstone(entry, former, utc_now()))
    remains = f"{frontmatter.render_yaml({'entryId': entry_id})}{text.strip()}\n"
    sides.put(notes.remains_path(path), remains.encode(errors="surrogateescape"))
    return entry_id
