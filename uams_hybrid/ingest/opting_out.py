"""What the user has asked us not to capture."""

from __future__ import annotations

import os

from uams_hybrid.store.root import Root

MARKER = ".no-uams"


class Exclusions:
    """The patterns of `exclude` in `[capture]`: those of the user's config and of the root both hold."""

    def __init__(self, root: Root) -> None:
        tables = (root.user_table("capture"), root.table("capture"))
        self._is_off = not all(table.flag("enabled", True) for table in tables)
        self._patterns = [
            _portable(os.path.expanduser(pattern)).rstrip("/").removesuffix("/**")
            for table in tables
            for pattern in table.texts("exclude")
        ]

    def cover(self, path: str) -> bool:
        return self._is_off or self.names(path)

    def names(self, path: str) -> bool:
        """Tell whether a file or folder is excluded, by the name that it was given or by its real one."""
        places = {
            place for name in {os.path.abspath(path), os.path.realpath(path)} for place in _upwards(name)
        }
        return any(os.path.lexists(os.path.join(place, MARKER)) for place in places) or any(
            _matches(_portable(place), pattern) for pattern in self._patterns for place in places
        )

    def cover_any_in(self, command: str, folder: str) -> bool:
        """Tell whether a command that ran in `folder` names something excluded."""
        words = set(command[:2000].translate(str.maketrans("\"'=<>;|&()\0", " " * 11)).split())
        return any(self.cover(os.path.join(folder, os.path.expanduser(word))) for word in words)


def _upwards(path: str) -> list[str]:
    parent = os.path.dirname(path)
    return [path] if parent == path else [path, *_upwards(parent)]


def _matches(place: str, pattern: str) -> bool:
    from fnmatch import fnmatch

    return fnmatch(place, pattern if os.path.isabs(pattern) else f"*/{pattern.removeprefix('**/')}")


def _portable(path: str) -> str:
    return path.replace(os.sep, "/")
