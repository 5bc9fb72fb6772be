"""JOINED"""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import match_key
from uams_hybrid.errors import UamsError
from uams_hybrid.imports import discovery, readers, transcripts
from uams_hybrid.imports.destination import Destination
from uams_hybrid.imports.readers import is_markdown
from uams_hybrid.imports.records import (
    AGENT_FILE,
    GUESSED,
    JSON_LINES,
    MARKDOWN_KINDS,
    MASKED,
    SKIPPED,
    TRANSCRIPT,
    Record,
    Report,
    SourceError,
    SourceFile,
    masked_record,
)
from uams_hybrid.index.catalog import IN_LIST
from uams_hybrid.index.view import View
from uams_hybrid.sessions.turns import file_stem
from uams_hybrid.store import frontmatter, trash
from uams_hybrid.store.entries import derived_id
from uams_hybrid.store.fields import text_field
from uams_hybrid.store.places import SESSIONS, Place, place_of
from uams_hybrid.text import similarity
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.vocabulary import CAPTURED, DELETED, HANDOFF

# JOINED: Which memory a section or a note became last time, although it may have been renamed, moved or edited.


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
    pieces = {old: similarity.pieces(old.section.text) for old in olds}
    scored = []
    for at, section in sections.items() if olds else ():
        own = similarity.pieces(section.text)
        rivals = olds if len(olds) <= _MOST_COMPARED else near[section.source] or near[section.key]
        for old in rivals[:_MOST_COMPARED]:
            if (share := similarity.likeness(own, pieces[old])) >= similarity.ALIKE:
                scored.append((-share, at, old.entry_id, old))
    pairs: dict[int, Earlier] = {}
    taken = set()
    for _, at, entry_id, old in sorted(scored, key=lambda pair: pair[:3]):
        if at not in pairs and entry_id not in taken:
            pairs[at] = old
            taken.add(entry_id)
    return pairs


# JOINED: Giving each record of an import its place and its id, and finding what its source no longer holds.


STAYS_DELETED = "it was deleted here, and stays so"

# A conversation's name, project and file, and whether the hooks captured it.
_Session = tuple[str | None, str, bytes, bool]


class Item(NamedTuple):
    entry_id: str
    place: Place
    source: str  # masked, like the record
    file: SourceFile
    record: Record
    path: Path | None = None  # of the captured session that it goes into, or is in


