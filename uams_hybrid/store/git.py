"""Optional history in git. Commits are made by a process of their own, so that no write waits for one."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.store import files
from uams_hybrid.store.lock import locked

# A file inside .git, so that we commit only where this very user asked for it.
_ASKED = "uams-commits"
_WAIT_SECONDS = 120.0
_SETTINGS = (
    *("user.name=uams", "user.email=uams@localhost", "commit.gpgsign=false", "core.quotepath=false"),
    # A root may have been copied from someone else, whose hooks must not run here.
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false"),
)


def run(root: Path, *arguments: str) -> bytes:
    # Called from a git hook, we inherit variables that point at another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "--literal-pathspecs", *(part for setting in _SETTINGS for part in ("-c", setting))]
    try:
        done = subprocess.run(
            [*command, *arguments], cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise StorageError("git is not installed; install it to keep a history of the files") from error
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise StorageError(f"git {arguments[0]} failed in {root} ({reason}); mend the repository")
    return done.stdout


def is_repository(root: Path) -> bool:
    return os.path.isdir(root / ".git")


def start_history(root: Path) -> None:
    run(root, "init", "--quiet")
    for name, lines in (
        ("exclude", ["/index/", "/.locks/", f"*{files.TEMPORARY_SUFFIX}"]),
        ("attributes", ["* -text"]),  # line ends stay as they are, so that a restored file has the same bytes
    ):
        path = root / ".git" / "info" / name
        present = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
        if missing := [line for line in lines if line not in present]:
            files.append_line(path, "\n".join(missing))
    files.write_if_changed(root / ".git" / _ASKED, b"Remove this file to stop uams from committing.\n")
    commit(root)


def commit(root: Path, path: str = ".") -> None:
    """Commit whatever changed at `path`."""
    with locked(root / ".locks" / "git.lock", _WAIT_SECONDS):
        if run(root, "status", "--porcelain", "--", path):
            run(root, "add", "--all", "--", path)
            run(root, "commit", "--quiet", "--message", "Save memory", "--", path)


def holds(root: Path, path: str) -> bool:
    return bool(run(root, "ls-files", "--", path))


def commit_soon(root: Path) -> None:
    if os.path.exists(root / ".git" / _ASKED):
        with suppress(OSError):
            committer = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, root],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            threading.Thread(target=committer.wait, daemon=True).start()


def _commit_in_turn(root: Path) -> None:
    """Wait for a running commit, unless another process waits already: its commit will take our change."""
    with suppress(LockTimeoutError), ExitStack() as turn:
        with locked(root / ".locks" / "git-queue.lock", 0):
            turn.enter_context(locked(root / ".locks" / "git.lock", _WAIT_SECONDS))
        commit(root)


if __name__ == "__main__":
    _commit_in_turn(Path(sys.argv[1]))
