"""What a sync sends: the changes that the remote lacks, but none that should stay on this machine."""

from __future__ import annotations

from collections.abc import Callable, Collection
from posixpath import basename
from typing import NamedTuple

from uams_hybrid.credentials import find_credentials, under
from uams_hybrid.decoding import decode
from uams_hybrid.entry import Entry
from uams_hybrid.store.documents import entries_in
from uams_hybrid.store.places import DIGESTS
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.sync import erasures, guards, notes
from uams_hybrid.sync.fields import DisagreementError
from uams_hybrid.sync.home import Sieve
from uams_hybrid.sync.repository import Changes, changes_between
from uams_hybrid.sync.sides import Sides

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
        return guards.given(ours or b"", theirs, seen_restrictions)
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
