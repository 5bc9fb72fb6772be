"""Asks git which files and symbols a project's repository has lost. This runs in a process of its own.

Each commit is read once, for the files that it removes or moves and the definitions that it touches. Of
those, whatever HEAD lacks is lost.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypedDict, cast

from uams_hybrid.errors import UamsError
from uams_hybrid.store import files, git
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.code_verdicts import PATH, SYMBOL, Verdicts, head_mark
from uams_hybrid.store.lock import locked
from uams_hybrid.text.definitions import defined_in, is_source

MOST_COMMITS = 5000

_BATCH = 50  # commits, whose ids must fit into a pipe
_GIT_SECONDS = 120.0
_LOCK_SECONDS = 300.0
_UNUSED_SECONDS = 90 * 86_400  # after which the files of a checkout are removed
_LARGEST_SOURCE = 8 << 20
_EMPTY_FILE = ("e69de29bb2d1", "473a0f4c3be8")  # how its id starts, in SHA-1 and in SHA-256
_OTHERS_CODE = {"node_modules", "vendor", "third_party", "site-packages", ".venv", "venv"}
# A changelog that tells of a function's removal does not keep it alive.
_NOT_CODE = (
    *(".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc", ".log", ".jsonl", ".csv", ".lock", ".patch"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".zip", ".gz"),
    *("CHANGELOG", "CHANGES", "NEWS", "README"),
)
_WORDS_ONLY = bytes(
    byte if byte < 128 and (chr(byte).isalnum() or chr(byte) == "_") else 32 for byte in range(256)
)


class _Commit(TypedDict):
    paths: dict[str, str]  # each that it removes, with the new path or ""
    symbols: dict[str, list[str]]  # each whose definition it removes or changes, with its owners


class _History(TypedDict):
    commits: dict[str, _Commit]
    head: str  # the commit that `holders` is for
    holders: dict[str, str]  # for each symbol a blob that holds it, or "" if none does


def update(verdicts: Verdicts) -> None:
    with locked(verdicts.history_path.with_suffix(".lock"), _LOCK_SECONDS):
        # Read before git is asked, so that a commit made meanwhile leads to another update.
        mark = head_mark(verdicts.checkout)
        if mark is None or verdicts.are_for(mark):
            return
        found: dict[str, str] = {}
        # What we kept may be damaged. If git is missing or refuses, nothing is marked until the next commit.
        for kept in (files.read_json(verdicts.history_path), {}):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                known = cast(_History, {"commits": {}, "head": "", "holders": {}} | kept)
                found = _lost(verdicts.checkout.top, known, verdicts.history_path)
                break
        verdicts.save(mark, found)
    for path in verdicts.path.parent.iterdir():
        if time.time() - path.lstat().st_mtime > _UNUSED_SECONDS:
            path.unlink()


def _lost(top: Path, known: _History, history_path: Path) -> dict[str, str]:
    head = _output(top, "rev-parse", "--verify", "HEAD^{commit}").strip()
    # The first commit of a shallow clone seems to have no parent, and is read once it has one.
    listing = ("rev-list", f"--max-count={MOST_COMMITS}", "--no-merges", "--min-parents=1", head, "--")
    newest_first = _output(top, *listing).split()
    read = known["commits"] | _read_commits(top, [one for one in newest_first if one not in known["commits"]])
    commits = {one: read[one] for one in reversed(newest_first) if one in read}

    owners: dict[str, set[str]] = defaultdict(set)
    for commit in commits.values():
        for symbol, names in commit["symbols"].items():
            owners[symbol].update(names)
    tree = _tree(top, head)
    holders = _holders(top, owners, tree, known)
    files.write_file(history_path, json.dumps(_History(commits=commits, head=head, holders=holders)).encode())
    symbols = {SYMBOL + name: " ".join(sorted(owners[name])) for name, blob in holders.items() if not blob}
    return symbols | {PATH + name: new for name, new in _lost_paths(commits.values(), tree).items()}


def _lost_paths(oldest_first: Iterable[_Commit], tree: Collection[str]) -> dict[str, str]:
    """Return each name that fits only lost files or folders, with the file's present path if it has one."""
    moves = {old: new for commit in oldest_first for old, new in commit["paths"].items() if old not in tree}
    lost: dict[str, str] = {}
    for old, new in moves.items():
        passed = {old}
        while new in moves and new not in passed:
            passed.add(new)
            new = moves[new]
        now = new if new in tree else ""
        for name in _endings(old):
            lost[name] = now if lost.get(name, now) == now else ""
    lost |= {name: "" for folder in _folders(moves) for name in _endings(folder)}
    for path in (*tree, *_folders(tree)) if lost else ():
        for name in _endings(path):
            lost.pop(name, None)
    return lost


def _folders(paths: Iterable[str]) -> set[str]:
    parents = {path[: path.rfind("/") + 1] for path in paths}
    return {parent[: slash.end()] for parent in parents for slash in re.finditer("/", parent)}


def _endings(path: str) -> Iterator[str]:
    """Yield the names by which people call a path: a/b/c.py, b/c.py and c.py."""
    while path:
        yield path
        path = path.partition("/")[2]


