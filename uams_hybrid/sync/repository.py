"""The root's git repository as a store of objects. Git never writes a file of the root, nor merges one."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import RuleError, StorageError
from uams_hybrid.store import git
from uams_hybrid.store.scan import MAX_FILE_BYTES
from uams_hybrid.sync.paths import is_shared

Tree = dict[str, str]  # path -> the id of its content
Changes = dict[str, str | None]  # None removes the path

_OLDEST_GIT = (2, 29)  # for `fetch --no-write-fetch-head`
_SCRATCH_REF = "refs/uams/last"
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
_LOCK_GRACE_SECONDS = 2.0


class Listing(NamedTuple):
    shared: Tree
    foreign: list[str]  # links, submodules, huge files, and paths that are not ours to write


def changes_between(old: Tree, new: Tree) -> Changes:
    return {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


def with_changes(tree: Tree, changes: Mapping[str, str | None]) -> Tree:
    return {path: content for path, content in {**tree, **changes}.items() if content}


class Repository:
    def __init__(self, root: Path) -> None:
        git.require_version(root, _OLDEST_GIT, "a sync")
        self.root = root
        self.folder = root / ".git"
        self._unsaved: dict[str, bytes] = {}
        self._listings: dict[str | None, Listing] = {None: Listing({}, [])}
        self._reader: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._reader:
            self._reader.communicate()
            self._reader = None

    def ask(self, *arguments: str) -> str:
        """Return git's answer, which is empty if it has none."""
        return os.fsdecode(git.run(self.root, *arguments, may_say_no=True)).strip()

    @cached_property
    def settings(self) -> dict[str, str]:
        pairs = (item.partition("\n") for item in self.ask("config", "--null", "--list").split("\0"))
        return {name: value for name, _, value in pairs}

    @cached_property
    def branch(self) -> str:
        name = self.ask("symbolic-ref", "--quiet", "HEAD")
        if not name or any(os.path.lexists(self.folder / mark) for mark in _UNFINISHED):
            raise RuleError(
                f"git is on no branch in {self.root}, or in the middle of a merge; "
                "finish or abort that (`git status` there says how)"
            )
        return name.removeprefix("refs/heads/")

    def commit_at(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}") or None

    def latest_shared(self, commit: str, others: Iterable[str | None]) -> str | None:
        """Return the newest ancestor of `commit`, itself included, that any of `others` has too."""
        present = [found for name in set(others) if name and (found := self.commit_at(name))]
        return (self.ask("merge-base", commit, *present) or None) if present else None

    def listing(self, commit: str | None) -> Listing:
        if commit not in self._listings:
            listing = Listing({}, [])
            for line in git.run(self.root, "ls-tree", "-r", "-l", "-z", str(commit)).split(b"\0")[:-1]:
                details, _, path = line.decode(errors="surrogateescape").partition("\t")
                mode, _, content, size = details.split()
                is_file = mode.startswith("100") and size.isdigit() and int(size) <= MAX_FILE_BYTES
                if is_file and is_shared(path):
                    listing.shared[path] = content
                else:
                    listing.foreign.append(path)
            self._listings[commit] = listing
        return self._listings[commit]

    def hold(self, data: bytes) -> str:
        """Return the id of `data`, and keep it in memory: it enters git only by being committed."""
        content = self.id_of(data)
        self._unsaved[content] = data
        return content

    @property
    def algorithm(self) -> str:
        return self.settings.get("extensions.objectformat", "sha1")

    def id_of(self, data: bytes) -> str:
        blob = b"blob %d\0%b" % (len(data), data)
        return hashlib.new(self.algorithm, blob, usedforsecurity=False).hexdigest()

    def find(self, content: str) -> bytes | None:
        if content in self._unsaved:
            return self._unsaved[content]
        if self._reader is None:
            self._reader = subprocess.Popen(
                git.command("cat-file", "--batch"),
                cwd=self.root,
                env=git.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        assert self._reader.stdin
        assert self._reader.stdout
        with suppress(OSError, ValueError):
            self._reader.stdin.write(f"{content}\n".encode())
            self._reader.stdin.flush()
            _, _, size = self._reader.stdout.readline().split()
            data = self._reader.stdout.read(int(size) + 1)[:-1]
            # A reader that dies, or a damaged object, must not pass for a shorter file.
            return data if self.id_of(data) == content else None
        return None

    def read(self, content: str) -> bytes:
        if (data := self.find(content)) is None:
            raise StorageError(f"{self.folder} lacks the object {content}; `git fsck` there says more")
        return data

    def commit(self, parents: list[str], changes: Changes, message: str) -> str:
        """Return a new commit: the first parent's files with `changes`. No branch is moved."""
        name, email = (
            re.sub(r"[<>\n]", "", self.settings.get(f"user.{key}") or default)
            for key, default in (("name", git.NAME), ("email", git.EMAIL))
        )
        stream = [
            os.fsencode(f"commit {_SCRATCH_REF}\ncommitter {name} <{email}> {time.time():.0f} +0000\n"),
            _data(message.encode()),
            *(f"{'merge' if at else 'from'} {parent}\n".encode() for at, parent in enumerate(parents)),
        ]
        # Removals come first, since a folder may have taken the name of a file.
        for path, content in sorted(changes.items(), key=lambda change: change[1] is not None):
            if content is None:
                stream.append(f"D {path}\n".encode())
            elif content in self._unsaved:
                stream += [f"M 100644 inline {path}\n".encode(), _data(self._unsaved[content])]
            else:
                stream.append(f"M 100644 {content} {path}\n".encode())
        git.run(self.root, "fast-import", "--quiet", "--force", "--done", feed=b"".join([*stream, b"done\n"]))
        return self.ask("rev-parse", _SCRATCH_REF)

    def advance_branch(self, synced: str) -> None:
        """Bring the local branch up to a commit whose files the root has, keeping the branch's own past."""
        with git.committing(self.root):
            head = self.commit_at("HEAD")
            common = self.latest_shared(synced, [head])
            if common != synced:
                mine, theirs = self.listing(head), self.listing(synced)
                target = synced
                # What we would not write must not be one `git checkout` away either.
                if common != head or set(theirs.foreign) - {*mine.foreign, ".gitignore"}:
                    start = head or self.commit([], {}, "Start")
                    target = self.commit([start, synced], changes_between(mine.shared, theirs.shared), "Sync")
                git.run(self.root, "update-ref", "HEAD", target, head or "")
            git.run(self.root, "read-tree", "--reset", "HEAD")

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those of `paths` that the root's own ignore files name."""
        feed = "".join(f"{path}\0" for path in paths).encode()
        options = (*git.WITHOUT_USERS_IGNORES, "check-ignore", "--no-index", "--stdin", "-z")
        return set(git.run(self.root, *options, feed=feed, may_say_no=True).decode().split("\0")) - {""}

    def clear_locks(self) -> None:
        """Remove the lock files of a git that was killed. One that still runs gets a moment to finish."""
        with git.committing(self.root):
            for path in git.lock_files(self.root):
                with suppress(OSError):
                    deadline = min(path.stat().st_mtime, time.time()) + _LOCK_GRACE_SECONDS
                    while time.time() < deadline and path.exists():
                        time.sleep(0.02)
                    path.unlink()


def _data(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)
