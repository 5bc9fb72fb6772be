"""Running git in a root, and the optional history that it keeps there.

Commits are made by a process of their own, which runs this module, so that no write waits for one.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from uams_hybrid.errors import LockTimeoutError, StorageError
from uams_hybrid.processes import start_detached
from uams_hybrid.store import files
from uams_hybrid.store.lock import locked
from uams_hybrid.store.places import TOP_FOLDERS

NAME, EMAIL = "uams", "uams@localhost"
# Git knows /dev/null on Windows too, where it dies of "nul" as a file of ignore rules.
WITHOUT_USERS_IGNORES = ("-c", "core.excludesFile=/dev/null")

# A file inside .git, which no clone inherits, so that we commit only where this user asked for it.
_HISTORY_FLAG = "uams-commits"
_WAIT_SECONDS = 120.0
_SETTINGS = (
    *("commit.gpgsign=false", "core.quotepath=false", "core.fsync=committed,reference"),
    # A root may have been copied from someone else, whose hooks must not run here.
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false"),
    # What a user has set for their code must not keep git from seeing a change, or us from reading git.
    *("core.ignoreStat=false", "core.checkStat=default", "core.trustctime=true", "core.safecrlf=false"),
    *("add.ignoreErrors=false", "i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"),
    *("diff.orderFile=/dev/null", "core.longpaths=true"),
)
# A user's own ignore file may well name `*.md`, `memory` or `tasks/`. We override it for these paths only.
_OUR_PATHS = (*TOP_FOLDERS, "registry", "audit", "uams.toml")
# These say how to reach a remote. Other GIT_ variables, as set in a git hook, may name another repository.
_KEPT_VARIABLES = tuple(
    f"GIT_{name}"
    for name in ("SSH", "SSL_", "CONFIG_", "ASKPASS", "PROXY_", "HTTP_", "EXEC_PATH", "ALLOW_PROTOCOL")
)
_SHORT_GIT_SECONDS = 1.0
_GRACE_SECONDS = 3.0  # editors and other tools take a lock for a moment, without running git
_ABANDONED_SECONDS = 600.0  # where we cannot see whether a git still runs
_PROCESSES = Path("/proc")


def command(*arguments: str) -> list[str]:
    return [_program(), *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]


def environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }


def run(root: Path, *arguments: str, feed: bytes = b"", may_say_no: bool = False) -> bytes:
    """Return what git prints. With `may_say_no`, the exit code 1 is an answer and not a fault."""
    variables = environment()
    for who in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{who}_NAME": NAME, f"GIT_{who}_EMAIL": EMAIL}
    if "--" in arguments:
        variables["GIT_LITERAL_PATHSPECS"] = "1"
    try:
        done = subprocess.run(command(*arguments), cwd=root, env=variables, input=feed, capture_output=True)
    except FileNotFoundError as error:
        raise StorageError("git is not installed; install it to keep a history of the files") from error
    except OSError as error:
        raise StorageError(f"git could not be started ({error}); try again") from error
    if done.returncode and not (may_say_no and done.returncode == 1):
        name = arguments[2] if arguments[0] == "-c" else arguments[0]
        raise _failure(root, name, done.stderr.decode(errors="replace"))
    return done.stdout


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
    files.write_if_changed(root / ".git" / _HISTORY_FLAG, b"Remove this file to stop uams from committing.\n")
    commit(root)


def keeps_history(root: Path) -> bool:
    return os.path.exists(root / ".git" / _HISTORY_FLAG)


def committing(root: Path) -> AbstractContextManager[None]:
    """Hold the lock under which our processes move the branch, one at a time."""
    return locked(root / ".locks" / "git.lock", _WAIT_SECONDS)


def commit(root: Path, path: str | None = None) -> None:
    """Commit whatever changed in the root, or in the file at `path`."""
    with committing(root):
        try:
            _commit(root, path)
        except StorageError:
            if not clear_stale_locks(root):
                raise
            _commit(root, path)


def trackable_files(root: Path, folder: str) -> set[str]:
    """Return the files below `folder` that git holds, or would take with the next commit."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", folder)
    return set(map(os.fsdecode, run(root, *WITHOUT_USERS_IGNORES, *listing).split(b"\0")))


def is_tracked(root: Path, path: str) -> bool:
    return bool(run(root, "ls-files", "--", path))


