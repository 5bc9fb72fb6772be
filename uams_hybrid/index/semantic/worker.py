"""The model worker: one process for a root, sole owner of the models and of Chroma.

It spares every search the seconds that loading a model takes, and Chroma a second writer.
"""

from __future__ import annotations

import json
import os
import secrets
import select
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from uams_hybrid.config import Settings
from uams_hybrid.errors import LockTimeoutError, ModelError
from uams_hybrid.index.semantic.chroma_api import ChromaServer
from uams_hybrid.store import protocol
from uams_hybrid.store.lock import locked
from uams_hybrid.store.protocol import Message

_LEAST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0


class Worker:
    def __init__(self, setup: Message, endpoint: protocol.Endpoint, token: str) -> None:
        # Only now, so that a worker listens, or finds another and leaves, before numpy is loaded.
        from uams_hybrid.index.semantic.engine import Engine

        self._setup = setup
        self._endpoint = endpoint
        self._token = token
        self._settings = Settings(**setup["settings"])
        folder = Path(setup["home"]) / "index" / "vectors"
        server = ChromaServer(**setup["chroma"]) if setup["chroma"] else None
        self._engine = Engine(folder, self._settings, self._report, server=server)

    def serve(self, listener: socket.socket) -> None:
        """Answer requests, and embed between them, until idle or outdated."""
        last_active, pause = time.monotonic(), _LEAST_PAUSE_SECONDS
        while self._engine.is_intact and time.monotonic() - last_active <= self._settings.idle_seconds:
            has_work = self._engine.has_work
            if select.select([listener], [], [], pause if has_work else 1)[0]:
                with listener.accept()[0] as connection:
                    if not self._answer(connection):
                        return
                last_active = time.monotonic()
            elif has_work:
                start = time.monotonic()
                self._engine.work()
                # Old turns get half of the time at most. A lower priority would slow down searches too.
                rest = 0 if self._engine.is_urgent else time.monotonic() - start
                pause = min(max(rest, _LEAST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
                if not self._engine.is_only_retrying:
                    last_active = time.monotonic()

    def _answer(self, connection: socket.socket) -> bool:
        """Answer one request and tell whether to stay. With no reply, the client starts a new worker."""
        if not (request := protocol.read_request(connection, self._token)):
            return True
        if request["setup"] != self._setup or not self._engine.is_intact:
            return False
        try:
            reply = self._engine.handle(request)
        except ModelError as error:
            reply = {"error": error.message}
            self._engine.forget_embedder()
        finally:
            self._endpoint.status.unlink(missing_ok=True)
        with suppress(OSError):
            connection.sendall(protocol.encode(reply))
        # After a failure the next worker starts clean, with the environment of the next caller.
        return "error" not in reply or self._engine.has_embedder

    def _report(self, task: str, done: int, total: int) -> None:
        is_long_move = task != protocol.LOADING and not self._engine.has_embedder and self._engine.is_moving
        status = {"task": task, "done": done, "total": total, "isLongMove": is_long_move}
        with suppress(OSError):
            protocol.publish(self._endpoint.status, status)


def main(setup: Message) -> int:
    endpoint, token = protocol.Endpoint(setup["key"]), secrets.token_hex(16)
    try:
        with locked(Path(setup["home"]) / ".locks" / "worker.lock", 0), endpoint.listen(token) as listener:
            try:
                Worker(setup, endpoint, token).serve(listener)
            finally:
                endpoint.remove(token)
    except LockTimeoutError:
        return protocol.EXIT_ANOTHER_WORKER
    except Exception:
        traceback.print_exc()
        return 1
    endpoint.log.unlink(missing_ok=True)
    return 0


if __name__ == "__main__":
    # All is committed; unloading the models would only keep an outdated worker around for seconds more.
    os._exit(main(json.load(sys.stdin)))
