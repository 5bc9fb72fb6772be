"""The files of the web page. They hold no memory, so they need no token."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

# Not the system's table, which on Windows may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".json": "application/json",
}


def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix])


ROUTES = [
    Route("/" if path.name == "index.html" else f"/{path.name}", partial(_file, path), name=path.name)
    for path in sorted(Path(__file__).with_name("page").glob("*"))
    if path.suffix in _TYPES
]
PUBLIC = tuple(route.path for route in ROUTES)
