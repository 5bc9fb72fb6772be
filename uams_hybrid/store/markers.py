"""Writing a turn of a conversation. Hooks do that at every event, so this imports next to nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping


def marker(fields: Mapping[str, object]) -> str:
    text = json.dumps(fields, ensure_ascii=False).replace(">", "\\u003e")
    # JSON may hold half of a surrogate pair.
    return f"<!-- turn {text} -->\n".encode(errors="backslashreplace").decode()


def rendered_body(body: str) -> str:
    """A line that looks like a marker gains a backslash, and loses it again on reading."""
    if "<!-- turn " in body:
        body = re.sub(r"(?m)^(?=\\*<!-- turn )", r"\\", body)
    return body + "\n\n"
