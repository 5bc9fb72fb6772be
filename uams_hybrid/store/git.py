"""Optional history in git. Commits are made by a process of their own, so that no write waits for one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.store import files, git_locks
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import TOP_FOLDERS

# A file inside .git, so that we commit only where this very user asked for it.
_ASKED = "uams-commits"
_WAIT_SECONDS = 120.0
NAME, EMAIL = "uams", "uams@localhost"
_SETTINGS = (
    *("commit.gpgsign=false", "core.quotepath=false", "core.fsync=committed,reference"),
    # A root may have been copied from someone else, whose hooks must not run here.
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false"),
    # What a user has set for their code must not keep git from seeing a change, or us from reading git.
    *("core.ignoreStat=false", "core.checkStat=default", "core.trustctime=true", "core.safecrlf=false"),
    *("add.ignoreErrors=false", "i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"),
    f"diff.orderFile={os.devnull}",
)
# A user's own ignore file may well name `*.md`, `memory` or `tasks/`. It holds for all but these.
_OURS = (*TOP_FOLDERS, "registry", "audit", "uams.toml")
WITHOUT_USERS_IGNORES = ("-c", f"core.excludesFile={os.devnull}")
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
        name = arguments[2] if arguments[0] == "-c" else arguments[0]
        raise _failure(root, name, done.stderr.decode(errors="replace"))
    return done.stdout


def _failure(root: Path, name: str, complaint: str) -> StorageError:
    if "safe.directory" in complaint:
        return StorageError(
            f"git does not trust {root}, which belongs to another user; make the folder yours or, if you "
            f'trust its owner, run `git config --global --add safe.directory "{root}"`'
        )
    lines = [line for line in complaint.strip().splitlines() if not line.startswith(("warning", "hint"))]
    lock = next((path for path in git_locks.lock_files(root) if path.name in complaint), None)
    remedy = f"if no git is running there, remove {lock}" if lock else "mend the repository"
    return StorageError(f"git {name} failed in {root} ({next(iter(lines), '')}); {remedy}")


def require_version(root: Path, oldest: tuple[int, int], purpose: str) -> None:
    found = re.search(r"(\d{1,4})\.(\d{1,4})\S{0,40}", run(root, "--version").decode(errors="replace"))
    if found and (int(found[1]), int(found[2])) < oldest:
        raise StorageError(
            f"{purpose} needs git {oldest[0]}.{oldest[1]} or later, and this is {found[0]}; upgrade it"
        )


def is_repository(root: Path) -> bool:
    return os.path.isdir(root / ".git")


def prepare(root: Path) -> None:
    """Make the root a repository, if it is none, in which git leaves the bytes of every file alone."""
    # The user's template is for their code, and may bring ignore rules and settings.
    run(root, "init", "--quiet", "--template=")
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


def keeps_history(root: Path) -> bool:
    return os.path.exists(root / ".git" / _ASKED)


def committing(root: Path) -> AbstractContextManager[None]:
    """Hold the lock under which our processes move the branch, one at a time."""
    return locked(root / ".locks" / "git.lock", _WAIT_SECONDS)


def commit(root: Path, path: str | None = None) -> None:
    """Commit whatever changed in the root, or in the file at `path`."""
    with committing(root):
        try:
            _commit(root, path)
        except StorageError:
            if not git_locks.clear_stale(root):
                raise
            _commit(root, path)


def _commit(root: Path, path: str | None) -> None:
    if path is None:
        # Under `core.ignoreStat`, a git that the user ran has marked files as never changing.
        run(root, "update-index", "--really-refresh", may_say_no=True)
        run(root, "add", "--all", "--", ".")
    if ours := [name for name in ([path] if path else _OURS) if os.path.lexists(root / name)]:
        # It says no to what the root's own ignore files name, and adds the rest.
        run(root, *WITHOUT_USERS_IGNORES, "add", "--all", "--", *ours, may_say_no=True)
    if run(root, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules", "--", path or "."):
        run(root, "commit", "--quiet", "--cleanup=verbatim", "--message", "Save memory", "--", path or ".")


def files_in_reach(root: Path, folder: str) -> set[str]:
    """Return the files below `folder` that git holds, or would take with the next commit."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", folder)
    return set(map(os.fsdecode, run(root, *WITHOUT_USERS_IGNORES, *listing).split(b"\0")))


def holds(root: Path, path: str) -> bool:
    return bool(run(root, "ls-files", "--", path))


def commit_soon(root: Path) -> None:
    """Start a commit that nobody waits for. If it fails, `uams health` tries again and says why."""
    if keeps_history(root):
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
