"""What every request passes before any route sees it: Host, Origin, token, rate and size.

Whatever is refused, here or later, leaves as the answer that `refusal` makes of the error.
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from uams_hybrid import errors
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.messages import packed
from uams_hybrid.remote.address import is_loopback
from uams_hybrid.remote.client import TERMS_HEADER
from uams_hybrid.server.service import Caller, Service
from uams_hybrid.text.terminal import shown_reason
from uams_hybrid.ump import protocol

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_BURST_SECONDS = 10
_MOST_COUNTED = 10_000


class TooLargeError(InvalidInputError):
    code = "too-large"


class RateLimitedError(errors.UnreachableError):
    code = "rate-limited"


class MisdirectedError(UamsError):
    """The request names another host, or comes from another site's page."""

    code = "misdirected"


class NoRouteError(errors.NotFoundError):
    """Unlike a missing entry, this is a wrong URL or an older server, and hooks must keep their turns."""

    code = "no-route"


class InternalError(UamsError):
    code = "internal"


# The first that fits counts.
_STATUSES: tuple[tuple[Any, int], ...] = (
    (errors.UnauthorizedError, 401),
    (errors.ForbiddenError | MisdirectedError, 403),
    (errors.NotFoundError, 404),
    (errors.RuleError, 409),
    (TooLargeError, 413),
    (RateLimitedError, 429),
    (InternalError, 500),
    (errors.StorageError | errors.UnreachableError | errors.ModelError, 503),
)
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
# The protocol answers 400 to all that is wrong with a record, where our own API has 409 too.
_UMP_STATUSES = ((errors.RuleError, 400), (errors.ReadOnlyError, 403), *_STATUSES)


class Limits(NamedTuple):
    hosts: frozenset[str] = frozenset()  # names beside those of loopback
    rate: float = 50.0  # requests a second, for each token
    request_bytes: int = 8 * 2**20


class Rates:
    """A bucket of requests for each key, which refills at the rate and holds ten seconds' worth."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._full = max(rate * _BURST_SECONDS, 1)
        self._buckets: dict[str, tuple[float, float]] = {}

    def count(self, key: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.pop(key, (self._full, now))
        left = min(self._full, left + (now - then) * self._rate)
        self._buckets[key] = (left - 1 if left >= 1 else left), now
        if len(self._buckets) > _MOST_COUNTED:
            del self._buckets[next(iter(self._buckets))]
        if left < 1:
            raise RateLimitedError(f"over {self._rate:g} requests a second; wait, and try again")


class Gate:
    """Only the `public` paths need no token, so a new route is closed until someone opens it."""

    def __init__(self, app: ASGIApp, service: Service, limits: Limits, public: Collection[str]) -> None:
        self._app = app
        self._service = service
        self._limits = limits
        self._public = public
        self._rates = Rates(limits.rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def send_guarded(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            request = Request(scope, receive)
            self._admit(request)
            await self._app(scope, await self._with_bounded_body(request), send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, UamsError):
                logging.getLogger("uvicorn.error").exception("A request failed")
                error = InternalError("the server failed at this request; its log says why")
            if not has_answered:
                await refusal(error, Request(scope), self._service)(scope, receive, send_guarded)

    def _admit(self, request: Request) -> None:
        self._check_site(request.headers.get("Host", ""), request.headers.get("Origin"))
        stranger = request.client.host if request.client else ""
        if request.scope["path"] in self._public:
            self._rates.count(stranger)
            return
        try:
            caller = Caller(self._service, request.headers, f"{request.url.scheme}://{request.url.netloc}")
        except UamsError:
            # Counted apart, so that strangers behind the same proxy cannot lock out those who have a token.
            self._rates.count(stranger)
            raise
        self._rates.count(caller.token_id)
        request.state.caller = caller

    def _check_site(self, host: str, origin: str | None) -> None:
        """Another site's page must not reach us, be it directly or by pointing its own name at loopback."""
        name = _name_in(f"//{host}")
        if not (is_loopback(name) or name in self._limits.hosts):
            raise MisdirectedError("the server does not go by that name; start it with --allow-host")
        if origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return
        # A proxy may have put our own address in place of the name that the browser used.
        if not (is_loopback(name) and origin.lower() in (f"https://{known}" for known in self._limits.hosts)):
            raise MisdirectedError("pages of other sites may not call this server; open its own page")

    async def _with_bounded_body(self, request: Request) -> Receive:
        chunks, size = [], 0
        async for chunk in request.stream():
            if (size := size + len(chunk)) > self._limits.request_bytes:
                raise TooLargeError(
                    f"the request is over {self._limits.request_bytes:,} bytes; send less at a time"
                )
            chunks.append(chunk)
        waiting: list[Message] = [{"type": "http.request", "body": b"".join(chunks)}]

        async def receive() -> Message:
            return waiting.pop() if waiting else await request.receive()

        return receive


def json_reply(fields: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # A file's name need not be valid text, and this turns what is not into JSON's own escapes.
    body = json.dumps(fields, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, headers, "application/json")


def message_for(headers: Mapping[str, str], message: str) -> object:
    return packed(message) if TERMS_HEADER in headers else message


def refusal(error: UamsError, request: Request, service: Service) -> Response:
    fields: dict[str, Any]
    if request.scope["path"].startswith("/ump/"):
        statuses, fields = _UMP_STATUSES, protocol.error_fields(error, service.outward(str(error)))
    else:
        message = message_for(request.headers, shown_reason(service.outward(error.message)))
        statuses, fields = _STATUSES, {"code": error.code, "message": message}
        if error.case:
            fields["case"] = error.case
        if isinstance(error, errors.ChangedError):
            fields["present"] = service.outward(list(error.present))
        if isinstance(error, errors.SubjectTakenError):
            fields["entryIds"] = error.entry_ids
        if isinstance(error, errors.TaskClaimedError):
            fields["owner"] = error.owner
    status = next((status for kinds, status in statuses if isinstance(error, kinds)), 400)
    return json_reply({"error": fields}, status, _HEADERS_BY_STATUS.get(status))


def host_names(listening: str, allowed: Collection[str]) -> frozenset[str]:
    """Return the names that the server answers to, beside those of loopback."""
    names = {_name_in(name if "//" in name else f"//{name}") for name in allowed}
    if "" in names or any("*" in name for name in names):
        raise InvalidInputError("--allow-host takes one whole name, such as memory.example.com")
    if listening in ("0.0.0.0", "::", "") and not names:
        raise InvalidInputError("say by which name or address clients will call it; add --allow-host NAME")
    return frozenset((*names, listening.lower())) - {"0.0.0.0", "::", ""}


def _name_in(url: str) -> str:
    try:
        return "" if "@" in url else urlsplit(url).hostname or ""
    except ValueError:
        return ""
