"""The conflicts of a large scope, without comparing all of it for each request.

A full scan costs some milliseconds for each memory. Its result is kept beside the catalog, as rows and ids
without any text. Later requests judge those pairs again, and check each new memory as a write does.
"""

from __future__ import annotations

import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from uams_hybrid.conflicts import finder
from uams_hybrid.conflicts.judge import Conflict, conflict_between
from uams_hybrid.conflicts.notes import load_notes
from uams_hybrid.errors import StorageError
from uams_hybrid.index.queries.conflicts import selected_without_turns
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View
from uams_hybrid.store import files

ALWAYS_SCANNED = 100  # memories
_MOST_NEW = 0.25  # the share of them beyond which a scan is no slower than checking each

# Two requests for one scope would only do the same long scan side by side.
_locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


def standing_conflicts(view: View, selection: Selection) -> list[Conflict]:
    rows = frozenset(selected_without_turns(view.catalog, selection))
    if len(rows) <= ALWAYS_SCANNED or not view.catalog.path.exists():
        return finder.find_conflicts(view, selection)
    path = _path(view, selection)
    with _locks[path]:
        known = files.read_json(path)
        new = rows.difference(known.get("checked", ()))
        if len(new) > _MOST_NEW * len(rows):
            found = finder.find_conflicts(view, selection, forks=False)
        else:
            found = list(_judged_again(view, known.get("pairs", ()), rows))
            for entry in view.entries(load_notes(view.catalog, new)).values():
                found += finder.conflicts_of(view, entry, selection._replace(only=rows))
        state = {"checked": sorted(rows), "pairs": sorted(map(list, {one.entry_ids for one in found}))}
        if state != known:
            with suppress(StorageError):
                files.write_file(path, json.dumps(state).encode())
    return finder.one_for_each_pair([*found, *finder.forks_among(view.catalog, selection)])


def _judged_again(view: View, pairs: list[list[str]], rows: frozenset[int]) -> Iterator[Conflict]:
    for ids in pairs:
        own = [row for entry_id in ids for row in view.catalog.rows_with_id(entry_id) if row in rows]
        notes = {note.entry_id: note for note in load_notes(view.catalog, own).values()}
        if notes.keys() == set(ids) and (conflict := conflict_between(*notes.values())):
            yield conflict


def _path(view: View, selection: Selection) -> Path:
    """Each user of a server has their own, so that what is hidden from them cannot shape it."""
    reader = view.grant and (sorted(view.grant.owners), sorted(view.grant.projects or ()))
    name = zlib.crc32(ascii((sorted(selection.partitions), reader)).encode())
    return view.catalog.path.with_name(f"conflicts-{name:08x}.json")
