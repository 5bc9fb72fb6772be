"""Asking a root's resident. Sockets are imported only where there may be one."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uams_hybrid import __version__, config
from uams_hybrid.errors import UamsError
from uams_hybrid.store.root import Root
from uams_hybrid.store.told import checksum

if TYPE_CHECKING:
    import socket

    from uams_hybrid.store.protocol import Endpoint

READY = b"\n"  # what a resident sends as soon as it turns to a client

_IDLE_SECONDS = 1800
_BUSY_SECONDS = 0.3  # about what it takes to read the root without a resident
_ANSWER_SECONDS = 10.0
_VARIABLES = ("UAMS_AI_IDENTITY", "UAMS_DICTIONARY")


def idle_seconds(root: Root) -> float:
    """Return how long the root's resident waits for a request, or zero if it should have none."""
    # On Windows a running program would keep people from moving the root, and from upgrading.
    if sys.platform == "win32" or not root.is_large:
        return 0
    return root.capture_number("resident_seconds", _IDLE_SECONDS)


def is_listening(root: Root) -> bool:
    if connected := _connect(root):
        connected[0].close()
    return bool(connected)


def ask(root: Root, method: str, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the resident's answer, or None if it is gone, busy or outdated, or has met an error."""
    if not (connected := _connect(root)):
        return None
    from uams_hybrid.store.protocol import encode

    connection, token = connected
    with suppress(OSError, ValueError), connection, connection.makefile("rb") as stream:
        request = {"method": method, "arguments": arguments, "cwd": os.getcwd(), "setup": setup_of(root)}
        connection.settimeout(_BUSY_SECONDS)
        stream.read(len(READY))
        connection.settimeout(_ANSWER_SECONDS)
        connection.sendall(encode(request | {"token": token}))
        return dict(json.loads(stream.readline()))
    return None


def setup_of(root: Root) -> str:
    """Describe all but the memories that an answer rests on. A resident leaves when it hears another."""
    program = (__version__, __file__, os.stat(__file__).st_ctime_ns)
    user = (Path.home(), config.user_cache_folder(), time.tzname, time.timezone, *map(os.getenv, _VARIABLES))
    # An exclusion may name any variable.
    return repr((program, user, root.path, root.settings, os.path.expandvars(repr(root.configs))))


def endpoint_of(root: Path) -> Endpoint:
    from uams_hybrid.store.protocol import Endpoint

    return Endpoint(f"resident-{checksum(str(root))}")


def _connect(root: Root) -> tuple[socket.socket, str] | None:
    with suppress(UamsError):
        return endpoint_of(root.path).connect() if idle_seconds(root) else None
    return None