class Plan:
    def __init__(self, destination: Destination, place: Place | None, report: Report) -> None:
        """With no `place`, each file goes where it belongs."""
        self.items: dict[str, Item] = {}
        self.gone: list[str] = []
        self.errors: list[UamsError] = []
        self._destination = destination
        self._place = place
        self._report = report
        self._former_ids: dict[str | None, Sequence[str]] = {
            project.project_id: project.former_ids for project in destination.registry().projects
        }
        self._earlier: list[Earlier] = []
        self._captured: dict[str, set[Path]] = defaultdict(set)  # the files of sessions, by their stem
        self._places_of_sources: dict[str, Place] = {}
        self._places_of_sessions: dict[str | None, Place] = {}
        self._places_of_folders: dict[tuple[str, bool], Place] = {}

    def add(self, files: Mapping[SourceFile, Path], folders: Sequence[str]) -> None:
        """Plan `files`. Sources that start with one of `folders` and are not among them may be gone."""
        self._look_back(files)
        markdown: dict[Place, list[SourceFile]] = defaultdict(list)
        # Where an agent has worked is a project, which then takes in the instructions that lie there.
        for file in sorted(files, key=lambda file: not file.is_workspace):
            try:
                place = self._place_of(file)
                if file.kind in MARKDOWN_KINDS:
                    markdown[place].append(file)
                else:
                    self._add_lines(file, place)
            except UamsError as error:
                self.errors.append(error)
                line, reason = (
                    (error.line, error.reason) if isinstance(error, SourceError) else (None, str(error))
                )
                self._report.remark(file.path, line, SKIPPED, reason)
                continue
            for remark in file.remarks:
                self._report.remark(file.path, *remark)
            if file.records:
                is_new = place.project_id in self._destination.new_projects
                ids = (None, place.project_id) if is_new else (place.project_id, None)
                self._report.found(files[file], file.kind, len(file.records), *ids)
        if markdown:
            self._add_markdown(markdown, tuple(map(mask_credentials, folders)))

    def groups(self) -> list[list[Item]]:
        """Return what goes into each file: a memory by itself, or the turns of one session in order."""
        groups: dict[object, list[Item]] = {}
        for item in self.items.values():
            session = item.record.session
            groups.setdefault((item.source, session, item.path) if session else item.entry_id, []).append(
                item
            )
        return list(groups.values())

    def _look_back(self, files: Iterable[SourceFile]) -> None:
        sources = {mask_credentials(file.source) for file in files if file.kind in MARKDOWN_KINDS}
        if sources:
            self._earlier = self._destination.read(
                lambda view: earlier_imports(view, sources), [], scan_files=None
            )
        for old in sorted(self._earlier, key=lambda old: old.is_there):
            self._places_of_sources[old.section.source] = Place.active(old.project_id)
        for source in {mask_credentials(file.source) for file in files if file.kind == JSON_LINES}:
            if place := self._destination.read(partial(_place_of_source, source), None, scan_files=None):
                self._places_of_sources[source] = place
        if any(file.kind == TRANSCRIPT for file in files):
            sessions: list[_Session] = self._destination.read(_sessions, [], scan_files=None)
            self._places_of_sessions = {name: Place.active(project) for name, project, *_ in sessions if name}
            root, length = self._destination.root.path, len(file_stem(""))
            # A file outlasts its turns, and so keeps a session that was deleted from coming back.
            for path in (root / SESSIONS).rglob("session--*.md"):
                self._captured[path.name[:length]].add(path)
            for name, _, stored, is_captured in sessions:
                if name and is_captured:
                    self._captured[file_stem(name)].add(root / os.fsdecode(stored))

    def _files_captured(self, file: SourceFile) -> list[Path]:
        session = file.records[0].session if file.records and file.kind == TRANSCRIPT else None
        return sorted(self._captured.get(file_stem(session), ())) if session else []

    def _place_of(self, file: SourceFile) -> Place:
        # A session is not torn apart, so not even a place that is named counts.
        for path in self._files_captured(file)[:1]:
            return Place.active(place_of(path.relative_to(self._destination.root.path).as_posix()).project_id)
        if self._place:
            return self._place
        session = file.records[0].session if file.records and file.kind == TRANSCRIPT else None
        before = self._places_of_sources.get(mask_credentials(file.source))
        if before := before or self._places_of_sessions.get(session):
            return before
        if not (file.records and file.folder and discovery.is_folder_name(file.folder)):
            if file.records and file.is_workspace:
                file.remarks.append((None, GUESSED, "its project is not known here, so it is global"))
            return Place.active(None)
        key = (file.folder, file.is_workspace)
        if key not in self._places_of_folders:
            self._places_of_folders[key] = self._destination.place_of_folder(
                file.folder, even_without_git=file.is_workspace
            )
        return self._places_of_folders[key]

    def _add_lines(self, file: SourceFile, place: Place) -> None:
        # Agents move and compress their transcripts, so a turn is not known by its file.
        owner = file.author or file.source
        source = mask_credentials(file.source)
        items: dict[str, Item] = {}
        unnamed: Counter[tuple[str, ...]] = Counter()
        identities = []
        for record in file.records:
            if record.external_id is not None:
                identity: tuple[str, ...] = (record.external_id,)
            else:
                # Known by what it says; in a conversation, "yes" may well be said twice.
                identity = (record.session or "", record.title or "", str(record.time), record.text)
                unnamed[identity] += 1
                identity += (str(unnamed[identity]),) if record.session else ()
            identities.append((owner, *identity))
        for record, entry_id in zip(file.records, self._ids(place, identities), strict=True):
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
        if paths := self._files_captured(file):
            items = self._beside_captured(file, list(items.values()), paths)
        file.records = [item.record for item in items.values()]
        self.items |= {i: item._replace(record=self._masked(file, item.record)) for i, item in items.items()}

    def _ids(self, place: Place, identities: list[tuple[str, ...]]) -> list[str]:
        """An id is derived from the project's. What was imported before that changed keeps the one it has."""
        ids = [derived_id(place.shelf, *identity) for identity in identities]
        for former in self._former_ids.get(place.project_id, ()):
            olds = [derived_id(Place.active(former).shelf, *identity) for identity in identities]
            present: set[str] = self._destination.read(partial(_present, olds), set())
            ids = [old if old in present else new for old, new in zip(olds, ids, strict=True)]
        return ids

    def _beside_captured(self, file: SourceFile, items: list[Item], paths: list[Path]) -> dict[str, Item]:
        """Give each turn that the hooks captured its id, and each other one the file of the turn after it."""
        captured = transcripts.captured_in(self._destination.root.path, paths)
        pairs, withheld = transcripts.align(
            items[0].record.session or "", [i.record for i in items], captured
        )
        imported: set[str] = self._destination.read(
            partial(_present, [item.entry_id for item in items]), set()
        )
        if withheld := {at for at in withheld if items[at].entry_id not in imported}:
            reason = f"{len(withheld)} of its turns, which the hooks may have captured in other words"
            file.remarks.append((items[min(withheld)].record.line, SKIPPED, reason))
        if len(pairs) == len(items):
            file.remarks.append((None, SKIPPED, "the hooks have captured this session"))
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

    def _add_markdown(self, files: Mapping[Place, list[SourceFile]], folders: tuple[str, ...]) -> None:
        read = {mask_credentials(file.source) for of_place in files.values() for file in of_place}
        # Under a name that --source gave, a file that was only skipped cannot be told from one that is gone.
        is_whole = not any(
            remark.action == SKIPPED and readers.is_markdown(remark.path) for remark in self._report.remarks
        )

        def is_covered(source: str) -> bool:
            if source in read:
                return True
            if not source.startswith(folders):
                return False
            return is_gone(source) if Path(source).is_absolute() else is_whole

        by_place: dict[Place, tuple[list[Earlier], list[Earlier]]] = defaultdict(lambda: ([], []))
        for old in self._earlier:
            earlier, elsewhere = by_place[Place.active(old.project_id)]
            (earlier if is_covered(old.section.source) else elsewhere).append(old)
        for place in [self._place] if self._place else dict.fromkeys([*files, *by_place]):
            earlier, elsewhere = by_place[place]
            self._add_sections(place, files.get(place, []), earlier, elsewhere)
            self.gone += [old.entry_id for old in earlier if old.is_there and old.entry_id not in self.items]

    def _add_sections(
        self, place: Place, files: list[SourceFile], earlier: list[Earlier], elsewhere: list[Earlier]
    ) -> None:
        records = [(file, self._masked(file, record)) for file in files for record in file.records]
        sections = [
            Section(mask_credentials(file.source), r.external_id or "", r.text) for file, r in records
        ]
        pairs = match(sections, earlier, elsewhere)
        taken = {old.entry_id for old in (*earlier, *elsewhere)}
        # Many repositories keep the same rules under several names, and each worktree has them again.
        said = {old.section[1:]: old.section.source for old in elsewhere if old.is_there}
        said |= {sections[at][1:]: sections[at].source for at in pairs}
        for at, ((file, record), section) in enumerate(zip(records, sections, strict=True)):
            first = (
                said.setdefault(section[1:], section.source) if file.kind == AGENT_FILE else section.source
            )
            if at in pairs:
                entry_id = pairs[at].entry_id
            elif first != section.source:
                self._report.remark(file.path, record.line, SKIPPED, f"the same section stands in {first}")
                continue
            else:
                entry_id = derived_id(place.shelf, file.source, section.key)
                while entry_id in taken or entry_id in self.items:
                    entry_id = derived_id(entry_id)
            self.items[entry_id] = Item(entry_id, place, section.source, file, record)

    def _masked(self, file: SourceFile, record: Record) -> Record:
        record, reason = masked_record(record)
        if reason:
            self._report.remark(file.path, record.line, MASKED, reason)
        return record


def _sessions(view: View) -> list[_Session]:
    return view.catalog.query(
        "SELECT json_extract(record, '$.session'), project, path, is_captured "
        "FROM (SELECT row, file, project, max(source IS ?) AS is_captured FROM live "
        "WHERE position IS NOT NULL AND type != ? GROUP BY file) "
        "JOIN records USING (row) JOIN files USING (file)",
        CAPTURED,
        HANDOFF,
    )


def _present(entry_ids: list[str], view: View) -> set[str]:
    return set(
        view.catalog.column(f"SELECT entry_id FROM memories WHERE entry_id {IN_LIST}", json.dumps(entry_ids))
    )


def _place_of_source(source: str, view: View) -> Place | None:
    projects = view.catalog.column("SELECT min(project) FROM live WHERE source = ?", match_key(source))
    return None if projects[0] is None else Place.active(projects[0])
