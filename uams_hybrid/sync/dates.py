"""A note with no date of its own is as old as its file. Git keeps no such time, so our commit messages do."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress

from uams_hybrid.sync import notes
from uams_hybrid.sync.repository import Changes, Repository


def lines_for(repository: Repository, changes: Changes) -> str:
    lines = []
    for path, content in changes.items():
        if content and notes.holds_memories(path) and b"createdAt" not in repository.read(content):
            with suppress(OSError):
                lines.append(f"Modified: {int(os.stat(repository.root / path).st_mtime)} {content}\n")
    return "".join(lines)


def told_between(repository: Repository, start: str | None, tip: str) -> dict[str, float]:
    """Return the times of the contents that these commits brought."""
    messages = repository.ask(
        "rev-list", "--reverse", "--format=%b", f"{start}..{tip}" if start else tip, "--"
    )
    found = re.findall(r"(?m)^Modified: ([0-9]{1,11}) (\w+)$", messages)
    return {content: min(float(seconds), time.time()) for seconds, content in found}
