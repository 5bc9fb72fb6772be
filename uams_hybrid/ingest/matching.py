"""Which memory a section or a note became last time, although it may have been renamed, moved or edited."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import likeness
from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text, decode
from uams_hybrid.index.view import View
from uams_hybrid.ingest.walking import is_markdown
from uams_hybrid.store import frontmatter, trash
from uams_hybrid.store.fields import text_field
from uams_hybrid.vocabulary import DELETED

_MOST_COMPARED = 50  # earlier texts, for each new one


class Section(NamedTuple):
    source: str
    key: str  # its headings, or the name of a note's file
    text: str


class Earlier(NamedTuple):
    entry_id: str
    project_id: str | None
    section: Section
    is_there: bool  # neither deleted, nor expired since its source lost it


def earlier_imports(view: View, sources: Collection[str]) -> list[Earlier]:
    """Return all that came from Markdown files, and from these sources whatever their names."""
    rows = [
        row
        for row, source in view.catalog.query(
            "SELECT row, json_extract(record, '$.source') FROM live JOIN records USING (row) "
            "WHERE position IS NULL AND source IS NOT NULL"
        )
        if source in sources or is_markdown(source)
    ]
    found = [
        Earlier(
            fields["entry_id"],
            fields.get("project_id"),
            Section(fields["source"], fields["external_id"], fields["body"]),
            "source_line" in fields,
        )
        for fields in (stored.fields for stored in view.catalog.load(rows).values())
        if "external_id" in fields and ("source_line" in fields or "valid_until" in fields)
    ]
    tombstones = view.catalog.load(view.catalog.column("SELECT row FROM memories WHERE shelf = ?", DELETED))
    found += [
        Earlier(stored.fields["entry_id"], stored.fields.get("project_id"), section, False)
        for stored in tombstones.values()
        if (section := _deleted_section(view.root / stored.path))
    ]
    return sorted(found, key=lambda earlier: (earlier.section.source, earlier.section.key, earlier.entry_id))


def _deleted_section(tombstone: Path) -> Section | None:
    try:
        text = mask_credentials(clean_text(decode(trash.remains_path(tombstone).read_bytes())[0]))
    except OSError:
        return None
    matter = frontmatter.parse(text)
    source, key = (text_field(matter.fields, name) for name in ("source", "externalid"))
    return Section(source, key, text[matter.body_start :].removesuffix("\n")) if source and key else None


def match(
    sections: Sequence[Section], earlier: Sequence[Earlier], elsewhere: Sequence[Earlier]
) -> dict[int, Earlier]:
    """Pair the positions of `sections` with earlier memories, the surest pairs first.

    `elsewhere` came from files that this import does not cover; it takes over those that have moved here.
    """
    pairs: dict[int, Earlier] = {}
    free = dict.fromkeys(earlier)

    def pair_by(trait: Callable[[Section], Hashable]) -> None:
        waiting = defaultdict(list)
        for old in sorted(free, key=lambda old: old.is_there):
            waiting[trait(old.section)].append(old)
        for at, section in enumerate(sections):
            if at not in pairs and (olds := waiting.get(trait(section))):
                pairs[at] = olds.pop()
                del free[pairs[at]]

    pair_by(lambda section: section)
    pair_by(lambda section: (section.source, section.text))
    pair_by(lambda section: section.text)
    pair_by(lambda section: (section.source, section.key))
    unpaired = {at: section for at, section in enumerate(sections) if at not in pairs}
    pairs |= _alike(unpaired, [old for old in free if old.is_there])
    wanted = {section[1:] for section in unpaired.values()}
    free = dict.fromkeys(
        old for old in elsewhere if old.section[1:] in wanted and is_gone(old.section.source)
    )
    pair_by(lambda section: section[1:])
    return pairs


def is_gone(source: str) -> bool:
    """Tell a file that is not there from one that merely cannot be reached."""
    try:
        os.lstat(source)
    except (FileNotFoundError, NotADirectoryError):
        return os.path.isabs(source)
    except (OSError, ValueError):
        pass
    return False


def _alike(sections: dict[int, Section], olds: list[Earlier]) -> dict[int, Earlier]:
    """Pair what was both renamed and edited. Among many, only within a file or under the same name."""
    near = defaultdict(list)
    for old in olds:
        near[old.section.source].append(old)
        near[old.section.key].append(old)
    pieces = {old: likeness.pieces(old.section.text) for old in olds}
    scored = []
    for at, section in sections.items() if olds else ():
        own = likeness.pieces(section.text)
        rivals = olds if len(olds) <= _MOST_COMPARED else near[section.source] or near[section.key]
        for old in rivals[:_MOST_COMPARED]:
            if (share := likeness.likeness(own, pieces[old])) >= likeness.ALIKE:
                scored.append((-share, at, old.entry_id, old))
    pairs: dict[int, Earlier] = {}
    taken = set()
    for _, at, entry_id, old in sorted(scored, key=lambda pair: pair[:3]):
        if at not in pairs and entry_id not in taken:
            pairs[at] = old
            taken.add(entry_id)
    return pairs
