"""Reading a file that a user names for an import. It may be of any size, or a pipe that never ends."""

from __future__ import annotations

import os
from pathlib import Path

from uams_hybrid.errors import InvalidInputError

MAX_IMPORT_BYTES = 2**30
MAX_LINE_BYTES = 64 * 2**20


def read_whole(path: Path) -> bytes:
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
