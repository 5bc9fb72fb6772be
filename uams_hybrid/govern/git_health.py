"""Whether the history that `uams init --git` asked for is still being kept."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from uams_hybrid.errors import UamsError
from uams_hybrid.store import git
from uams_hybrid.store.places import MEMORY


def check_history(root: Path, paths: Collection[str], *, may_commit: bool) -> tuple[list[str], list[str]]:
    """Return issues and warnings. Commits happen out of sight, so only making one shows what stops them."""
    if not git.keeps_history(root):
        return [], []
    try:
        if may_commit:
            git.commit(root)
        left_out = sorted(set(paths) - git.files_in_reach(root, MEMORY))
    except UamsError as error:
        return [f"history-stopped: .git: {error.message}"], []
    if not left_out:
        return [], []
    cause = "look for an ignore rule (`git check-ignore -v` there names it) or a repository inside the root"
    if len(left_out) == len(set(paths)):
        return [f"history-stopped: {MEMORY}: git passes over every memory; {cause}"], []
    return [], [f"git keeps no history of {len(left_out):,} of the files, such as {left_out[0]}; {cause}"]
