"""Records for the tests of UMP."""

from uams_hybrid.ump import signing
from uams_hybrid.ump.signing import Key

STRANGER = Key.from_seed(b"\x07" * 32)


def partial(text, kind="semantic", **fields):
    return {"kind": kind, "body": {"text": text}} | fields


def foreign(text="The lighthouse lamp is serviced in March.", letters="abc234", *, key=STRANGER, **fields):
    """Return a record that has every field, as another vendor would sign it."""
    record = {
        "ump": "1.0",
        "id": f"urn:ump:{letters}",
        "kind": "procedural",
        "body": {
            "text": text,
            "structured": {"步骤": [1, 2.5, None, True], "n": {"big": 10**18, "version": "1.10"}},
        },
        "scope": {
            "owner": key.did,
            "visibility": "shared",
            "user": "ann",
            "project": "coast/lights",
            "agent": "keeper",
            "session": "s1",
        },
        "time": {
            "created": "2026-01-02T11:04:05.5+08:00",
            "observed": "2026-01-01T00:00:00Z",
            "valid_from": "2026-01-02T00:00:00Z",
            "valid_to": None,
        },
        "lifecycle": {"confidence": 1.0, "salience": 0.25, "decay": "half_life:P30D", "status": "active"},
        "supersedes": [],
        "superseded_by": [],
        "relations": [{"type": "about", "target": "entity:灯塔"}],
        "provenance": {
            "actor": "did:web:example.org",
            "actor_kind": "model",
            "method": "extraction",
            "source": {"ref": "log#4", "provider": "other"},
            "evidence": [{"ref": "log#3", "weight": 0.5}],
        },
        "consent": {"retention": "P900Y", "exportable": True, "redact": []},
    }
    return signing.signed(record | fields, key)


def remembered(memory, text, **fields):
    answer = memory.ump.remember(partial(text, **fields))
    assert answer["result"] == "created"
    return answer["id"]


def fetched(memory, ump_id):
    record = memory.ump.get({"id": ump_id})["record"]
    assert signing.verifies(record)
    return record


def recalled(memory, query, **request):
    """Return the texts that a recall finds, each of which must verify."""
    records = [result["record"] for result in memory.ump.recall({"query": query, **request})["results"]]
    assert all(map(signing.verifies, records))
    return [record["body"]["text"] for record in records]
