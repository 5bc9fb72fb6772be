"""Logs of which memories were used, and when. A line holds a time, a kind of event and ids, between tabs.

They lie outside `index/`, since they cannot be rebuilt. Failing to write one never fails a request.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import UamsError
from uams_hybrid.store.files import append_line, open_log, write_file
from uams_hybrid.store.root import copy_name

LISTED, BRIEFED, REMINDED = "listed", "briefed", "reminded"
# How much each event of a kind counts as use.
_WEIGHTS = {LISTED: 0.02, "opened": 1.0, "restored": 1.0, "followed": 2.0}
# Nobody asked for what was handed over, so each of these counts once, however often it happens.
_HANDED_OVER = {BRIEFED: 0.5, REMINDED: 0.5}
# After such feedback, being handed over counts for nothing until the memory is followed or restored.
_REJECTIONS = ("overridden", "ignored", "contradicted")
_APPROVALS = ("followed", "restored")
_COMPACT_EVERY = 1 << 16  # bytes that the log of hand-overs grows


class Use(NamedTuple):
    weight: float = 0.0
    last: float = 0.0  # seconds since 1970; being listed or in a brief does not move it


def record(root: Path, kind: str, entry_ids: Iterable[str], now: datetime) -> bool:
    """Append one event, and tell whether that worked."""
    ids = "\t".join(entry_id for entry_id in entry_ids if entry_id.isprintable())
    with suppress(OSError, UamsError):
        (root / "usage").mkdir(0o700, exist_ok=True)
        path = _log(root, kind, f"{now:%Y-%m}")
        with open(path, "ab", buffering=0, opener=open_log) as log:
            # The line break comes first, so that a torn line cannot swallow this one.
            written = log.write(f"\n{now.timestamp():.0f}\t{kind}\t{ids}".encode())
            size = log.tell()
        if kind in _HANDED_OVER and size % _COMPACT_EVERY < written:
            _compact(path)
        return True
    return False


def read(root: Path, only: Collection[str] | None = None) -> dict[str, Use]:
    """Return the use of every memory. With `only`, read just what someone did with those ids."""
    uses: dict[str, Use] = defaultdict(Use)
    latest: dict[tuple[str, str], float] = {}
    for time, kind, entry_id in _events(_lines(root, only)):
        if kind in _WEIGHTS:
            weight, last = uses[entry_id]
            uses[entry_id] = Use(weight + _WEIGHTS[kind], last if kind == LISTED else max(last, time))
        latest[kind, entry_id] = max(time, latest.get((kind, entry_id), 0.0))

    def last_of(kinds: Iterable[str], entry_id: str) -> float:
        return max(latest.get((kind, entry_id), 0.0) for kind in kinds)

    for (kind, entry_id), time in latest.items():
        if kind in _HANDED_OVER and last_of(_REJECTIONS, entry_id) <= last_of(_APPROVALS, entry_id):
            weight, last = uses[entry_id]
            # A reminder was chosen for its prompt, while a brief holds the same things every day.
            uses[entry_id] = Use(weight + _HANDED_OVER[kind], max(last, time) if kind == REMINDED else last)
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
    logs: dict[Path, list[str]] = defaultdict(list)
    for one in new.elements():
        logs[_log(root, one[1], "imported")].append("\t".join(one))
    for path, lines in logs.items():
        append_line(path, "\n".join(lines))


def _log(root: Path, kind: str, period: str) -> Path:
    # Listings and hand-overs far outnumber the rest, so they lie apart, where a search never reads them.
    name = f"{LISTED}-{period}" if kind == LISTED else "handed" if kind in _HANDED_OVER else "used"
    return root / "usage" / f"{name}-{copy_name(root)}.tsv"


def _compact(path: Path) -> None:
    """Keep each memory's latest event of each kind. Losing one that is logged meanwhile is harmless."""
    events = sorted(_events(path.read_text("utf-8", "replace").splitlines()))
    latest = {(kind, entry_id): time for time, kind, entry_id in events}
    write_file(path, "".join(f"\n{time:.0f}\t{kind}\t{id_}" for (kind, id_), time in latest.items()).encode())


def _events(lines: Iterable[str]) -> Iterator[tuple[float, str, str]]:
    for line in lines:
        yield from ((float(time), kind, id_) for time, kind, id_ in _per_entry(line) if time.isdecimal())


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
