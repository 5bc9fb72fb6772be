"""JOINED"""

from __future__ import annotations

import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path

from uams_hybrid.entry import Entry, digest, match_key
from uams_hybrid.store import files, frontmatter
from uams_hybrid.store.entries import OpenFile, is_made_by_hand
from uams_hybrid.store.fields import list_field, stored_fields, text_field
from uams_hybrid.store.places import MEMORY, SESSIONS, TASKS, TRASH, Place, stays_inside
from uams_hybrid.store.root import read_json
from uams_hybrid.text import similarity
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import DELETED

# JOINED: Knowing erased text again without keeping it, where no id can tell.
#
# A note that was made by hand or imported has only its path or heading for an id, and may come back under
# another. Its erasure therefore keeps a short checksum of each sentence, which can confirm a guess and no more.


KEY = "checksums"

_MOST_SENTENCES = 200
_NEARLY_ALL = 0.8


def checksum(sentence: str) -> str:
    return digest(match_key(sentence))[:12]


def checksums_of(text: str) -> set[str]:
    return set(map(checksum, similarity.sentences(text)[:_MOST_SENTENCES]))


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
        self._times = {key: at for key, at in read_json(self._path).items() if isinstance(at, int)}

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


# JOINED: The files of a deleted memory: a tombstone, and beside it the bytes that `restore` brings back.


HOMES = (MEMORY, SESSIONS, TASKS)  # the top folders of live memories
# The former path of a tombstone that travels without its memory. To have none at all means erased.
NOWHERE = "elsewhere"
_KEPT_KEYS = ("entryId", "createdAt", "supersedes", "supersedesNotes", "aiIdentity")


def tombstone_path(entry: Entry, name: str | None = None) -> str:
    # Not named by the id: a note made by hand may be deleted, made again at the same path, and deleted again.
    return f"{Place.active(entry.project_id).folder(TRASH)}/{name or uuid.uuid4()}.md"


def remains_path(tombstone: Path) -> Path:
    return tombstone.with_suffix(".deleted")


def render_tombstone(entry: Entry, former_path: str, now: datetime, **more: object) -> bytes:
    user = {"userId": entry.user_id} if entry.user_id and former_path != NOWHERE else {}
    return _rendered(entry, now, {"formerPath": former_path} | user | more)


def render_erasure(entry: Entry, now: datetime, file: OpenFile | None) -> bytes:
    """An erasure names no path and no user: a file's name tells of a title, and a user id of a person.

    `file` is where its text stands, if that is still known.
    """
    lacks_id = file and not file.turns and (is_made_by_hand(file.data) or file.field("externalid"))
    checksums = sorted(checksums_of(file.body)) if file and lacks_id else []
    return _rendered(entry, now, {"erased": True} | ({KEY: checksums} if checksums else {}))


def _rendered(entry: Entry, now: datetime, own: dict[str, object]) -> bytes:
    fields = {key: value for key, value in stored_fields(entry).items() if key in _KEPT_KEYS}
    fields |= {"title": "Deleted", "updatedAt": now.isoformat()} | own
    return frontmatter.render_yaml(fields).encode(errors="backslashreplace")


def is_erasure(tombstone: str) -> bool:
    return text_field(frontmatter.parse(tombstone).fields, "erased") == "true"


def bare(tombstone: str) -> str:
    """Return a tombstone that tells nothing of its memory, and erases only if it says so itself."""
    if is_erasure(tombstone):
        return tombstone
    return frontmatter.update(tombstone, {"formerPath": NOWHERE, "userId": None})


def former_path(root: Path, entry: Entry) -> str | None:
    """Return where a memory lies or, if it is deleted but not erased, where it lay."""
    if entry.status != DELETED:
        return Path(entry.path).relative_to(root).as_posix()
    with files.writing(Path(entry.path)):
        path = (
            text_field(frontmatter.parse(decode(Path(entry.path).read_bytes())[0]).fields, "formerpath") or ""
        )
    # A tombstone in a cloned root must not lead a restore anywhere else.
    return path if path.partition("/")[0] in HOMES and "/" in path and stays_inside(path) else None


def can_restore(tombstone: Entry) -> bool:
    return remains_path(Path(tombstone.path)).is_file()


def opened_remains(path: str, data: bytes) -> OpenFile:
    """Return what is kept of a memory that lay at `path`, as a file in which it is the only one."""
    return OpenFile(path, b"---\nkind: conversation\n---\n" * data.startswith(b"<!-- turn ") + data)


def remains_of(root: Path, tombstone: Entry) -> OpenFile | None:
    if not can_restore(tombstone):
        return None
    remains = OpenFile.read(root, remains_path(Path(tombstone.path)))
    return opened_remains(former_path(root, tombstone) or remains.path, remains.data)


def erase(root: Path, tombstones: list[Entry], now: datetime) -> list[str]:
    """Remove what could be restored of these deleted memories, and return the paths that changed."""
    erasures = {
        Path(entry.path): render_erasure(entry, now, remains_of(root, entry))
        for entry in tombstones
        if not is_erasure(decode(OpenFile.read(root, entry.path).data)[0])
    }
    # If we are interrupted between these two, the next sync or erasure removes the remains.
    files.write_files(erasures)
    files.remove([remains_path(Path(entry.path)) for entry in tombstones])
    return [Path(entry.path).relative_to(root).as_posix() for entry in tombstones]
