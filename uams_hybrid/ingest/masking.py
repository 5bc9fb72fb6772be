"""Taking credentials out of what is imported or exported."""

from __future__ import annotations

import json
import re

from uams_hybrid.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.ingest.records import Record
from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import text_field

_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


def masked_record(record: Record) -> tuple[Record, str | None]:
    """Return `record` without credentials and, if it held any, what to say of that."""
    masked = record._replace(
        text=mask_under(record.title, record.text),
        external_id=record.external_id and mask_credentials(record.external_id),
        title=record.title and mask_credentials(record.title),
        session=record.session and mask_credentials(record.session),
        subject=record.subject and mask_credentials(record.subject),
        tags=tuple(sorted({mask_credentials(tag) for tag in record.tags})),
        aliases=record.aliases and tuple(sorted({mask_credentials(alias) for alias in record.aliases})),
    )
    if masked == record:
        return record, None
    kinds = ", ".join(dict.fromkeys(credential.kind for credential in find_credentials(record.text)))
    return masked, f"it holds what looks like a credential{f' ({kinds})' if kinds else ''}"


def masked_fields(text: str) -> str:
    """Mask front matter or a turn's marker, where escapes may hide a secret, and keep it readable."""

    def masked(match: re.Match[str]) -> str:
        try:
            value = json.loads(match[0])
        except ValueError:
            return match[0]
        is_clean = not find_credentials(value)
        return match[0] if is_clean else frontmatter.quoted(mask_credentials(value)).replace(">", "\\u003e")

    return mask_credentials(_QUOTED.sub(masked, text))


def masked_file(text: str) -> str:
    fields, body_start, *_ = frontmatter.parse(text)
    return masked_fields(text[:body_start]) + mask_under(text_field(fields, "title"), text[body_start:])