def _read_commits(top: Path, commit_ids: list[str]) -> dict[str, _Commit]:
    """Return those of these commits that git can show. A partial clone lacks the contents of some."""
    shown = ("--always", "-r", "--raw", "--patch", "--unified=0", "--find-renames", "--diff-filter=DMR")
    safe = ("--no-ext-diff", "--no-textconv", "--ignore-submodules")
    commits: dict[str, _Commit] = {}
    for start in range(0, len(commit_ids), _BATCH):
        batch = commit_ids[start : start + _BATCH]
        with _git(top, "diff-tree", "--stdin", *shown, *safe) as (_, feed, output):
            with feed:
                feed.write("".join(f"{one}\n" for one in batch).encode())
            commits |= _parse(output, batch)
    return commits


def _parse(output: Iterable[bytes], commit_ids: Collection[str]) -> dict[str, _Commit]:
    commits: dict[str, _Commit] = {}
    commit = _Commit(paths={}, symbols={})
    source = outer = ""
    for raw in output:
        if raw.startswith(b"+") or (raw.startswith(b"-") and not source):
            continue
        line = raw.decode(errors="replace").rstrip("\r\n")
        if line.startswith("-"):
            outer = line if line[1:2].isalpha() else outer
            if symbol := defined_in(line[1:], source):
                # What may stand before its dot: its folder, its file, and the class around it.
                owners = [*source.rpartition(".")[0].split("/")[-2:], *re.findall(r"\b[A-Z]\w*", outer)[:2]]
                commit["symbols"][symbol] = sorted({*commit["symbols"].get(symbol, ()), *owners})
        elif line.startswith("@@"):
            outer = line.rpartition("@@")[2]
        elif line.startswith("diff --git "):
            path = line.removeprefix("diff --git a/").partition(" b/")[0]
            source = path if is_source(path) and _is_own(path) else ""
        elif line.startswith(":"):
            facts, old, *new = line.split("\t")
            _, _, blob, _, status = facts.split()
            if status != "M" and _is_own(old):
                # Git takes any two empty files for a move.
                commit["paths"][old] = new[0] if new and not blob.startswith(_EMPTY_FILE) else ""
        elif line in commit_ids:
            commit = commits[line] = _Commit(paths={}, symbols={})
    return commits


def _is_own(path: str) -> bool:
    return _OTHERS_CODE.isdisjoint(path.split("/"))


def _tree(top: Path, commit_id: str) -> dict[str, str]:
    """Return each path of a commit with its blob, or with "" if it is no code."""
    tree = {}
    for line in _output(top, "ls-tree", "-r", "-z", "--full-tree", commit_id).split("\0")[:-1]:
        facts, _, path = line.partition("\t")
        _, kind, blob = facts.split()
        is_code = kind == "blob" and (not path.endswith(_NOT_CODE) or path.endswith("CMakeLists.txt"))
        tree[path] = blob if is_code else ""
    return tree


def _holders(top: Path, symbols: Collection[str], tree: Mapping[str, str], known: _History) -> dict[str, str]:
    """Find a blob that holds each symbol as a word. Unless one has lost its last, only new blobs are read."""
    if not symbols:
        return {}
    blobs, earlier = set(tree.values()) - {""}, known["holders"]
    holders = {name: blob if (blob := earlier.get(name, "")) in blobs else "" for name in symbols}
    searched: set[str] = set()
    with suppress(OSError):  # git may have discarded that commit
        if known["head"].isalnum():
            searched = blobs.intersection(_tree(top, known["head"]).values())
    missing = {name.encode() for name, blob in holders.items() if not blob}
    unsure = {name for name in missing if earlier.get(name.decode()) != ""}
    with _git(top, "cat-file", "--batch") as (_, feed, output):
        for blob in (*(blobs - searched), *searched):
            if not (missing and (blob not in searched or unsure)):
                break
            found = missing.intersection(_blob(blob, feed, output).translate(_WORDS_ONLY).split())
            holders |= {name.decode(): blob for name in found}
            missing -= found
            unsure -= found
    return holders


def _blob(blob: str, feed: IO[bytes], output: IO[bytes]) -> bytes:
    """Return a blob's text, or nothing if it is binary or huge."""
    feed.write(f"{blob}\n".encode())
    feed.flush()
    size = int(output.readline().split()[2])
    for start in range(0, size + 1, _LARGEST_SOURCE):
        data = output.read(min(_LARGEST_SOURCE, size + 1 - start))
    return b"" if size >= _LARGEST_SOURCE or b"\0" in data[:8000] else data


def _output(top: Path, *arguments: str) -> str:
    with _git(top, *arguments) as (process, _, output):
        text = output.read().decode(errors="replace")
        if process.wait():
            raise OSError(f"git {arguments[0]} failed")
    return text


@contextmanager
def _git(top: Path, *arguments: str) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]]:
    """Run git so that the repository's settings can start no program, and yield it with its two pipes."""
    # A partial clone would fetch what it lacks, by a command that its settings choose.
    offline = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    with subprocess.Popen(
        git.command("-C", str(top), "-c", "core.bigFileThreshold=1m", *arguments),
        env=git.environment() | offline,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        timer = threading.Timer(_GIT_SECONDS, process.kill)
        timer.start()
        try:
            yield process, cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        finally:
            timer.cancel()


if __name__ == "__main__":
    index_folder, folder = map(Path, sys.argv[1:])
    with suppress(OSError, UamsError):
        # Windows removes no folder that a process works in.
        os.chdir(index_folder.anchor)
        if checkout := checkout_of(folder):
            update(Verdicts(index_folder, checkout))
