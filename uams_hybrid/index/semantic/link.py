"""Reaching a root's model worker, and starting it if there is none."""

from __future__ import annotations

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from uams_hybrid import __version__
from uams_hybrid.errors import ModelError
from uams_hybrid.index.build import INDEX_VERSION
from uams_hybrid.index.semantic import endpoint
from uams_hybrid.index.semantic.chroma_api import configured_server
from uams_hybrid.index.semantic.session import Message
from uams_hybrid.progress import Progress
from uams_hybrid.store.root import Root

_START_SECONDS = 20.0
_POLL_SECONDS = 0.2
_TRIES = 3
_NOT_READY = "the model is still loading; try again shortly, or wait for it with `uams index --semantic`"


def folder_fingerprint(model: str) -> str:
    """Return what changes when the files of a local model do; nothing for a model on the hub."""
    if not os.path.isabs(model):
        return ""
    files = sorted(path for path in Path(model).glob("*") if path.is_file())
    return " ".join(f"{path.name}:{path.stat().st_size}:{path.stat().st_mtime_ns}" for path in files)


class WorkerLink:
    """A `Transport` to the worker. It holds no connection between requests."""

    def __init__(self, root: Root, index_home: Path, progress: Progress) -> None:
        self._key = root.key
        self._progress = progress
        models = (root.settings.model, root.settings.reranker, root.settings.nli_model)
        server = configured_server(root)
        # A worker that was started with any other setup is outdated, and leaves when it hears ours.
        self._setup = {
            "version": f"{__version__} {INDEX_VERSION}",
            "key": root.key,
            "home": str(index_home),
            "settings": root.settings._replace(wait_seconds=0, scan_up_to=0, sweep_seconds=0)._asdict(),
            "files": [folder_fingerprint(model) for model in models],
            "chroma": server and server._asdict(),
        }

    def __call__(self, request: Message, deadline: float) -> Message:
        address = endpoint.Endpoint(self._key)
        for _ in range(_TRIES):
            connection, token = address.connect() or self._start(address)
            with connection:
                message = request | {"token": token, "setup": self._setup}
                reply = self._exchange(connection, message, address, deadline)
            if reply and "error" in reply:
                raise ModelError(reply["error"])
            if reply:
                return reply
        raise ModelError(f"the model worker keeps stopping; see {address.log}")

    def _exchange(
        self, connection: socket.socket, message: Message, address: endpoint.Endpoint, deadline: float
    ) -> Message | None:
        """Return the worker's reply, or None if it left without one."""
        unsent, received = endpoint.encode(message), bytearray()
        connection.settimeout(_POLL_SECONDS)
        while not received.endswith(b"\n"):
            try:
                if unsent:
                    unsent = unsent[connection.send(unsent) :]
                elif part := connection.recv(1 << 20):
                    received += part
                else:
                    return None
            except TimeoutError:
                if status := endpoint.read(address.status):
                    self._progress(status["task"], status["done"], status["total"])
                if time.monotonic() > deadline:
                    raise ModelError(_NOT_READY) from None
            except OSError:
                return None
        return dict(json.loads(received))

    def _start(self, address: endpoint.Endpoint) -> tuple[socket.socket, str]:
        import subprocess
        import threading

        from uams_hybrid.index.semantic import extra

        extra.require()
        give_up = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up:
            with open(address.log, "wb") as log:
                # -P, and another working directory: no file of the caller's project can be imported.
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "uams_hybrid.index.semantic.worker"],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=address.log.parent,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            # Not as an argument, which other users can read: the setup may hold a token.
            assert process.stdin
            with suppress(OSError), process.stdin:
                process.stdin.write(json.dumps(self._setup).encode())
            threading.Thread(target=process.wait, daemon=True).start()
            while time.monotonic() < give_up:
                has_ended = process.returncode is not None
                time.sleep(_POLL_SECONDS if has_ended else 0.02)
                if connected := address.connect():
                    return connected
                if has_ended:
                    break
            if process.returncode not in (0, None, endpoint.EXIT_ANOTHER_WORKER):
                break
        raise ModelError(f"the model worker did not start; see {address.log}")
