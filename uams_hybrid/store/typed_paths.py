"""Turn a file's path as a person types it into the form in which sessions record their edits."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import option
from uams_hybrid.store.checkouts import top_of
from uams_hybrid.store.projects import PathLike, normalize_path

FROM_TOP = "./"


class Located(NamedTuple):
    whole: str
    inner: str | None  # from the top of its worktree, or else of the folder that is worked in


def from_top(typed: str, named_folder: PathLike | None) -> str:
    """Return "./" and the path from the top, or what was typed if this machine cannot tell that."""
    found = locate(typed, named_folder)
    return FROM_TOP + found.inner if found and found.inner else with_slashes(typed)


def locate(typed: str, named_folder: PathLike | None) -> Located | None:
    """Return the file that is meant, or None for what may be only the end of a path, such as a bare name."""
    path = with_slashes(typed)
    with suppress(OSError):  # the working directory may be gone
        here = normalize_path(".")
        named = normalize_path(named_folder) if named_folder else here
        top = top_of(named).rstrip("/") + "/"
        folder = here if f"{here}/".startswith(f"{named}/") else named
        is_placed = os.path.isabs(path) or path.startswith(("./", "../", "~/"))
        for base in (folder,) if is_placed else (folder, top):
            parent, name = os.path.split(os.path.normpath(os.path.join(base, os.path.expanduser(path))))
            # Only the folder's links are followed, as in a session. The file may be a link itself.
            parent = normalize_path(parent)
            whole = f"{parent.rstrip('/')}/{name}"
            if os.path.isdir(whole):
                raise InvalidInputError(option("file") + " takes one file, and that is a folder")
            if is_placed or os.path.lexists(whole):
                own_top = top_of(parent).rstrip("/") + "/"  # which may be another worktree
                inner = whole.removeprefix(own_top if os.path.lexists(f"{own_top}.git") else top)
                return Located(whole, None if inner == whole else inner)
    return None


def with_slashes(typed: str) -> str:
    path = typed.strip().replace("\\", "/")
    if not path.strip("./") or not path.isprintable() or path.endswith("/"):
        raise InvalidInputError(option("file") + " takes the path of one file, such as src/tax.py")
    return path
