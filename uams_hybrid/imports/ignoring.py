"""What is left out below a folder that the user named: backups, and what they, git or Obsidian ignore."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from uams_hybrid.config import xdg_config
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.messages import option
from uams_hybrid.store import git
from uams_hybrid.store.checkouts import Checkout, checkout_of
from uams_hybrid.store.files import read_json
from uams_hybrid.store.places import conflict_original
from uams_hybrid.text.decoding import clean_text, decode

_ADVICE = "; name it to take it anyway"
_SURE_BACKUP = re.compile(r"(?i)/(?:logseq/version-files|bak|__macosx|[^/]*\.(?:bak|backup))$")
_MAYBE_BACKUP = re.compile(r"(?i)(?<![a-z])backups?(?![a-z])|[备備]份")


class Ignored:
    def __init__(self, top: Path, patterns: Sequence[str]) -> None:
        """`patterns` are written like the lines of a .gitignore in `top`."""
        self._top = top
        patterns = [patterns] if isinstance(patterns, str) else patterns
        try:
            self._excluded = GitIgnoreSpec.from_lines(_below(top, pattern) for pattern in patterns)
        except (ValueError, re.error) as error:
            raise InvalidInputError(
                option("exclude") + ' takes patterns such as "drafts/" or "*.tmp.md"'
            ) from error
        self._rules_in = cache(_git_rules_in)
        hidden = read_json(top / ".obsidian/app.json").get("userIgnoreFilters")
        self._hidden = [clean_text(str(name)) for name in hidden] if isinstance(hidden, list) else []
        # What is named is wanted, so the rules above it count only if they leave it in.
        self._real_top = Path(os.path.realpath(top))
        self._outermost = self._real_top if self._is_ignored_by_git(self._real_top, None) else None

    def reason(self, path: Path, *, is_folder: bool) -> str | None:
        """Say why a file or folder is left out, if it is."""
        if path == self._top:
            return None
        inner = clean_text(path.relative_to(self._top).as_posix()) + "/" * is_folder
        if self._excluded.match_file(inner):
            return "it matches " + option("exclude")
        if inner in self._hidden:
            return "Obsidian's settings exclude it" + _ADVICE
        if not is_folder:
            # A file that git ignores, such as CLAUDE.local.md, is often the most personal one, and stays.
            is_copy = (original := conflict_original(path.as_posix())) and os.path.isfile(original)
            return "it is a sync tool's conflict copy" + _ADVICE if is_copy else None
        if _SURE_BACKUP.search(path.as_posix()) or (_MAYBE_BACKUP.search(path.name) and _holds_copies(path)):
            return "it holds backups" + _ADVICE
        # Agents' folders, such as .claude, are ignored for the same reason.
        if "/." in f"/{self._top.name}/{inner}":
            return None
        is_ignored = self._is_ignored_by_git(self._real_top / path.relative_to(self._top), self._outermost)
        return "git ignores it" + _ADVICE if is_ignored else None

    def _is_ignored_by_git(self, folder: Path, outermost: Path | None) -> bool:
        checkout = checkout_of(folder.parent)
        for parent in folder.parents if checkout else ():
            inner = f"{folder.relative_to(parent).as_posix()}/"
            verdict = self._rules_in(parent, checkout).check_file(inner).include
            if verdict is not None or parent in (outermost, checkout and checkout.top):
                return bool(verdict)
        return False


def _below(top: Path, pattern: str) -> str:
    """Take a path as a shell completes it, such as `./Notes/drafts`, for a pattern too."""
    path = Path(os.path.abspath(os.path.expanduser(pattern)))
    is_path = "/" in pattern.replace(os.sep, "/").rstrip("/") and path != top and path.is_relative_to(top)
    return clean_text(f"/{path.relative_to(top).as_posix()}" if is_path else pattern.removeprefix("./"))


def _git_rules_in(folder: Path, checkout: Checkout) -> GitIgnoreSpec:
    rules = GitIgnoreSpec([])
    outer = (_global_ignores(folder), checkout.common / "info/exclude") if folder == checkout.top else ()
    for file in filter(os.path.isfile, (*outer, folder / ".gitignore")):
        with suppress(OSError):
            for line in decode(file.read_bytes())[0].splitlines():
                with suppress(ValueError, re.error):  # git passes over a malformed line too
                    rules += GitIgnoreSpec.from_lines([line])
    return rules


def _global_ignores(top: Path) -> Path:
    ask, named = git.command("config", "--global", "--includes", "--path", "core.excludesFile"), b""
    with suppress(OSError, subprocess.TimeoutExpired):  # git need not be installed
        named = subprocess.run(ask, cwd=top, env=git.environment(), capture_output=True, timeout=10).stdout
    return top / (os.fsdecode(named).strip() or xdg_config() / "git/ignore")


def _holds_copies(folder: Path) -> bool:
    """Tell a backup from a folder of notes about backups: most of its names stand outside it too."""
    inside: set[str] = set()
    outside: set[str] = set()
    for parent, _, names in os.walk(folder.parent):
        (inside if Path(parent).is_relative_to(folder) else outside).update(names)
    return 2 * len(inside & outside) > len(inside)
