"""The files of deleted memories.

A deleted memory leaves a tombstone, and beside it its remains: the bytes that a restore brings back. An
erasure is a tombstone with no remains.

A note that was made by hand or imported has only its path or heading for an id, and may come back under
another. Its erasure therefore keeps a short checksum of each sentence, by which the text is known again.
"""

from __future__ import annotations

import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path

from uams_hybrid.entry import Entry, digest, has_own_title, match_key, title_from
from uams_hybrid.result import replace
from uams_hybrid.store import conversations, files, frontmatter
from uams_hybrid.store.entries import OpenFile, derived_id, entries_in, is_made_by_hand, stored_fields
from uams_hybrid.store.frontmatter import list_field, text_field
from uams_hybrid.store.places import LIVE_FOLDERS, TRASH, Place, stays_inside
from uams_hybrid.text import similarity
from uams_hybrid.text.credentials import mask_credentials, mask_under
from uams_hybrid.text.decoding import decode
from uams_hybrid.vocabulary import DELETED

# The former path in a tombstone that is synced without its memory. Only an erasure has none at all.
NOWHERE = "elsewhere"

_KEPT_KEYS = ("entryId", "createdAt", "supersedes", "supersedesNotes", "aiIdentity")
_CHECKSUMS = "checksums"
_MAX_SENTENCES = 200
_NEARLY_ALL = 0.8


def tombstone_path(entry: Entry, name: str | None = None) -> str:
    # Not named by the id: a note made by hand may be deleted, made again at the same path, and deleted again.
    return f"{Place.active(entry.project_id).folder(TRASH)}/{name or uuid.uuid4()}.md"


def remains_path(tombstone: Path) -> Path:
    return tombstone.with_suffix(".deleted")


def render_tombstone(entry: Entry, former_path: str, now: datetime, **more: object) -> bytes:
    user = {"userId": entry.user_id} if entry.user_id and former_path != NOWHERE else {}
    return _render(entry, now, {"formerPath": former_path} | user | more)


def render_erasure(entry: Entry, now: datetime, file: OpenFile | None) -> bytes:
    """Render an erasure. It names no path and no user, since those reveal a title and a person.

    `file` holds the memory's text, if that is still known.
    """
    lacks_id = file and not file.turns and (is_made_by_hand(file.data) or file.field("externalid"))
    checksums = sorted(checksums_of(file.body)) if file and lacks_id else []
    return _render(entry, now, {"erased": True} | ({_CHECKSUMS: checksums} if checksums else {}))


def session_erasure(session: str, now: datetime) -> tuple[str, bytes]:
    """Return the path and content of an erasure that stands for all that a session said until now."""
    entry = Entry(entry_id=session_mark(session), title="", body="", created_at=now, updated_at=now)
    return tombstone_path(entry, entry.entry_id), render_erasure(entry, now, None)


def session_mark(session: str) -> str:
    return derived_id("session", session)


def session_erased_at(root: Path, session: str) -> datetime | None:
    path = f"{Place.active(None).folder(TRASH)}/{session_mark(session)}.md"
    found = entries_in(path, OpenFile.read(root, path).data) if (root / path).is_file() else []
    return found[0].updated_at if found else None


def is_erasure(tombstone: str) -> bool:
    return text_field(frontmatter.parse(tombstone).fields, "erased") == "true"


def without_origin(tombstone: str) -> str:
    """Return a tombstone without its former path, user and session. It does not become an erasure by that."""
    if is_erasure(tombstone):
        return tombstone
    return frontmatter.update(tombstone, {"formerPath": NOWHERE, "userId": None, "session": None})


def former_path(root: Path, entry: Entry) -> str | None:
    """Return where a memory lies or, if it is deleted but not erased, where it lay."""
    if entry.status != DELETED:
        return Path(entry.path).relative_to(root).as_posix()
    path = OpenFile.read(root, entry.path).field("formerpath") or ""
    # A tombstone in a cloned root must not lead a restore anywhere else.
    return path if path.partition("/")[0] in LIVE_FOLDERS and "/" in path and stays_inside(path) else None


def has_remains(tombstone: Path) -> bool:
    """A link does not count: in a cloned root it could lead to any file of the user's."""
    remains = remains_path(tombstone)
    return remains.is_file() and not remains.is_symlink()


def can_restore(tombstone: Entry) -> bool:
    return has_remains(Path(tombstone.path))


