"""The root's git repository as a store of objects, and its remote.

Git never writes a file of the root, nor merges one. No call to the remote may hang or prompt.
"""

from __future__ import annotations

import hashlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from uams_hybrid.errors import (
    CredentialError,
    InvalidInputError,
    RuleError,
    StorageError,
    UamsError,
    UnreachableError,
)
from uams_hybrid.messages import option
from uams_hybrid.store import git
from uams_hybrid.store.checkouts import is_local_url
from uams_hybrid.store.scan import MAX_FILE_BYTES
from uams_hybrid.sync.paths import is_shared
from uams_hybrid.text.credentials import find_credentials, mask_credentials

Tree = dict[str, str]  # path -> the id of its content
Changes = dict[str, str | None]  # None removes the path

_OLDEST_GIT = (2, 29)  # for `fetch --no-write-fetch-head`
_SCRATCH_REF = "refs/uams/last"
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
NO_REMOTE = "this root has no remote yet; name an empty git repository once: uams sync --remote URL"
_FETCHED = "refs/uams/fetched"
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "LC_MESSAGES": "C", "LANGUAGE": "C"}
# With no terminal, ssh would ask in a window instead. Whoever sets this has chosen how ssh asks.
_NO_WINDOW = {"SSH_ASKPASS_REQUIRE": "never"}
# A remote that is a folder is served by a process of ours, which must not run what that folder says.
_SERVED_HERE = {"GIT_NO_LAZY_FETCH": "1"}
_RECEIVER = (
    "git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.alternateRefsCommand=true "
    "-c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
)
_LOGIN = re.compile(r"(?i)(\bhttps?://)\S{0,1000}[^/\s]@|(://)[^/\s:@]*+:\S{0,1000}@")
# What ssh failed with stands just above this, below any banner of the server.
_AFTER_SSH = "fatal: Could not read from remote repository"
# One end did not accept who the other is, which no second try would change.
_ADVICE_ON_ACCESS = {
    "REMOTE HOST IDENTIFICATION HAS CHANGED": "the host has a new key; ask its owner why",
    "Host key verification failed": "connect once with ssh, to check and accept the host's key",
    r"Permission denied \(": "give the host your ssh key and, if that has a passphrase, run `ssh-add`",
    "could not read (?:Username|Password)|Authentication failed": (
        "store a valid login in a git credential helper (`git help credentials`), or use ssh"
    ),
    "certificate verif|SSL certificate": "if its certificate is your own, name it in git's http.sslCAInfo",
}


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
        self._commits: set[str] = set()  # those that git was seen to have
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
        if name in self._commits:
            return name
        if found := self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}"):
            self._commits.add(found)
        return found or None

    def latest_shared(self, commit: str, others: Collection[str | None]) -> str | None:
        """Return the newest ancestor of `commit`, itself included, that any of `others` has too."""
        if commit in others:
            return commit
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
            f"commit {_SCRATCH_REF}\nmark :1\n".encode(),
            os.fsencode(f"committer {name} <{email}> {time.time():.0f} +0000\n"),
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
        feed = b"".join([*stream, b"\nget-mark :1\ndone\n"])
        made = git.run(self.root, "fast-import", "--quiet", "--force", "--done", feed=feed).decode().strip()
        self._commits.add(made)
        return made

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


def _data(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)


class PushRefusedError(UnreachableError):
    """Most often another clone was quicker."""


def checked_address(address: str) -> str:
    if not address.strip() or address.startswith("-") or not address.isprintable():
        raise InvalidInputError("that is no address of a git repository; give a URL, or a folder")
    if re.search(r"://[^/@:]*+:[^@]{0,1000}+@", address) or find_credentials(address):
        raise CredentialError(
            "the remote's address holds a credential, which git would store as plain text; "
            "leave it out, and use an ssh key or a git credential helper"
        )
    return address.strip()


