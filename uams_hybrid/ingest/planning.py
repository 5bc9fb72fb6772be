"""Giving each record of an import its place and its id, and finding what its source no longer holds."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.entry import match_key
from uams_hybrid.errors import UamsError
from uams_hybrid.index.view import View
from uams_hybrid.ingest import discovery, matching, walking
from uams_hybrid.ingest.destination import Destination
from uams_hybrid.ingest.masking import masked_record
from uams_hybrid.ingest.matching import Earlier, Section
from uams_hybrid.ingest.records import (
    AGENT_FILE,
    JSON_LINES,
    MARKDOWN_KINDS,
    TRANSCRIPT,
    Record,
    SourceError,
    SourceFile,
)
from uams_hybrid.ingest.report import GUESSED, MASKED, SKIPPED, Report
from uams_hybrid.ingest.turns import file_stem
from uams_hybrid.store.documents import derived_id
from uams_hybrid.store.places import SESSIONS, Place
from uams_hybrid.vocabulary import CAPTURED

# A conversation's name and project, and whether the hooks captured it.
_Session = tuple[str | None, str, bool]


class Item(NamedTuple):
    entry_id: str
    place: Place
    source: str  # masked, like the record
    file: SourceFile
    record: Record


class Plan:
    def __init__(self, destination: Destination, place: Place | None, report: Report) -> None:
        """With no `place`, each file goes where it belongs."""
        self.items: dict[str, Item] = {}
        self.gone: list[str] = []
        self.errors: list[UamsError] = []
        self._destination = destination
        self._place = place
        self._report = report
        self._earlier: list[Earlier] = []
        self._captured: set[str] = set()  # the stems of their files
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
                if file.kind == TRANSCRIPT and self._is_captured(file):
                    self._report.remark(file.path, None, SKIPPED, "the hooks have captured this session")
                    continue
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
            groups.setdefault((item.source, session) if session else item.entry_id, []).append(item)
        return list(groups.values())

    def _look_back(self, files: Iterable[SourceFile]) -> None:
        sources = {mask_credentials(file.source) for file in files if file.kind in MARKDOWN_KINDS}
        if sources:
            self._earlier = self._destination.read(
                lambda view: matching.earlier_imports(view, sources), [], scan_files=None
            )
        for old in sorted(self._earlier, key=lambda old: old.is_there):
            self._places_of_sources[old.section.source] = Place.active(old.project_id)
        for source in {mask_credentials(file.source) for file in files if file.kind == JSON_LINES}:
            if place := self._destination.read(partial(_place_of_source, source), None, scan_files=None):
                self._places_of_sources[source] = place
        if any(file.kind == TRANSCRIPT for file in files):
            sessions: list[_Session] = self._destination.read(_sessions, [], scan_files=None)
            self._places_of_sessions = {name: Place.active(project) for name, project, _ in sessions if name}
            # A file outlasts its turns, and so keeps a session that was deleted from coming back.
            self._captured = {path.stem for path in (self._destination.root.path / SESSIONS).rglob("*.md")}
            self._captured |= {file_stem(name) for name, _, is_captured in sessions if name and is_captured}

    def _is_captured(self, file: SourceFile) -> bool:
        return any(file_stem(record.session or "") in self._captured for record in file.records[:1])

    def _place_of(self, file: SourceFile) -> Place:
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
        for record in file.records:
            if record.external_id is not None:
                identity: tuple[str, ...] = (record.external_id,)
            else:
                # Known by what it says; in a conversation, "yes" may well be said twice.
                identity = (record.session or "", record.title or "", str(record.time), record.text)
                unnamed[identity] += 1
                identity += (str(unnamed[identity]),) if record.session else ()
            entry_id = derived_id(place.shelf, owner, *identity)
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
        file.records = [item.record for item in items.values()]
        self.items |= {i: item._replace(record=self._masked(file, item.record)) for i, item in items.items()}

    def _add_markdown(self, files: Mapping[Place, list[SourceFile]], folders: tuple[str, ...]) -> None:
        read = {mask_credentials(file.source) for of_place in files.values() for file in of_place}
        # Under a name that --source gave, a file that was only skipped cannot be told from one that is gone.
        is_whole = not any(
            remark.action == SKIPPED and walking.is_markdown(remark.path) for remark in self._report.remarks
        )

        def is_covered(source: str) -> bool:
            if source in read:
                return True
            if not source.startswith(folders):
                return False
            return matching.is_gone(source) if Path(source).is_absolute() else is_whole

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
        pairs = matching.match(sections, earlier, elsewhere)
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
        "SELECT json_extract(record, '$.session'), project, source = ? "
        "FROM live JOIN records USING (row) WHERE position = 0",
        CAPTURED,
    )


def _place_of_source(source: str, view: View) -> Place | None:
    projects = view.catalog.column("SELECT min(project) FROM live WHERE source = ?", match_key(source))
    return None if projects[0] is None else Place.active(projects[0])
