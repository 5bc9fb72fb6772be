"""The lines that a client sends. The SDK would read one of any length into memory."""

from __future__ import annotations

import io
import os
import sys

import anyio

MAX_REQUEST_CHARACTERS = 32_000_000


class _Lines(io.TextIOWrapper):
    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        """Pass over an endless line. No reply can name it, since its id is never read."""
        while _is_cut(line := super().readline(MAX_REQUEST_CHARACTERS)):
            print(f"uams: dropped a request of over {MAX_REQUEST_CHARACTERS:,} characters", file=sys.stderr)
            while _is_cut(super().readline(MAX_REQUEST_CHARACTERS)):
                pass
        return line


def _is_cut(line: str) -> bool:
    return len(line) == MAX_REQUEST_CHARACTERS and not line.endswith("\n")


def take_standard_input() -> anyio.AsyncFile[str]:
    """Return standard input, and leave none for child processes, which would swallow requests."""
    ours = open(os.dup(sys.stdin.fileno()), "rb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return anyio.wrap_file(_Lines(ours, encoding="utf-8", errors="replace"))
