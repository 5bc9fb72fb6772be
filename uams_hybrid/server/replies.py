"""JSON in and out, and our errors as HTTP."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from starlette.requests import Request
from starlette.responses import Response

from uams_hybrid import errors
from uams_hybrid.errors import ForbiddenError, InvalidInputError, UamsError, UnauthorizedError
from uams_hybrid.messages import packed
from uams_hybrid.remote.client import TERMS_HEADER
from uams_hybrid.text.terminal import shown_reason
from uams_hybrid.ump.protocol import protocol_code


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
# The protocol answers 400 to all that is wrong with a record, where our own API has 409 too.
_UMP_STATUSES = ((errors.RuleError, 400), (errors.ReadOnlyError, 403), *_STATUSES)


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


def message_for(headers: Mapping[str, str], message: str) -> object:
    return packed(message) if TERMS_HEADER in headers else message


def refusal(error: UamsError, request: Request, outward: Callable[[Any], Any]) -> Response:
    """Return the answer to a request that failed. `outward` makes a message fit to leave this machine."""
    fields: dict[str, Any]
    is_ump = request.scope["path"].startswith("/ump/")
    if is_ump:
        fields = {"code": protocol_code(error), "message": shown_reason(outward(str(error)))}
    else:
        message = message_for(request.headers, shown_reason(outward(error.message)))
        fields = {"code": error.code, "message": message}
        if error.case:
            fields["case"] = error.case
        if isinstance(error, errors.ChangedError):
            fields["present"] = outward(list(error.present))
        if isinstance(error, errors.SubjectTakenError):
            fields["entryIds"] = error.entry_ids
        if isinstance(error, errors.TaskClaimedError):
            fields["owner"] = error.owner
    statuses = _UMP_STATUSES if is_ump else _STATUSES
    status = next((status for kinds, status in statuses if isinstance(error, kinds)), 400)
    return json_reply({"error": fields}, status, _HEADERS.get(status))
