"""Rates and token records, without a server."""

import json

import pytest

from uams_hybrid import config
from uams_hybrid.errors import AmbiguousError, UnauthorizedError
from uams_hybrid.server import gate
from uams_hybrid.server.gate import RateLimitedError
from uams_hybrid.server.tokens import Tokens
from uams_hybrid.times import utc_now
from uams_hybrid.ump import signing


def test_a_long_silence_earns_no_more_than_one_burst(monkeypatch):
    rates = gate.Rates(1)
    with monkeypatch.context() as patch:
        patch.setattr(gate.time, "monotonic", lambda: 0.0)
        rates.count("ann")
        patch.setattr(gate.time, "monotonic", lambda: 3600.0)
        for _ in range(10):
            rates.count("ann")
        with pytest.raises(RateLimitedError):
            rates.count("ann")


def test_only_so_many_callers_are_remembered(monkeypatch):
    monkeypatch.setattr(gate, "_MOST_COUNTED", 2)
    rates = gate.Rates(0.001)
    for caller in ("ann", "bob", "eve"):
        rates.count(caller)
    with pytest.raises(RateLimitedError):
        rates.count("eve")
    rates.count("ann")


def test_the_start_of_several_ids_revokes_none(root):
    tokens = Tokens(root)
    starts = [tokens.create("ann", "read", None, 1).record.token_id[0] for _ in range(17)]
    with pytest.raises(AmbiguousError):
        tokens.revoke(max(starts, key=starts.count))
    assert not any(token.revoked_at for token in tokens.list().tokens)


def test_a_record_with_an_unknown_role_opens_nothing(root):
    tokens = Tokens(root)
    made = tokens.create("ann", "read", None, 1)
    path = config.user_config_path().with_name("tokens") / f"{made.record.token_id}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"role": "owner"}))
    with pytest.raises(UnauthorizedError):
        tokens.verify(made.token)


def test_a_token_without_the_verb_write_only_reads(root):
    tokens, key = Tokens(root), signing.owner_key()
    token = tokens.create("ann", "admin", None, 1).token
    narrowed = signing.issue(key, signing.read(token, key.did, utc_now()) | {"verbs": ["read"]})
    assert [tokens.verify(one).role for one in (token, narrowed)] == ["admin", "read"]
