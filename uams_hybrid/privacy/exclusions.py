"""JOINED"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from uams_hybrid.config import DecaySettings, Settings
from uams_hybrid.errors import InvalidInputError, RuleError
from uams_hybrid.store.places import compared_path
from uams_hybrid.store.root import Root

# JOINED: Settings that we do not know. One may be a slip for an exclusion, so none is passed over in silence.


_TABLES = {
    "": ("format_version", "kit_compatible", "root"),
    "capture": ("enabled", "exclude", "brief_tokens", "prompt_tokens"),
    "semantic": (*Settings._fields, "chroma_url", "chroma_token"),
    "index": Settings._fields,
    "people": ("user_id",),
    "ump": ("semantic",),
    "decay": DecaySettings._fields,
    "server": ("url", "token", "allow_http"),
    "llm": ("url", "model", "api_key_env", "timeout_seconds", "use_for"),
}


class Unknown(NamedTuple):
    message: str
    may_be_a_guard: bool  # it may have been meant to keep something from being stored


def unknown_in(root: Root) -> list[Unknown]:
    return [found for path, tables in root.configs.items() for found in _unknown(path, tables)]


def _unknown(path: Path, tables: Mapping[str, Any]) -> Iterator[Unknown]:
    for name, value in tables.items():
        for table, key in ((name, key) for key in value) if isinstance(value, dict) else [("", name)]:
            # A known table that holds no table is refused by whoever reads it.
            if key not in _TABLES.get(table, ()) and (table or key not in _TABLES):
                yield _described(path, table, key)


def _described(path: Path, table: str, key: str) -> Unknown:
    from uams_hybrid.messages import closest

    meant_table = table if table in _TABLES else closest(table, _TABLES) or ""
    homes = {known: home for home in (*reversed(_TABLES), meant_table) for known in _TABLES[home]}
    meant = key if key in homes else closest(key, _TABLES[meant_table]) or closest(key, homes)
    if meant:
        advice = f"write {_spelled(homes[meant], meant)} if you meant that, or remove it"
    else:
        advice = f"remove it, or use one of {', '.join(_TABLES[meant_table])}"
    return Unknown(
        f"{path}: {_spelled(table[:80], key[:80])} is no setting; {advice}",
        "capture" in (meant_table, homes.get(meant or "")),
    )


def _spelled(table: str, key: str) -> str:
    return f"{key} in [{table}]" if table else key


# JOINED: What the user has asked us not to store.


MARKER = ".no-uams"
_LONGEST_PATH = 4096


class Exclusions:
    """The patterns of `exclude` in `[capture]`: those of the user's config and of the root both hold."""

    def __init__(self, root: Root | None, *, is_strict: bool = True) -> None:
        """Refuse settings in which an exclusion may be misspelled. With no `root`, only markers are known."""
        for unknown in unknown_in(root) if root and is_strict else ():
            if unknown.may_be_a_guard:
                raise InvalidInputError(unknown.message)
        tables = (root.user_table("capture"), root.table("capture")) if root else ()
        self._is_off = not all(table.flag("enabled", True) for table in tables)
        self._patterns = [
            spelling
            for table in tables
            for pattern in table.texts("exclude")
            for spelling in _spellings(pattern)
        ]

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
        return os.path.expanduser(word)
    except ValueError:
        return word  # no user can have such a name


def _spellings(pattern: str) -> set[str]:
    """Return a pattern as paths are matched with it; also by its real name, if it leads through a link."""
    path = os.path.expandvars(os.path.expanduser(pattern.strip()))
    names = {path, os.path.realpath(path)} if os.path.isabs(path) and "\0" not in path else {path}
    return {
        _portable(name).rstrip("/").removesuffix("/**").removesuffix("/*").removeprefix("./")
        for name in names
    }


def _upwards(path: str) -> list[str]:
    places = [path[:_LONGEST_PATH]]
    while (parent := os.path.dirname(places[-1])) != places[-1]:
        places.append(parent)
    return places


def _in_main_checkout(top: str, path: str) -> list[str]:
    """If `top` is a further git worktree, return where `path` lies in the main one, and all above that.

    Agents make worktrees by themselves, far from the folder and from the marker that was not committed.
    """
    if not os.path.isfile(link := os.path.join(top, ".git")) or not os.access(link, os.R_OK):
        return []
    with open(link, "rb") as file:
        line = os.fsdecode(file.readline(4096))
    main, is_worktree, _ = line.removeprefix("gitdir:").strip().rpartition("/.git/worktrees/")
    inner = os.path.relpath(os.path.realpath(path), os.path.realpath(top))
    return _upwards(os.path.normpath(os.path.join(top, main, inner))) if is_worktree else []


def _matches(place: str, pattern: str) -> bool:
    from fnmatch import fnmatch

    place, pattern = compared_path(place), compared_path(pattern)
    # A folder's own name may have brackets in it.
    pattern = pattern if os.path.isabs(pattern) else f"*/{pattern.removeprefix('**/')}"
    return fnmatch(place, pattern) or fnmatch(place, pattern.replace("[", "[[]"))


def _portable(path: str) -> str:
    return path.replace(os.sep, "/")
