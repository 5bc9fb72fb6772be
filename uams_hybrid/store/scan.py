"""Listing and reading memory files with fingerprints, which tell without a watcher what changed."""

import io
import marshal
import os
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

CHECKSUM_MODULUS = 2**61 - 1
MAX_FILE_BYTES = 32 * 2**20
ABSENT = 0
UNSETTLED = 1  # a fingerprint that matches no file, so the next scan looks again

_SUFFIXES = (".md", ".markdown")
_TICK_NS = 16_000_000 if sys.platform == "win32" else 10_000_000
_COARSE_TICK_NS = 2_000_000_000

# The sum of the fingerprints of a folder's memories, and its subfolders.
Survey = tuple[int, list[str]]

# What the child process of `start` sends, and what has been received and not yet asked for.
_answer_pipe: int | None = None
_surveys: dict[str, Survey] = {}


class Listing(NamedTuple):
    stamp: int  # the fingerprint of the folder itself
    files: dict[str, int]  # name -> fingerprint
    folders: list[str]
    links: list[str]


class Content(NamedTuple):
    data: bytes
    fingerprint: int
    modified: float


def fingerprint(status: os.stat_result) -> int:
    # An editor can restore the size and the mtime, but not the ctime.
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def fingerprint_at(path: str) -> int:
    """Return the fingerprint of a file or folder. A folder's changes when a name in it does."""
    try:
        return fingerprint(os.stat(path))
    except OSError:
        return ABSENT


def file_digest(data: bytes) -> bytes:
    """Return a checksum that tells edits apart. hashlib is too slow to import for each search."""
    return b"%x %x %x" % (len(data), zlib.crc32(data), zlib.adler32(data))


def survey(folder: str) -> Survey | None:
    """Sum up a folder's memories. Return None if it is unreadable."""
    checksum, subfolders = 0, []
    try:
        # This runs over every file on every search, hence no calls to helpers inside the loop.
        for item in _items(folder):
            name = item.name
            if name[0] == ".":
                continue
            if not item.is_file(follow_symlinks=False):
                subfolders += [name] if item.is_dir(follow_symlinks=False) else []
            elif name[-3:] == ".md" or name.lower().endswith(_SUFFIXES):
                status = item.stat(follow_symlinks=False)
                checksum += hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return None
    return checksum % CHECKSUM_MODULUS, subfolders


def list_folder(folder: str) -> Listing:
    """List the memories and subfolders in `folder`. Hidden names are skipped and links not followed."""
    listing = Listing(_settled_fingerprint(os.stat(folder)), {}, [], [])
    for item in _items(folder):
        if item.name[0] == ".":
            continue
        try:
            status = item.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue
        if stat.S_ISDIR(status.st_mode):
            listing.folders.append(item.name)
        elif stat.S_ISLNK(status.st_mode):
            listing.links.append(item.name)
        elif stat.S_ISREG(status.st_mode) and item.name.lower().endswith(_SUFFIXES):
            listing.files[item.name] = fingerprint(status)
    return listing


def read_file(path: str) -> Content:
    """Read a file, with a fingerprint that any later edit will change."""
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        settled = _settled_fingerprint(status)
        return Content(read_within_limit(file), settled, status.st_mtime)


def read_within_limit(file: io.FileIO) -> bytes:
    """Return a file's bytes, or for a huge one just enough to tell that it is over the limit."""
    is_small = os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES
    return file.readall() if is_small else file.read(MAX_FILE_BYTES + 1)


def start(folders: list[str]) -> None:
    """Survey `folders` and all below them in a child process.

    In a root of 10,000 files the scan is a third of a search, so it runs while the command is still importing
    its engines. This forks, so only a process that has just started, and has one thread, may call it.
    """
    global _answer_pipe
    if sys.platform == "win32" or (os.cpu_count() or 1) < 2:
        return
    with suppress(OSError):
        reading, writing = os.pipe()
        if os.fork() == 0:
            try:
                # Whoever reads our output must not be kept waiting by the child.
                for descriptor in (reading, 0, 1, 2):
                    os.close(descriptor)
                with open(writing, "wb") as pipe:
                    marshal.dump(_survey_all(folders), pipe)
            finally:
                os._exit(0)
        os.close(writing)
        _answer_pipe = reading


def survey_ahead(folder: str) -> Survey | None:
    """Like `survey`, but the first call for a folder takes the answer of `start`, if it has one."""
    global _answer_pipe
    if _answer_pipe is not None:
        descriptor, _answer_pipe = _answer_pipe, None
        with open(descriptor, "rb") as pipe, suppress(EOFError, ValueError):
            _surveys.update(marshal.loads(pipe.read()))
    return _surveys.pop(folder, None) or survey(folder)


def _settled_fingerprint(status: os.stat_result) -> int:
    """Wait out the clock tick of the last change, since a second change in that tick would not show."""
    changed = status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
    age = time.time_ns() - changed
    if changed % 1_000_000_000 == 0 and abs(age) < _COARSE_TICK_NS:
        return UNSETTLED
    if 0 <= age < _TICK_NS:
        time.sleep((_TICK_NS - age) / 1e9)
    return fingerprint(status)


def _items(folder: str) -> Iterator[os.DirEntry[str]]:
    if sys.platform == "win32" or os.scandir not in os.supports_fd:
        with os.scandir(folder) as items:
            yield from items
        return
    # Through a descriptor the system need not walk the whole path again for each file.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as items:
            yield from items
    finally:
        os.close(descriptor)


def _survey_all(folders: list[str]) -> dict[str, Survey]:
    found = {}
    while folders:
        if (result := survey(folder := folders.pop())) is not None:
            found[folder] = result
            folders += [f"{folder}/{name}" for name in result[1]]
    return found
