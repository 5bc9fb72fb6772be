"""Temporary folders."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from uams_hybrid.errors import StorageError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        folder = TemporaryDirectory(prefix="uams-eval-", ignore_cleanup_errors=True)
    except OSError as error:
        raise StorageError(f"cannot make a temporary folder ({error}); set TMPDIR to one") from error
    with folder as name:
        yield Path(name)
