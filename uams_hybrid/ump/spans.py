"""The rule on `<private>` spans, for every text of a record."""

from __future__ import annotations

from typing import Any

from uams_hybrid.errors import ConsentError, InvalidInputError
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.ump import signing
from uams_hybrid.ump.admission import MAX_DEPTH
from uams_hybrid.ump.keys import Key


def without_spans(given: Any, key: Key) -> tuple[Any, list[str]]:
    """Return what was sent without its private spans, and what to tell the sender of that."""
    remarks: list[str] = []

    def kept(value: Any, depth: int) -> Any:
        if not depth:
            raise InvalidInputError(f"the record is nested over {MAX_DEPTH} levels deep; flatten it")
        if isinstance(value, dict):
            return {kept(name, depth): kept(item, depth - 1) for name, item in value.items()}
        if isinstance(value, list):
            return [kept(item, depth - 1) for item in value]
        if isinstance(value, str) and (remark := remark_on_private(value)):
            remarks.append(remark)
            return without_private(value)
        return value

    record = kept(given, MAX_DEPTH)
    if not (remarks and isinstance(record, dict)):
        return given, []
    if "integrity" in given and not (signing.verifies(given) and given["integrity"]["signer"] == key.did):
        raise ConsentError(
            "the record holds a <private> span, which is never stored, and taking it out would break "
            "the signature; send the record without the span, or without integrity"
        )
    return signing.unsigned(record), list(dict.fromkeys(remarks))
