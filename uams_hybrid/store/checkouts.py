"""JOINED"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

# JOINED: Which git repository a folder belongs to, read from `.git` without running git.


LOCAL_KEY = "file:"  # starts the key of a repository that is known only by a folder
_MOST_HOPS = 4  # from a clone of a clone to the first


class Checkout(NamedTuple):
    top: Path
    common: Path  # the git folder that all worktrees of the repository share

    @property
    def main_top(self) -> Path:
        """The main worktree, which outlives the others; a bare repository has none."""
        return self.common.parent if self.common.name == ".git" else self.top


def checkout_of(path: Path) -> Checkout | None:
    for top in (path, *path.parents):
        marker = top / ".git"
        if os.path.isdir(marker):
            return Checkout(top, Path(os.path.realpath(marker)))
        if (line := _first_line(marker)).startswith("gitdir:"):
            git_folder = top / line.removeprefix("gitdir:").strip()
            return Checkout(top, Path(os.path.realpath(git_folder / _first_line(git_folder / "commondir"))))
    return None


def key_digest(key: str) -> str:
    """Return what lets two sides compare a key without telling it."""
    from hashlib import sha256

    return sha256(key.encode(errors="replace")).hexdigest()[:32]


def folder_key(folder: str | os.PathLike[str]) -> str | None:
    """Return what `folder` is called in every clone: `example.com/acme/shop`, or `…/shop//web/src`."""
    path = Path(os.path.realpath(folder))
    checkout = checkout_of(path)
    if checkout is None:
        return None
    inner = "/".join(path.relative_to(checkout.top).parts)
    return f"{key_of(checkout)}//{inner}" if inner else key_of(checkout)


def split_key(key: str) -> tuple[str, str]:
    """Return the repository of a `folder_key`, and the subfolder or ""."""
    repository, _, inner = key.partition("//")
    return repository, inner


def key_of(checkout: Checkout) -> str:
    git_folder = source_of(checkout).common
    if (url := _origin(git_folder)) and not is_local_url(url):
        return url_key(url)
    return LOCAL_KEY + re.sub("/+", "/", git_folder.as_posix()).removesuffix(".git").rstrip("/")


def source_of(checkout: Checkout) -> Checkout:
    """Return the repository of this machine that `checkout` was cloned from, or else itself."""
    for _ in range(_MOST_HOPS):
        url = _origin(checkout.common)
        if url is None or not is_local_url(url):
            break
        named = os.path.expanduser(url.removeprefix("file://"))
        source = Path(os.path.realpath(checkout.common.parent / named))
        checkout = Checkout(source, source / ".git" if os.path.isdir(source / ".git") else source)
    return checkout


def is_local_url(url: str) -> bool:
    """As in git, `host:path` has its colon before any slash. One letter before it is a drive."""
    return url.startswith("file://") or not re.match(r"[^/\\:]{2,}:", url)


def url_key(url: str) -> str:
    """Leave out all that differs between the spellings of one address, and with it any login."""
    _, has_scheme, rest = url.partition("://")
    address = re.sub(r"^.*[^/]@", "", rest if has_scheme else url)
    address = re.split("[?#]", address)[0].lower()
    address = re.sub(r"^([^/]*):\d*/", r"\1/", address) if has_scheme else address.replace(":", "/", 1)
    host, *parts = re.split("/+", address.rstrip("/").removesuffix(".git").rstrip("/"))
    # Azure DevOps and Bitbucket Server each put a word into one spelling only.
    parts = parts[1:] if len(parts) > 2 and parts[0] in ("v3", "scm") else parts
    host = re.sub(r"^(?:ssh|altssh|www)\.(?=.*\.)", "", host)
    return "/".join([host, *(part for part in parts if part not in ("_git", "~"))])


def _origin(git_folder: Path) -> str | None:
    """Return the address of the remote `origin`, or else of the first."""
    try:
        with open(git_folder / "config", "rb") as file:
            lines = os.fsdecode(file.read(1 << 20)).splitlines()
    except (OSError, ValueError):
        return None
    urls: dict[str, str] = {}
    section = ""
    for line in map(str.strip, lines):
        name, _, value = line.partition("=")
        if line.startswith("["):
            section = line.partition("]")[0].lower()
        elif section.startswith("[remote ") and name.strip().lower() == "url":
            value = value.strip()
            value = value[1:].partition('"')[0] if value.startswith('"') else re.split("[#;]", value)[0]
            urls.setdefault(section, value.strip().replace("\\\\", "\\"))
    return urls.get('[remote "origin"') or next(iter(urls.values()), None) or None


def _first_line(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip()
    except (OSError, ValueError):
        return ""


# JOINED: Telling one repository on this machine from another, whatever its path and its address are now.
#
# Nothing is written into a repository, so it is known by a file that git makes once and never touches again.


class Birth(NamedTuple):
    time: int  # in nanoseconds; a move to another disk keeps it
    inode: int  # a rename keeps it, and a copy does not


class Sighting(NamedTuple):
    """A repository that was a project's when one copy of the root last looked."""

    copy: str
    birth: Birth
    top: str
    inner: str  # the project's folder below `top`

    def __str__(self) -> str:
        return f"{self.copy} {self.birth.time} {self.birth.inode} {self.top}//{self.inner}"

    @property
    def folder(self) -> str:
        return f"{self.top}/{self.inner}".rstrip("/")

    def is_of(self, birth: Birth | None, top: Path) -> bool:
        """Tell whether the repository at `top` is this one. A copy is it only in the original's stead."""
        if birth is None or birth.time != self.birth.time:
            return False
        return birth == self.birth or top.as_posix() == self.top or not os.path.lexists(self.top)


def birth_of(git_folder: Path) -> Birth | None:
    try:
        return Birth(os.stat(git_folder / "description").st_mtime_ns, os.stat(git_folder).st_ino)
    except OSError:
        return None


def configured_at(checkout: Checkout) -> int:
    """Return the latest time at which the repository may have got its address."""
    try:
        return os.stat(checkout.common / "config").st_mtime_ns
    except OSError:
        return 0


def inode_of(folder: str) -> int | None:
    try:
        return os.stat(folder).st_ino
    except (OSError, ValueError):
        return None


def sighting_of(copy: str, checkout: Checkout, inner: str) -> Sighting | None:
    birth = birth_of(checkout.common)
    return birth and Sighting(copy, birth, checkout.main_top.as_posix(), inner)


def parse_sighting(text: str) -> Sighting | None:
    try:
        copy, time, inode, place = text.split(" ", 3)
        top, _, inner = place.rpartition("//")
        return Sighting(copy, Birth(int(time), int(inode)), top, inner)
    except ValueError:
        return None
