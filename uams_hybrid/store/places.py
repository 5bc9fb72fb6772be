"""The folders and file names of a root.

Where a file lies decides its layer and project; its front matter does not. Names are for people to read and
suit every system, but only the id identifies a memory.
"""

import os
import re
import sys
from typing import NamedTuple, Self

from uams_hybrid.vocabulary import GLOBAL, PROJECT_ACTIVE, PROJECT_ARCHIVE

MEMORY = "memory"
SESSIONS = "sessions"
DIGESTS = "digests"
TRASH = "trash"
TASKS = "tasks"
KB = "kb"
TEMPLATES = "templates"
TOP_FOLDERS = (MEMORY, SESSIONS, TASKS, DIGESTS, TRASH, KB)
LIVE_FOLDERS = (MEMORY, SESSIONS, TASKS)  # those that hold memories which are not deleted

_SLUG_BYTES = 100
_RESERVED = r"(?i)(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?"  # by Windows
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


class Place(NamedTuple):
    layer: str
    project_id: str | None = None

    @classmethod
    def active(cls, project_id: str | None) -> Self:
        """Return where a project's new memories go, or global ones if there is no project."""
        return cls(PROJECT_ACTIVE, project_id) if project_id else cls(GLOBAL)

    @property
    def partition_key(self) -> str:
        """The place as one word: the partition key that the search engines filter by."""
        return f"{self.layer}/{self.project_id}" if self.project_id else self.layer

    def folder(self, top: str = MEMORY) -> str:
        """Return the folder, relative to the root, for new files of this place."""
        leaf = "/entries" if top == MEMORY else ""
        if self.project_id is None:
            return f"{top}/global{leaf}"
        state = "archive" if self.layer == PROJECT_ARCHIVE else "active"
        return f"{top}/projects/{self.project_id}/{state}{leaf}"


def compared_path(path: str) -> str:
    """Return the form in which this system compares paths. Those of macOS ignore case and composition."""
    if sys.platform == "darwin":
        from unicodedata import normalize

        return normalize("NFC", path).lower()
    return os.path.normcase(path)


def native_path(path: str) -> str:
    """Return a path as this system takes it. Git Bash writes `C:/code` as `/c/code`, a URL as `/C:/code`."""
    return re.sub(r"^/([A-Za-z]):?(?:/|$)", r"\1:/", path) if sys.platform == "win32" else path


def path_below(top: str, path: str) -> str | None:
    """Return `path` from the folder `top`, with / separators, or None if it lies elsewhere."""
    start, path = os.path.join(top, ""), os.path.normpath(path)
    is_below = os.path.normcase(path[: len(start)]) == os.path.normcase(start)
    return path[len(start) :].replace(os.sep, "/") if is_below else None


def place_of(path: str) -> Place:
    """Return the place of the file at `path`, which is relative to the root and has / separators."""
    if (split := _split(path)) is None:
        return Place(GLOBAL)
    _, project_id, state, _ = split
    return Place(PROJECT_ARCHIVE if state == "archive" else PROJECT_ACTIVE, project_id)


def archived_path(path: str, state: str = "archive") -> str:
    """Return where a project's file lies once it is archived or, with `state` "active", restored."""
    if (split := _split(path)) is None:
        return path
    top, project_id, _, rest = split
    return "/".join([top, "projects", project_id, state, *rest])


def stays_inside(path: str) -> bool:
    """Tell whether a relative path from an untrusted file stays below its base and names nothing hidden."""
    return not any(part[:1] in ("", ".") or "\\" in part for part in path.split("/"))


def file_name(title: str, entry_id: str) -> str:
    spellable = title.lower().encode(encoding := sys.getfilesystemencoding(), "replace").decode(encoding)
    slug = re.sub(r"[\W_]+", "-", spellable).strip("-")
    slug = slug.encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")
    return f"{slug or 'untitled'}--{_plain(entry_id[:8] + entry_id[-4:])}.md"


def kit_file_name(title: str, entry_id: str) -> str:
    """Return the name by which the kit finds an entry: the whole id, then an ASCII slug."""
    slug = re.sub(r"[^a-z0-9_]+", "-", title.lower()).strip("-_")
    if len(slug) > _SLUG_BYTES:
        slug = slug[:_SLUG_BYTES].rsplit("-", 1)[0]
    return f"{_plain(entry_id)[:_SLUG_BYTES]}--{slug or 'untitled'}.md"


def is_safe_folder_name(name: str) -> bool:
    """Tell whether `name` can be one visible folder on Linux, macOS and Windows alike."""
    return (
        name.isprintable()
        and 0 < len(name.encode()) <= _SLUG_BYTES
        and name == name.strip(" .")
        and not re.search(r'[\\/:*?"<>|]', name)
        and not re.fullmatch(_RESERVED, name)
    )


def _split(path: str) -> tuple[str, str, str | None, list[str]] | None:
    """Return a project file's top folder, project id, state folder and the rest of its path."""
    top, *parts = path.split("/")
    if len(parts) < 3 or parts[0] != "projects":
        return None
    # The kit allowed a slash in a project id, which spreads the id over several folders.
    for at in range(2, len(parts) - 1):
        if parts[at] in ("active", "archive") and (at == 2 or parts[at + 1] == "entries"):
            return top, "/".join(parts[1:at]), parts[at], parts[at + 1 :]
    return top, parts[1], None, parts[2:]


def _plain(entry_id: str) -> str:
    """Make an id fit for a file name. One from a person or another program may hold anything."""
    return re.sub(r"[^A-Za-z0-9-]", "_", entry_id)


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
