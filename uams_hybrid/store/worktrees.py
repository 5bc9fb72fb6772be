"""Which worktree and branch a folder is in, read from `.git` without running git."""

from __future__ import annotations

import os
from typing import NamedTuple

LONGEST_NAME = 200  # of a branch or worktree, as it is stored


class Worktree(NamedTuple):
    """Neither field is a path, since both go to other machines."""

    name: str | None = None  # git's name for a linked worktree; None for the main one
    branch: str | None = None

    @property
    def fields(self) -> dict[str, str]:
        """As a turn or a request names them."""
        return {key: value for key, value in (("branch", self.branch), ("worktree", self.name)) if value}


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
    git_folder, name = os.path.join(top, ".git"), None
    if (link := _first_line(git_folder)).startswith("gitdir:"):
        git_folder = os.path.normpath(os.path.join(top, link.removeprefix("gitdir:").strip()))
        parent, last = os.path.split(git_folder)
        # A submodule has such a link too.
        name = last if os.path.basename(parent) == "worktrees" else None
    # During a rebase HEAD names a commit.
    heads = (_first_line(os.path.join(git_folder, file)) for file in ("HEAD", "rebase-merge/head-name"))
    branch = next(filter(None, (head.partition("refs/heads/")[2] for head in heads)), "")
    # A repository that keeps its references in a reftable has this placeholder.
    return Worktree(name, branch if branch not in ("", ".invalid") else None)


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.readline(4096).decode(errors="replace").strip()
    except (OSError, ValueError):
        return ""
