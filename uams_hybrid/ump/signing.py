"""Hashes, ids and signatures of records. The encodings are those of the protocol's reference."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

import rfc8785
from blake3 import blake3

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.ump.keys import Key, is_signed_by
from uams_hybrid.ump.names import ID_START, base32

Json = dict[str, Any]

SIGNATURE_START = "ed25519:"


def canonical(value: Any) -> bytes:
    """Return `value` as RFC 8785 spells it."""
    try:
        return rfc8785.dumps(_with_doubles(value))
    except (rfc8785.CanonicalizationError, UnicodeError, OverflowError, RecursionError) as error:
        raise InvalidInputError("it is not plain JSON; use valid Unicode and finite numbers") from error


def _with_doubles(value: Any) -> Any:
    """The RFC takes every number for a double, where the library refuses whole numbers from 2^53 on."""
    if isinstance(value, dict):
        return {name: _with_doubles(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_doubles(item) for item in value]
    return float(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def digest(data: bytes) -> bytes:
    return blake3(data).digest()


def unsigned(record: Mapping[str, Any]) -> Json:
    return {name: value for name, value in record.items() if name != "integrity"}


def content_hash(record: Mapping[str, Any]) -> str:
    return "blake3:" + base32(digest(canonical(unsigned(record))))


def content_id(record: Mapping[str, Any]) -> str:
    return ID_START + base32(digest(canonical(unsigned(record) | {"id": ""})))


def signed(record: Mapping[str, Any], key: Key) -> Json:
    """Return `record` with a signature by `key` in place of any other."""
    hashed = content_hash(record)
    signature = SIGNATURE_START + base64.b64encode(key.sign(digest(hashed.encode()))).decode()
    integrity = {"content_hash": hashed, "signature": signature, "signer": key.did}
    return unsigned(record) | {"integrity": integrity}


def verifies(record: Mapping[str, Any]) -> bool:
    """Tell whether `record` is exactly what its `signer` signed. An unsigned record is not."""
    try:
        hashed, signature, signer = (record["integrity"][k] for k in ("content_hash", "signature", "signer"))
        if hashed != content_hash(record) or not signature.startswith(SIGNATURE_START):
            return False
        raw = base64.b64decode(signature.removeprefix(SIGNATURE_START), validate=True)
        return is_signed_by(signer, digest(hashed.encode()), raw)
    except (KeyError, TypeError, AttributeError, ValueError, InvalidInputError):
        return False
