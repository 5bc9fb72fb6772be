"""The caller's side of search by meaning: what it may ask of the models, and its link to their worker.

Nothing heavy is imported here.
"""

from __future__ import annotations

import json
import math
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import __version__
from uams_hybrid.errors import ModelError
from uams_hybrid.index.builds import Builds
from uams_hybrid.index.index import INDEX_VERSION, index_home
from uams_hybrid.index.selection import Selection, selected_rows
from uams_hybrid.index.semantic import hub
from uams_hybrid.index.semantic.chroma_api import configured_server
from uams_hybrid.index.view import View
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import protocol
from uams_hybrid.store.protocol import Message
from uams_hybrid.store.root import Root
from uams_hybrid.text.sentences import Span

# Sends a request and returns the reply, by a deadline on the monotonic clock; or raises ModelError.
Transport = Callable[[Message, float], Message]

_WORKER = "uams_hybrid.index.semantic.worker"
_LAST_TRY_SECONDS = 10.0
_START_SECONDS = 20.0
_POLL_SECONDS = 0.2
_PAIRS_AT_ONCE = 8
_TRIES = 3
_LEAVING_SECONDS = 3.0
_PATIENCE = 0.2  # the share of its wait that a search gives to vectors that are not urgent
_WARM_UP_PAUSE_SECONDS = 60  # so that a model that cannot load is not tried again at each prompt
_NOT_READY = "the model is still loading; try again shortly, or wait for it with `uams index --semantic`"


class Near(NamedTuple):
    """How near a memory's closest chunk is to a query."""

    deviations: float  # standard deviations above what is usual in the store
    closeness: float  # about 0 for unrelated texts and 1 for a typical answer, whatever the store
    span: Span


class Semantic:
    """The models, for one request that will wait `wait_seconds` for them to load and catch up."""

    def __init__(self, transport: Transport, wait_seconds: float, progress: Progress) -> None:
        self._transport = transport
        self._deadline = time.monotonic() + wait_seconds
        self._patience = wait_seconds * _PATIENCE
        self._progress = progress

    def similar(
        self, view: View, query: str, selection: Selection, *, also: list[int], limit: int
    ) -> dict[int, Near]:
        """Return the `limit` selected memories nearest to `query`, and those of `also` that have a vector."""
        request = {
            "op": "similar",
            "catalog": str(view.catalog.path),
            "query": query,
            "partitions": None if selection.has_every_partition else selection.partitions,
            "hidden": list(selection.hidden),
            "only": None if selection.only is None else list(selection.only),
            "also": also,
            "limit": limit,
        }
        if view.grant:
            # Whatever else the worker holds must have no part in the answer.
            request |= {"only": selected_rows(view.catalog, selection), "hidden": [], "isolated": True}
        reply = self._transport(request, self._deadline)
        while "rows" not in reply:
            self._report_embedding(reply)
            is_worth_it = reply["isUrgent"] or reply["secondsLeft"] <= self._patience
            request["settle"] = time.monotonic() >= self._deadline or not is_worth_it
            reply = self._transport(request, self._at_least_one_more_try())
        if reply["pending"]:
            behind = f"{reply['pending']:,} of {reply['total']:,} memories are still being embedded"
            if not reply["rows"]:
                raise ModelError(f"{behind}; `uams index --semantic` waits for them")
            view.warnings.append(f"{behind}, and are found by keyword only")
        if reply["chromaFailed"]:
            view.warnings.append(f"{reply['chromaFailed']}; every vector was scored instead")
        return {row: Near(far, close, (start, end)) for row, far, close, start, end in reply["rows"]}

    def rerank(self, query: str, texts: list[str]) -> list[float]:
        """Return the cross-encoder's logit for `query` with each of `texts`."""
        request = {"op": "rerank", "query": query, "texts": texts}
        return list(self._transport(request, self._at_least_one_more_try())["scores"])

    def neighbours(
        self, view: View, rows: list[int], *, each: int, least: float
    ) -> list[tuple[int, int, float]]:
        """Return pairs of `rows` that are close, with their closeness, however long the vectors take."""
        catalog = str(view.catalog.path)
        request = {"op": "neighbours", "catalog": catalog, "rows": rows, "each": each, "least": least}
        while "pairs" not in (reply := self._transport(request, math.inf)):
            self._report_embedding(reply)
        return [(a, b, closeness) for a, b, closeness in reply["pairs"]]

    def contradictions(self, pairs: list[tuple[str, ...]]) -> list[float]:
        """Return the probability that each pair's texts contradict. Searches get a turn between batches."""
        scores: list[float] = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            self._progress("Asking the model", start, len(pairs))
            request = {"op": "contradictions", "pairs": pairs[start : start + _PAIRS_AT_ONCE]}
            scores += self._transport(request, math.inf)["scores"]
        return scores

    def catch_up(self, catalog_path: str) -> Message:
        """Return when every memory has its vectors, however long that takes."""
        request = {"op": "catch_up", "catalog": catalog_path, "first": True}
        while not (reply := self._transport(request, math.inf))["done"]:
            request["first"] = False
            self._report_embedding(reply)
        return reply

    def _report_embedding(self, reply: Message) -> None:
        self._progress("Embedding", reply["total"] - reply["pending"], reply["total"])

    def _at_least_one_more_try(self) -> float:
        return max(self._deadline, time.monotonic() + _LAST_TRY_SECONDS)


