"""Showing warm memories by their summaries, and cold ones by their digests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from uams_hybrid.entry import Entry, digest
from uams_hybrid.index.catalog import Cooling
from uams_hybrid.index.view import View
from uams_hybrid.vocabulary import HOT, WARM


def condensed(view: View, entries: Mapping[int, Entry]) -> list[Entry]:
    """Return `entries` with each digest in the place of the first memory that it stands for."""
    coolings = view.catalog.coolings([row for row, entry in entries.items() if entry.tier != HOT])
    places: dict[object, list[int]] = defaultdict(list)
    for row, entry in entries.items():
        is_by_itself = row not in coolings or (entry.tier == WARM and entry.session is None)
        places[row if is_by_itself else coolings[row].digest_id].append(row)
    shown = []
    for place, rows in places.items():
        entry, cooling = entries[rows[0]], coolings.get(rows[0])
        if isinstance(place, str):
            shown.append(_stand_in(view, [(entries[row], coolings[row]) for row in rows]))
        else:
            shown.append(replace(entry, body=cooling.text) if cooling and cooling.text else entry)
    return shown


def digest_entry(view: View, digest_id: str, now: datetime) -> Entry | None:
    """Return a digest as `read` shows it, or None if it stands for no current memory."""
    rows = view.catalog.column(
        "SELECT row FROM digest_lines JOIN memories USING (entry_id) WHERE digest_id = ?", digest_id
    )
    coolings = view.catalog.coolings(rows)
    members = [
        (entry, coolings[row])
        for row, entry in view.entries(rows).items()
        if entry.digest_id == digest_id and entry.is_current(now)
    ]
    return _stand_in(view, members) if members else None


def _stand_in(view: View, members: list[tuple[Entry, Cooling]]) -> Entry:
    """Put a digest together from the lines of these memories alone, so that it never tells of any other."""
    members = sorted(members, key=lambda member: member[1].position)
    first, cooling = members[0]
    body = "\n".join(member.text for _, member in members if member.text)
    return Entry(
        entry_id=cooling.digest_id,
        layer=first.layer,
        project_id=first.project_id,
        title=" · ".join(filter(None, (cooling.period, cooling.topic))),
        body=body,
        created_at=min(entry.created_at for entry, _ in members),
        updated_at=max(entry.updated_at for entry, _ in members),
        content_digest=digest(body),
        tier=cooling.tier,
        covers=tuple(entry.entry_id for entry, _ in members),
        path=str(view.root / cooling.path),
    )
