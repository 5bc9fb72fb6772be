"""The files of a deleted memory: a tombstone, and beside it the bytes that `restore` brings back."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from uams_hybrid.decoding import decode
from uams_hybrid.entry import Entry
from uams_hybrid.store import files, frontmatter
from uams_hybrid.store.documents import derived_id
from uams_hybrid.store.fields import stored_fields, text_field
from uams_hybrid.store.places import MEMORY, SESSIONS, TRASH, Place
from uams_hybrid.vocabulary import DELETED

_KEPT_KEYS = ("entryId", "createdAt", "supersedes", "aiIdentity", "userId")


def tombstone_path(root: Path, entry: Entry) -> Path:
    # A person may have typed the id, so it does not name the file itself.
    return root / Place.active(entry.project_id).folder(TRASH) / f"{derived_id(entry.entry_id)}.md"


def remains_path(tombstone: Path) -> Path:
    return tombstone.with_suffix(".deleted")


def render_tombstone(entry: Entry, former_path: str | None, now: datetime) -> bytes:
    """A file's name tells of its title, so a hard delete gives no `former_path`."""
    fields = {key: value for key, value in stored_fields(entry).items() if key in _KEPT_KEYS}
    fields |= {"title": "Deleted", "updatedAt": now.isoformat()} | (
        {"formerPath": former_path} if former_path else {}
    )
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
    top, *parts = path.split("/")
    is_inside = (
        top in (MEMORY, SESSIONS) and parts and not any(p[:1] in ("", ".") or "\\" in p for p in parts)
    )
    return path if is_inside else None


def erase(root: Path, tombstones: list[Entry]) -> list[str]:
    """Remove what could be restored of these deleted memories, and return the paths that changed."""
    files.remove([remains_path(Path(entry.path)) for entry in tombstones])
    files.write_files({Path(e.path): render_tombstone(e, None, e.updated_at) for e in tombstones})
    return [Path(entry.path).relative_to(root).as_posix() for entry in tombstones]
