"""Where knowledge bases lie: each is a folder below `kb/`, with a Markdown file for each document."""

from __future__ import annotations

import os
from pathlib import Path

from uams_hybrid.decoding import clean_text
from uams_hybrid.entry import match_key
from uams_hybrid.errors import NotFoundError, StorageError
from uams_hybrid.store.places import KB

DESCRIPTION = "about.txt"  # it also makes git keep a knowledge base that is still empty
MARKDOWN = "markdown"
FORMATS = {
    **dict.fromkeys((".md", ".markdown"), MARKDOWN),
    ".txt": "text",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
    ".docx": "docx",
}


def base_names(root: Path) -> list[str]:
    try:
        with os.scandir(root / KB) as items:
            found = [item.name for item in items if item.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StorageError(f"cannot read {root / KB}: {error.strerror}; check its permissions") from error
    return sorted((name for name in found if not name.startswith(".")), key=match_key)


def same_name(name: str, names: list[str]) -> str | None:
    """Return `name` as `names` spell it. Case tells nothing apart, since some file systems ignore it."""
    return name if name in names else next((n for n in names if match_key(n) == match_key(name)), None)


def find_base(root: Path, name: str) -> str:
    names = base_names(root)
    if found := same_name(name, names):
        return found
    there = f"use one of {', '.join(names[:10])}" if names else "`uams kb create NAME` makes one"
    raise NotFoundError(f"there is no knowledge base {name[:80]!r}; {there}")


def shelf_of(base: str) -> str:
    """Return the shelf, and the layer, of a knowledge base's sections."""
    return f"{KB}/{clean_text(base)}"


def format_of(name: str) -> str | None:
    return FORMATS.get(os.path.splitext(name)[1].lower())


def stored_name(name: str) -> str:
    """Return the file that keeps a document: `guide.pdf.md` for `guide.pdf`."""
    return name if format_of(name) == MARKDOWN else f"{name}.md"


def document_name(stored: str) -> str:
    original = stored.removesuffix(".md")
    return clean_text(stored if format_of(original) in (None, MARKDOWN) else original)
