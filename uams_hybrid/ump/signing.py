"""Hashes, ids and signatures of records. The encodings are those of the protocol's reference."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

import rfc8785
from blake3 import blake3

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.ump.keys import Key, is_signed_by

Json = dict[str, Any]

ID_START = "urn:ump:"
SIGNATURE_START = "ed25519:"


def canonical(value: Any) -> bytes:
    """Return `value` as RFC 8785 spells it."""
    try:
        return rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(
            "it cannot be signed; use valid Unicode, finite numbers, and text for whole numbers from 2^53 on"
        ) from error


def digest(data: bytes) -> bytes:
    return blake3(data).digest()


def base32(data: bytes) -> str:
    return base64.b32encode(data).decode().rstrip("=").lower()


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
