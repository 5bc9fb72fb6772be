"""Carrying out an operation for a caller. Workers do it too, so this loads nothing of HTTP."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.grants import Grant
from uams_hybrid.memory import Memory
from uams_hybrid.messages import with_texts
from uams_hybrid.operations import OPERATIONS
from uams_hybrid.result import Result

# What people and agents wrote goes out as it is, whatever it mentions.
_STORED_TEXT = frozenset(
    (
        *("title", "body", "snippet", "subject", "query", "text", "quote", "record", "lines", "note"),
        *("tags", "question", "answer", "inReplyTo", "heading", "topic", "description", "titles", "prompt"),
        *("goal", "done", "deadEnds", "openQuestions", "nextSteps", "outcome"),
    )
)


class Guest(NamedTuple):
    """Who asks, and on what terms."""

    grant: Grant
    identity: str
    logs_usage: bool

    def share_of(self, memory: Memory) -> Memory:
        context = memory.context
        return Memory(context.limited_to(self.grant, identity=self.identity, logs_usage=self.logs_usage))

    def answer(self, name: str, arguments: dict[str, Any], memory: Memory) -> dict[str, Any]:
        """Return the JSON of an operation on the guest's share of `memory`."""
        fields: dict[str, Any] = outward(memory.root, OPERATIONS[name].call(self.share_of(memory), arguments))
        return fields


def outward(root: Path, value: Any) -> Any:
    """Return a result as JSON, or a message, without this machine's folders: paths become relative."""
    without_folders = partial(_without_folders, str(root), str(Path.home()))

    def cleaned(value: Any) -> Any:
        if isinstance(value, str):
            return with_texts(value, without_folders) if "/" in value or os.sep in value else value
        if isinstance(value, dict):
            return {key: item if key in _STORED_TEXT else cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        return cleaned(value.to_json()) if isinstance(value, Result) else value

    return cleaned(value)


def _without_folders(root: str, home: str, text: str) -> str:
    for separator in {os.sep, "/"}:  # on Windows, a project's folder is written with slashes
        its_root, its_home = root.replace(os.sep, separator), home.replace(os.sep, separator)
        text = text.replace(its_root + separator, "").replace(its_root, "the server's root")
        text = text.replace(its_home + separator, "~/") if len(home) > 1 else text
    return text
