"""JSON in and out, and our errors as HTTP."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NoReturn

from starlette.requests import Request
from starlette.responses import Response

from uams_hybrid import errors
from uams_hybrid.errors import ForbiddenError, InvalidInputError, UamsError, UnauthorizedError
from uams_hybrid.showing import shown_reason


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
_STATUSES = (
    (UnauthorizedError, 401),
    (ForbiddenError | MisdirectedError, 403),
    (errors.NotFoundError, 404),
    (errors.RuleError, 409),
    (TooLargeError, 413),
    (RateLimitedError, 429),
    (InternalError, 500),
    (errors.StorageError | errors.UnreachableError | errors.ModelError, 503),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_UMP_CODES = {
    "invalid-input": "invalid_record",
    "too-large": "invalid_record",
    "forbidden": "forbidden_scope",
    "no-route": "not_found",
    "misdirected": "forbidden_scope",
}


async def json_object(request: Request) -> dict[str, Any]:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        value = json.loads(await request.body() or b"{}", parse_constant=refuse)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInputError('the body must be one JSON object in UTF-8, such as {"query": "deploys"}')
    return value


def json_reply(fields: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # A file's name need not be valid text, and this turns what is not into JSON's own escapes.
    body = json.dumps(fields, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, headers, "application/json")


def refusal(error: UamsError, message: str, path: str) -> Response:
    """Return the answer to a request for `path`. `message` is the error's, fit to leave this machine."""
    status = next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 400)
    code = error.code
    if path.startswith("/ump/"):
        code = _UMP_CODES.get(code, code.replace("-", "_"))
    fields: dict[str, Any] = {"code": code, "message": shown_reason(message)}
    if isinstance(error, errors.SubjectTakenError):
        fields["entryIds"] = error.entry_ids
    if isinstance(error, errors.TaskClaimedError):
        fields["owner"] = error.owner
    return json_reply({"error": fields}, status, _HEADERS.get(status))
