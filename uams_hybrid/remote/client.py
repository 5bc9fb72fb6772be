"""One request to the server. No redirect is followed and no proxy used, so the token goes nowhere else.

Hooks call this at every event, so it uses `http.client`: importing urllib3 would double their time.
"""

from __future__ import annotations

import http.client
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from uams_hybrid import config, errors
from uams_hybrid.errors import (
    InvalidInputError,
    UamsError,
    UnauthorizedError,
    UnreachableError,
)
from uams_hybrid.messages import unpacked
from uams_hybrid.remote import address

IDENTITY_HEADER = "Uams-Identity"
PROJECT_HEADER = "Uams-Project"
READ_ONLY_HEADER = "Uams-Read-Only"
USAGE_HEADER = "Uams-Usage"
# Asks for refusals and warnings with their terms apart, so that the face on this side can spell them.
TERMS_HEADER = "Uams-Terms"
# Stands for `project_path` and `workspace_path`, which the client turns into the name of a repository.
REPOSITORY = "repository"

_CONNECT_SECONDS = 10.0
_ERRORS: dict[str, type[UamsError]] = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, UamsError)
}


class SlowError(UnreachableError):
    """The server took the request, and did not answer in time."""


class Client:
    def __init__(
        self, url: str, settings: config.Table, *, timeout: float = 600.0, read_only: bool = False
    ) -> None:
        self.url = address.normalized(url)
        self._parts = urlsplit(self.url)
        self._settings = settings
        self.timeout = timeout  # for an answer
        self._connect_timeout = min(timeout, _CONNECT_SECONDS)
        self._read_only = read_only

    def call(
        self, method: str, arguments: Mapping[str, Any], identity: str | None, at_hand: str | None
    ) -> dict[str, Any]:
        named = {IDENTITY_HEADER: identity, PROJECT_HEADER: at_hand, TERMS_HEADER: "true"}
        named[READ_ONLY_HEADER] = "true" if self._read_only else None
        headers = {name: quote(value, errors="replace") for name, value in named.items() if value}
        headers |= {"Authorization": f"Bearer {self._token()}", "Content-Type": "application/json"}
        status, body = self._post(f"{quote(self._parts.path, '/%')}/api/{method}", arguments, headers)
        try:
            answer = json.loads(body)
        except ValueError:
            answer = None
        if status == 200 and isinstance(answer, dict):
            if isinstance(answer.get("warnings"), list):
                answer["warnings"] = list(map(unpacked, answer["warnings"]))
            return answer
        raise self._refusal(status, answer.get("error") if isinstance(answer, dict) else None)

    @property
    def token(self) -> str | None:
        with suppress(InvalidInputError):
            return address.token_for(self.url, self._settings)
        return None

    def _token(self) -> str:
        is_private = self._parts.scheme == "https" or address.is_loopback(self._parts.hostname or "")
        try:
            may_send = is_private or self._settings.flag("allow_http", False)
            token = address.token_for(self.url, self._settings)
        except InvalidInputError as error:
            # It is not the request that is wrong, so a hook must keep its turns.
            raise UnauthorizedError(f"[server] of {self._settings.path} gives no token: {error}") from None
        if not may_send:
            raise UnauthorizedError(
                f"{self.url} is not encrypted, so the token was not sent; use https, or on a network that "
                f"you trust set allow_http = true in [server] of {self._settings.path}"
            )
        if not (token and token.isascii() and token.isprintable()):
            raise UnauthorizedError(
                f"there is no token for {self.url}; get one from its owner (`uams token create`), "
                f"and set UAMS_TOKEN, or url and token in [server] of {self._settings.path}"
            )
        return token

    def _post(self, path: str, arguments: Mapping[str, Any], headers: dict[str, str]) -> tuple[int, bytes]:
        kind = http.client.HTTPSConnection if self._parts.scheme == "https" else http.client.HTTPConnection
        body = json.dumps(arguments, ensure_ascii=False).encode(errors="backslashreplace")
        outcome, is_connected = "check the URL, and that `uams serve` runs there", False
        try:
            connection = kind(self._parts.netloc, timeout=self._connect_timeout)
            try:
                connection.connect()
                is_connected = True
                connection.sock.settimeout(self.timeout)
                outcome = "a change may have been made all the same, and repeating a write stores it once"
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                return response.status, response.read()
            finally:
                connection.close()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            why = getattr(error, "strerror", None) or str(error) or type(error).__name__
            fault = SlowError if is_connected and isinstance(error, TimeoutError) else UnreachableError
            raise fault(f"no answer from {self.url} ({why}); {outcome}") from error

    def _refusal(self, status: int, error: object) -> UamsError:
        if not (isinstance(error, dict) and isinstance(error.get("message"), str | list)):
            if status == 413:
                return InvalidInputError(f"the request is too large for {self.url}; send less at a time")
            # Most often it is a proxy, whose server is down.
            advice = "give the URL that it redirects to" if 300 <= status < 400 else "check the URL"
            return UnreachableError(f"{self.url} answered {status}, and not as `uams serve` does; {advice}")
        code, message = str(error.get("code")), unpacked(error["message"])
        if code == errors.SubjectTakenError.code:
            return errors.SubjectTakenError(message, tuple(error.get("entryIds", ())))
        if code == errors.ChangedError.code:
            return errors.ChangedError(message, tuple(error.get("present", ())))
        if code == errors.TaskClaimedError.code:
            return errors.TaskClaimedError(message, error.get("owner", ""))
        unknown = InvalidInputError if status in (400, 409, 413) else UnreachableError
        return _ERRORS.get(code, unknown)(message)