class WorkerLink:
    """A `Transport` to the root's worker, which it starts if need be. It connects anew for each request."""

    def __init__(self, root: Root, home: Path, progress: Progress) -> None:
        self._key = root.key
        self._root = root
        self._progress = progress
        models = (root.settings.model, root.settings.reranker, root.settings.nli_model)
        server = configured_server(root)
        # A worker that was started with any other setup is outdated, and leaves when it hears ours.
        self._setup = {
            "version": f"{__version__} {INDEX_VERSION}",
            "key": root.key,
            "home": str(home),
            "settings": root.settings._replace(wait_seconds=0, scan_up_to=0, sweep_seconds=0)._asdict(),
            "files": [hub.folder_fingerprint(model) for model in models],
            "chroma": server and server._asdict(),
        }

    def __call__(self, request: Message, deadline: float) -> Message:
        endpoint = protocol.Endpoint(self._key)
        for _ in range(_TRIES):
            connection, token = endpoint.connect() or self._start(endpoint)
            with connection:
                message = request | {"token": token, "setup": self._setup}
                reply = self._exchange(connection, message, endpoint, deadline)
            if reply and "error" in reply:
                raise ModelError(reply["error"])
            if reply:
                return reply
            _await_leaving(endpoint, token)
        raise ModelError(f"the model worker keeps stopping; see {endpoint.log}")

    def _exchange(
        self, connection: socket.socket, message: Message, endpoint: protocol.Endpoint, deadline: float
    ) -> Message | None:
        """Return the worker's reply, or None if it left without one."""
        unsent, received = protocol.encode(message), bytearray()
        while not received.endswith(b"\n"):
            connection.settimeout(min(max(deadline - time.monotonic(), _POLL_SECONDS / 10), _POLL_SECONDS))
            try:
                if unsent:
                    unsent = unsent[connection.send(unsent) :]
                elif part := connection.recv(1 << 20):
                    received += part
                else:
                    return None
            except TimeoutError:
                if status := protocol.read(endpoint.status):
                    self._progress(status["task"], status["done"], status["total"])
                if time.monotonic() > deadline or (status and self._gives_up(message, status, deadline)):
                    raise ModelError(_NOT_READY) from None
            except OSError:
                return None
        return dict(json.loads(received))

    def _gives_up(self, request: Message, status: Message, deadline: float) -> bool:
        """Tell whether to answer by keyword while the worker fetches the model that it moves over to."""
        return request["op"] == "similar" and status["isLongMove"] and deadline < math.inf

    def _start(self, endpoint: protocol.Endpoint) -> tuple[socket.socket, str]:
        from uams_hybrid.processes import start_detached

        hub.require_embedder(self._root.settings)
        give_up = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up:
            with open(endpoint.log, "wb") as log:
                # Not as an argument, which other users can read: the setup may hold a token.
                setup = json.dumps(self._setup).encode()
                process = start_detached(_WORKER, cwd=endpoint.log.parent, given=setup, log=log)
            while time.monotonic() < give_up:
                has_ended = process.returncode is not None
                time.sleep(_POLL_SECONDS if has_ended else 0.02)
                if connected := endpoint.connect():
                    return connected
                if has_ended:
                    break
            if process.returncode not in (0, None, protocol.EXIT_ANOTHER_WORKER):
                break
        raise ModelError(f"the model worker did not start; see {endpoint.log}")


