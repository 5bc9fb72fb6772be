"""A disk that can be filled up, or made read-only."""

import os
import resource
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Tmpfs:
    """A file system of its own, which only the superuser of Linux may mount."""

    name = "tmpfs"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def leaving(self, free_bytes: int) -> Iterator[None]:
        filler = self._folder / "filler"
        with open(filler, "wb", buffering=0) as file:
            with suppress(OSError):
                while file.write(bytes(1 << 20)):
                    pass
            file.truncate(max(file.tell() - free_bytes, 0))
        try:
            yield
        finally:
            filler.unlink()

    @contextmanager
    def read_only(self) -> Iterator[None]:
        subprocess.run(["mount", "-o", "remount,ro", self._folder], check=True)
        try:
            yield
        finally:
            subprocess.run(["mount", "-o", "remount,rw", self._folder], check=True)


class SizeLimit:
    """Stands in for it: no file may grow past the free bytes. It binds the processes begun meanwhile."""

    name = "file size limit"

    @contextmanager
    def leaving(self, free_bytes: int) -> Iterator[None]:
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        # The harness collects a process's error output in a file, too.
        resource.setrlimit(resource.RLIMIT_FSIZE, (max(free_bytes, 400), before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def small_disk(folder: Path) -> Iterator[Tmpfs | SizeLimit]:
    folder.mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", str(folder)]
    if os.geteuid() != 0 or subprocess.run(mounting, capture_output=True).returncode:
        yield SizeLimit()
        return
    try:
        yield Tmpfs(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
