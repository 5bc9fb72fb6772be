"""The resident itself. It answers one request at a time."""

from __future__ import annotations

import secrets
import socket
import time
from contextlib import chdir, suppress

# What is not used here is loaded ahead of the first request.
from uams_hybrid.conflicts import near_misses, updates  # noqa: F401
from uams_hybrid.errors import UamsError
from uams_hybrid.memory import Memory
from uams_hybrid.resident import client, reading
from uams_hybrid.search import search  # noqa: F401
from uams_hybrid.sessions import reminders  # noqa: F401
from uams_hybrid.store.lock import locked
from uams_hybrid.store.protocol import encode, read_request

_CHECK_SECONDS = 1.0


def stay(path: str) -> None:
    """Be the root's resident, unless it has one."""
    with suppress(UamsError, OSError), Memory.open(path) as memory:
        endpoint, token = client.endpoint_of(memory.root), secrets.token_hex(16)
        with locked(endpoint.card.with_suffix(".lock"), 0), endpoint.listen(token) as listener:
            try:
                _serve(memory, listener, token)
            finally:
                endpoint.remove(token)


def _serve(memory: Memory, listener: socket.socket, token: str) -> None:
    """Answer until idle or outdated. An erasure removes the catalog, and so ends what is cached here too."""
    context = memory.context
    context.watch_files()
    setup, idle_seconds = client.setup_of(context.root), client.idle_seconds(context.root)
    catalog, last_active = context.read(lambda view: view.catalog.path), time.monotonic()
    listener.settimeout(_CHECK_SECONDS)
    while catalog.exists() and time.monotonic() - last_active < idle_seconds:
        # A client that gets no answer meets the same error itself, and reports it in its own way.
        with suppress(OSError, UamsError), listener.accept()[0] as connection:
            last_active = time.monotonic()
            connection.sendall(client.READY)
            if request := read_request(connection, token):
                if request["setup"] != setup:
                    return
                context.index.scan_once()  # where the files cannot be watched, however many they are
                with chdir(request["cwd"]):
                    answer = reading.answer(memory, request["method"], request["arguments"])
                connection.sendall(encode(answer))
