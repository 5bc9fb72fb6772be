"""The files below a folder that the user named, less backups, software, and what is meant to be ignored."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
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
from uams_hybrid.store.root import CONFIG_NAME
from uams_hybrid.text.decoding import clean_text, decode

LEADS_OUT = "it is a link that leads out of its folder; name it to import it"

_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_ADVICE = "; name it to take it anyway"
_SURE_BACKUP = re.compile(r"(?i)/(?:logseq/version-files|bak|__macosx|[^/]*\.(?:bak|backup))$")
_MAYBE_BACKUP = re.compile(r"(?i)(?<![a-z])backups?(?![a-z])|[备備]份")


class Walk:
    """Lists the files below `top`, and calls `skip` with each path that is left out, and the reason."""

    def __init__(
        self, top: Path, root: Path, patterns: Sequence[str], skip: Callable[[Path, str], None]
    ) -> None:
        """`patterns` are written like the lines of a .gitignore in `top`."""
        self._top, self._root, self._skip = top, root, skip
        self._templates: set[Path] = set()
        patterns = [patterns] if isinstance(patterns, str) else patterns
        try:
            self._excluded = GitIgnoreSpec.from_lines(_below(top, pattern) for pattern in patterns)
        except (ValueError, re.error) as error:
            advice = ' takes patterns such as "drafts/" or "*.tmp.md"'
            raise InvalidInputError(option("exclude") + advice) from error
        self._rules_in = cache(_git_rules_in)
        hidden = read_json(top / ".obsidian/app.json").get("userIgnoreFilters")
        self._hidden = [clean_text(str(name)) for name in hidden] if isinstance(hidden, list) else []
        # What is named is wanted, so the rules above it count only if they leave it in.
        self._real_top = Path(os.path.realpath(top))
        self._outermost = self._real_top if self._is_ignored_by_git(self._real_top, None) else None

    def __iter__(self) -> Iterator[Path]:
        waiting = [self._top]
        while waiting:
            path = waiting.pop()
            is_link = path != self._top and os.path.islink(path)
            is_folder = not is_link and os.path.isdir(path)
            if is_link and not really_lies_in(path, self._top):
                self._skip(path, LEADS_OUT)
            elif reason := self.why_left_out(path, is_folder=is_folder):
                self._skip(path, reason)
            elif is_folder:
                if named := read_json(path / ".obsidian/templates.json").get("folder"):
                    self._templates.add(path / str(named).strip("/"))
                try:
                    # A folder's files come before its subfolders.
                    waiting += sorted(
                        self.inside(path), key=lambda it: (os.path.isdir(it), str(it)), reverse=True
                    )
                except OSError as error:
                    self._skip(path, f"it cannot be read ({error.strerror})")
            elif os.path.isfile(path):
                yield path

    def inside(self, folder: Path) -> list[Path]:
        """Return what to look at in a folder. Word keeps a file named ~$… beside each open document."""
        return [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]

    def why_left_out(self, path: Path, *, is_folder: bool) -> str | None:
        if is_folder:
            if really_lies_in(path, self._root):
                return "it is part of this memory"
            if os.path.exists(path / CONFIG_NAME) and os.path.isdir(path / "memory"):
                return "it is a memory root; run `uams export` there, and import that"
            if path.name in _INSTALLED or os.path.exists(path / "pyvenv.cfg"):
                return "it holds installed software"
            if path in self._templates:
                return "it holds Obsidian's templates"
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


def really_lies_in(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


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
