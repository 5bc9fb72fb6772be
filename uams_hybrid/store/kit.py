"""What only roots of the UAMS kit 0.2 have."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

IDENTITIES = ("claude", "kiro", "codex", "k3", "trae", "dsh", "workbuddy")


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file, or an empty one if the file is missing or damaged."""
    try:
        loaded = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the objects in a log, passing over lines that a crash tore."""
    try:
        lines = path.read_bytes().splitlines() if path.is_file() else []
    except OSError:
        return
    for line in lines:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(event, dict):
            yield event


def migration_accepted(root: Path) -> bool:
    state = read_json(root / "migration" / "write-source-state.json")
    record = read_json(root / "migration" / "acceptance" / f"{state.get('manifestId')}.json")
    return state.get("source") == "uams" and record.get("result") == "success" and not record.get("failures")


def index_files(root: Path) -> list[Path]:
    """Return the kit's own indexes, which hold titles and words. Its `health --repair` makes them anew."""
    return [root / "index" / name for name in ("current.json", "archive-catalog.json", "search.json")]


def authors(root: Path) -> dict[str, str]:
    """Return who wrote each entry, which the kit records nowhere but in its log."""
    return {
        str(event.get("entryId")): str(event["aiIdentity"])
        for event in read_json_lines(root / "audit" / "policy-decisions.jsonl")
        if event.get("operation") == "write"
        and event.get("outcome") == "accepted"
        and event.get("aiIdentity")
    }
