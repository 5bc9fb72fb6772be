"""Giving each record of an import its project and its id, and finding the memories that a source has lost.

There is no manifest of earlier imports. Lines and turns get ids derived from their own. Notes and sections
have none, so they are matched with the earlier memories by text, then by heading, then by similarity.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from uams_hybrid import vocabulary
from uams_hybrid.imports import discovery, transcripts
from uams_hybrid.imports.loop import Destination, try_each
from uams_hybrid.imports.records import (
    AGENT_FILE,
    DELETED,
    GUESSED,
    JSON_LINES,
    MARKDOWN_KINDS,
    MASKED,
    SKIPPED,
    STAYS_DELETED,
    TRANSCRIPT,
    Record,
    Report,
    SourceError,
    SourceFile,
    remark_on_credentials,
)
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.sessions.turns import file_stem
from uams_hybrid.store import frontmatter, trash
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.frontmatter import text_field
from uams_hybrid.store.places import SESSIONS, Place, place_of
from uams_hybrid.text import similarity
from uams_hybrid.text.credentials import find_credentials, mask_credentials, under
from uams_hybrid.text.decoding import clean_text, decode

_MOST_COMPARED = 50  # earlier texts, for each new one
_MOST_NAMED = 20  # masked lines of one record


class Item(NamedTuple):
    """A record with its id and its place."""

    entry_id: str
    place: Place
    source: str  # masked, like the record
    file: SourceFile
    record: Record
    path: Path | None = None  # of the captured session that it goes into, or is in


class _Section(NamedTuple):
    source: str
    key: str  # its headings, or the name of a note's file
    text: str

    @property
    def content(self) -> tuple[str, str]:
        return self.key, self.text


class _Earlier(NamedTuple):
    """A memory that an earlier import made of a section or a note."""

    entry_id: str
    project_id: str | None
    section: _Section
    is_live: bool  # neither deleted, nor expired because its source lost it


class Plan:
    def __init__(self, destination: Destination, place: Place | None, report: Report) -> None:
        """With no `place`, each file goes where it belongs."""
        self.items: dict[str, Item] = {}
        self.gone: list[str] = []  # the ids of memories that their sources no longer hold
        self._destination = destination
        self._place = place
        self._report = report
        self._former_ids: dict[str | None, Sequence[str]] = {
            project.project_id: project.former_ids for project in destination.registry().projects
        }
        self._earlier: list[_Earlier] = []
        self._captured: dict[str, set[Path]] = defaultdict(set)  # the files of sessions, by their stem
        self._places_of_sources: dict[str, Place] = {}
        self._places_of_sessions: dict[str | None, Place] = {}
        self._place_of_folder = cache(destination.place_of_folder)

    def add(self, files: Mapping[SourceFile, Path], source_prefixes: Sequence[str]) -> int:
        """Plan `files`, and return how many were sound. Other sources with these prefixes may be gone."""
        self._load_earlier_imports(files)
        markdown: dict[Place, list[SourceFile]] = defaultdict(list)

        def add_file(file: SourceFile) -> None:
            place = self._place_of(file)
            if file.kind in MARKDOWN_KINDS:
                markdown[place].append(file)
            else:
                self._add_lines(file, place)
            for remark in file.remarks:
                self._report.remark(file.path, *remark)
            if file.records:
                is_new = place.project_id in self._destination.new_projects
                known, new = (None, place.project_id) if is_new else (place.project_id, None)
                self._report.add_source(files[file], file.kind, len(file.records), known, new, file=file.path)

        # Workspaces come first: each becomes a project, which then takes in the instructions that lie there.
        ordered = sorted(files, key=lambda file: not file.is_workspace)
        succeeded = try_each(ordered, add_file, lambda file, error: self._report.fail(file.path, error))
        if markdown:
            self._add_markdown(markdown, tuple(map(mask_credentials, source_prefixes)))
        return succeeded

    def groups(self) -> list[list[Item]]:
        """Return what goes into each file: a memory by itself, or the turns of one session in order."""
        groups: dict[object, list[Item]] = defaultdict(list)
        for item in self.items.values():
            session = item.record.session
            groups[(item.source, session, item.path) if session else item.entry_id].append(item)
        return list(groups.values())

    def _load_earlier_imports(self, files: Collection[SourceFile]) -> None:
        markdown = {mask_credentials(file.source) for file in files if file.kind in MARKDOWN_KINDS}
        lines = {mask_credentials(file.source) for file in files if file.kind == JSON_LINES}
        has_transcripts = any(file.kind == TRANSCRIPT for file in files)

        def load(view: View) -> None:
            self._earlier = _earlier_sections(view, markdown) if markdown else []
            self._places_of_sources = {
                old.section.source: Place.active(old.project_id)
                for old in sorted(self._earlier, key=lambda old: old.is_live)
            }
            for source in lines:
                if (project := queries.project_of_source(view.catalog, source)) is not None:
                    self._places_of_sources[source] = Place.active(project)
            sessions = queries.session_files(view.catalog) if has_transcripts else []
            for name, project, path, is_captured in sessions:
                if name:
                    self._places_of_sessions[name] = Place.active(project)
                if name and is_captured:
                    self._captured[file_stem(name)].add(view.root / os.fsdecode(path))

        if files:
            self._destination.read(load, None, scan_files=None)
        # A session's file outlasts its turns, and so keeps a deleted session from coming back.
        if has_transcripts:
            for path in (self._destination.root.path / SESSIONS).rglob("session--*.md"):
                self._captured[path.name[: len(file_stem(""))]].add(path)

    def _captured_files(self, file: SourceFile) -> list[Path]:
        session = _session_of(file)
        return sorted(self._captured.get(file_stem(session), ())) if session else []

    def _place_of(self, file: SourceFile) -> Place:
        # A session is never torn apart, so its captured turns count for more than a place that was named.
        if captured := self._captured_files(file):
            path = captured[0].relative_to(self._destination.root.path)
            return Place.active(place_of(path.as_posix()).project_id)
        known = self._place or self._places_of_sources.get(mask_credentials(file.source))
        if known := known or self._places_of_sessions.get(_session_of(file)):
            return known
        if file.records and file.folder and discovery.is_local_path(file.folder):
            return self._place_of_folder(file.folder, even_without_git=file.is_workspace)
        if file.records and file.is_workspace:
            file.remark(None, GUESSED, "its project is not known here, so it is global")
        return Place.active(None)

    def _add_lines(self, file: SourceFile, place: Place) -> None:
        """Plan the lines of JSON Lines, or the turns of a transcript."""
        source = mask_credentials(file.source)
        items: dict[str, Item] = {}
        for record, entry_id in zip(file.records, self._ids(file, place), strict=True):
            first = items.get(entry_id) or self.items.get(entry_id)
            if first is None:
                items[entry_id] = Item(entry_id, place, source, file, record)
            elif file.kind == JSON_LINES and record.external_id is not None:
                other_file = "" if first.file is file else f" of {first.file.path}"
                raise SourceError(
                    file.path,
                    record.line,
                    f"the id {mask_credentials(record.external_id)[:80]!r} is also on line "
                    f"{first.record.line}{other_file}; make the ids unique or split the file "
                    "(nothing of this file was imported)",
                )
        if paths := self._captured_files(file):
            items = self._merged_with_captured(file, list(items.values()), paths)
        file.records = [item.record for item in items.values()]
        self.items |= {i: item._replace(record=self._masked(file, item.record)) for i, item in items.items()}

    def _ids(self, file: SourceFile, place: Place) -> list[str]:
        """Derive each record's id from its project, its source and its own id or content."""
        # Agents move and compress their transcripts, so a turn is known by its agent and not by its file.
        owner = file.author or file.source
        repeats: Counter[tuple[str, ...]] = Counter()
        identities = []
        for record in file.records:
            if record.external_id is not None:
                identity: tuple[str, ...] = (record.external_id,)
            else:
                identity = (record.session or "", record.title or "", str(record.time), record.text)
                repeats[identity] += 1  # in a conversation, "yes" may well be said twice
                identity += (str(repeats[identity]),) if record.session else ()
            identities.append((owner, *identity))
        ids = [derived_id(place.partition_key, *identity) for identity in identities]
        # What was imported while the project had another id keeps the id that it got then.
        for former in self._former_ids.get(place.project_id, ()):
            olds = [derived_id(Place.active(former).partition_key, *identity) for identity in identities]
            present = self._destination.existing_ids(olds)
            ids = [old if old in present else new for old, new in zip(olds, ids, strict=True)]
        return ids

    def _merged_with_captured(
        self, file: SourceFile, items: list[Item], paths: list[Path]
    ) -> dict[str, Item]:
        """Give each turn that the hooks captured its id, and each other one the file of the turn after it."""
        captured = transcripts.captured_in(self._destination.root.path, paths)
        pairs, doubtful = transcripts.align(_session_of(file) or "", [i.record for i in items], captured)
        imported = self._destination.existing_ids([item.entry_id for item in items])
        if withheld := {at for at in doubtful if items[at].entry_id not in imported}:
            reason = f"{len(withheld)} of its turns, which the hooks may have captured in other words"
            file.remark(items[min(withheld)].record.line, SKIPPED, reason)
        if len(pairs) == len(items):
            file.remark(None, SKIPPED, "the hooks have captured this session")
        path, placed = captured[-1].path if captured else paths[-1], []
        for at, item in reversed(list(enumerate(items))):
            if turn := pairs.get(at):
                path, item = turn.path, item._replace(entry_id=turn.entry_id)
                if turn.body is None:
                    self._report.outcomes[DELETED] += 1
                    self._report.remark(file.path, item.record.line, DELETED, STAYS_DELETED, turn.entry_id)
                    continue
            if at not in withheld:
                placed.append(item._replace(path=path))
        return {item.entry_id: item for item in reversed(placed)}

    def _add_markdown(self, files: Mapping[Place, list[SourceFile]], prefixes: tuple[str, ...]) -> None:
        read = {mask_credentials(file.source) for of_place in files.values() for file in of_place}
        # Under a source name that the user gave, a skipped file cannot be told from one that is gone.
        skipped_none = not any(
            remark.action == SKIPPED and discovery.is_markdown(remark.path) for remark in self._report.remarks
        )

        def is_covered(source: str) -> bool:
            """Tell whether this import shows all that is left of an earlier source."""
            if source in read:
                return True
            if not source.startswith(prefixes):
                return False
            return is_gone(source) if Path(source).is_absolute() else skipped_none

        by_place: dict[Place, tuple[list[_Earlier], list[_Earlier]]] = defaultdict(lambda: ([], []))
        for old in self._earlier:
            covered, elsewhere = by_place[Place.active(old.project_id)]
            (covered if is_covered(old.section.source) else elsewhere).append(old)
        for place in [self._place] if self._place else dict.fromkeys([*files, *by_place]):
            covered, elsewhere = by_place[place]
            self._add_sections(place, files.get(place, []), covered, elsewhere)
            self.gone += [old.entry_id for old in covered if old.is_live and old.entry_id not in self.items]

    def _add_sections(
        self, place: Place, files: list[SourceFile], covered: list[_Earlier], elsewhere: list[_Earlier]
    ) -> None:
        records = [(file, self._masked(file, record)) for file in files for record in file.records]
        sections = [_Section(mask_credentials(f.source), r.external_id or "", r.text) for f, r in records]
        pairs = _match(sections, covered, elsewhere)
        taken = {old.entry_id for old in (*covered, *elsewhere)}
        # Many repositories keep the same rules under several names, and each worktree has them again.
        first_sources = {old.section.content: old.section.source for old in elsewhere if old.is_live}
        first_sources |= {sections[at].content: sections[at].source for at in pairs}
        for at, ((file, record), section) in enumerate(zip(records, sections, strict=True)):
            first = section.source
            if file.kind == AGENT_FILE:
                first = first_sources.setdefault(section.content, section.source)
            if at in pairs:
                entry_id = pairs[at].entry_id
            elif first != section.source:
                self._report.remark(file.path, record.line, SKIPPED, f"the same section stands in {first}")
                continue
            else:
                entry_id = derived_id(place.partition_key, file.source, section.key)
                while entry_id in taken or entry_id in self.items:
                    entry_id = derived_id(entry_id)
            self.items[entry_id] = Item(entry_id, place, section.source, file, record)

    def _masked(self, file: SourceFile, record: Record) -> Record:
        masked = record.masked()
        if masked != record:
            text = under(record.title, record.text)
            first, *others = _masked_lines(file.text, record.line, text) or [record.line]
            more = f"; also on line{'s' * (len(others) > 1)} {', '.join(map(str, others))}" if others else ""
            self._report.remark(file.path, first, MASKED, remark_on_credentials(text) + more)
        return masked


