"""JOINED"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import combinations

from uams_hybrid.conflicts.judge import FORK, Conflict
from uams_hybrid.conflicts.notes import IS_ALSO_FOR, IS_NOTE, Note, load_notes
from uams_hybrid.index.catalog import IN_LIST, SUPERSESSIONS, Catalog
from uams_hybrid.index.selection import Selection
from uams_hybrid.index.view import View

# JOINED: What the catalog alone shows to belong together: one subject, or one predecessor.


# From each row up through all that it replaced, and over to whatever else replaced one of those.
_BRANCHES = """
WITH RECURSIVE line (start, row, old_id) AS (
    SELECT row, row, old_id FROM supersessions WHERE row IN (SELECT value FROM json_each(?))
    UNION SELECT start, s.row, s.old_id FROM line
    CROSS JOIN memories old ON old.entry_id = line.old_id CROSS JOIN supersessions s ON s.row = old.row
)
SELECT start, other.row, line.old_id FROM line
CROSS JOIN supersessions other ON other.old_id = line.old_id AND other.row != line.row ORDER BY line.old_id
"""


def forks(catalog: Catalog, rows: Collection[int], selection: Selection) -> dict[tuple[int, int], str]:
    """Return pairs of one of `rows` and another current memory, with the id of what both replace."""
    found: dict[tuple[int, int], str] = {}
    for row, branch, old_id in catalog.query(_BRANCHES, json.dumps(list(rows))):
        if catalog.heads(row) == [row]:
            heads = [head for head in catalog.heads(branch) if head != row and selection.allows(head)]
            beside = catalog.column(
                f"SELECT row FROM memories WHERE row {IN_LIST} "
                "AND +shelf = (SELECT shelf FROM memories WHERE row = ?)",
                json.dumps(heads),
                row,
            )
            found |= {(row, head): old_id for head in beside}
    return found


def on_subject(catalog: Catalog, note: Note, selection: Selection) -> list[int]:
    """Return the selected memories on the subject of `note`, newest first."""
    rows = catalog.column(
        f"SELECT row FROM memories WHERE subject = ? AND +shelf {IN_LIST} AND {IS_NOTE} "
        f"AND {IS_ALSO_FOR} ORDER BY created DESC, entry_id",
        note.subject,
        json.dumps(selection.shelves),
        note.user_id,
        note.user_id,
    )
    return [row for row in rows if selection.allows(row)]


# JOINED: Forks: two successors of one memory, or two versions of one that a sync has kept.


def forks_among(catalog: Catalog, selection: Selection) -> list[Conflict]:
    """Return the forks among the selected memories, tasks and turns included."""
    shelves = json.dumps(selection.shelves)
    successors = catalog.column(
        f"SELECT DISTINCT row FROM supersessions CROSS JOIN memories USING (row) WHERE +shelf {IN_LIST} "
        "AND position IS NULL",
        shelves,
    )
    rivals = forks(catalog, list(filter(selection.allows, successors)), selection)
    pairs = {pair: f"both replace {old_id}" for pair, old_id in rivals.items()}
    pairs |= _versions(catalog, selection)
    notes = load_notes(catalog, {row for pair in pairs for row in pair}, of_any_kind=True)
    found = {}
    for (a, b), reason in pairs.items():
        if not notes[a].is_settled_with(notes[b]):
            ids = tuple(sorted((notes[a].entry_id, notes[b].entry_id)))
            found[ids] = Conflict(ids, FORK, reason)
    return [found[ids] for ids in sorted(found)]


def all_forks(view: View, now: datetime) -> list[Conflict]:
    """Return the forks of global memory and of every project."""
    in_use = view.catalog.column("SELECT DISTINCT shelf FROM live WHERE archived IS NULL")
    hidden = view.catalog.column(
        f"SELECT old.row FROM {SUPERSESSIONS} UNION SELECT row FROM memories WHERE valid_until <= ?",
        now.timestamp(),
    )
    return forks_among(view.catalog, Selection(tuple(in_use), frozenset(hidden)))


def _versions(catalog: Catalog, selection: Selection) -> dict[tuple[int, int], str]:
    """Pair up what is current of each memory that has forks: itself and them, or their successors."""
    families: dict[str, set[int]] = defaultdict(set)
    for row, original in catalog.query(
        "SELECT row, json_extract(record, '$.fork_of') FROM records WHERE instr(record, '\"fork_of\":\"')"
    ):
        if original:
            families[original].add(row)
    pairs = {}
    for original, rows in families.items():
        rows.update(catalog.column("SELECT row FROM memories WHERE entry_id = ?", original))
        heads = {head for row in rows for head in catalog.heads(row) if selection.allows(head)}
        current = catalog.query(
            f"SELECT row, position IS NULL AND NOT ({IS_NOTE}) FROM memories "
            f"WHERE row {IN_LIST} AND +shelf {IN_LIST}",
            json.dumps(sorted(heads)),
            json.dumps(selection.shelves),
        )
        for (a, is_task), (b, _) in combinations(current, 2):
            what = f"claimed or changed the task {original}" if is_task else f"changed {original}"
            pairs[a, b] = f"two clones each {what}"
    return pairs
