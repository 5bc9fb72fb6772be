"""Results that are slow to work out, kept beside the catalog for as long as what they rest on is unchanged.

They lie in the build's folder, so an erasure, which replaces that folder, takes them along.
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from uams_hybrid import __version__
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.queries.sessions import EVERYWHERE, RULE
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.store.files import open_no_follow
from uams_hybrid.store.scan import file_digest
from uams_hybrid.vocabulary import DELETED

_MOST_KEPT = 300


class Memo:
    """What this caller has kept under `name`, while it rests on the same `basis`. All of it is JSON."""

    def __init__(self, view: View, name: object, basis: object) -> None:
        grant = view.grant and view.grant._replace(at_hand=None, server="", expires_at=None)
        owner = _encoded([name, grant])
        self._file = view.catalog.path.with_name("memos") / file_digest(owner).decode().replace(" ", "-")
        self._key = owner + _encoded([basis, __version__, time.tzname, time.timezone])
        self._is_whole = view.can_retry  # or else a file that was being changed may have been left out

    def read(self) -> Any:
        """Return the value, or None. A damaged file, or another's of the same name, is only a miss."""
        with suppress(OSError, ValueError):
            key, check, stored = self._file.read_bytes().split(b"\n")
            if (key, check) == (self._key, file_digest(stored)):
                return json.loads(stored)
        return None

    def write(self, value: object) -> Any:
        """Keep a value, and return it as it will be read."""
        stored = _encoded(value)
        if self._is_whole:
            with suppress(OSError):
                _keep(self._file, b"\n".join([self._key, file_digest(stored), stored]))
        return json.loads(stored)


def remembered(
    view: View,
    name: object,
    basis: object,
    work_out: Callable[[], Any],
    *,
    holds: Callable[[Any], bool] = lambda _: True,
) -> Any:
    """Return what `work_out` gave under this `name` and `basis`, if that still `holds`, or else run it."""
    memo = Memo(view, name, basis)
    kept = memo.read()
    return kept if kept is not None and holds(kept) else memo.write(work_out())


def state_of(view: View, selection: Selection) -> object:
    """Return a basis that changes with any memory that bears on `selection`, but not with other projects."""
    changes = view.catalog.query(
        f"SELECT * FROM main.changes WHERE partition_key {IN_LIST} ORDER BY 1",
        [*selection.partitions, DELETED],
    )
    for_all_projects = view.catalog.column(
        f"SELECT row FROM annotations WHERE kind = '{RULE}' AND key = '{EVERYWHERE}' ORDER BY 1"
    )
    return [changes, for_all_projects, chains_of(view), selection.hidden, selection.only]


def chains_of(view: View) -> object:
    """Return a basis that changes with any supersession. Rows only grow, so this sum tells."""
    return view.catalog.query("SELECT count(*), total(row) FROM main.supersessions")


def _encoded(value: object) -> bytes:
    return json.dumps(value, default=sorted).encode()


def _keep(file: Path, data: bytes) -> None:
    file.parent.mkdir(0o700, exist_ok=True)
    if len(kept := list(file.parent.iterdir())) >= _MOST_KEPT:
        min(kept, key=os.path.getmtime).unlink()
    with open(open_no_follow(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as stream:
        stream.write(data)
