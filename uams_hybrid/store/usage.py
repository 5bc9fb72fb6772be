"""Which memories were used, and when: logs of ids, kept outside `index/` and written as best we can."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.store.files import not_through_link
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
            os.mkdir(root / "usage")
        path = root / "usage" / f"{name}-{copy_name(root)}.tsv"
        with open(path, "ab", buffering=0, opener=not_through_link) as log:
            # The line break comes first, so that a torn line cannot swallow this one.
            log.write(f"\n{now.timestamp():.0f}\t{kind}\t{ids}".encode())
        return True
    return False


def read(root: Path, only: Collection[str] | None = None) -> dict[str, Use]:
    """Return the use of every memory; or, quickly and without listings, of `only` these."""
    uses: dict[str, Use] = defaultdict(Use)
    for line in _lines(root, only):
        time, _, rest = line.partition("\t")
        kind, *ids = rest.split("\t")
        if kind in _WEIGHTS and time.isdecimal():
            for entry_id in ids:
                weight, last = uses[entry_id]
                uses[entry_id] = Use(
                    weight + _WEIGHTS[kind], last if kind == LISTED else max(last, float(time))
                )
    return uses


def _lines(root: Path, only: Collection[str] | None) -> Iterable[str]:
    try:
        with os.scandir(root / "usage") as items:
            names = [item.name for item in items if item.is_file(follow_symlinks=False)]
        logs = [(root / "usage" / name).read_bytes() for name in names if only is None or name[:4] == "used"]
    except OSError:
        return []
    text = b"\n".join(logs).decode(errors="replace")
    wanted = None if only is None else [entry_id for entry_id in only if entry_id in text]
    if wanted == []:
        return []
    return [line for line in text.splitlines() if wanted is None or any(id_ in line for id_ in wanted)]
