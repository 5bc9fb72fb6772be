"""The owner's Ed25519 key, and what it signs: records and capability tokens.

Hashes, ids and signatures are encoded as in the protocol's reference implementation.
"""

from __future__ import annotations

import base64
import json
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import base58
import rfc8785
from blake3 import blake3
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from uams_hybrid import config
from uams_hybrid.errors import InvalidInputError, StorageError, UnauthorizedError
from uams_hybrid.store import files
from uams_hybrid.ump.protocol import ID_START, Json, base32

SIGNATURE_START = "ed25519:"

_TOKEN_VERSIONS = ("ump-cap/1.0", "ump-cap/0.1")
_TOKEN = re.compile(rf"umpcap\.([\w-]{{1,16000}})\.{SIGNATURE_START}([\w-]{{86}})", re.ASCII)
_DID_START = "did:key:z"
_ED25519_CODEC = b"\xed\x01"
_DID_LENGTH = 56


class Key:
    """A private key. `did` is all that others need to check what it signed."""

    def __init__(self, private: Ed25519PrivateKey) -> None:
        self._private = private
        public = _ED25519_CODEC + private.public_key().public_bytes_raw()
        self.did = _DID_START + base58.b58encode(public).decode()

    @classmethod
    def from_seed(cls, seed: bytes) -> Key:
        return cls(Ed25519PrivateKey.from_private_bytes(seed))

    def sign(self, message: bytes) -> bytes:
        return self._private.sign(message)


def key_path() -> Path:
    """Return where the user's key lies. That is never in a root, which may be synced or cloned."""
    return config.user_config_path().with_name("owner.key")


def owner_key() -> Key:
    """Return the user's key, which is made on first use."""
    path = key_path()
    if not os.path.lexists(path):
        _create_key(path)
    try:
        private = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; check its permissions") from error
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        raise StorageError(
            f"{path} is not an unencrypted Ed25519 key; restore it from a backup, "
            "or remove it to get a new key, which ends all tokens"
        )
    return Key(private)


def canonical(value: Any) -> bytes:
    """Return `value` as RFC 8785 spells it."""
    try:
        return rfc8785.dumps(_with_doubles(value))
    except (rfc8785.CanonicalizationError, UnicodeError, OverflowError, RecursionError) as error:
        raise InvalidInputError("it is not plain JSON; use valid Unicode and finite numbers") from error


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
        return _is_signed_by(signer, digest(hashed.encode()), raw)
    except (KeyError, TypeError, AttributeError, ValueError, InvalidInputError):
        return False


def issue(key: Key, claims: Mapping[str, Any]) -> str:
    """Return a token for `claims`: `verbs`, `exp` and `jti`."""
    complete = {"v": _TOKEN_VERSIONS[0], "scope": {}, **claims, "iss": key.did}
    payload = _encode(canonical(complete))
    return f"umpcap.{payload}.{SIGNATURE_START}{_encode(key.sign(digest(payload.encode())))}"


def read(token: str, issuer_did: str, now: datetime) -> Json:
    """Return the claims of a token that `issuer_did` signed and that holds `now`. It may still be revoked."""
    form = _TOKEN.fullmatch(token)
    if not form:
        raise UnauthorizedError(
            "that is not a token; `uams token create` makes one, which starts with umpcap."
        )
    payload, signature = form.groups()
    # Decoding ignores spare bits, so without the first test one token would have 16 spellings.
    raw = _decode(signature)
    if _encode(raw) != signature or not _is_signed_by(issuer_did, digest(payload.encode()), raw):
        raise UnauthorizedError("the token was not signed by this memory's owner; ask them for one")
    try:
        claims = json.loads(_decode(payload))
    except ValueError:
        claims = None
    if not isinstance(claims, dict) or claims.get("iss") != issuer_did:
        raise UnauthorizedError("the token does not name its signer; ask for a new one")
    if fault := _fault_in_claims(claims):
        raise UnauthorizedError(f"the token's {fault}; ask for a new one")
    if now >= datetime.fromisoformat(claims["exp"]):
        raise UnauthorizedError("the token has expired; ask for a new one")
    if "nbf" in claims and now < datetime.fromisoformat(claims["nbf"]):
        raise UnauthorizedError(f"the token is not valid before {claims['nbf']}; wait, or check the clock")
    if "aud" in claims:
        raise UnauthorizedError("the token is meant for another server; ask for one for this server")
    return claims


def _is_signed_by(did: str, message: bytes, signature: bytes) -> bool:
    if not did.startswith(_DID_START) or len(did) != _DID_LENGTH:
        return False
    try:
        public = base58.b58decode(did.removeprefix(_DID_START))
        Ed25519PublicKey.from_public_bytes(public[2:]).verify(signature, message)
    except (ValueError, InvalidSignature):
        return False
    return public.startswith(_ED25519_CODEC)


def _create_key(path: Path) -> None:
    text = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")  # mode 0600
        try:
            with open(descriptor, "wb") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            # Unlike a rename, a link never replaces the key of a process that was quicker.
            with suppress(FileExistsError):
                os.link(temporary, path)
        finally:
            os.unlink(temporary)
    except OSError as error:
        raise StorageError(
            f"cannot create the signing key {path}: {error.strerror}; make that folder writable"
        ) from error
    files.sync_folder(path.parent)


def _with_doubles(value: Any) -> Any:
    """Turn integers from 2^53 on into floats. The RFC reads them so, and the library would refuse them."""
    if isinstance(value, dict):
        return {name: _with_doubles(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_doubles(item) for item in value]
    return float(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def _fault_in_claims(claims: Json) -> str | None:
    verbs = claims.get("verbs")
    if claims.get("v") not in _TOKEN_VERSIONS:
        return f"v must be {_TOKEN_VERSIONS[0]}"
    if not isinstance(verbs, list) or "read" not in verbs:
        return "verbs must be a list that has read"
    if claims.get("scope") != {}:
        return "scope must be empty, since the server's record of a token names its projects"
    if not isinstance(claims.get("jti"), str) or not claims["jti"]:
        return "jti must be an id by which it can be revoked"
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
