"""Optional history in git. Commits are made by a process of their own, so that no write waits for one."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.store import files
from uams_hybrid.store.lock import locked

# A file inside .git, so that we commit only where this very user asked for it.
_ASKED = "uams-commits"
_WAIT_SECONDS = 120.0
NAME, EMAIL = "uams", "uams@localhost"
_SETTINGS = (
    *("commit.gpgsign=false", "core.quotepath=false", "core.fsync=committed,reference"),
    # A root may have been copied from someone else, whose hooks must not run here.
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false"),
)
# The user's ways to reach a remote. Other variables, as inside a git hook, point at another repository.
_KEPT_VARIABLES = tuple(
    f"GIT_{name}"
    for name in ("SSH", "SSL_", "CONFIG_", "ASKPASS", "PROXY_", "HTTP_", "EXEC_PATH", "ALLOW_PROTOCOL")
)


def command(*arguments: str) -> list[str]:
    return ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]


def environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }


def run(root: Path, *arguments: str, feed: bytes = b"", may_say_no: bool = False) -> bytes:
    """Return what git prints. With `may_say_no`, the exit code 1 is an answer and not a fault."""
    variables = environment() | {f"GIT_{who}_NAME": NAME for who in ("AUTHOR", "COMMITTER")}
    variables |= {f"GIT_{who}_EMAIL": EMAIL for who in ("AUTHOR", "COMMITTER")}
    if "--" in arguments:
        variables["GIT_LITERAL_PATHSPECS"] = "1"
    try:
        done = subprocess.run(command(*arguments), cwd=root, env=variables, input=feed, capture_output=True)
    except OSError as error:
        raise StorageError("git is not installed; install it to keep a history of the files") from error
    if done.returncode and not (may_say_no and done.returncode == 1):
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise StorageError(f"git {arguments[0]} failed in {root} ({reason}); mend the repository")
    return done.stdout


def is_repository(root: Path) -> bool:
    return os.path.isdir(root / ".git")


def prepare(root: Path) -> None:
    """Make the root a repository, if it is none, in which git leaves the bytes of every file alone."""
    run(root, "init", "--quiet")
    for name, lines in (
        ("exclude", ["/index/", "/.locks/", "/uams/", f"*{files.TEMPORARY_SUFFIX}"]),
        ("attributes", ["* -text -filter -ident -working-tree-encoding !diff !merge"]),
    ):
        path = root / ".git" / "info" / name
        present = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
        if missing := [line for line in lines if line not in present]:
            files.append_line(path, "\n".join(missing))


def start_history(root: Path) -> None:
    prepare(root)
    files.write_if_changed(root / ".git" / _ASKED, b"Remove this file to stop uams from committing.\n")
    commit(root)


def committing(root: Path) -> AbstractContextManager[None]:
    """Hold the lock under which our processes move the branch, one at a time."""
    return locked(root / ".locks" / "git.lock", _WAIT_SECONDS)


def commit(root: Path, path: str = ".") -> None:
    """Commit whatever changed at `path`."""
    with committing(root):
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
            turn.enter_context(committing(root))
        commit(root)


if __name__ == "__main__":
    _commit_in_turn(Path(sys.argv[1]))
