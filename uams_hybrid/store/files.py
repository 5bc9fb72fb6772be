"""File operations that survive a crash: a file is either whole and on disk, or as it was.

Also the readers for files that may be damaged or endless, and the test for a network drive.
"""

from __future__ import annotations

import io
import json
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from errno import EACCES, EAGAIN, EPERM, EROFS
from pathlib import Path
from typing import Any

from uams_hybrid.errors import InvalidInputError, ReadOnlyError, StorageError
from uams_hybrid.store.places import TOP_FOLDERS

TEMPORARY_SUFFIX = ".uams-tmp"
MAX_IMPORT_BYTES = 2**30
MAX_LINE_BYTES = 64 * 2**20

_MOUNT_TABLE = "/proc/self/mountinfo"
_REMOTE_TYPES = (
    *(b"nfs", b"cifs", b"smb", b"afs", b"ncpfs", b"coda", b"ceph", b"lustre", b"gpfs", b"beegfs"),
    *(b"gfs", b"ocfs", b"9p", b"drvfs", b"virtiofs", b"vboxsf", b"prl_fs", b"vmhgfs", b"fakeowner"),
    b"fuse.",  # sshfs, rclone, GlusterFS and whatever else; a local disk is "fuseblk"
)
_DRIVE_REMOTE = 4
_LOG_WAIT_SECONDS = 3.0


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into ours while `path`, or something in it, is being changed."""
    try:
        yield
    except OSError as error:
        if error.errno in (EACCES, EPERM, EROFS):
            raise ReadOnlyError(
                f"cannot write to {path}: it is read-only; fix its permissions or use another root"
            ) from error
        raise StorageError(f"cannot write to {path}: {error.strerror}; fix that and try again") from error
    except UnicodeEncodeError as error:
        raise StorageError(f"this locale cannot spell the name {path}; set PYTHONUTF8=1") from error


def write_file(path: Path, data: bytes) -> None:
    make_folder(path.parent)
    write_pieces(path, [data])


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """Like `write_file`, for more than should be in memory at once. The folder must exist."""
    _replace(path, pieces)
    sync_folder(path.parent)


def write_if_changed(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            return
    write_file(path, data)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Create or replace each file atomically, and return when all are durable."""
    if len(contents) < 2:
        for path, data in contents.items():
            write_file(path, data)
        return
    from concurrent.futures import ThreadPoolExecutor

    folders = {path.parent for path in contents}
    for folder in folders:
        make_folder(folder)
    # The file system flushes together the files that wait together.
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: _replace(path, [contents[path]]), contents))
    for folder in folders:
        sync_folder(folder)


def append(path: Path, expected: bytes, added: bytes) -> bool:
    """Append durably to a file if it still holds `expected`, and tell whether it now holds `added`.

    Many editors save in place: they empty the file and then write it. Reading it meanwhile and renaming a new
    file over it would keep only a part. So this appends in place, and only if nobody else is writing.
    """
    if _is_being_written(path) or not os.access(path, os.W_OK):
        return False
    with writing(path), open(path, "a+b", buffering=0, opener=open_no_follow) as file:
        if file.seek(0, os.SEEK_END) != len(expected):
            return False
        try:
            _write_durably(file, [added])
        except OSError:
            file.truncate(len(expected))
            raise
    with suppress(OSError):
        os.utime(path.parent)  # in a large root, changes are found by the times of folders
        return added in path.read_bytes()
    return True


def append_line(path: Path, line: str) -> None:
    """Add one line to a log, in one write, so that processes never interleave."""
    make_folder(path.parent)
    with writing(path), open(path, "a+b", buffering=0, opener=open_log) as file:
        is_new = file.seek(0, os.SEEK_END) == 0
        if not is_new:
            file.seek(-1, os.SEEK_END)
        # A line torn by a crash must not swallow this one.
        lead = b"" if is_new or file.read(1) == b"\n" else b"\n"
        _write_durably(file, [lead + line.encode(errors="backslashreplace") + b"\n"])
    if is_new:
        sync_folder(path.parent)


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    with writing(source):
        retry_while_open(os.replace, source, target)
    sync_folder(target.parent)
    sync_folder(source.parent)


def remove(paths: Collection[Path]) -> None:
    for path in paths:
        with writing(path), suppress(FileNotFoundError):
            retry_while_open(os.unlink, path)
    for folder in {path.parent for path in paths}:
        sync_folder(folder)


def remove_folder(folder: Path) -> None:
    import shutil

    def try_again(change: Callable[..., Any], path: str, fault: Any) -> None:
        if sys.platform != "win32" or change not in (os.unlink, os.rmdir):
            raise fault[1]
        retry_while_open(change, Path(path))

    with writing(folder):
        shutil.rmtree(folder, onerror=try_again)


