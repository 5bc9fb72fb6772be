"""What a checkout's repository once had and has no longer, read without running git.

`code_history.py` works that out in a process of its own whenever HEAD has moved. The verdicts come from the
repository alone, so a new memory needs none of its own, and nothing of any memory is kept with them.
"""

from __future__ import annotations

import os
import time
import zlib
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from uams_hybrid.store.checkouts import Checkout, git_link
from uams_hybrid.store.files import open_no_follow, read_if_regular, write_file

FOLDER = "code"  # in `index/`
PATH, SYMBOL = "path ", "symbol "  # a verdict's key is one of these and a name

_VERSION = 1  # raise it when the same history would give other verdicts
_RETRY_SECONDS = 600.0  # after a refresh that never finished
_POLL_SECONDS = 0.005


class Verdicts:
    """A file that starts with a mark of the HEAD that it is for, followed by sorted keys and their values."""

    def __init__(self, index_folder: Path, checkout: Checkout) -> None:
        self.checkout = checkout
        self.path = index_folder / FOLDER / f"{_short_name(checkout.top)}.tsv"
        # All worktrees share what was read of the commits.
        self.history_path = self.path.with_name(f"{_short_name(checkout.common)}.json")
        self._request_path = self.path.with_suffix(".asked")
        self._lines = b""

    def refresh(self) -> None:
        """If HEAD has moved, start a process that follows it, unless one was started already."""
        mark = head_mark(self.checkout)
        if mark is None or self.are_for(mark) or not self.path.parent.parent.is_dir():
            return
        with suppress(OSError):
            if read_if_regular(self._request_path) == mark and self._seconds_since_request() < _RETRY_SECONDS:
                return
            self.path.parent.mkdir(0o700, exist_ok=True)
            with open(self._request_path, "wb", opener=open_no_follow) as request:
                request.write(mark)
            from uams_hybrid.processes import start_detached

            start_detached("uams_hybrid.store.code_history", self.path.parent.parent, self.checkout.top)

    def load(self, patience: float) -> None:
        """Read the verdicts. Earlier ones must do once a refresh has run for `patience` seconds."""
        self.refresh()
        mark = head_mark(self.checkout)
        with suppress(OSError):
            while mark and not self.are_for(mark) and self._seconds_since_request() < patience:
                time.sleep(_POLL_SECONDS)
        self._lines = read_if_regular(self.path).partition(b"\n")[2] if mark else b""

    def get(self, key: str) -> str | None:
        """Return a lost path's new path or "", a lost symbol's owners, or None for what is not lost."""
        lines, wanted = self._lines, f"{key}\t".encode(errors="replace")

        def line_at(offset: int) -> bytes:
            return lines[lines.rfind(b"\n", 0, offset) + 1 : lines.find(b"\n", offset)]

        # A large repository has lost too much to parse it all while a prompt waits.
        line = line_at(bisect_left(range(len(lines)), wanted, key=line_at))
        return line[len(wanted) :].decode(errors="replace") if line.startswith(wanted) else None

    def are_for(self, mark: bytes) -> bool:
        return read_if_regular(self.path, len(mark) + 1) == mark + b"\n"

    def save(self, mark: bytes, verdicts: Mapping[str, str]) -> None:
        lines = sorted(f"{key}\t{value}\n".encode(errors="replace") for key, value in verdicts.items())
        write_file(self.path, b"".join([mark, b"\n", *lines]))
        # Or a return to this HEAD would pass for a refresh that is still running.
        if read_if_regular(self._request_path) == mark:
            self._request_path.unlink(missing_ok=True)

    def _seconds_since_request(self) -> float:
        return abs(time.time() - os.stat(self._request_path).st_mtime)


def head_mark(checkout: Checkout) -> bytes | None:
    """Return something that changes whenever HEAD names another commit, or None if there is no commit."""
    own = checkout.top / (git_link(checkout.top) or ".git")
    commit = read_if_regular(own / "HEAD", 4096).strip()
    if commit.startswith(b"ref:"):
        branch = commit.removeprefix(b"ref:").strip()
        commit = read_if_regular(checkout.common / os.fsdecode(branch), 4096)
        if not commit:
            # The branch is packed or in a reftable, and git replaces those files to change them.
            lists = (
                checkout.common / "packed-refs",
                *(f / "reftable/tables.list" for f in (checkout.common, own)),
            )
            stamps = b"".join(map(_stamp, lists))
            commit = stamps and branch + stamps
    # A shallow clone that is deepened gains history under the same commit.
    state = commit + _stamp(checkout.common / "shallow")
    return b"%d %08x" % (_VERSION, zlib.crc32(state)) if commit else None


def _short_name(folder: Path) -> str:
    path = os.fsencode(folder)
    return f"{_VERSION}-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"


def _stamp(path: Path) -> bytes:
    with suppress(OSError):
        found = os.stat(path)
        return b"%d %d %d" % (found.st_ino, found.st_size, found.st_mtime_ns)
    return b""
