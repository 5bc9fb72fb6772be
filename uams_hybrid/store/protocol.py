"""Where a root's model worker and its resident listen, and their format: one line of JSON each way."""

from __future__ import annotations

import json
import os
import socket
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from uams_hybrid import config
from uams_hybrid.errors import ModelError
from uams_hybrid.store import files

EXIT_ANOTHER_WORKER = 3
LOADING = "Loading the model"  # the only task of the worker that never takes long

Message = dict[str, Any]

_MAX_REQUEST_BYTES = 64 * 2**20
_CLIENT_SECONDS = 5.0


class Endpoint:
    """The files through which clients find the process called `key`."""

    def __init__(self, key: str) -> None:
        base = _private_folder() / key
        self.card = base.with_suffix(".json")  # address, token and process id
        self.status = base.with_suffix(".status")  # progress, while the worker is too busy to answer
        self.log = base.with_suffix(".log")
        self.socket = base.with_suffix(".sock")

    def listen(self, token: str) -> socket.socket:
        if sys.platform == "win32":
            listener = socket.create_server(("127.0.0.1", 0), backlog=128)
            port = listener.getsockname()[1]
        else:
            self.socket.unlink(missing_ok=True)
            listener, port = socket.socket(socket.AF_UNIX), None
            listener.bind(str(self.socket))
            listener.listen(128)
        publish(self.card, {"token": token, "port": port, "pid": os.getpid()})
        return listener

    def connect(self) -> tuple[socket.socket, str] | None:
        """Return a connection and the token to show, or None if nothing listens."""
        card = read(self.card)
        if "token" not in card:
            return None
        if sys.platform == "win32":
            connection, place = socket.socket(), ("127.0.0.1", card["port"])
        else:
            connection, place = socket.socket(socket.AF_UNIX), str(self.socket)
        connection.settimeout(1)
        try:
            connection.connect(place)
        except OSError:
            connection.close()
            return None
        return connection, card["token"]

    def dismiss(self) -> None:
        """Ask the worker to leave, which it does for any client whose setup is not its own."""
        if connected := self.connect():
            with connected[0] as connection, suppress(OSError):
                connection.sendall(encode({"token": connected[1], "setup": None}))

    def remove(self, token: str) -> None:
        if read(self.card).get("token") == token:
            for path in (self.card, self.socket, self.status):
                path.unlink(missing_ok=True)


def publish(path: Path, content: Message) -> None:
    temporary = path.with_suffix(f".{os.urandom(4).hex()}")
    temporary.write_text(json.dumps(content))
    files.retry_while_open(os.replace, temporary, path)


def read(path: Path) -> Message:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def read_request(connection: socket.socket, token: str) -> Message | None:
    """Return what a client asks, if it sends that in time and shows the token."""
    import hmac

    connection.settimeout(_CLIENT_SECONDS)
    with suppress(OSError, ValueError, KeyError, TypeError), connection.makefile("rb") as stream:
        request: Message = json.loads(stream.readline(_MAX_REQUEST_BYTES))
        return request if hmac.compare_digest(request["token"], token) else None
    return None


def _private_folder() -> Path:
    """Return a folder that only this user can enter.

    It does not depend on the environment, which MCP clients trim, and is short enough for a socket.
    """
    fallback = config.user_cache_folder() / "run"
    if sys.platform == "win32":
        fallback.mkdir(parents=True, exist_ok=True)
        return fallback
    for folder in (Path(f"/tmp/uams-{os.getuid()}"), fallback):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
                return folder
    raise ModelError(f"the model worker needs a private folder; make {fallback} yours alone, with mode 700")
