"""What stays on this machine: raw sessions, what may not be exported, and all that is derived from those."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

from uams_hybrid.decoding import decode_exactly
from uams_hybrid.entry import Entry
from uams_hybrid.knowledge import trash as kb_trash
from uams_hybrid.store import digests, frontmatter, trash
from uams_hybrid.store.documents import entries_in
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.fields import text_field, word_field
from uams_hybrid.store.places import SESSIONS, TRASH
from uams_hybrid.sync import erasures, lists, notes
from uams_hybrid.sync.repository import Changes
from uams_hybrid.sync.sides import Sides
from uams_hybrid.vocabulary import CAPTURED, HANDOFF


def is_raw_session(path: str, data: bytes | None) -> bool:
    """Tell what was said to an agent from a handoff, and from a conversation that someone chose to save."""
    if not (data and path.startswith(f"{SESSIONS}/") and lists.is_conversation(data)):
        return False
    fields = frontmatter.parse(decode_exactly(data)[0]).fields
    is_said = text_field(fields, "source") == CAPTURED or word_field(fields, "confidence") == "tentative"
    # The file of a captured session may have lost its head.
    if not (is_said or path.rpartition("/")[2].startswith("session--")):
        return False
    return HANDOFF.encode() not in data or any(one.memory_type != HANDOFF for one in entries_in(path, data))


class Sieve:
    """Gives the version of a changed file that the remote may have."""

    def __init__(
        self, sides: Sides, changes: Changes, may_leave: Callable[[Entry], bool], *, sessions: bool
    ) -> None:
        self._sides = sides
        self._changes = changes
        self._may_leave = may_leave
        self._sends_sessions = sessions

    def memories(self, path: str) -> bytes | None:
        ours, theirs = self._versions(path)
        if not self._sends_sessions and is_raw_session(path, ours):
            if theirs is None:
                return None
            # The turns that the remote has are still corrected, deleted and erased there.
            file, sent = OpenFile(path, ours or b""), OpenFile(path, theirs).turns
            return file.with_turns(dict.fromkeys(file.turns.keys() - sent.keys(), ""))
        has_record = ours is not None and b"ump" in ours
        return theirs if has_record and not all(map(self._may_leave, entries_in(path, ours or b""))) else ours

    def tombstone(self, path: str) -> bytes | None:
        """Of a memory that the remote never had, at most its id goes: to keep hidden what it superseded."""
        ours, theirs = self._versions(path)
        remains = notes.remains_path(path)
        if ours is None or erasures.is_erasure(self._sides, ours):
            return ours
        if remains in self._sides.ours and self.remains(remains) is not None:
            return ours
        if theirs is None and not notes.field(ours, "supersedes"):
            return None
        return trash.bare(decode_exactly(ours)[0]).encode(errors="surrogateescape")

    def remains(self, path: str) -> bytes | None:
        ours, theirs = self._versions(path)
        if theirs is not None or self._sides.ours[path] in self._known_contents:
            return ours
        entries = self._sides.memories(self._sides.ours, path)
        was_sent = bool(entries) and all(entry.entry_id in self._ids_leaving for entry in entries)
        return ours if was_sent and all(map(self._may_leave, entries)) else None

    def trashed_document(self, path: str) -> bytes | None:
        ours, theirs = self._versions(path)
        return ours if theirs is not None or self._sides.ours[path] in self._known_contents else None

    def digest(self, path: str, sent_ids: Callable[[Collection[str]], set[str]]) -> bytes | None:
        """A line goes where the memory that it summarizes goes."""
        ours, theirs = (decode_exactly(data or b"")[0] for data in self._versions(path))
        if (parsed := digests.parse(ours)) is None:
            return self._versions(path)[0]
        known = digests.parse(theirs)
        sent = sent_ids([line.entry_id for line in parsed.lines])
        kept = digests.changed(
            ours, lambda line: line.entry_id not in sent and not (known and line in known.lines)
        )
        if kept and kept != ours:
            # The topic may be a word of a memory that stays.
            kept = frontmatter.update(kept, {"topic": known.topic if known else ""})
        return kept.encode(errors="surrogateescape") if kept else None

    def _versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        return self._sides.read(self._sides.ours, path), self._sides.read(self._sides.theirs, path)

    @cached_property
    def _known_contents(self) -> set[str]:
        return set(self._sides.theirs.values())

    @cached_property
    def _ids_leaving(self) -> set[str]:
        theirs = self._sides.theirs
        changed = (path for path in self._changes if path in theirs and notes.is_live(path))
        return {entry.entry_id for path in changed for entry in self._sides.memories(theirs, path)}

    def version_of(self, path: str) -> bytes | None:
        """Return what goes of any file but a digest."""
        if notes.is_live(path):
            return self.memories(path)
        if path.startswith(f"{TRASH}/"):
            return self.remains(path) if path.endswith(".deleted") else self.tombstone(path)
        if path.startswith(f"{kb_trash.FOLDER}/"):
            return self.trashed_document(path)
        return self._versions(path)[0]