class WarmLink(WorkerLink):
    """A `Transport` that waits for no model and no missing vector, and `seconds` for all its replies."""

    def __init__(self, root: Root, home: Path, seconds: float) -> None:
        super().__init__(root, home, no_progress)
        self._seconds_left = seconds

    def __call__(self, request: Message, deadline: float) -> Message:
        endpoint, start = protocol.Endpoint(self._key), time.monotonic()
        # Unless it answers, the request's further queries do not ask again.
        seconds, self._seconds_left = self._seconds_left, 0.0
        connected = seconds > 0 and endpoint.connect()
        if not connected:
            warm_up(self._root)
            raise ModelError(_NOT_READY)
        with connected[0] as connection:
            message = request | {"settle": True, "token": connected[1], "setup": self._setup}
            is_loading = endpoint.status.exists()
            reply = None if is_loading else self._exchange(connection, message, endpoint, start + seconds)
        if not reply or "error" in reply:
            raise ModelError(reply["error"] if reply else _NOT_READY)
        self._seconds_left = seconds - (time.monotonic() - start)
        return reply

    def _gives_up(self, request: Message, status: Message, deadline: float) -> bool:
        return True


def _await_leaving(endpoint: protocol.Endpoint, token: str) -> None:
    """A worker that leaves or crashes still takes connections for a moment, and would use up all tries."""
    give_up = time.monotonic() + _LEAVING_SECONDS
    while connected := endpoint.connect():
        connected[0].close()
        if connected[1] != token or time.monotonic() > give_up:
            return
        time.sleep(_POLL_SECONDS / 10)


def keep_warm(root: Root) -> None:
    """For as long as this process lives, keep a worker with the model loaded, once there is one to load."""

    def watch() -> None:
        while True:
            with suppress(ModelError):
                if hub.is_ready(root.settings) and root.exists:
                    warm_up(root)
            time.sleep(max(min(root.settings.idle_seconds / 2, _WARM_UP_PAUSE_SECONDS), 1))

    threading.Thread(target=watch, daemon=True).start()


def warm_up(root: Root) -> None:
    """Unless the root has a worker, have one load the model and embed what is new, in the background."""
    endpoint = protocol.Endpoint(root.key)
    if connected := endpoint.connect():
        connected[0].close()
        return
    tried = endpoint.card.with_suffix(".tried")
    with suppress(OSError):
        if not hub.can_embed(root.settings) or (
            tried.exists() and 0 <= time.time() - tried.stat().st_mtime < _WARM_UP_PAUSE_SECONDS
        ):
            return
        from uams_hybrid.processes import start_detached

        tried.touch()
        start_detached(__name__, root.path, cwd=endpoint.log.parent)


def _set_to_work(root: Root) -> None:
    """Start a worker and show it the catalog. It then goes on at its own pace, since nobody waits."""
    home = index_home(root)
    catalog = Builds(home / "index", INDEX_VERSION).catalog_path()
    request = {"op": "catch_up", "catalog": str(catalog), "first": True}
    with suppress(ModelError):  # with no catalog yet, it still keeps the model
        WorkerLink(root, home, no_progress)(request, math.inf)


if __name__ == "__main__":
    _set_to_work(Root(sys.argv[1]))
