"""The lines that a client sends. The SDK would read one of any length into memory."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Callable, Coroutine

import anyio
from mcp import types

MAX_REQUEST_CHARACTERS = 32_000_000

Send = Callable[[types.JSONRPCError], Coroutine[None, None, None]]

_END_CHARACTERS = 1000
# A request's id stands before its parameters or after them, with at most plain members on its outer side.
_ID = r'"id"\s*:\s*(-?[1-9][0-9]{0,17}|0|"[^"\\\x00-\x1f]*")'
_PLAIN_MEMBER = r'"\w+"\s*:\s*"[^"]*"'
_LEADING_ID = re.compile(rf"\s*\{{\s*(?:{_PLAIN_MEMBER}\s*,\s*)*?{_ID}\s*,")
_TRAILING_ID = re.compile(rf",\s*{_ID}(?:\s*,\s*{_PLAIN_MEMBER})*\s*\}}\s*\Z")


class _Lines(io.TextIOWrapper):
    def __init__(self, descriptor: int, send: Send) -> None:
        super().__init__(open(descriptor, "rb"), encoding="utf-8", errors="replace")  # noqa: SIM115
        self._send = send

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        """Return the next line that is within the limit, and refuse those before it."""
        while _is_cut(line := super().readline(MAX_REQUEST_CHARACTERS)):
            start, end = line[:_END_CHARACTERS], line[-_END_CHARACTERS:]
            while _is_cut(line):
                line = super().readline(MAX_REQUEST_CHARACTERS)
                end = (end + line[-_END_CHARACTERS:])[-_END_CHARACTERS:]
            anyio.from_thread.run(self._send, _refusal(start, end))
        return line


def _is_cut(line: str) -> bool:
    return len(line) == MAX_REQUEST_CHARACTERS and not line.endswith("\n")


def _refusal(start: str, end: str) -> types.JSONRPCError:
    found = _LEADING_ID.match(start) or _TRAILING_ID.search(end)
    message = (
        f"the request is over {MAX_REQUEST_CHARACTERS:,} characters and was not run; send less at a time"
    )
    return types.JSONRPCError(
        jsonrpc="2.0",
        id=json.loads(found[1]) if found else None,
        error=types.ErrorData(code=types.INVALID_REQUEST, message=message),
    )


def take_standard_input(send: Send) -> anyio.AsyncFile[str]:
    """Return standard input, and leave none for child processes, which would swallow requests."""
    lines = _Lines(os.dup(sys.stdin.fileno()), send)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return anyio.wrap_file(lines)
