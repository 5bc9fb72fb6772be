"""The files of a deleted memory: a tombstone, and beside it the bytes that `restore` brings back."""

from __future__ import annotations

import uuid
from datetime import datetime
from pathlib import Path

from uams_hybrid.decoding import decode
from uams_hybrid.entry import Entry
from uams_hybrid.store import files, frontmatter
from uams_hybrid.store.fields import stored_fields, text_field
from uams_hybrid.store.places import MEMORY, SESSIONS, TASKS, TRASH, Place, stays_inside
from uams_hybrid.vocabulary import DELETED

HOMES = (MEMORY, SESSIONS, TASKS)  # the top folders of live memories
_KEPT_KEYS = ("entryId", "createdAt", "supersedes", "aiIdentity")


def new_tombstone_path(root: Path, entry: Entry) -> Path:
    # Not named by the id: a note made by hand may be deleted, made again at the same path, and deleted again.
    return root / Place.active(entry.project_id).folder(TRASH) / f"{uuid.uuid4()}.md"


def remains_path(tombstone: Path) -> Path:
    return tombstone.with_suffix(".deleted")


def render_tombstone(entry: Entry, former_path: str | None, now: datetime) -> bytes:
    """A hard delete gives no `former_path`: a file's name tells of a title, and a user id of a person."""
    fields = {key: value for key, value in stored_fields(entry).items() if key in _KEPT_KEYS}
    fields |= {"title": "Deleted", "updatedAt": now.isoformat()}
    if former_path:
        fields |= {"formerPath": former_path} | ({"userId": entry.user_id} if entry.user_id else {})
    return frontmatter.render_yaml(fields).encode(errors="backslashreplace")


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


def erase(root: Path, tombstones: list[Entry]) -> list[str]:
    """Remove what could be restored of these deleted memories, and return the paths that changed."""
    files.remove([remains_path(Path(entry.path)) for entry in tombstones])
    files.write_files({Path(e.path): render_tombstone(e, None, e.updated_at) for e in tombstones})
    return [Path(entry.path).relative_to(root).as_posix() for entry in tombstones]