def is_turn(remains: bytes) -> bool:
    return remains.startswith(conversations.MARKER_START.encode())


def opened_remains(path: str, data: bytes) -> OpenFile:
    """Open the remains of a memory that lay at `path`. A lone turn gets a conversation's front matter."""
    return OpenFile(path, conversations.BARE_HEAD + data if is_turn(data) else data)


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
        if OpenFile.read(root, entry.path).field("erased") != "true"
    }
    # If we are interrupted between these two, the next sync or erasure removes the remains.
    files.write_files(erasures)
    files.remove([remains_path(Path(entry.path)) for entry in tombstones])
    return [Path(entry.path).relative_to(root).as_posix() for entry in tombstones]


class ErasedTexts:
    """Recognizes the text of erased notes by the checksums in their erasures."""

    def __init__(self, checksums: Mapping[str, Collection[str]]) -> None:
        """`checksums` maps any name for an erased note to the checksums of its sentences."""
        self._sizes = {name: len(own) for name, own in checksums.items()}
        self._notes = defaultdict(list)
        for name, own in checksums.items():
            for one in own:
                self._notes[one].append(name)

    @classmethod
    def of(cls, root: Path) -> ErasedTexts:
        with files.writing(root / TRASH):
            paths = (
                path for path in (root / TRASH).rglob("*.md") if path.is_file() and not path.is_symlink()
            )
            return cls({str(path): checksums_in(path.read_bytes()) for path in paths})

    def held_by(self, text: str) -> bool:
        """Tell whether `text` holds nearly all of an erased note, or is nearly all a part of one."""
        own = checksums_of(text) if self._notes else set()
        shared = Counter(name for one in own for name in self._notes.get(one, ()))
        return any(is_nearly_all(count, len(own), self._sizes[name]) for name, count in shared.items())


class ErasedSentences:
    """Checksums of sentences erased here, which a transcript or an export may still hold. Never synced."""

    def __init__(self, root: Path) -> None:
        self._path = root / TRASH / ".erased-sentences.json"
        self._times = {key: at for key, at in files.read_json(self._path).items() if isinstance(at, int)}

    def __bool__(self) -> bool:
        return bool(self._times)

    def add(self, sentences: Iterable[str], erased_at: datetime) -> None:
        if new := dict.fromkeys(map(checksum, sentences), int(erased_at.timestamp()) + 1):
            self._times |= new
            files.write_file(self._path, json.dumps(self._times).encode())

    def was_erased(self, sentence: str, said_at: datetime) -> bool:
        """Tell whether it was said before its erasure. What is said again afterwards is new."""
        return said_at.timestamp() <= self._times.get(checksum(sentence), -math.inf)


def checksum(sentence: str) -> str:
    return digest(match_key(sentence))[:12]


def checksums_of(text: str) -> set[str]:
    return set(map(checksum, similarity.sentences(text)[:_MAX_SENTENCES]))


def checksums_in(tombstone: bytes) -> tuple[str, ...]:
    if _CHECKSUMS.encode() not in tombstone:
        return ()
    return list_field(frontmatter.parse(decode(tombstone)[0]).fields, _CHECKSUMS)


def is_nearly_all(shared: int, *sizes: int) -> bool:
    return shared > 0 and shared >= _NEARLY_ALL * min(sizes)


def _render(entry: Entry, now: datetime, own: dict[str, object]) -> bytes:
    fields = {key: value for key, value in stored_fields(entry).items() if key in _KEPT_KEYS}
    fields |= {"title": "Deleted", "updatedAt": now.isoformat()} | own
    return frontmatter.render_yaml(fields).encode(errors="backslashreplace")


def as_it_was(root: Path, entry: Entry) -> Entry:
    """Give a tombstone the text that its memory had, unless that was erased. It still counts as deleted."""
    remains = remains_of(root, entry) if entry.status == DELETED else None
    for old in entries_in(remains.path, remains.data) if remains else ():
        body = mask_under(old.title, old.body)
        return replace(
            entry,
            title=mask_credentials(old.title) if has_own_title(old) else title_from(body),
            body=body,
            memory_type=mask_credentials(old.memory_type),
            subject=old.subject and mask_credentials(old.subject),
            source=old.source and mask_credentials(old.source),
            tags=tuple(map(mask_credentials, old.tags)),
            confidence=old.confidence,
            pinned=old.pinned,
        )
    return entry