class Remote:
    """The remote with this URL, folder or name; without one, the one that git knows."""

    def __init__(self, repository: Repository, address: str | None, timeout: float) -> None:
        self._repository = repository
        self._timeout = timeout
        settings = repository.settings
        names = [found[1] for key in settings if (found := re.fullmatch(r"remote\.(.+)\.url", key))]
        usual = [settings.get(f"branch.{repository.branch}.remote", ""), "origin", *names]
        self._name = next((name for name in (address, *usual) if name and name in names), "origin")
        self._known_url = settings.get(f"remote.{self._name}.url")
        if address is None or address in names:
            if self._known_url is None:
                raise InvalidInputError(NO_REMOTE)
            address = self._known_url
        elif is_local_url(address) and "://" not in address:
            address = os.path.abspath(os.path.expanduser(address)).replace(os.sep, "/")  # as git writes it
        self._url = address
        is_known = address == self._known_url
        self._push_url = (is_known and settings.get(f"remote.{self._name}.pushurl")) or address
        self._upstream = settings.get(f"branch.{repository.branch}.merge", "").removeprefix("refs/heads/")
        self.branch = self._upstream or repository.branch
        self.address = _without_login(address)

    def fetch(self) -> str | None:
        """Return the latest commit of the branch to sync with, or None if the remote has no branch."""
        listed = self._ask("ls-remote", "--symref", "--", self._url, "HEAD", "refs/heads/*")
        heads = {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]+)\trefs/heads/(.+)$", listed)}
        if not heads:
            if not (self._upstream and self._url == self._known_url):
                self.branch = self._default_branch() or self.branch
            return None
        default = re.findall(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listed)
        self.branch = next(
            name for name in (self._upstream, *default, "main", "master", *heads) if name in heads
        )
        tip: str = heads[self.branch]
        if len(tip) != len(self._repository.id_of(b"")):
            raise self._other_algorithm()
        if self._repository.commit_at(_FETCHED) != tip:
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            # The fetch of a killed sync may still be running, so a fetch itself moves no reference.
            self._ask("fetch", *options, "--", self._url, f"refs/heads/{self.branch}")
            if self._repository.commit_at(tip) is None:
                raise UnreachableError(f"{self.address} was rewritten just now; sync again")
            self._repository.ask("update-ref", _FETCHED, tip)
        return tip

    def push(self, commit: str) -> None:
        options = ["--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        if is_local_url(self._repository.ask("ls-remote", "--get-url", "--", self._push_url)):
            options.append(f"--receive-pack={_RECEIVER}")
        self._ask("push", *options, "--", self._push_url, f"{commit}:refs/heads/{self.branch}")
        self._repository.ask("update-ref", _FETCHED, commit)

    def remember(self) -> list[str]:
        """Make this the remote of later syncs, and of git itself. Return any warning."""
        repository, former = self._repository, self._known_url
        wanted = {
            f"remote.{self._name}.url": self._url,
            f"branch.{repository.branch}.remote": self._name,
            f"branch.{repository.branch}.merge": f"refs/heads/{self.branch}",
        }
        if f"remote.{self._name}.fetch" not in repository.settings:
            wanted[f"remote.{self._name}.fetch"] = f"+refs/heads/*:refs/remotes/{self._name}/*"
        wanted["push.default"] = "nothing"  # a plain `git push` would send all that stays at home
        if former != self._url and f"remote.{self._name}.pushurl" in repository.settings:
            wanted[f"remote.{self._name}.pushurl"] = self._url
        for key, value in wanted.items():
            if repository.settings.get(key) != value:
                git.run(repository.root, "config", "--replace-all", key, value)
                repository.settings[key] = value
        self._known_url = self._url
        return (
            [f"the remote was {_without_login(former)} until now"] if former not in (None, self._url) else []
        )

    def track(self, commit: str) -> None:
        self._repository.ask("update-ref", f"refs/remotes/{self._name}/{self.branch}", commit)

    def _default_branch(self) -> str | None:
        """Return the branch that an empty remote expects, if it tells. Git asks for that only in a clone."""
        settings = ("-c", f"init.defaultBranch={self.branch}", "-c", "protocol.version=2")
        options = ("--quiet", "--bare", "--no-local", "--no-tags", "--single-branch", "--template=")
        # A clone reads none of the root's own settings, so it may fail where a push does not.
        with TemporaryDirectory() as folder, suppress(UnreachableError):
            self._ask(*settings, "clone", *options, "--", self._url, folder)
            return self._repository.ask(f"--git-dir={folder}", "symbolic-ref", "--quiet", "--short", "HEAD")
        return None

    def _other_algorithm(self) -> RuleError:
        ours, theirs = ("sha1", "sha256") if self._repository.algorithm == "sha1" else ("sha256", "sha1")
        return RuleError(
            f"{self.address} names its objects by {theirs} and the root's repository by {ours}, which git "
            f"cannot mix; use a remote made with --object-format={ours}, or move {self._repository.folder} "
            f"away, with its history, and run `git init --object-format={theirs}` in the root"
        )

    def _ask(self, *arguments: str) -> str:
        # In a session of its own, ssh has no terminal to ask on, and can be stopped along with git.
        with subprocess.Popen(
            git.command(*arguments),
            cwd=self._repository.root,
            env=_NO_WINDOW | git.environment() | _UNATTENDED | _SERVED_HERE,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            try:
                output, errors = process.communicate(timeout=self._timeout)
            except subprocess.TimeoutExpired:
                raise UnreachableError(
                    f"{self.address} did not finish `git {arguments[0]}` within {self._timeout:g} s; "
                    "nothing is lost, so check the network, or raise " + option("timeout")
                ) from None
            finally:
                _stop(process)
        if process.returncode == 0:
            return os.fsdecode(output)
        raise self._failure(arguments[0], errors.decode(errors="replace"))

    def _failure(self, command: str, complaint: str) -> UamsError:
        reason = _without_login(_reason_in(complaint))[:300]
        # The last is what a git of SHA-256 makes of an empty remote of SHA-1.
        if re.search(r"hash algorithm|mismatched algorithms|unexpected capabilities\^", complaint):
            return self._other_algorithm()
        for sign, advice in _ADVICE_ON_ACCESS.items():
            if re.search(sign, complaint):
                return UnreachableError(f"cannot log in to {self.address} ({reason}); {advice}")
        if command == "push":
            return PushRefusedError(
                f"{self.address} did not take our changes ({reason}); they are safe here, so check that it "
                "is a bare repository that you may push to, and sync again"
            )
        if re.search("No space left on device|quota exceeded", reason):
            return StorageError(
                f"cannot write to {self._repository.folder} ({reason}); free some space and sync again"
            )
        return UnreachableError(
            f"cannot read {self.address} ({reason}); check the address, and that `git ls-remote` reaches it"
        )


def _without_login(text: str) -> str:
    return mask_credentials(_LOGIN.sub(lambda login: login[1] or login[2], text))


def _reason_in(complaint: str) -> str:
    """Cut what git and ssh printed down to the line or two that say why they failed."""
    before, is_of_ssh, _ = complaint.partition(_AFTER_SSH)
    lines = [" ".join(line.split()) for line in before.splitlines()]
    telling = [
        line
        for line in lines
        if re.search(r"\w", line.removeprefix("remote:"))
        and not line.lower().startswith(("to ", "hint", "warning"))
    ]
    return " ".join(telling[-1:] if is_of_ssh else telling[:2]) or is_of_ssh


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End git and its helpers, gently first so that it removes its lock files."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
        with suppress(OSError):
            subprocess.run([taskkill, "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        process.kill()  # where that is missing or forbidden
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(1)
            return
