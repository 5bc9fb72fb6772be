"""The owner's Ed25519 key, and its public name as a did:key."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import base58
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from uams_hybrid import config
from uams_hybrid.errors import StorageError
from uams_hybrid.store import files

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


def is_signed_by(did: str, message: bytes, signature: bytes) -> bool:
    if not did.startswith(_DID_START) or len(did) != _DID_LENGTH:
        return False
    try:
        public = base58.b58decode(did.removeprefix(_DID_START))
        Ed25519PublicKey.from_public_bytes(public[2:]).verify(signature, message)
    except (ValueError, InvalidSignature):
        return False
    return public.startswith(_ED25519_CODEC)


def key_path() -> Path:
    """The key is the user's, and never lies in a root, which may be synced or cloned."""
    return config.user_config_path().with_name("owner.key")


def owner_key() -> Key:
    """Return the user's key, which is made on first use."""
    path = key_path()
    if not os.path.lexists(path):
        _create(path)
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


def _create(path: Path) -> None:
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
