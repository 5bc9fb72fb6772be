"""Which git repository a folder belongs to, read from `.git` without running git."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple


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


def _first_line(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip()
    except (OSError, ValueError):
        return ""
