"""The files of a deleted memory: a tombstone, and beside it the bytes that `restore` brings back."""

from __future__ import annotations

import uuid
from datetime import datetime
from pathlib import Path

from uams_hybrid.decoding import decode
from uams_hybrid.entry import Entry
from uams_hybrid.store import erased, files, frontmatter
from uams_hybrid.store.documents import is_made_by_hand
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.fields import stored_fields, text_field
from uams_hybrid.store.places import MEMORY, SESSIONS, TASKS, TRASH, Place, stays_inside
from uams_hybrid.vocabulary import DELETED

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
    checksums = sorted(erased.checksums_of(file.body)) if file and lacks_id else []
    return _rendered(entry, now, {"erased": True} | ({erased.KEY: checksums} if checksums else {}))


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
