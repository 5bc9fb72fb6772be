"""Which repository, worktree and branch a folder is in, read from `.git` without running git.

A repository's key comes from its remote's address, and is the same in every clone.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store.files import read_if_regular
from uams_hybrid.store.places import native_path

LOCAL_KEY = "file:"  # starts the key of a repository that is known only by a folder
LONGEST_NAME = 200  # of a branch or worktree, as it is stored

_MAX_HOPS = 4  # from a clone of a clone to the first


class Checkout(NamedTuple):
    top: Path
    common: Path  # the git folder that all worktrees of the repository share

    @property
    def main_top(self) -> Path:
        """The main worktree, which outlives the others; a bare repository has none."""
        return self.common.parent if self.common.name == ".git" else self.top

    def inner(self, folder: Path) -> str:
        """Return the path of `folder` below the top, or "" for the top itself."""
        return "/".join(folder.relative_to(self.top).parts)


class Worktree(NamedTuple):
    """Where a turn was said. Neither field is a path, since both go to other machines."""

    name: str | None = None  # git's name for a linked worktree; None for the main one
    branch: str | None = None

    @property
    def fields(self) -> dict[str, str]:
        """The values by the keys that they have in a turn or a request."""
        return {key: value for key, value in (("branch", self.branch), ("worktree", self.name)) if value}


def checkout_of(path: Path) -> Checkout | None:
    for top in (path, *path.parents):
        if os.path.isdir(top / ".git"):
            return Checkout(top, Path(os.path.realpath(top / ".git")))
        if (link := git_link(top)) is not None:
            return Checkout(top, Path(os.path.realpath(top / link / _first_line(top / link / "commondir"))))
    return None


def top_of(folder: str) -> str:
    """Return the top of the worktree that holds `folder`, or else `folder`."""
    top = folder
    while not os.path.lexists(os.path.join(top, ".git")):
        if os.path.dirname(top) == top:
            return folder
        top = os.path.dirname(top)
    return top


def worktree_of(folder: str) -> Worktree:
    top = top_of(folder)
    link = git_link(top)
    git_folder = Path(os.path.normpath(os.path.join(top, link or ".git")))
    name = git_folder.name if link and git_folder.parent.name == "worktrees" else None
    # During a rebase HEAD names a commit.
    heads = (_first_line(git_folder / file) for file in ("HEAD", "rebase-merge/head-name"))
    branch = next(filter(None, (head.partition("refs/heads/")[2] for head in heads)), None)
    # A repository that keeps its references in a reftable has this placeholder.
    return Worktree(_as_utf8(name), None if branch == ".invalid" else _as_utf8(branch))


def git_link(top: str | Path) -> str | None:
    """Return the git folder that the `.git` file of a linked worktree or a submodule names, as written."""
    line = _first_line(os.path.join(top, ".git"))
    return line.removeprefix("gitdir:").strip() if line.startswith("gitdir:") else None


def key_digest(key: str) -> str:
    """Hash a key, so that a client and a server can compare keys without revealing them."""
    from hashlib import sha256

    return sha256(key.encode(errors="replace")).hexdigest()[:32]


def folder_key(folder: str | os.PathLike[str]) -> str | None:
    """Return the name of `folder` in every clone: `example.com/acme/shop`, or `…/shop//web/src`."""
    path = Path(os.path.realpath(folder))
    checkout = checkout_of(path)
    return checkout and join_key(key_of(checkout), checkout.inner(path))


def join_key(repository: str, inner: str) -> str:
    return f"{repository}//{inner}" if inner else repository


def split_key(key: str) -> tuple[str, str]:
    """Return the repository of a `folder_key`, and the subfolder or ""."""
    repository, _, inner = key.partition("//")
    return repository, inner


def key_of(checkout: Checkout) -> str:
    """Return the key of the whole repository: by its remote, or else by its folder."""
    git_folder = source_of(checkout).common
    if (url := _origin(git_folder)) and not is_local_url(url):
        return url_key(url)
    return LOCAL_KEY + re.sub("/+", "/", git_folder.as_posix()).removesuffix(".git").rstrip("/")


def source_of(checkout: Checkout) -> Checkout:
    """Return the repository of this machine that `checkout` was cloned from, or else itself."""
    for _ in range(_MAX_HOPS):
        url = _origin(checkout.common)
        if url is None or not is_local_url(url):
            break
        named = os.path.expanduser(native_path(url.removeprefix("file://")))
        source = Path(os.path.realpath(checkout.common.parent / named))
        checkout = Checkout(source, source / ".git" if os.path.isdir(source / ".git") else source)
    return checkout


def is_local_url(url: str) -> bool:
    """Tell a folder from `host:path`, which has its colon before any slash. One letter is a drive."""
    return url.startswith("file://") or not re.match(r"[^/\\:]{2,}:", url)


def url_key(url: str) -> str:
    """Return a remote's address without its login and all else that differs between its spellings."""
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
    urls: dict[str, str] = {}
    section = ""
    for line in map(str.strip, os.fsdecode(read_if_regular(git_folder / "config", 1 << 20)).splitlines()):
        name, _, value = line.partition("=")
        if line.startswith("["):
            section = line.partition("]")[0].lower()
        elif section.startswith("[remote ") and name.strip().lower() == "url":
            value = value.strip()
            value = value[1:].partition('"')[0] if value.startswith('"') else re.split("[#;]", value)[0]
            urls.setdefault(section, value.strip().replace("\\\\", "\\"))
    return urls.get('[remote "origin"') or next(iter(urls.values()), None) or None


def _first_line(path: str | Path) -> str:
    return os.fsdecode(read_if_regular(path, 4096)).partition("\n")[0].strip()


def _as_utf8(name: str | None) -> str | None:
    """Git's names are UTF-8, whatever the encoding of this system's paths."""
    return os.fsencode(name).decode(errors="replace") if name else None
