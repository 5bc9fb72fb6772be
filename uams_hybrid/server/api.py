"""`POST /api/<method>`: the library's methods as JSON, for the remote command line and the web page."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.remote.methods import METHODS, REPOSITORY
from uams_hybrid.server.replies import json_object, json_reply
from uams_hybrid.server.service import Caller, caller_of

_LARGEST_NUMBER = 10**9


async def _answer(name: str, request: Request) -> Response:
    caller = caller_of(request)
    call = _bound(caller, name, await json_object(request))
    return await caller.run(name, lambda: json_reply(caller.outward(call())), writes=METHODS[name].writes)


def _bound(caller: Caller, name: str, given: dict[str, Any]) -> Callable[[], Any]:
    """Return the call that a request asks for. As in MCP, null is the same as leaving an argument out."""
    method, function = METHODS[name], attrgetter(name)(caller.memory)
    if unknown := [key for key in given if key not in method.arguments]:
        raise InvalidInputError(
            f"{name} takes no {unknown[0][:40]!r} here; it takes {', '.join(method.arguments) or 'nothing'}"
        )
    parameters = _parameters(function.__func__)
    arguments = {}
    for key, value in given.items():
        parameter = "project_path" if key == REPOSITORY else key
        if value is not None:
            arguments[parameter] = _checked(key, value, parameters[parameter], function.__func__)
    for key, declared in parameters.items():
        is_needed = declared.default is declared.empty and declared.kind != declared.VAR_POSITIONAL
        if is_needed and key not in arguments:
            raise InvalidInputError(f"{name} needs {key}")
    rest = [value for key in method.positional if key[0] == "*" for value in arguments.pop(key[1:], ())]
    return partial(function, *rest, **arguments)


def _checked(key: str, value: Any, parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    kind = "str" if key == REPOSITORY else parameter.annotation
    kind = f"list[{kind}]" if parameter.kind == parameter.VAR_POSITIONAL else kind
    kind = kind.replace("Collection[", "list[")
    try:
        _adapter(function, kind).validate_python(value, strict=True)
    except ValidationError:
        raise InvalidInputError(f"{key} must be of type {kind.removesuffix(' | None')}") from None
    if isinstance(value, int | float) and abs(value) > _LARGEST_NUMBER:
        raise InvalidInputError(f"{key} must be at most {_LARGEST_NUMBER:,}")
    return value


@cache
def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[1:])


@cache
def _adapter(function: Callable[..., Any], annotation: str) -> TypeAdapter[Any]:
    # `get_type_hints` would also want the return type, which the facade imports for type checkers only.
    return TypeAdapter(eval(annotation, function.__globals__))


ROUTES = [Route(f"/api/{name}", partial(_answer, name), methods=["POST"], name=name) for name in METHODS]
