"""Keys, signatures and tokens, against a vector that another implementation made."""

import base64
import json
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from uams_hybrid.errors import StorageError, UnauthorizedError
from uams_hybrid.ump import signing
from uams_hybrid.ump.signing import Key, key_path, owner_key

KEY, OTHER = Key.from_seed(b"\x01" * 32), Key.from_seed(b"\x02" * 32)
DID = "did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX"
NOW = datetime(2026, 5, 8, tzinfo=UTC)
RECORD = {
    "ump": "1.0",
    "id": "urn:ump:abc234",
    "kind": "semantic",
    "body": {"text": "Tabs, café."},
    "scope": {"visibility": "private", "owner": DID},
    "time": {"valid_to": None, "created": "2026-01-02T03:04:05Z"},
}
CLAIMS = {"verbs": ["read"], "exp": "2030-01-01T00:00:00Z", "jti": "t1"}


def test_the_vector_of_a_record():
    assert KEY.did == DID
    assert signing.canonical(RECORD).decode() == (
        '{"body":{"text":"Tabs, café."},"id":"urn:ump:abc234","kind":"semantic",'
        f'"scope":{{"owner":"{DID}","visibility":"private"}},'
        '"time":{"created":"2026-01-02T03:04:05Z","valid_to":null},"ump":"1.0"}'
    )
    record = signing.signed(RECORD, KEY)
    assert record["integrity"] == {
        "content_hash": "blake3:bj6vmr3e3jltbjfnb2cht6tifepw2smh3cuyy5iqrqub4phvsk2a",
        "signature": "ed25519:n58jXdflZutPOon55OX+dRanlKMBImjPZY57IqM1enTItMsypu8wy6EOdf5fAlv3rVX5kWxUVm"
        "VpWl3StBzUCw==",
        "signer": DID,
    }
    assert signing.verifies(record)


def test_the_vector_of_a_token():
    token = signing.issue(KEY, CLAIMS)
    _, payload, signature = token.split(".")
    assert base64.urlsafe_b64decode(payload + "==").decode() == (
        f'{{"exp":"2030-01-01T00:00:00Z","iss":"{DID}","jti":"t1",'
        '"scope":{},"v":"ump-cap/1.0","verbs":["read"]}'
    )
    assert signature == (
        "ed25519:h2b6xYZVN2fSDcUECsBTh4t5JnBrz9xRlOib-8lYpahF_obiytnJMLEaVEip8xd6eBSdguTkLq9TPszFoGC0Aw"
    )
    assert signing.read(token, DID, NOW) == CLAIMS | {"iss": DID, "scope": {}, "v": "ump-cap/1.0"}


@pytest.mark.parametrize(
    "change",
    [
        {"signer": OTHER.did},
        {"signer": "did:key:zConformanceProbe"},
        {"signer": 7},
        {"signature": "ed25519:???"},
        {"signature": None},
        {"content_hash": "blake3:aaaa"},
    ],
)
def test_a_wrong_integrity_does_not_verify(change):
    record = signing.signed(RECORD, KEY)
    assert not signing.verifies(record | {"integrity": record["integrity"] | change})


def test_a_changed_or_unsigned_record_does_not_verify():
    assert not signing.verifies(signing.signed(RECORD, KEY) | {"kind": "working"})
    assert not signing.verifies(RECORD)


def minted(key, **changes):
    """Return a token whose claims nobody checked."""
    claims = CLAIMS | {"iss": DID, "scope": {}, "v": "ump-cap/1.0"} | changes
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).rstrip(b"=")
    signature = base64.urlsafe_b64encode(key.sign(signing.digest(payload))).rstrip(b"=")
    return f"umpcap.{payload.decode()}.ed25519:{signature.decode()}"


@pytest.mark.parametrize(
    ("token", "reason"),
    [
        (minted(OTHER, iss=OTHER.did), "not signed by"),
        (minted(OTHER), "not signed by"),
        (signing.issue(KEY, CLAIMS)[:-1] + "x", "not signed by"),
        (minted(KEY, iss=OTHER.did), "its signer"),
        (minted(KEY, exp="2026-05-08T00:00:00Z"), "expired"),
        (minted(KEY, exp="never"), "exp"),
        (minted(KEY, exp="2030-01-01T00:00:00"), "zone"),
        (minted(KEY, exp=None), "exp"),
        (minted(KEY, nbf="2027-01-01T00:00:00Z"), "not valid before"),
        (minted(KEY, nbf="soon"), "nbf"),
        (minted(KEY, aud="elsewhere"), "another server"),
        (minted(KEY, jti=""), "jti"),
        (minted(KEY, verbs="read"), "verbs"),
        (minted(KEY, verbs=["write"]), "verbs"),
        (minted(KEY, scope={"project": "a"}), "scope"),
        (minted(KEY, v="ump-cap/2.0"), "v must"),
        ("", "not a token"),
        ("umpcap.令牌.ed25519:x", "not a token"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tokens_are_refused(token, reason):
    with pytest.raises(UnauthorizedError, match=reason):
        signing.read(token, DID, NOW)


def test_a_start_the_old_version_and_further_claims_are_taken():
    token = minted(KEY, nbf="2026-05-08T08:00:00+08:00", v="ump-cap/0.1", sub="ann")
    assert signing.read(token, DID, NOW)["sub"] == "ann"


def test_the_key_is_made_once_and_is_private(home):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: owner_key().did, range(8)))) == 1
    assert key_path().is_relative_to(home)
    assert list(key_path().parent.iterdir()) == [key_path()]
    assert sys.platform == "win32" or stat.S_IMODE(key_path().stat().st_mode) == 0o600


def test_a_damaged_key_is_never_replaced():
    owner_key()
    key_path().write_text("torn")
    with pytest.raises(StorageError, match="backup"):
        owner_key()
    assert key_path().read_text() == "torn"
