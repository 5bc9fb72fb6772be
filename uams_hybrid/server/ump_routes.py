"""The routes of the Universal Memory Protocol. The gate has checked the token before any of them runs."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from uams_hybrid.errors import ForbiddenError
from uams_hybrid.server.replies import RateLimitedError, json_object, json_reply
from uams_hybrid.server.service import Caller, caller_of, service_of
from uams_hybrid.ump.signing import DERIVE, READ, WRITE, Json

Endpoint = Callable[[Request], Awaitable[Response]]

_POLL_SECONDS = 0.5
_IDLE_SHARE = 10  # a subscriber waits at least this many times as long as its last look took
_LONGEST_WAIT_SECONDS = 5
_KEEPALIVE_SECONDS = 15
_STREAMS_PER_TOKEN = 16
_MANIFEST_KEYS = ("ump", "conformance", "bindings", "kinds", "retrieval_signals")


async def _capabilities(request: Request) -> Response:
    return json_reply(service_of(request).memory.ump.capabilities())


async def _manifest(request: Request) -> Response:
    ump = service_of(request).memory.ump
    known = {key: value for key, value in ump.capabilities().items() if key in _MANIFEST_KEYS}
    return json_reply(
        known | {"endpoint": f"{request.url.scheme}://{request.url.netloc}/ump", "owner": ump.owner}
    )


def _carry_out(caller: Caller, name: str, verb: str, request: Json) -> Any:
    if verb not in caller.claims["verbs"]:
        raise ForbiddenError(f"this needs the verb {verb}; ask for a token with the role write")
    return getattr(caller.memory.ump, name)(request)


def _operation(name: str, verb: str) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        caller = caller_of(request)
        given = dict(request.path_params) or await json_object(request)
        work = partial(_carry_out, caller, name, verb, given)
        return json_reply(await caller.run(name, work, writes=verb == WRITE))

    return endpoint


async def _subscribe(request: Request) -> Response:
    caller, streams = caller_of(request), service_of(request).streams
    if streams[caller.token_id] >= _STREAMS_PER_TOKEN:
        raise RateLimitedError(f"this token has {_STREAMS_PER_TOKEN} streams open; close one")
    scope = {key: value for key in ("owner", "project", "agent") if (value := request.query_params.get(key))}
    # Before the answer starts, so that no change after it is missed.
    news = await caller.run("subscribe", partial(_carry_out, caller, "subscribe", READ, scope))
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_stream(caller, news, streams), headers=headers, media_type="text/event-stream")


async def _stream(
    caller: Caller, news: Callable[[], list[Json]], streams: Counter[str]
) -> AsyncIterator[bytes]:
    streams[caller.token_id] += 1
    try:
        yield b": subscribed\n\n"
        last_sent, wait = time.monotonic(), _POLL_SECONDS
        while True:
            await asyncio.sleep(wait)
            started = time.monotonic()
            events = await caller.run("subscribe", news)
            # After the look, so that nothing saved since a revocation goes out.
            if not caller.is_valid():
                return
            now = time.monotonic()
            wait = min(max(_POLL_SECONDS, _IDLE_SHARE * (now - started)), _LONGEST_WAIT_SECONDS)
            if events or now - last_sent > _KEEPALIVE_SECONDS:
                last_sent = now
                yield b"".join(map(_event, events)) or b": waiting\n\n"
    finally:
        streams[caller.token_id] -= 1


def _event(event: Json) -> bytes:
    # In ASCII, for readers that also end a line at U+2028.
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


PUBLIC = ("/.well-known/ump.json", "/ump/capabilities")
ROUTES = [
    Route("/.well-known/ump.json", _manifest),
    Route("/ump/capabilities", _capabilities),
    Route("/ump/recall", _operation("recall", READ), methods=["POST"]),
    Route("/ump/remember", _operation("remember", WRITE), methods=["POST"]),
    Route("/ump/memory/{id}", _operation("get", READ)),
    Route("/ump/revise", _operation("revise", WRITE), methods=["POST"]),
    Route("/ump/forget", _operation("forget", WRITE), methods=["POST"]),
    Route("/ump/feedback", _operation("feedback", DERIVE), methods=["POST"]),
    Route("/ump/subscribe", _subscribe),
]
