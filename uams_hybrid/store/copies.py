"""The copies of a file that other programs leave: a sync tool's conflicts, and an editor's backups."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from uams_hybrid.store.places import TOP_FOLDERS

# What each tool adds before the suffix.
_CONFLICTS = (
    # Dropbox, Nextcloud and Seafile, in the languages that they translate it into most often.
    r" ?[(（][^()（）]{0,200}?"
    r"(?i:conflicted copy|SFConflict|in Konflikt|en conflit|en conflicto|冲突|衝突|競合)"
    r"[^()（）]{0,200}?\d{4}-\d\d-\d\d[^()（）]{0,40}(?:\(\d{1,3}\))?[)）]",
    r" ?[(（][^()（）]{0,200}?\d{4}-\d\d-\d\d[^()（）]{0,40}?(?:冲突|衝突)[^()（）]{0,40}[)）]",
    r" \(conflicted copy\)",
    r"\.sync-conflict-\d{8}-\d{6}(?:-[0-9A-Z]{7})?",  # Syncthing
    r"_conflict-\d{8}-\d{6}",  # ownCloud
    # iCloud, Google Drive and OneDrive add what a person might, so only after one of our own names.
    r"(?<=--[0-9a-f]{12})(?: \d{1,3}| ?\(\d{1,3}\)|-[A-Z][\w’' -]{0,62})",
)
_BACKUP = r"(?:{name}(?:~|\.~\d+~|\.bak|\.orig)|{stem}\.bak|#{name}#)"
_OURS = (".git", ".locks")


def conflict_original(path: str) -> str | None:
    """Return the path of the file that this one is a conflict copy of, as its name says."""
    folder, _, name = path.rpartition("/")
    stem, _, suffix = name.rpartition(".")
    # Most files are spared the patterns, which take time to compile.
    if not (
        stem.endswith((")", "）"))
        or "conflict-" in stem
        or (len(stem.rpartition("--")[2]) > 12 and "--" in stem)
    ):
        return None
    original = re.sub(f"(?:{'|'.join(_CONFLICTS)})$", "", stem)
    if original in ("", stem):
        return None
    path = f"{folder}/{original}.{suffix}"
    return conflict_original(path) or path


def is_backup_of(candidate: str, path: str) -> bool:
    (folder, name), (other_folder, other_name) = os.path.split(path), os.path.split(candidate)
    pattern = _BACKUP.format(name=re.escape(name), stem=re.escape(name.rpartition(".")[0]))
    return folder == other_folder and bool(re.fullmatch(pattern, other_name))


def unindexed_files(root: Path) -> Iterator[str]:
    """Yield the files among the memories that are none, and those in other programs' hidden folders."""
    hidden = [name for name in os.listdir(root) if name[0] == "." and name not in _OURS]
    for top in (*TOP_FOLDERS, *hidden):
        for folder, _, names in os.walk(root / top):
            inside = Path(folder).relative_to(root).as_posix()
            for name in names:
                path = f"{inside}/{name}"
                if "/." in f"/{path}" or not name.lower().endswith((".md", ".markdown")):
                    yield path
