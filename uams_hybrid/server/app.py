"""The server's routes behind its gate, running them, and opening the page in a browser."""

from __future__ import annotations

import getpass
import html
import os
import re
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.server.gate import Gate, Limits, NoRouteError, refusal
from uams_hybrid.server.routes import PUBLIC, ROUTES
from uams_hybrid.server.service import Service

_GRACE_SECONDS = 10
_MOST_CONNECTIONS = 1000


def build_app(service: Service, limits: Limits) -> Starlette:
    app = Starlette(
        routes=ROUTES,
        middleware=[Middleware(Gate, service=service, limits=limits, public=PUBLIC)],
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.router.redirect_slashes = False
    app.state.service = service
    return app


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket and its URL. Clients may connect from now on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise InvalidInputError(
            f"cannot listen on {host}:{port} ({why}); choose another --port or --host"
        ) from error
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def run(service: Service, limits: Limits, listener: socket.socket) -> None:
    """Serve until interrupted or terminated, finish the requests in hand, and return."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # uvicorn's own raises the signal again afterwards, which would skip our callers' clean-up.
            self.force_exit = self.should_exit
            self.should_exit = service.is_stopping = True

    settings = uvicorn.Config(
        build_app(service, limits),
        log_level="warning",
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    # A scan gives up Python's lock at every file, and beside a long request waits this long to get it back.
    sys.setswitchinterval(0.0001)
    # So that the first caller does not wait for it. If this fails, that caller is told why.
    service.scheduler.writes.submit(service.memory.index)
    service.memory.context.prefer_meaning()
    Server(settings).run([listener])


def login_name() -> str:
    try:
        return re.sub(r"[^\w.-]", "", getpass.getuser()).lstrip("_.-")[:64] or "owner"
    except (OSError, KeyError):
        return "owner"


@contextmanager
def showing(url: str | None) -> Iterator[None]:
    """Open `url` by way of a private file: every user of a machine can read a browser's command line."""
    if url is None:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="uams-ui-", dir=_readable_by_browser()) as folder:
        page = Path(folder) / "open.html"
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        yield


def _readable_by_browser() -> Path | None:
    """A browser from Snap has a /tmp of its own."""
    return Path.home() if os.path.isdir("/snap") and os.access(Path.home(), os.W_OK) else None


def _no_route(request: Request, error: Exception) -> Response:
    unknown = NoRouteError("the server has no such route; check the URL and the method, or upgrade it")
    reply = refusal(unknown, request, request.app.state.service)
    if isinstance(error, HTTPException):
        reply.status_code = error.status_code
        reply.headers.update(error.headers or {})
    return reply
