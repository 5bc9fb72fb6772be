"""A user's questions about the memories of their own root."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from uams_hybrid.entry import Entry, has_own_title
from uams_hybrid.evaluation.readers import native
from uams_hybrid.evaluation.readers.records import Record, line_records
from uams_hybrid.evaluation.sets import Item, LabelledSet, Store


def read(path: Path, entries: Sequence[Entry]) -> LabelledSet:
    """Read the questions at `path`, which name some of `entries`."""

    def entry_id(record: Record, name: str) -> str:
        found = (
            {entry.entry_id for entry in entries if name == entry.entry_id}
            or {entry.entry_id for entry in entries if name == entry.external_id}
            or {entry.entry_id for entry in entries if name and entry.entry_id.startswith(name.lower())}
        )
        if not found:
            raise record.fault(
                f"no current memory in scope has the id or externalId {name[:80]!r}; "
                "`uams search` shows ids, and --project-path brings a project into scope"
            )
        if len(found) > 1:
            raise record.fault(f"{name[:80]!r} fits {', '.join(sorted(found)[:5])}; give a whole entry id")
        return found.pop()

    items = [
        Item(entry.entry_id, entry.body, entry.title if has_own_title(entry) else None, entry.created_at)
        for entry in entries
    ]
    questions = [native.question(record, entry_id) for record in line_records(path)]
    return LabelledSet(path.stem, [Store("own", items, questions)], [])
