"""What a sync sends: the changes that the remote lacks, but none that should stay on this machine.

Raw sessions stay, as do credentials, records that may not be exported, memories that were deleted before they
were sent, and all that is derived from those. What is sent of a file may thus be less than the file. To the
next merge the difference is an ordinary local edit, which is held back again.
"""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from posixpath import basename

from uams_hybrid.changes.editor import Editor
from uams_hybrid.conflicts.finder import all_forks
from uams_hybrid.entry import Entry
from uams_hybrid.index.queries.changes import with_ids
from uams_hybrid.privacy.consent import may_leave
from uams_hybrid.store import conversations, digests, frontmatter, knowledge, trash
from uams_hybrid.store.entries import OpenFile, entries_in, word_field
from uams_hybrid.store.frontmatter import text_field
from uams_hybrid.store.places import LIVE_FOLDERS, SESSIONS
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import erasures, paths, settings
from uams_hybrid.sync.file_merge import MergeConflictError, encoded, field, is_conversation
from uams_hybrid.sync.repository import Changes, changes_between
from uams_hybrid.sync.sides import Sides
from uams_hybrid.sync.worktree import SyncState
from uams_hybrid.text.credentials import find_credentials, under
from uams_hybrid.text.decoding import decode, decode_exactly
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

HISTORY = "git history still holds any version that was synced or committed before, in every clone and remote"


def is_raw_session(path: str, data: bytes) -> bool:
    """Tell what was said to an agent from a handoff, and from a conversation that someone chose to save."""
    if not path.startswith(f"{SESSIONS}/"):
        return False
    fields = frontmatter.parse(decode_exactly(data)[0]).fields
    is_said = text_field(fields, "source") == CAPTURED or word_field(fields, "confidence") == "tentative"
    # The file of a captured session may have lost its head.
    if not ((is_said and fields.get("kind") == conversations.KIND) or basename(path).startswith("session--")):
        return False
    return HANDOFF.encode() not in data or any(one.memory_type != HANDOFF for one in entries_in(path, data))


