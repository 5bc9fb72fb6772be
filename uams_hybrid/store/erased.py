"""Knowing erased text again without keeping it, where no id can tell.

A note that was made by hand or imported has only its path or heading for an id, and may come back under
another. Its erasure therefore keeps a short checksum of each sentence, which can confirm a guess and no more.
"""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path

from uams_hybrid import likeness
from uams_hybrid.decoding import decode
from uams_hybrid.entry import digest, match_key
from uams_hybrid.store import files, frontmatter, kit
from uams_hybrid.store.fields import list_field
from uams_hybrid.store.places import TRASH

KEY = "checksums"

_MOST_SENTENCES = 200
_NEARLY_ALL = 0.8


def checksum(sentence: str) -> str:
    return digest(match_key(sentence))[:12]


def checksums_of(text: str) -> set[str]:
    return set(map(checksum, likeness.sentences(text)[:_MOST_SENTENCES]))


def checksums_in(tombstone: bytes) -> tuple[str, ...]:
    return (
        list_field(frontmatter.parse(decode(tombstone)[0]).fields, KEY) if KEY.encode() in tombstone else ()
    )


class ErasedTexts:
    def __init__(self, checksums: Mapping[str, Collection[str]]) -> None:
        """`checksums` are those of each erased note, by any name for it."""
        self._sizes = {name: len(own) for name, own in checksums.items()}
        self._notes = defaultdict(list)
        for name, own in checksums.items():
            for one in own:
                self._notes[one].append(name)

    @classmethod
    def of(cls, root: Path) -> ErasedTexts:
        with files.writing(root / TRASH):
            return cls({str(path): checksums_in(path.read_bytes()) for path in _tombstones(root)})

    def held_by(self, text: str) -> bool:
        """Tell whether `text` holds nearly all of an erased note, or is nearly all a part of one."""
        own = checksums_of(text) if self._notes else set()
        shared = Counter(name for one in own for name in self._notes.get(one, ()))
        return any(is_nearly_all(count, len(own), self._sizes[name]) for name, count in shared.items())


class ErasedSentences:
    """What was erased here, and may still stand in a transcript or an export. Its file is never sent."""

    def __init__(self, root: Path) -> None:
        self._path = root / TRASH / ".erased-sentences.json"
        self._times = {key: at for key, at in kit.read_json(self._path).items() if isinstance(at, int)}

    def __bool__(self) -> bool:
        return bool(self._times)

    def add(self, sentences: Iterable[str], erased_at: datetime) -> None:
        if new := dict.fromkeys(map(checksum, sentences), int(erased_at.timestamp()) + 1):
            self._times |= new
            files.write_file(self._path, json.dumps(self._times).encode())

    def was_erased(self, sentence: str, said_at: datetime) -> bool:
        """What is said again after an erasure is new."""
        return said_at.timestamp() <= self._times.get(checksum(sentence), -math.inf)


def is_nearly_all(shared: int, *sizes: int) -> bool:
    return shared > 0 and shared >= _NEARLY_ALL * min(sizes)


def _tombstones(root: Path) -> Iterable[Path]:
    return (path for path in (root / TRASH).rglob("*.md") if path.is_file() and not path.is_symlink())
