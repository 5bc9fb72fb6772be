"""File names that people can read and that every system accepts. Identity is the id, never the name."""

from __future__ import annotations

import re

_SLUG_BYTES = 100
_RESERVED = re.compile(r"(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?", re.IGNORECASE)


def file_name(title: str, entry_id: str) -> str:
    slug = re.sub(r"[\W_]+", "-", title.lower()).strip("-")
    slug = slug.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
    return f"{slug or 'untitled'}--{_plain(entry_id[:8] + entry_id[-4:])}.md"


def kit_file_name(title: str, entry_id: str) -> str:
    """Return the name by which the kit finds an entry: the whole id, then an ASCII slug."""
    slug = re.sub(r"[^a-z0-9_]+", "-", title.lower()).strip("-_")
    if len(slug) > _SLUG_BYTES:
        slug = slug[:_SLUG_BYTES].rsplit("-", 1)[0]
    return f"{_plain(entry_id)[:_SLUG_BYTES]}--{slug or 'untitled'}.md"


def _plain(entry_id: str) -> str:
    """An id that a person or another program gave may hold anything."""
    return re.sub(r"[^A-Za-z0-9-]", "_", entry_id)


def is_safe_folder_name(name: str) -> bool:
    """Tell whether `name` can be one visible folder on Linux, macOS and Windows alike."""
    return (
        name.isprintable()
        and 0 < len(name.encode()) <= _SLUG_BYTES
        and name == name.strip(" .")
        and not re.search(r'[\\/:*?"<>|]', name)
        and not _RESERVED.fullmatch(name)
    )