def commit_soon(root: Path) -> None:
    """Start a commit that nobody waits for. If it fails, `uams health` tries again and says why."""
    if keeps_history(root):
        with suppress(OSError):
            start_detached(__name__, root)


def _lock_files(root: Path) -> list[Path]:
    return [*root.glob(".git/*.lock"), *root.glob(".git/refs/**/*.lock")]


def clear_stale_locks(root: Path, *, was_killed: bool = False) -> bool:
    """Remove the lock files of a killed git, which git itself never does. Tell whether any lock is gone.

    Unless the caller knows that one `was_killed`, a lock stays while its git may still run.
    """
    locks = _lock_files(root)
    for path in locks:
        with suppress(OSError):
            found = path.stat()
            deadline = min(found.st_mtime, time.time()) + _GRACE_SECONDS
            while time.time() < deadline and path.exists():
                time.sleep(0.02)
            if (was_killed or _is_stale(root, found)) and path.stat().st_mtime_ns == found.st_mtime_ns:
                path.unlink()
    return not all(map(os.path.exists, locks))


def _program() -> str:
    """Windows would look for git in the working directory first, which may be anybody's repository."""
    if sys.platform != "win32":
        return "git"
    places = (os.path.join(folder, "git.exe") for folder in os.get_exec_path() if os.path.isabs(folder))
    return next(filter(os.path.isfile, places), os.path.join(sys.prefix, "git.exe"))


def _failure(root: Path, name: str, complaint: str) -> StorageError:
    if "safe.directory" in complaint:
        return StorageError(
            f"git does not trust {root}, which belongs to another user; make the folder yours or, if you "
            f'trust its owner, run `git config --global --add safe.directory "{root}"`'
        )
    lines = [line for line in complaint.strip().splitlines() if not line.startswith(("warning", "hint"))]
    lock = next((path for path in _lock_files(root) if path.name in complaint), None)
    remedy = f"if no git is running there, remove {lock}" if lock else "mend the repository"
    return StorageError(f"git {name} failed in {root} ({next(iter(lines), '')}); {remedy}")


def _commit(root: Path, path: str | None) -> None:
    if path is None:
        # Under `core.ignoreStat`, a git that the user ran has marked files as never changing.
        run(root, "update-index", "--really-refresh", may_say_no=True)
        run(root, "add", "--all", "--", ".")
    if ours := [name for name in ([path] if path else _OUR_PATHS) if os.path.lexists(root / name)]:
        # Git exits with 1 if the root's own ignore files name one of these, and adds the rest.
        run(root, *WITHOUT_USERS_IGNORES, "add", "--all", "--", *ours, may_say_no=True)
    if run(root, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules", "--", path or "."):
        run(root, "commit", "--quiet", "--cleanup=verbatim", "--message", "Save memory", "--", path or ".")


def _commit_in_turn(root: Path) -> None:
    """Wait for a running commit, unless another process waits already: its commit will take our change."""
    with suppress(LockTimeoutError), ExitStack() as turn:
        with locked(root / ".locks" / "git-queue.lock", 0):
            turn.enter_context(committing(root))
        commit(root)


def _is_stale(root: Path, lock: os.stat_result) -> bool:
    own = _PROCESSES / "self"
    can_see = (own / "cwd").exists()
    if can_see and _has_lasting_git(root.resolve()):
        return False  # such as a `git commit` that waits for its message
    is_ours = can_see and lock.st_uid == own.stat().st_uid
    return is_ours or time.time() - lock.st_mtime > _ABANDONED_SECONDS


def _has_lasting_git(root: Path) -> bool:
    """Tell whether a git works in the root for more than a moment. Editors start short ones all the time."""
    working = [process for process in _PROCESSES.glob("[0-9]*") if _is_git_in(process, root)]
    deadline = time.monotonic() + _SHORT_GIT_SECONDS
    while working and time.monotonic() < deadline:
        time.sleep(0.02)
        working = [process for process in working if _is_git_in(process, root)]
    return bool(working)


def _is_git_in(process: Path, root: Path) -> bool:
    with suppress(OSError):
        if (process / "comm").read_bytes().startswith(b"git"):
            is_named = os.fsencode(root) in (process / "cmdline").read_bytes()
            return is_named or (process / "cwd").readlink().is_relative_to(root)
    return False


if __name__ == "__main__":
    _commit_in_turn(Path(sys.argv[1]))