def make_folder(folder: Path) -> None:
    if not os.path.isdir(folder):
        make_folder(folder.parent)
        with writing(folder):
            folder.mkdir(0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make new names in `folder` durable. Windows and some network drives have no such call."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":
                import fcntl

                # On macOS fsync leaves the bytes in the drive's own cache.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def retry_while_open(change: Callable[..., None], *paths: Path) -> None:
    """Replace or remove the file at the last path.

    Windows refuses for as long as a reader or a virus scanner has it open, or it is marked read-only.
    """
    for _ in range(40 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return change(*paths)
        with suppress(OSError):
            if not (mode := os.lstat(paths[-1]).st_mode) & 0o200:
                os.chmod(paths[-1], mode | 0o200)
        time.sleep(0.05)
    return change(*paths)


def open_no_follow(path: str | Path, flags: int) -> int:
    """Open a file unless it is a link, which in a cloned root could lead anywhere. A new one is private."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)


def open_log(path: str | Path, flags: int) -> int:
    """Open a file that others may be appending to. Windows appends in two steps, so there we take turns."""
    descriptor = open_no_follow(path, flags)
    if sys.platform == "win32":
        import msvcrt

        # A locked byte cannot be read, so this one lies beyond any end. Closing the file unlocks it.
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)
        deadline = time.monotonic() + _LOG_WAIT_SECONDS
        # If the holder hangs, writing beside it is better than not writing.
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                break
            time.sleep(0.002)
    return descriptor


def leftovers(root: Path) -> list[Path]:
    """Return the temporary files of writers that were killed. Call it only under the write lock."""
    return [path for top in TOP_FOLDERS for path in (root / top).rglob(f".*{TEMPORARY_SUFFIX}")]


def read_whole(path: Path) -> bytes:
    """Read a file that a user names for an import. It may be of any size, or a pipe that never ends."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        pieces: list[bytes] = []
        total = 0
        # A file comes in one piece; a pipe has no size.
        while max(size, total) <= MAX_IMPORT_BYTES:
            if not (piece := file.read(max(size - total, 2**20))):
                return b"".join(pieces)
            pieces.append(piece)
            total += len(piece)
    raise InvalidInputError(f"it is over {MAX_IMPORT_BYTES >> 30} GB; split it")


def read_if_regular(path: str | Path, size: int = -1) -> bytes:
    """Return up to `size` bytes; none of what is unreadable or is no regular file, such as a pipe."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(size)
    return b""


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file, or an empty one if the file is missing or damaged."""
    return _json_object(read_if_regular(path)) or {}


def read_json_lines(path: Path, holding: bytes = b"") -> list[dict[str, Any]]:
    """Return the objects in a log's lines that hold these bytes, skipping lines that a crash tore."""
    lines = (line for line in read_if_regular(path).splitlines() if holding in line)
    return [one for one in map(_json_object, lines) if one is not None]


def is_on_network(folder: Path) -> bool:
    """Tell whether a folder lies on another machine, or in a virtual machine's shared folder."""
    with suppress(OSError):
        if sys.platform == "win32":
            return _is_remote_drive(folder.resolve().drive)
        if sys.platform == "linux":
            return _file_system_type(os.stat(folder).st_dev).startswith(_REMOTE_TYPES)
        return not _is_listed_as_local(folder)
    return False


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    temporary = path.with_name(f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    with writing(path):
        try:
            with open(temporary, "xb", buffering=0, opener=open_no_follow) as file:
                with suppress(FileNotFoundError):
                    os.chmod(temporary, os.stat(path).st_mode & 0o777)
                _write_durably(file, pieces)
            retry_while_open(os.replace, temporary, path)
        except BaseException:
            with suppress(OSError):
                retry_while_open(os.unlink, temporary)
            raise


def _write_durably(file: io.FileIO, pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        # A disk that fills up takes a part, and says so only at the next write.
        while piece:
            piece = piece[file.write(piece) :]
    os.fsync(file.fileno())


def _is_being_written(path: Path) -> bool:
    """Ask for a read lease, which Linux refuses while a file is open for writing. Others do not tell."""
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


def _json_object(data: bytes) -> dict[str, Any] | None:
    try:
        loaded = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return loaded if isinstance(loaded, dict) else None


def _file_system_type(device: int) -> bytes:
    wanted = b"%d:%d" % (os.major(device), os.minor(device))
    with open(_MOUNT_TABLE, "rb") as table:
        for line in table:
            mount, _, file_system = line.partition(b" - ")
            if mount.split()[2] == wanted:
                return file_system.split()[0]
    return b""


def _is_remote_drive(drive: str) -> bool:
    if sys.platform != "win32" or drive.upper() == os.environ.get("SYSTEMDRIVE"):
        return False
    import ctypes

    return drive.startswith("\\\\") or ctypes.windll.kernel32.GetDriveTypeW(f"{drive}\\") == _DRIVE_REMOTE


def _is_listed_as_local(folder: Path) -> bool:
    """Ask `df`, unless the folder is on the system's own disk, as it nearly always is."""
    if os.stat(folder).st_dev in (os.stat("/").st_dev, os.stat("/var/tmp").st_dev):
        return True
    import subprocess

    listed = subprocess.run(["/bin/df", "-l", "-P", os.path.abspath(folder)], capture_output=True)
    return len(listed.stdout.splitlines()) > 1
