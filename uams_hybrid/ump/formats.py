"""The protocol's files: `.ump.json` with any number of records, and `.ump.md` with one."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.ump.mapping import trimmed
from uams_hybrid.ump.signing import Json

_MAX_DEPTH = 32  # the parser's time grows with the square of it
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)


def read_json(text: str) -> list[Any]:
    """Read an array, one object, or one object on each line."""
    try:
        loaded = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and text.strip():
            raise InvalidInputError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        return [_json_line(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    except (ValueError, RecursionError):
        raise InvalidInputError("it is nested too deeply, or holds an endless number") from None
    return loaded if isinstance(loaded, list) else [loaded]


def _json_line(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InvalidInputError(f"line {number} is not valid JSON") from None


def render_json(records: Sequence[Json]) -> bytes:
    return f"{json.dumps(records, ensure_ascii=False, indent=2)}\n".encode()


def read_markdown(text: str) -> Json:
    """Read front matter in JSON, as the reference writes it, or in YAML, as the specification shows it."""
    matter = _FRONT_MATTER.match(text)
    if matter is None:
        raise InvalidInputError("it has no front matter between two lines of ---")
    try:
        record = json.loads(matter[1])
    except (ValueError, RecursionError):
        record = _yaml(matter[1])
    if not isinstance(record, dict) or not isinstance(body := record.get("body") or {}, dict):
        raise InvalidInputError("its front matter is not a record")
    below, exact = trimmed(text[matter.end() :]), body.get("text")
    is_exact = isinstance(exact, str) and below in ("", trimmed(exact))
    return record | {"body": body | {"text": exact if is_exact else below}}


def render_markdown(record: Json) -> bytes:
    text = record["body"]["text"]
    # Reading trims the text, so one that was signed untrimmed stands in the front matter too.
    body = {name: value for name, value in record["body"].items() if (name, value) != ("text", trimmed(text))}
    matter = {name: value for name, value in (record | {"body": body}).items() if name != "body" or body}
    return f"---\n{json.dumps(matter, ensure_ascii=False, indent=2)}\n---\n\n{trimmed(text)}\n".encode()


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Leaves times as the text that was signed."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
    try:
        depth = 0
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", Loader)):
            if isinstance(event, yaml.AliasEvent):
                raise InvalidInputError("its front matter uses a YAML alias; write the value out")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise InvalidInputError(f"its front matter is nested over {_MAX_DEPTH} levels; flatten it")
        record = yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InvalidInputError("its front matter is neither JSON nor YAML") from None
    if isinstance(record, dict) and isinstance(record.get("ump"), float):
        record["ump"] = str(record["ump"])
    return record
