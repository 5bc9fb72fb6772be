"""The folders and files that the user has asked us not to store, by a marker file or a pattern."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.store.checkouts import git_link
from uams_hybrid.store.places import compared_path, native_path
from uams_hybrid.store.root import Root, unknown_settings

MARKER = ".no-uams"
_LONGEST_PATH = 4096


class Exclusions:
    """Marker files, and the patterns of `exclude` in `[capture]` of both the user's config and the root."""

    def __init__(self, root: Root | None, *, is_strict: bool = True) -> None:
        """If `is_strict`, refuse what may be a misspelled exclusion. With no `root`, only markers count."""
        for unknown in unknown_settings(root) if root and is_strict else ():
            if unknown.may_be_a_guard:
                raise InvalidInputError(unknown.message)
        tables = (root.user_table("capture"), root.table("capture")) if root else ()
        self.root_path = root.path if root else None
        self._is_off = not all(table.flag("enabled", True) for table in tables)
        patterns = (pattern for table in tables for pattern in table.texts("exclude"))
        self._patterns = [spelling for pattern in patterns for spelling in _spellings(pattern)]

    @classmethod
    def current(cls, root: Root, *, is_strict: bool = True) -> Self:
        """Read the settings anew, since an agent's server may have run for days."""
        return cls(Root(root.path), is_strict=is_strict)

    def silence(self, folders: Iterable[str]) -> bool:
        """Tell whether hooks must do nothing for a session that works in these folders."""
        return self._is_off or any(map(self.cover, folders))

    def cover(self, path: str) -> bool:
        """Tell whether a file or folder is excluded, by the name that it was given or by its real one."""
        try:
            spellings = {os.path.abspath(path), os.path.realpath(path)}
        except ValueError:
            return False  # no file can have such a name
        places = {place for name in spellings for place in _upwards(name)}
        places.update(place for top in tuple(places) for place in _in_main_checkout(top, path))
        return any(os.path.lexists(os.path.join(place, MARKER)) for place in places) or any(
            _matches(_portable(place), pattern) for pattern in self._patterns for place in places
        )

    def refuse(self, *folders: str | os.PathLike[str] | None) -> None:
        """Refuse text that comes from, or is meant for, an excluded folder."""
        for folder in (os.path.expanduser(folder) for folder in folders if folder):
            if self.cover(folder):
                raise RuleError(
                    f"{folder} is excluded by a {MARKER} file or by `exclude` in [capture], so nothing was "
                    "saved; what is said there is meant to stay out of the memory"
                )

    def cover_any_in(self, command: str, folder: str) -> bool:
        """Tell whether a command that ran in `folder` names something excluded."""
        words = set(command[:2000].translate(str.maketrans("\"'=<>;|&()\0", " " * 11)).split())
        return any(self.cover(os.path.join(folder, _expanded(word))) for word in words)


def working_folders() -> list[str]:
    """Return where this process works, and where the agent's session that started it does."""
    folders = [os.environ.get("CLAUDE_PROJECT_DIR", "")]
    with suppress(OSError):
        folders.append(os.getcwd())
    return folders


def _expanded(word: str) -> str:
    try:
        return os.path.expanduser(native_path(word))
    except ValueError:
        return word  # no user can have such a name


def _spellings(pattern: str) -> set[str]:
    """Return a pattern in the form for matching, and also by its real path if it leads through a link."""
    path = os.path.expandvars(os.path.expanduser(pattern.strip()))
    names = {path, os.path.realpath(path)} if os.path.isabs(path) and "\0" not in path else {path}
    return {
        _portable(name).rstrip("/").removesuffix("/**").removesuffix("/*").removeprefix("./")
        for name in names
    }


def _upwards(path: str) -> list[str]:
    """Return `path` and every folder above it."""
    places = [path[:_LONGEST_PATH]]
    while (parent := os.path.dirname(places[-1])) != places[-1]:
        places.append(parent)
    return places


def _in_main_checkout(top: str, path: str) -> list[str]:
    """If `top` is a linked git worktree, return where `path` lies in the main one, and all above that.

    Agents make worktrees by themselves, outside the excluded folder and without its uncommitted marker.
    """
    main, is_worktree, _ = (git_link(top) or "").rpartition("/.git/worktrees/")
    if not is_worktree:
        return []
    inner = os.path.relpath(os.path.realpath(path), os.path.realpath(top))
    return _upwards(os.path.normpath(os.path.join(top, main, inner)))


def _matches(place: str, pattern: str) -> bool:
    from fnmatch import fnmatch

    place, pattern = compared_path(place), compared_path(pattern)
    pattern = pattern if os.path.isabs(pattern) else f"*/{pattern.removeprefix('**/')}"
    # Brackets may be a set of characters, or part of a folder's own name.
    return fnmatch(place, pattern) or fnmatch(place, pattern.replace("[", "[[]"))


def _portable(path: str) -> str:
    return path.replace(os.sep, "/")
