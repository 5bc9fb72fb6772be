"""Logs of which memories were used, and when. A line holds a time, a kind of event and ids, between tabs.

They lie outside `index/`, since they cannot be rebuilt. Failing to write one never fails a request.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store.files import append_line, open_no_follow
from uams_hybrid.store.root import copy_name

LISTED = "listed"
# How much each kind of event counts as use. Any other feedback is recorded and counts for nothing.
_WEIGHTS = {LISTED: 0.02, "opened": 1.0, "restored": 1.0, "followed": 2.0}


class Use(NamedTuple):
    weight: float = 0.0
    last: float = 0.0  # seconds since 1970; being listed does not move it


def record(root: Path, kind: str, entry_ids: Iterable[str], now: datetime) -> bool:
    """Append one event, and tell whether that worked."""
    ids = "\t".join(entry_id for entry_id in entry_ids if entry_id.isprintable())
    # Listings far outnumber the rest, so they lie apart, where a search never reads them.
    name = f"{LISTED}-{now:%Y-%m}" if kind == LISTED else "used"
    with suppress(OSError):
        if not os.path.isdir(root / "usage"):
            os.mkdir(root / "usage", 0o700)
        path = root / "usage" / f"{name}-{copy_name(root)}.tsv"
        with open(path, "ab", buffering=0, opener=open_no_follow) as log:
            # The line break comes first, so that a torn line cannot swallow this one.
            log.write(f"\n{now.timestamp():.0f}\t{kind}\t{ids}".encode())
        return True
    return False


def read(root: Path, only: Collection[str] | None = None) -> dict[str, Use]:
    """Return the use of every memory. With `only`, read just the lines about those ids, and no listings."""
    uses: dict[str, Use] = defaultdict(Use)
    for line in _lines(root, only):
        time, _, rest = line.partition("\t")
        kind, *ids = rest.split("\t")
        if kind in _WEIGHTS and time.isdecimal():
            for entry_id in ids:
                weight, last = uses[entry_id]
                last = last if kind == LISTED else max(last, float(time))
                uses[entry_id] = Use(weight + _WEIGHTS[kind], last)
    return uses


def export_events(root: Path, entry_ids: Container[str]) -> list[str]:
    """Return the log lines about these memories, with all other ids taken out."""
    events = (line.split("\t") for line in _lines(root))
    kept = ([*event[:2], *(one for one in event[2:] if one in entry_ids)] for event in events)
    return sorted("\t".join(event) for event in kept if len(event) > 2)


def import_events(root: Path, events: Iterable[str]) -> None:
    """Add those of another root's log lines that this one lacks."""
    have = Counter(one for line in _lines(root) for one in _per_entry(line))
    new = Counter(one for line in events for one in _per_entry(line)) - have
    for is_listing, name in ((False, "used"), (True, f"{LISTED}-imported")):
        if lines := ["\t".join(one) for one in new.elements() if (one[1] == LISTED) == is_listing]:
            append_line(root / "usage" / f"{name}-{copy_name(root)}.tsv", "\n".join(lines))


def _per_entry(line: str) -> list[tuple[str, ...]]:
    event = line.split("\t")
    return [(*event[:2], entry_id) for entry_id in event[2:]]


def _lines(root: Path, only: Collection[str] | None = None) -> list[str]:
    try:
        with os.scandir(root / "usage") as items:
            names = [item.name for item in items if item.is_file(follow_symlinks=False)]
        logs = [(root / "usage" / name).read_bytes() for name in names if only is None or name[:4] == "used"]
    except OSError:
        return []
    text = b"\n".join(logs).decode(errors="replace")
    if only is None:
        return text.splitlines()
    wanted = [entry_id for entry_id in only if entry_id in text]
    return [line for line in text.splitlines() if any(id_ in line for id_ in wanted)] if wanted else []
