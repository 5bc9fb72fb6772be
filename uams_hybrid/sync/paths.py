"""Which files of a root are shared, and what kind of file a path names.

Nothing else is sent, and nothing else is taken from a remote. A new top folder must be named here.
"""

from __future__ import annotations

import re
import sys
from pathlib import PureWindowsPath

from uams_hybrid.store.places import DIGESTS, KB, LIVE_FOLDERS, TEMPLATES, TOP_FOLDERS, TRASH
from uams_hybrid.store.projects import REGISTRY
from uams_hybrid.store.root import CONFIG_NAME

FOLDERS = (*TOP_FOLDERS, TEMPLATES, "usage", "audit/events")
# The kit's log says who wrote its entries.
FILES = (CONFIG_NAME, REGISTRY, "audit/policy-decisions.jsonl", "audit/access-rejections.jsonl")

_PREFIXES = tuple(f"{folder}/" for folder in FOLDERS)
_KB_TRASH = f"{KB}/.trash"
_KEY_FILES = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx")
_LONGEST_NAME = 255  # bytes
_LONGEST_PATH = 800
# Controls, bytes that are not UTF-8, and marks that macOS skips, so that a name could pass for ".git".
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]+\.")


def is_shared(path: str) -> bool:
    return path in FILES or (path.startswith(_PREFIXES) and is_in_shared_place(path) and _is_portable(path))


def is_in_shared_place(path: str) -> bool:
    """Tell whether a file or folder is one that a sync looks at. Hidden ones are not."""
    if not path.startswith(_PREFIXES):
        return path in FOLDERS or path in FILES
    return "/." not in (path.removeprefix(_KB_TRASH) if f"{path}/".startswith(f"{_KB_TRASH}/") else path)


def is_log(path: str) -> bool:
    return path.startswith(("usage/", "audit/"))


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def is_indexed(path: str) -> bool:
    return path.partition("/")[0] in TOP_FOLDERS and is_markdown(path) and "/." not in path


def is_digest(path: str) -> bool:
    return path.startswith(f"{DIGESTS}/")


def is_live(path: str) -> bool:
    """Tell whether this is a file of memories that are not deleted."""
    return path.partition("/")[0] in LIVE_FOLDERS and is_markdown(path)


def is_in_trash(path: str) -> bool:
    return path.startswith(f"{TRASH}/")


def is_tombstone(path: str) -> bool:
    return is_in_trash(path) and is_markdown(path)


def is_remains(path: str) -> bool:
    """Remains are the bytes of a deleted memory, which lie beside its tombstone."""
    return path.endswith(".deleted")


def is_entry_file(path: str) -> bool:
    return is_live(path) or is_tombstone(path)


def has_memory_text(path: str) -> bool:
    return is_live(path) or (is_in_trash(path) and is_remains(path))


def remains_path(tombstone: str) -> str:
    return tombstone.removesuffix(".md") + ".deleted"


def tombstone_path(remains: str) -> str:
    return remains.removesuffix(".deleted") + ".md"


def _is_portable(path: str) -> bool:
    if _UNSAFE.search(path) or path.lower().endswith(_KEY_FILES) or len(path.encode()) > _LONGEST_PATH:
        return False
    return all(
        0 < len(name.encode()) <= _LONGEST_NAME and name.lower() != "git~1" and _suits_this_system(name)
        for name in path.split("/")
    )


def _suits_this_system(name: str) -> bool:
    return sys.platform != "win32" or not (
        re.search(r'[:*?"<>|]|[ .]$', name) or PureWindowsPath(name).is_reserved()
    )
