"""Writes that survive a crash: a file is either whole and on disk, or as it was."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from errno import EACCES, EPERM, EROFS
from pathlib import Path

from uams_hybrid.errors import ReadOnlyError, StorageError
from uams_hybrid.store.places import TOP_FOLDERS

TEMPORARY_SUFFIX = ".uams-tmp"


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


def write_file(path: Path, data: bytes) -> None:
    write_files({path: data})


def write_if_changed(path: Path, data: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == data:
            return
    write_file(path, data)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Create or replace each file atomically, and return when all are durable."""
    folders = {path.parent for path in contents}
    for folder in folders:
        make_folder(folder)
    if len(contents) > 1:
        from concurrent.futures import ThreadPoolExecutor

        # The file system flushes together the files that wait together.
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(_replace, contents.keys(), contents.values()))
    else:
        for path, data in contents.items():
            _replace(path, data)
    for folder in folders:
        sync_folder(folder)


def _replace(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    with writing(path):
        try:
            with open(temporary, "xb", opener=not_through_link) as file:
                file.write(data)
                file.flush()
                with suppress(FileNotFoundError):
                    os.chmod(temporary, os.stat(path).st_mode & 0o777)
                os.fsync(file.fileno())
            _rename(temporary, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise


def _rename(source: Path, target: Path) -> None:
    when_free(os.replace, source, target)


def when_free(change: Callable[..., None], *paths: Path) -> None:
    """Rename or remove a file. Windows refuses for as long as a reader or a virus scanner has it open."""
    for _ in range(40 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return change(*paths)
        time.sleep(0.05)
    return change(*paths)


def not_through_link(path: str | Path, flags: int) -> int:
    """Open a file, which if new is the user's alone. In a cloned root, it could be a link to any other."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)


def _flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There fsync leaves the bytes in the drive's own cache. Some file systems lack this call.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    with writing(source):
        _rename(source, target)
    sync_folder(target.parent)
    sync_folder(source.parent)


def remove(paths: Collection[Path]) -> None:
    for path in paths:
        with writing(path), suppress(FileNotFoundError):
            when_free(os.unlink, path)
    for folder in {path.parent for path in paths}:
        sync_folder(folder)


def leftovers(root: Path) -> list[Path]:
    """Return the temporary files of writers that were killed. Ask only under the write lock."""
    return [path for top in TOP_FOLDERS for path in (root / top).rglob(f".*{TEMPORARY_SUFFIX}")]


def append_line(path: Path, line: str) -> None:
    """Add one line to a log, in one write, so that processes never interleave."""
    make_folder(path.parent)
    with writing(path), open(path, "a+b", buffering=0, opener=not_through_link) as file:
        is_new = file.seek(0, os.SEEK_END) == 0
        if not is_new:
            file.seek(-1, os.SEEK_END)
        # A line torn by a crash must not swallow this one.
        lead = b"" if is_new or file.read(1) == b"\n" else b"\n"
        unwritten = lead + line.encode(errors="backslashreplace") + b"\n"
        # A disk that fills up takes a part, and says so only at the next write.
        while unwritten:
            unwritten = unwritten[file.write(unwritten) :]
        os.fsync(file.fileno())
    if is_new:
        sync_folder(path.parent)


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
            _flush(descriptor)
        finally:
            os.close(descriptor)