def _masked_lines(source: str, first: int, text: str) -> list[int]:
    """Return the lines of `source` with the credentials of `text`, a record that starts on line `first`."""
    if not source:
        return []
    lines, found = source.split("\n"), set()
    for _, start, end in find_credentials(text)[:_MOST_NAMED]:
        # With what leads up to it, since a secret such as "admin" may be a plain word elsewhere.
        secret = text[text.rfind("\n", 0, start) + 1 : end].partition("\n")[0].removeprefix("# ")
        # A note's properties stand above its text in the source, and below it in the record.
        holders = (at for at in chain(range(first - 1, len(lines)), range(first - 1)) if secret in lines[at])
        if (number := next(holders, None)) is not None:
            found.add(number + 1)
    return sorted(found)


def is_gone(source: str) -> bool:
    """Tell whether a source is a file that does not exist. One that merely cannot be reached is not gone."""
    try:
        os.lstat(source)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError) and os.path.isabs(source)
    return False


def _session_of(file: SourceFile) -> str | None:
    return file.records[0].session if file.records and file.kind == TRANSCRIPT else None


def _earlier_sections(view: View, sources: Collection[str]) -> list[_Earlier]:
    """Return all that was imported from Markdown files, and from these sources whatever their names."""
    catalog = view.catalog
    notes = queries.sources_of_notes(catalog)
    rows = [row for row, source in notes if source in sources or discovery.is_markdown(source)]
    found = [
        _Earlier(
            fields["entry_id"],
            fields.get("project_id"),
            _Section(fields["source"], fields["external_id"], fields["body"]),
            "source_line" in fields,
        )
        for fields in (stored.fields for stored in catalog.load(rows).values())
        if "external_id" in fields and ("source_line" in fields or "valid_until" in fields)
    ]
    found += [
        _Earlier(stored.fields["entry_id"], stored.fields.get("project_id"), section, False)
        for stored in catalog.load(queries.rows_in_partitions(catalog, [vocabulary.DELETED])).values()
        if (section := _deleted_section(view.root / stored.path))
    ]
    return sorted(found, key=lambda earlier: (earlier.section.source, earlier.section.key, earlier.entry_id))


