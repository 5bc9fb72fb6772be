"""What a reader makes of a file: the memories in it, and what it has to say about the rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError

JSON_LINES, EXPORT, UMP = "json-lines", "export", "ump"
AGENT_FILE, NATIVE_MEMORY, NOTE, TRANSCRIPT = "agent-file", "native-memory", "note", "transcript"
# These kinds have no ids of their own, and a file stands for all that came from it.
MARKDOWN_KINDS = (AGENT_FILE, NATIVE_MEMORY, NOTE)


def is_ump(path: Path) -> bool:
    return path.name.lower().endswith((".ump.json", ".ump.md"))


class Record(NamedTuple):
    line: int
    text: str
    external_id: str | None = None
    title: str | None = None
    time: datetime | None = None
    session: str | None = None
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    memory_type: str | None = None
    subject: str | None = None
    # Only of a transcript's turn.
    event: str = ""  # the client's id of the event, from which a hook derives the turn's
    branch: str | None = None
    worktree: str | None = None
    unattended: bool = False


@dataclass(eq=False)
class SourceFile:
    path: Path  # the real one
    kind: str
    records: list[Record] = field(default_factory=list)
    remarks: list[tuple[int | None, str, str]] = field(default_factory=list)  # line, action and reason
    source: str = ""
    modified: datetime | None = None  # dates the records that give no time, when they are first imported
    author: str | None = None
    folder: str | None = None  # of the project that it belongs to
    is_workspace: bool = False  # an agent has worked in `folder`, which makes it a project even without git


class SourceError(InvalidInputError):
    """One file cannot be imported."""

    def __init__(self, path: Path, line: int | None, reason: str) -> None:
        super().__init__(f"{path}{f', line {line}' if line else ''}: {reason}")
        self.path, self.line, self.reason = path, line, reason
