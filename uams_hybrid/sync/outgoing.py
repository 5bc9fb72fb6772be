"""JOINED"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from posixpath import basename
from typing import NamedTuple

from uams_hybrid.entry import Entry
from uams_hybrid.store import digests, frontmatter, trash
from uams_hybrid.store import knowledge as kb_trash
from uams_hybrid.store.entries import OpenFile, entries_in
from uams_hybrid.store.fields import text_field, word_field
from uams_hybrid.store.places import DIGESTS, SESSIONS, TRASH
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import erasures, lists, notes, settings
from uams_hybrid.sync.notes import DisagreementError
from uams_hybrid.sync.repository import Changes, Repository, changes_between
from uams_hybrid.sync.sides import Sides
from uams_hybrid.text.credentials import find_credentials, under
from uams_hybrid.text.decoding import decode, decode_exactly
from uams_hybrid.vocabulary import CAPTURED, HANDOFF

# JOINED: A note with no date of its own is as old as its file. Git keeps no such time, so our commit messages do.


def lines_for(repository: Repository, changes: Changes) -> str:
    lines = []
    for path, content in changes.items():
        if content and notes.holds_memories(path) and b"createdAt" not in repository.read(content):
            with suppress(OSError):
                lines.append(f"Modified: {int(os.stat(repository.root / path).st_mtime)} {content}\n")
    return "".join(lines)


def told_between(repository: Repository, start: str | None, tip: str) -> dict[str, float]:
    """Return the times of the contents that these commits brought."""
    messages = repository.ask(
        "rev-list", "--reverse", "--format=%b", f"{start}..{tip}" if start else tip, "--"
    )
    found = re.findall(r"(?m)^Modified: ([0-9]{1,11}) (\w+)$", messages)
    return {content: min(float(seconds), time.time()) for seconds, content in found}


# JOINED: What stays on this machine: raw sessions, what may not be exported, and all that is derived from those.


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


# JOINED: What a sync sends: the changes that the remote lacks, but none that should stay on this machine.


HISTORY = "git history still holds any version that was synced or committed before, in every clone and remote"


class Outgoing(NamedTuple):
    changes: Changes
    withheld: list[str]
    warnings: list[str]


class Terms(NamedTuple):
    sessions: bool  # whether raw sessions go too
    may_leave: Callable[[Entry], bool]
    paths_of: Callable[[Collection[str]], dict[str, str]]  # the files of the memories with these ids
    seen_restrictions: Collection[str]


def choose(sides: Sides, waiting: Collection[str], terms: Terms) -> Outgoing:
    """`waiting` are the paths whose remote version we have not taken in, and so must not replace."""
    changes = changes_between(sides.theirs, sides.ours)
    left_out = {*waiting, *sides.repository.ignored(changes.keys() - set(waiting))} if changes else set()
    changes = {path: changes[path] for path in sorted(changes.keys() - left_out)}
    sieve = Sieve(sides, changes.copy(), terms.may_leave, sessions=terms.sessions)
    withheld = []

    def send(path: str, data: bytes | None) -> None:
        changes[path] = None if data is None else sides.repository.hold(data)
        if changes[path] == sides.theirs.get(path):
            del changes[path]
        elif _brings_credential(sides, path, data):
            withheld.append(path)
            del changes[path]

    def sent_ids(ids: Collection[str]) -> set[str]:
        paths = terms.paths_of(ids)
        sent = {path: changes.get(path, sides.theirs.get(path)) for path in paths.values()}
        return {
            entry_id for entry_id, path in paths.items() if sent[path] and sent[path] == sides.ours.get(path)
        }

    # Digests come last, since they follow their memories.
    for path in sorted(filter(changes.get, changes), key=lambda path: path.startswith(f"{DIGESTS}/")):
        if path == CONFIG_NAME:
            send(path, _settings(sides, terms.seen_restrictions))
        else:
            send(
                path,
                sieve.digest(path, sent_ids) if path.startswith(f"{DIGESTS}/") else sieve.version_of(path),
            )
    # If such a file was also moved, the remote must not lose it from its old place meanwhile.
    names = set(map(basename, withheld))
    changes = {path: content for path, content in changes.items() if content or basename(path) not in names}
    warnings = [
        f"{path} holds a credential and was not sent; remove that, and sync again" for path in withheld
    ]
    if sides.theirs and (erased := erasures.new_erasures(sides, {p: c for p, c in changes.items() if c})):
        warnings.append(f"other clones will erase {len(erased)} of their memories when they sync; {HISTORY}")
    return Outgoing(changes, withheld, warnings)


def _settings(sides: Sides, seen_restrictions: Collection[str]) -> bytes | None:
    ours, theirs = (sides.read(tree, CONFIG_NAME) for tree in (sides.ours, sides.theirs))
    try:
        return settings.given(ours or b"", theirs, seen_restrictions)
    except DisagreementError:
        return theirs


def _brings_credential(sides: Sides, path: str, data: bytes | None) -> bool:
    named = path
    if (tombstone := notes.tombstone_path(path)) in sides.ours:
        # A note with no title goes by its file's name, which in the trash only the tombstone has.
        named = notes.field(sides.read(sides.ours, tombstone) or b"", "formerpath") or path
    found = _credentials(named, data)
    return bool(found and found - _credentials(named, sides.read(sides.theirs, path)))


def _credentials(path: str, data: bytes | None) -> set[str]:
    if data is None:
        return set()
    entries = entries_in(path, data) if notes.holds_memories(path) else []
    texts = [f"{path}\n{decode(data)[0]}", *(under(entry.title, entry.body) for entry in entries[:1])]
    return {text[start:end] for text in texts for _, start, end in find_credentials(text)}