def _deleted_section(tombstone: Path) -> _Section | None:
    if not trash.has_remains(tombstone):
        return None
    try:
        text = mask_credentials(clean_text(decode(trash.remains_path(tombstone).read_bytes())[0]))
    except OSError:
        return None
    matter = frontmatter.parse(text)
    source, key = (text_field(matter.fields, name) for name in ("source", "externalid"))
    return _Section(source, key, text[matter.body_start :].removesuffix("\n")) if source and key else None


def _match(
    sections: list[_Section], covered: list[_Earlier], elsewhere: list[_Earlier]
) -> dict[int, _Earlier]:
    """Pair the positions of `sections` with earlier memories, the surest pairs first.

    Those `elsewhere` came from files outside this import, and count only if their file has moved here.
    """
    pairs: dict[int, _Earlier] = {}
    free = dict.fromkeys(covered)

    def pair_by(trait: Callable[[_Section], Hashable]) -> None:
        waiting = defaultdict(list)
        for old in sorted(free, key=lambda old: old.is_live):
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
    pairs |= _match_similar(unpaired, [old for old in free if old.is_live])
    wanted = {section.content for section in unpaired.values()}
    free = dict.fromkeys(
        old for old in elsewhere if old.section.content in wanted and is_gone(old.section.source)
    )
    pair_by(lambda section: section.content)
    return pairs


def _match_similar(sections: dict[int, _Section], olds: list[_Earlier]) -> dict[int, _Earlier]:
    """Pair what was both renamed and edited. Among many, only within a file or under the same name."""
    near = defaultdict(list)
    for old in olds:
        near[old.section.source].append(old)
        near[old.section.key].append(old)
    pieces = {old: similarity.pieces(old.section.text) for old in olds}
    scored = []
    for at, section in sections.items() if olds else ():
        own = similarity.pieces(section.text)
        rivals = olds if len(olds) <= _MOST_COMPARED else near[section.source] or near[section.key]
        for old in rivals[:_MOST_COMPARED]:
            if (share := similarity.likeness(own, pieces[old])) >= similarity.ALIKE:
                scored.append((-share, at, old.entry_id, old))
    pairs: dict[int, _Earlier] = {}
    taken = set()
    for _, at, entry_id, old in sorted(scored, key=lambda pair: pair[:3]):
        if at not in pairs and entry_id not in taken:
            pairs[at] = old
            taken.add(entry_id)
    return pairs
