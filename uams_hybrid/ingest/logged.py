"""A step of a session as its transcript holds it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from uams_hybrid.ingest.steps import Step, first_text

Fields = dict[str, Any]
Lines = Iterable[tuple[int, Fields]]  # each with its number


class Logged(NamedTuple):
    line: int
    step: Step
    name: str  # the same in each import, so the turn's id is derived from it
    key: str  # the id of the event that a hook was given
    time: str
    folder: str
    branch: str = ""


def text_in(message: object) -> str:
    """Return the texts of a message or a tool's result, without thinking, pictures and calls."""
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        return content.strip()
    texts = (block for block in blocks_in(message) if str(block.get("type")).lower().endswith("text"))
    return "\n\n".join(filter(None, (first_text(block, "text").strip() for block in texts)))


def blocks_in(message: object) -> list[Fields]:
    content = message.get("content") if isinstance(message, dict) else None
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
