"""Reading requests from standard input. Those that the SDK would drop without a reply are refused here."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Callable, Coroutine
from typing import Any

import anyio
from mcp import types
from pydantic import BaseModel, RootModel

MAX_REQUEST_CHARACTERS = 32_000_000

Send = Callable[[BaseModel], Coroutine[None, None, None]]

_TOO_LONG = f"the request is over {MAX_REQUEST_CHARACTERS:,} characters and was not run; send less at a time"
_NOT_JSON = "the line is not JSON; send one whole message on each line"
_NO_MESSAGE = "a request must be an object with a method"
_BATCH = "a batch is not run; send each request on a line of its own"

_END_CHARACTERS = 1000
# A request's id stands before its parameters or after them, with at most plain members on its outer side.
_ID = r'"id"\s*:\s*(-?[1-9][0-9]{0,17}|0|"[^"\\\x00-\x1f]*")'
_PLAIN_MEMBER = r'"\w+"\s*:\s*"[^"]*"'
_LEADING_ID = re.compile(rf"\s*\{{\s*(?:{_PLAIN_MEMBER}\s*,\s*)*?{_ID}\s*,")
_TRAILING_ID = re.compile(rf",\s*{_ID}(?:\s*,\s*{_PLAIN_MEMBER})*\s*\}}\s*\Z")


def take_standard_input(send: Send) -> anyio.AsyncFile[str]:
    """Return standard input, and leave none for child processes, which would swallow requests."""
    lines = _Lines(os.dup(sys.stdin.fileno()), send)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return anyio.wrap_file(lines)


class _Lines(io.TextIOWrapper):
    def __init__(self, descriptor: int, send: Send) -> None:
        super().__init__(open(descriptor, "rb"), encoding="utf-8", errors="replace")  # noqa: SIM115
        self._send = send

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        """Return the next line that the SDK can take, and refuse those before it."""
        while line := super().readline(MAX_REQUEST_CHARACTERS):
            refusal = self._skip_rest(line) if _is_cut(line) else _refusal_of(line)
            if refusal is None:
                break
            anyio.from_thread.run(self._send, refusal)
        return line

    def _skip_rest(self, line: str) -> types.JSONRPCError:
        """The SDK would read a line of any length into memory."""
        start, end = line[:_END_CHARACTERS], line[-_END_CHARACTERS:]
        while _is_cut(line):
            line = super().readline(MAX_REQUEST_CHARACTERS)
            end = (end + line[-_END_CHARACTERS:])[-_END_CHARACTERS:]
        return _error(_id_between(start, end), _TOO_LONG)


def _is_cut(line: str) -> bool:
    return len(line) == MAX_REQUEST_CHARACTERS and not line.endswith("\n")


def _refusal_of(line: str) -> BaseModel | None:
    """Return nothing for a message, and for what asks for no reply."""
    if line.isspace():
        return None
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        request_id = _id_between(line[:_END_CHARACTERS], line[-_END_CHARACTERS:])
        return _error(request_id, _NOT_JSON, types.PARSE_ERROR)
    if isinstance(message, list) and message:
        errors = [_error(_id_of(one), _BATCH) for one in message if not isinstance(one, dict) or "id" in one]
        return RootModel[list[types.JSONRPCError]](errors) if errors else None
    if isinstance(message, dict) and message.keys() & {"method", "result", "error"}:
        return None
    return _error(_id_of(message), _NO_MESSAGE)


def _id_of(message: Any) -> Any:
    found = message.get("id") if isinstance(message, dict) else None
    return found if type(found) is int or (isinstance(found, str) and found.isprintable()) else None


def _id_between(start: str, end: str) -> Any:
    found = _LEADING_ID.match(start) or _TRAILING_ID.search(end)
    return json.loads(found[1]) if found else None


def _error(request_id: Any, message: str, code: int = types.INVALID_REQUEST) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=message))
