"""What a record must pass by itself before it is stored, and what it gets if it came incomplete."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from uams_hybrid.errors import ConsentError, InvalidInputError, SignatureError, UnsupportedError
from uams_hybrid.govern import rules
from uams_hybrid.ump import consent, mapping, names, schema, signing
from uams_hybrid.ump.keys import Key
from uams_hybrid.ump.signing import Json

_OLD_VERSION = "0.1"
MAX_DEPTH = 32
_MAX_STORED_LENGTH = 1_000_000


def completed(partial: Any, key: Key, identity: str, now: datetime) -> Json:
    """Return what was sent to `remember` as a whole, signed record. A signed one gets nothing added."""
    if not isinstance(partial, dict):
        raise InvalidInputError("the record must be an object with kind and body.text")
    if "integrity" in partial:
        return admitted(partial, key)
    defaults: Json = {
        "ump": names.VERSION,
        "id": names.record_id(""),
        "scope": {"owner": key.did, "visibility": "private"},
        "time": {"created": names.spell_time(now), "valid_to": None},
        "lifecycle": {"status": "active", "confidence": mapping.DEFAULT_CONFIDENCE},
        "superseded_by": [],
        "provenance": mapping.provenance(identity, "remember"),
    }
    record = defaults | partial
    for part in ("scope", "time", "lifecycle"):
        if isinstance(record[part], dict):
            record[part] = defaults[part] | record[part]
    record = _in_our_version(record)
    schema.checked(schema.Record, record)
    record["time"] = dict.fromkeys(("observed", "valid_from"), record["time"]["created"]) | record["time"]
    record["body"] = record["body"] | {"text": mapping.trimmed(record["body"]["text"])}
    if "id" not in partial:
        # From a hash of the whole, a short redacted value could be guessed.
        hides = consent.redacted(record) != record
        record["id"] = names.ID_START + names.base32(os.urandom(16)) if hides else signing.content_id(record)
    return admitted(record, key)


def admitted(given: Any, key: Key) -> Json:
    """Return a whole record as it is stored: with its own signature, or with ours if it had none."""
    record = schema.checked(schema.Record, _in_our_version(given) if isinstance(given, dict) else given)
    rules.refuse_credentials(("record", text) for text in _texts(signing.unsigned(record), "", MAX_DEPTH))
    if "integrity" in given and not signing.verifies(given):
        raise SignatureError("the signature does not fit the record; sign it again, or leave out integrity")
    end = mapping.end_of(record)
    if end and "valid_from" in record["time"] and end < mapping.start_of(record):
        raise InvalidInputError("time.valid_to is before time.valid_from; correct one of them")
    if record["scope"]["visibility"] == "public" and not consent.is_exportable(record):
        raise ConsentError("a public record cannot forbid its export; change visibility or exportable")
    try:
        schema.checked(schema.Record, signing.unsigned(consent.redacted(record)))
    except InvalidInputError as error:
        raise ConsentError(f"consent.redact would leave no valid record: {error}") from None
    return record if "integrity" in given and record is given else signing.signed(record, key)


def require_storable(packed: str) -> None:
    if len(packed) > _MAX_STORED_LENGTH:
        raise InvalidInputError(f"the record is over {_MAX_STORED_LENGTH:,} characters; split it")
    # The index would mask what it finds here, and so break the signature.
    rules.refuse_credentials([("record", packed)])


def _in_our_version(record: Json) -> Json:
    version = record.get("ump")
    if version == _OLD_VERSION:
        return record | {"ump": names.VERSION}
    if isinstance(version, str) and not re.fullmatch(r"1\.\d+", version):
        raise UnsupportedError(f"ump must be {names.VERSION}; other major versions are not supported")
    return record


def _texts(value: Any, label: str, depth: int) -> Iterator[str]:
    """Yield each text, after the key that may say that it is a password."""
    if not depth:
        raise InvalidInputError(f"the record is nested over {MAX_DEPTH} levels deep; flatten it")
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, str(name), depth - 1)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, label, depth - 1)
    elif isinstance(value, str):
        yield f"{label}: {value}"
