"""Which files of a root are shared. Nothing else is sent, and nothing else is taken from a remote."""

from __future__ import annotations

import re
import sys
from pathlib import PureWindowsPath

from uams_hybrid.store.places import KB, TEMPLATES, TOP_FOLDERS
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
    return path in FILES or (is_in_shared_folder(path) and not is_hidden(path) and is_portable(path))


def is_in_shared_folder(path: str) -> bool:
    return path.startswith(_PREFIXES)


def is_hidden(path: str) -> bool:
    return "/." in (path.removeprefix(_KB_TRASH) if f"{path}/".startswith(f"{_KB_TRASH}/") else path)


def is_portable(path: str) -> bool:
    if _UNSAFE.search(path) or path.lower().endswith(_KEY_FILES) or len(path.encode()) > _LONGEST_PATH:
        return False
    return all(
        0 < len(name.encode()) <= _LONGEST_NAME and name.lower() != "git~1" and _suits_this_system(name)
        for name in path.split("/")
    )


def is_log(path: str) -> bool:
    return path.startswith(("usage/", "audit/"))


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def _suits_this_system(name: str) -> bool:
    return sys.platform != "win32" or not (
        re.search(r'[:*?"<>|]|[ .]$', name) or PureWindowsPath(name).is_reserved()
    )
