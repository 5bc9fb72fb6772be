"""Adding to the end of a file that a person may be saving at that moment.

Many editors save in place: they empty the file and then write it. Whoever reads it meanwhile and renames a
new file over it keeps only what had been written. So we add in place, and only to a file that is at rest.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from errno import EAGAIN
from pathlib import Path

from uams_hybrid.store import files


def append(path: Path, expected: bytes, added: bytes) -> bool:
    """Add durably to a file that holds `expected`. Tell whether it did, and holds both now."""
    if _is_being_written(path) or not os.access(path, os.W_OK):
        return False
    with files.writing(path), open(path, "a+b", buffering=0, opener=files.not_through_link) as file:
        if file.seek(0, os.SEEK_END) != len(expected):
            return False
        try:
            unwritten = added
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(len(expected))  # a full disk takes a part
            raise
    with suppress(OSError):
        os.utime(path.parent)  # a large root is searched for changes by the times of its folders
        return added in path.read_bytes()
    return True


def _is_being_written(path: Path) -> bool:
    """Linux grants no lease on a file that is open for writing. Other systems do not tell."""
    if sys.platform != "linux":
        return False
    import fcntl
    import signal

    try:
        with open(path, "rb") as file:
            # Whoever opens the file during the lease sends us a signal, and the usual one would end us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == EAGAIN
    return False
