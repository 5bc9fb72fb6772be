"""Records for a model's context: verified, and framed so that no text in them can pass for an instruction."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import datetime

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.ump import consent, mapping, names, schema, signing
from uams_hybrid.ump.signing import Json

_OPENING, _CLOSING = '<ump:memory trust="untrusted-data">', "</ump:memory>"
_MOST_RECORDS = 12
_MOST_CHARACTERS = 500


def rehydrate(records: Iterable[Json], owner: str | None, now: datetime) -> str:
    fit = [record for record in records if _is_fit(record, now)][:_MOST_RECORDS]
    shown = (record if record["scope"]["owner"] == owner else consent.redacted(record) for record in fit)
    return "\n".join([_OPENING, names.NOTICE, *map(_line, shown), _CLOSING])


def _is_fit(record: Json, now: datetime) -> bool:
    try:
        schema.checked(schema.Record, record)
        schema.checked(schema.Record, consent.redacted(record))
    except InvalidInputError:
        return False
    end = consent.kept_until(record)
    is_forgotten = mapping.status_of(record) == names.TOMBSTONED or (end is not None and end <= now)
    return not is_forgotten and ("integrity" not in record or signing.verifies(record))


def _line(record: Json) -> str:
    text = mask_credentials(record["body"]["text"])
    fields = {
        "id": record["id"],
        "kind": record["kind"],
        "project": record["scope"].get("project", "")[:_MOST_CHARACTERS],
        "valid_to": record["time"].get("valid_to"),
        "text": text[:_MOST_CHARACTERS] + ("…" if len(text) > _MOST_CHARACTERS else ""),
    }
    line = json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)
    # Still the same JSON, but now with nothing that could start a line or a tag.
    return "".join(c if c.isprintable() and c not in "<>" else _escaped(c) for c in line)


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]
