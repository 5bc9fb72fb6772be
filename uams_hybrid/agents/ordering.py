"""What came after what, when the clocks of machines disagree.

A turn or handoff records in `follows` the ranks of the latest work that its writer had. Its own rank is its
time in microseconds or, if that is no higher than those, one more than they: a hybrid logical clock.
Hooks write turns, so this touches no index.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from uams_hybrid.times import with_zone

_EPOCH = datetime.fromtimestamp(0, UTC)
_MARKER = b"\n<!-- turn "
_FILES_READ = 20
_FILES_NAMED = 3
_MOST_READ = 512 * 1024


def rank(time: datetime, follows: str | None = None) -> int:
    return max([(time - _EPOCH) // timedelta(microseconds=1), *(seen + 1 for seen in ranks_in(follows))])


def ranks_in(follows: str | None) -> list[int]:
    return [int(word) for word in (follows or "").split() if word.isdecimal() and len(word) < 20]


def spelled(ranks: Iterable[int]) -> str | None:
    return " ".join(map(str, sorted(set(ranks)))) or None


def latest_in(folder: Path, now: datetime, *, without: str = "\0") -> list[int]:
    """Return the ranks of the files that changed last, and the highest if that is ahead of this clock."""
    changed = []
    with suppress(OSError):
        for item in os.scandir(folder):
            if item.name.endswith(".md") and not item.name.startswith(without):
                with suppress(OSError):
                    if item.is_file(follow_symlinks=False):
                        changed.append((item.stat().st_mtime_ns, item.path))
    ranks = [found for _, path in sorted(changed)[::-1][:_FILES_READ] if (found := last_rank(_end_of(path)))]
    return [*ranks[:_FILES_NAMED], *(top for top in sorted(ranks)[-1:] if top >= rank(now))]


def last_rank(data: bytes) -> int:
    """Return the rank of the last turn in a conversation's file, or 0."""
    end = len(data)
    while (start := data.rfind(_MARKER, 0, end)) >= 0:
        line = data[start + len(_MARKER) : end].partition(b" -->")[0]
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            fields = json.loads(line)
            return rank(with_zone(datetime.fromisoformat(fields["createdAt"])), fields.get("follows"))
        end = start
    return 0


def _end_of(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _MOST_READ, 0))
        return file.read(_MOST_READ)
    return b""
