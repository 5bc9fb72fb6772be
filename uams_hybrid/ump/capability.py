"""Capability tokens: the owner's signed word that the bearer may do some things for some time."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from uams_hybrid.errors import InvalidInputError, UnauthorizedError
from uams_hybrid.ump.keys import Key, is_signed_by
from uams_hybrid.ump.signing import SIGNATURE_START, Json, canonical, digest

READ, WRITE, DERIVE, EXPORT = VERBS = ("read", "write", "derive", "export")
SCOPE_KEYS = ("owner", "project", "agent", "visibility")

_VERSIONS = ("ump-cap/1.0", "ump-cap/0.1")
_FORM = re.compile(rf"umpcap\.([\w-]{{1,16000}})\.{SIGNATURE_START}([\w-]{{86}})", re.ASCII)


def issue(key: Key, claims: Mapping[str, Any]) -> str:
    """Return a token for `claims`: `verbs`, `exp`, `jti`, and at will `scope`, `nbf`, `aud` and others."""
    complete = {"v": _VERSIONS[0], "scope": {}, **claims, "iss": key.did}
    if fault := _fault(complete):
        raise InvalidInputError(f"the token's {fault}")
    payload = _encode(canonical(complete))
    return f"umpcap.{payload}.{SIGNATURE_START}{_encode(key.sign(digest(payload.encode())))}"


def read(token: str, issuer_did: str, now: datetime, *, audience: str | None = None) -> Json:
    """Return the claims of a token that `issuer_did` signed and that holds `now`.

    A token with `aud` is good only for that `audience`. The caller checks that `jti` was not revoked.
    """
    form = _FORM.fullmatch(token)
    if not form:
        raise UnauthorizedError(
            "that is not a token; `uams token create` makes one, which starts with umpcap."
        )
    payload, signature = form.groups()
    # Decoding ignores spare bits, so without the first test one token would have 16 spellings.
    if _encode(raw := _decode(signature)) != signature or not is_signed_by(
        issuer_did, digest(payload.encode()), raw
    ):
        raise UnauthorizedError("the token was not signed by this memory's owner; ask them for one")
    try:
        claims = json.loads(_decode(payload))
    except ValueError:
        claims = None
    if not isinstance(claims, dict) or claims.get("iss") != issuer_did:
        raise UnauthorizedError("the token does not name its signer; ask for a new one")
    if fault := _fault(claims):
        raise UnauthorizedError(f"the token's {fault}; ask for a new one")
    if now >= datetime.fromisoformat(claims["exp"]):
        raise UnauthorizedError("the token has expired; ask for a new one")
    if "nbf" in claims and now < datetime.fromisoformat(claims["nbf"]):
        raise UnauthorizedError(f"the token is not valid before {claims['nbf']}; wait, or check the clock")
    if "aud" in claims and claims["aud"] != audience:
        raise UnauthorizedError("the token is meant for another server; ask for one for this server")
    return claims


def _fault(claims: Json) -> str | None:
    verbs, scope = claims.get("verbs"), claims.get("scope")
    if claims.get("v") not in _VERSIONS:
        return f"v must be {_VERSIONS[0]}"
    if not isinstance(verbs, list | tuple) or not all(verb in VERBS for verb in verbs):
        return f"verbs must be a list from {', '.join(VERBS)}"
    if not isinstance(scope, dict) or not all(
        name in SCOPE_KEYS and isinstance(value, str) for name, value in scope.items()
    ):
        return f"scope may hold only {', '.join(SCOPE_KEYS)}, each as text"
    if not isinstance(claims.get("jti"), str) or not claims["jti"]:
        return "jti must be an id by which it can be revoked"
    if not isinstance(claims.get("aud", ""), str):
        return "aud must be text"
    if not _is_time(claims.get("exp")) or ("nbf" in claims and not _is_time(claims["nbf"])):
        return "exp and nbf must be times with a zone, such as 2030-01-01T00:00:00Z"
    return None


def _is_time(value: object) -> bool:
    try:
        return isinstance(value, str) and datetime.fromisoformat(value).tzinfo is not None
    except ValueError:
        return False


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
