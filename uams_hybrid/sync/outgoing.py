"""What a sync sends: every change that the remote lacks, but no credential and nothing that is ignored."""

from __future__ import annotations

from collections.abc import Collection
from posixpath import basename
from typing import NamedTuple

from uams_hybrid.credentials import find_credentials, under
from uams_hybrid.decoding import decode
from uams_hybrid.store.documents import entries_in
from uams_hybrid.sync import aftermath, notes
from uams_hybrid.sync.repository import Changes, changes_between
from uams_hybrid.sync.sides import Sides

HISTORY = "git history still holds any version that was synced or committed before, in every clone and remote"

_MANY_REMOVALS = 20


class Outgoing(NamedTuple):
    changes: Changes
    withheld: list[str]
    warnings: list[str]


def choose(sides: Sides, waiting: Collection[str]) -> Outgoing:
    """`waiting` are the paths whose remote version we have not taken in, and so must not replace."""
    changes = changes_between(sides.theirs, sides.ours)
    left_out = {*waiting, *sides.repository.ignored(changes.keys() - set(waiting))} if changes else set()
    withheld = sorted(path for path in changes.keys() - left_out if _brings_credential(sides, path))
    # If such a file was also moved, the remote must not lose it from its old place meanwhile.
    names = set(map(basename, withheld))
    left_out |= {path for path, content in changes.items() if not content and basename(path) in names}
    changes = {path: changes[path] for path in sorted(changes.keys() - left_out.union(withheld))}
    warnings = [
        f"{path} holds a credential and was not sent; remove that, and sync again" for path in withheld
    ]
    if sides.theirs and (erased := aftermath.erased_ids(sides, {p: c for p, c in changes.items() if c})):
        warnings.append(f"other clones will erase {len(erased)} of their memories when they sync; {HISTORY}")
    return Outgoing(
        changes, withheld, [*warnings, *of_removals(changes, "this sync removes from the remote")]
    )


def of_removals(changes: Changes, who: str) -> list[str]:
    """Moving and deleting each add a file for the one that they take away, so they do not count."""
    net = sum(1 if content is None else -1 for content in changes.values())
    if net < _MANY_REMOVALS:
        return []
    return [f"{who} {net} files or more; `uams restore ID` brings one back from git"]


def _brings_credential(sides: Sides, path: str) -> bool:
    if path not in sides.ours:
        return False
    named = path
    if (tombstone := path.removesuffix(".deleted") + ".md") in sides.ours:
        # A note with no title goes by its file's name, which in the trash only the tombstone has.
        named = notes.field(sides.read(sides.ours, tombstone) or b"", "formerpath") or path
    found = _credentials(named, sides.read(sides.ours, path))
    return bool(found and found - _credentials(named, sides.read(sides.theirs, path)))


def _credentials(path: str, data: bytes | None) -> set[str]:
    if data is None:
        return set()
    entries = entries_in(path, data) if notes.holds_memories(path) else []
    texts = [f"{path}\n{decode(data)[0]}", *(under(entry.title, entry.body) for entry in entries[:1])]
    return {text[start:end] for text in texts for _, start, end in find_credentials(text)}