class Outgoing:
    """Chooses the `changes` to push, given the sides after a merge."""

    def __init__(self, editor: Editor, sides: Sides, state: SyncState) -> None:
        self._editor = editor
        self._sides = sides
        self._state = state
        self._differences = self._differences_from_remote()
        self.changes = self._differences.copy()
        self.withheld: list[str] = []  # the files that hold a credential
        # Digests come last, since they follow their memories.
        for path in sorted(filter(self.changes.get, self.changes), key=paths.is_digest):
            self._send(
                path, self._sendable(path, sides.read(sides.ours, path), sides.find(sides.theirs, path))
            )
        # If a withheld file was also moved, the remote must not lose it from its old place meanwhile.
        names = set(map(basename, self.withheld))
        self.changes = {path: new for path, new in self.changes.items() if new or basename(path) not in names}

    def warnings(self) -> list[str]:
        found = [
            f"{path} holds a credential and was not sent; remove that, and sync again"
            for path in self.withheld
        ]
        sent = {path: content for path, content in self.changes.items() if content}
        if self._sides.theirs and (erased := erasures.new_erasures(self._sides, sent)):
            found.append(f"other clones will erase {len(erased)} of their memories when they sync; {HISTORY}")
        return found

    def _differences_from_remote(self) -> Changes:
        changes = changes_between(self._sides.theirs, self._sides.ours)
        # A version of the remote that we could not take must not be replaced either.
        wanted = changes.keys() - self._state.overrides.keys()
        ignored = self._sides.repository.ignored(wanted) if wanted else set()
        return {path: changes[path] for path in sorted(wanted - ignored)}

    def _send(self, path: str, data: bytes | None) -> None:
        self.changes[path] = None if data is None else self._sides.repository.hold(data)
        if self.changes[path] == self._sides.theirs.get(path):
            del self.changes[path]
        elif self._brings_credential(path, data):
            self.withheld.append(path)
            del self.changes[path]

    def _sendable(self, path: str, ours: bytes, theirs: bytes | None) -> bytes | None:
        """Return the version of a changed file that the remote may have, or None if it may have none."""
        if path == CONFIG_NAME:
            try:
                return settings.to_send(ours, theirs, self._state.restrictions)
            except MergeConflictError:
                return theirs
        if paths.is_digest(path):
            return self._digest(ours, theirs)
        if path.partition("/")[0] in LIVE_FOLDERS:  # by any suffix, since editors leave backups there
            return self._memories(path, ours, theirs)
        if paths.is_in_trash(path) and paths.is_remains(path):
            return ours if self._may_send_remains(path) else None
        if paths.is_tombstone(path):
            return self._tombstone(path, ours, theirs)
        if paths.is_in_trash(path) or path.startswith(f"{knowledge.TRASH_FOLDER}/"):
            return ours if self._is_on_remote(path) else None
        return ours

    def _memories(self, path: str, ours: bytes, theirs: bytes | None) -> bytes | None:
        if self._state.sessions or not is_raw_session(path, ours):
            return ours if self._all_may_leave(entries_in(path, ours)) else theirs
        if theirs is None or not is_conversation(ours):
            return theirs
        # The turns that the remote has are still corrected, deleted and erased there.
        file, sent = OpenFile(path, ours), OpenFile(path, theirs).turns
        return file.with_turns(dict.fromkeys(file.turns.keys() - sent.keys(), ""))

    def _tombstone(self, path: str, ours: bytes, theirs: bytes | None) -> bytes | None:
        """Of a memory that the remote never had, at most its id goes: to keep hidden what it superseded."""
        remains = paths.remains_path(path)
        if erasures.is_erasure(self._sides, ours):
            return ours
        if remains in self._sides.ours and self._may_send_remains(remains):
            return ours
        if theirs is None and not field(ours, "supersedes"):
            return None
        return encoded(trash.without_origin(decode_exactly(ours)[0]), ours)

    def _may_send_remains(self, path: str) -> bool:
        """They go only if the remote has had the memory, be it in an older version."""
        if self._is_on_remote(path):
            return True
        entries = self._sides.memories(self._sides.ours, path)
        was_sent = bool(entries) and all(entry.entry_id in self._ids_in_replaced_files for entry in entries)
        return was_sent and self._all_may_leave(entries)

    def _digest(self, ours: bytes, theirs: bytes | None) -> bytes | None:
        """A line goes only if the remote has it already, or gets the whole of the text that it summarizes."""
        text, known = (decode_exactly(data or b"")[0] for data in (ours, theirs))
        if not (lines := digests.lines_in(text)):
            return ours
        sent = self._sent_texts([line.entry_id for line in lines])
        there = digests.lines_in(known)
        kept = digests.changed(text, lambda line: (line.entry_id, line.key) not in sent and line not in there)
        if kept and kept != text:
            # The topic may be a word of a memory that stays.
            kept = frontmatter.update(kept, {"topic": field(theirs or b"", "topic") or ""})
        return encoded(kept, ours) if kept else None

    def _sent_texts(self, ids: list[str]) -> set[tuple[str | None, str]]:
        """Return the id and key of each of these memories that the remote gets, also if as a fork."""
        sides = self._sides
        return {
            (name, digests.key_of(entry.body))
            for entry in self._editor.read(with_ids, [*ids, *self._forked_ids], with_trash=False)
            if (path := Path(entry.path).relative_to(sides.repository.root).as_posix()) in sides.ours
            and sides.ours[path] == self.changes.get(path, sides.theirs.get(path))
            for name in (entry.entry_id, entry.fork_of)
        }

    @cached_property
    def _forked_ids(self) -> list[str]:
        return [one for fork in self._editor.read(all_forks, self._editor.now) for one in fork.entry_ids]

    def _all_may_leave(self, entries: list[Entry]) -> bool:
        return all(may_leave(entry, self._editor.now) for entry in entries)

    def _is_on_remote(self, path: str) -> bool:
        """Tell whether the remote has a file at this path, or this very content at any."""
        return path in self._sides.theirs or self._sides.ours[path] in self._remote_contents

    @cached_property
    def _remote_contents(self) -> set[str]:
        return set(self._sides.theirs.values())

    @cached_property
    def _ids_in_replaced_files(self) -> set[str]:
        theirs = self._sides.theirs
        replaced = (path for path in self._differences if path in theirs and paths.is_live(path))
        return {entry.entry_id for path in replaced for entry in self._sides.memories(theirs, path)}

    def _brings_credential(self, path: str, data: bytes | None) -> bool:
        """Tell whether `data` has a credential that the remote's version of the file lacks."""
        sides = self._sides
        # A note with no title goes by its file's name, which in the trash only the tombstone has.
        named = sides.field(sides.ours, paths.tombstone_path(path), "formerpath") or path
        found = _credentials(named, data)
        return bool(found and found - _credentials(named, sides.find(sides.theirs, path)))


def _credentials(path: str, data: bytes | None) -> set[str]:
    if data is None:
        return set()
    # A title such as "Password" can make a credential of the body below it.
    entries = entries_in(path, data) if paths.is_entry_file(path) else []
    texts = [f"{path}\n{decode(data)[0]}", *(under(entry.title, entry.body) for entry in entries[:1])]
    return {text[start:end] for text in texts for _, start, end in find_credentials(text)}
