"""The JSON that the CLI and MCP both give out."""

from __future__ import annotations

import json
import re
from typing import Any

_SIMPLE_KEYS = (
    *("entryId", "title", "memoryType", "status", "createdAt", "supersededBy", "aiIdentity", "externalId"),
    *("path", "score", "relevance", "snippet", "line", "via", "disputedBy", "tier", "signals"),
    *("userId", "kb", "file", "heading", "page"),
)


def as_json_text(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False, indent=2)


def shown_reason(reason: str) -> str:
    """Return a refusal as one line. It may repeat what was typed, which may be a secret, or endless."""
    from uams_hybrid.text.credentials import mask_credentials

    return re.sub(r"(\S{300})\S+", r"\1…", mask_credentials(" ".join(reason.splitlines())))


def with_detail(fields: dict[str, Any], detail: str | None) -> dict[str, Any]:
    """For "simple", keep of a hit what it takes to choose one, and of an entry that and its body."""
    if detail != "simple":
        return fields
    if "entries" in fields:
        return fields | {"entries": [with_detail(entry, detail) for entry in fields["entries"]]}
    has_snippet = "snippet" in fields
    return {
        key: value
        for key, value in fields.items()
        if key in _SIMPLE_KEYS or (key == "body" and not has_snippet)
    }
