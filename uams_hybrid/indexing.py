"""What the index must be told by the packages above it. Their rules load only when a file is indexed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uams_hybrid.entry import Entry
from uams_hybrid.index.audience import Audiences
from uams_hybrid.index.catalog import Annotation
from uams_hybrid.index.index import Index
from uams_hybrid.result import Progress
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import LASTING_TYPES


def open_index(root: Root, progress: Progress) -> Index:
    return Index(root, progress, Audiences(root.path, _is_personal, _revised_by), _annotate)


def _annotate(entries: Sequence[Entry]) -> Iterator[Annotation]:
    from uams_hybrid.sessions import file_notes, fixes

    if any(entry.session for entry in entries):
        from uams_hybrid.sessions import exchanges

        yield from exchanges.annotate(entries)
    yield from fixes.annotate(entries)
    yield from file_notes.annotate(entries)
    # A plain note holds no rule, and is spared the model and its patterns.
    if any(entry.is_chatter or entry.memory_type in LASTING_TYPES for entry in entries):
        from uams_hybrid.sessions import rule_finder

        yield from rule_finder.annotate(entries)


def _is_personal(entry: Entry) -> bool:
    from uams_hybrid.sessions.statements import is_personal

    return is_personal(entry)


def _revised_by(entry: Entry) -> str | None:
    from uams_hybrid.ump.mapping import revised_by

    return revised_by(entry)
