"""Importing an export: its files come back as they were. It may be a stranger's, and replaces nothing."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from uams_hybrid import vocabulary
from uams_hybrid.decoding import clean_text, decode, decode_exactly
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.govern import echoes
from uams_hybrid.ingest.destination import BATCH, Destination
from uams_hybrid.ingest.masking import masked_file
from uams_hybrid.ingest.packed import Package, PackedFile, PackedProject
from uams_hybrid.ingest.records import EXPORT
from uams_hybrid.ingest.report import DELETED, IMPORTED, KEPT, MASKED, SKIPPED, UNCHANGED, Report
from uams_hybrid.progress import Progress
from uams_hybrid.store import conversation, documents, files, frontmatter, trash, usage
from uams_hybrid.store.documents import entries_in
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.erased import ErasedSentences
from uams_hybrid.store.fields import stored_fields
from uams_hybrid.store.places import KB, MEMORY, place_of, stays_inside
from uams_hybrid.store.project_folders import are_one
from uams_hybrid.store.projects import KIT_LOCK, Project, Registry


class Unpacker:
    def __init__(self, destination: Destination, package: Package, report: Report) -> None:
        self._destination = destination
        self._root = destination.root.path
        self._package = package
        self._report = report
        self._for_kit = destination.root.made_by_kit
        self._taken: set[str] = set()
        self._folders: set[str] = set()
        self._project_ids: dict[str, str] = {}

    def run(self, progress: Progress) -> None:
        packed = self._package.files
        for line, reason in self._package.refused:
            self._remark(line, SKIPPED, reason)
        with self._destination.changing(KIT_LOCK):
            self._register_projects()
        counts: Counter[str | None] = Counter()
        for file in packed:
            counts[place_of(self._path_here(file)).project_id] += len(file.memories)
        for project_id, count in counts.items():
            self._report.found(self._package.path, EXPORT, count, project_id)
        for start in range(0, len(packed), BATCH):
            progress("Importing", start, len(packed))
            with self._destination.changing():
                self._store(packed[start : start + BATCH])
        if self._destination.editor:
            usage.take_in(self._root, self._package.uses)

    def _register_projects(self) -> None:
        registry, editor = self._destination.registry(), self._destination.editor
        used = {place_of(file.path).project_id for file in self._package.files}
        for project_id in sorted({*self._package.projects, *filter(None, used)}):
            packed = self._package.projects.get(project_id) or PackedProject([], (), False)
            packed = packed._replace(folders=list(filter(_is_narrow, packed.folders)))
            if here := _same_project(registry, project_id, packed, self._package.projects):
                self._project_ids[project_id] = here.project_id
            elif not (packed.folders or packed.keys):
                self._report.warnings.append(
                    f"the project {project_id} has no folder here; to search it, run: "
                    f"uams register-project --project-id {project_id} --project-path DIR"
                )
            elif editor:
                taken = {path for project in registry.projects for path in project.paths}
                folder, *aliases = [path for path in packed.folders if path not in taken] or [""]
                location = (self._root / MEMORY / "projects" / project_id).as_posix()
                now = editor.now.isoformat()
                project = Project(project_id, folder, tuple(aliases), location, now, now, packed.keys)
                registry.save(project, in_passing=packed.in_passing)
                editor.log(editor.event("register-project", "registered", project_id=project_id))
                self._report.warnings.append(
                    f"registered {folder or packed.keys[0]} as the project {project_id}"
                )

    def _store(self, batch: list[PackedFile]) -> None:
        known = self._destination.known([entry_id for file in batch for entry_id in file.ids])
        contents: dict[Path, bytes] = {}
        imported: list[Entry] = []
        for file in batch:
            try:
                path = self._path_here(file)
                self._require_room(path)
                if file.memories:
                    imported += self._add_memories(file, path, known, contents)
                else:
                    self._add_whole(file, path, known, contents)
            except UamsError as error:
                self._remark(file.line, SKIPPED, f"{file.path}: {error}")
        self._report.outcomes[IMPORTED] += len(imported)
        self._destination.save(contents, [(IMPORTED, entry) for entry in imported])

    def _require_room(self, path: str) -> None:
        self._destination.root.require_unlinked([self._root / path])
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if folder.casefold() in self._taken or os.path.isfile(self._root / folder):
                raise InvalidInputError(f"{folder} is a file")
            self._folders.add(folder.casefold())

    def _add_whole(
        self, file: PackedFile, path: str, known: Mapping[str, Entry], contents: dict[Path, bytes]
    ) -> None:
        """Add a document, a digest or a tombstone, unless the root knows better."""
        if self._is_free(path):
            if known.keys().isdisjoint(file.ids):
                contents[self._root / self._claimed(path)] = file.head.encode()
        elif path.startswith(f"{KB}/") and os.path.isfile(self._root / path):
            with files.writing(self._root / path):
                here = clean_text(decode((self._root / path).read_bytes())[0])
            if masked_file(here) != file.head:
                self._remark(file.line, SKIPPED, f"{path} differs here, and stays as it is")

    def _add_memories(
        self, file: PackedFile, path: str, known: Mapping[str, Entry], contents: dict[Path, bytes]
    ) -> list[Entry]:
        ids = file.ids
        if len(set(ids)) < len(ids):
            raise InvalidInputError("two of its lines have the same id")
        new_ids = set(ids) - known.keys()
        first = file.memories[0]
        if (
            new_ids
            and not first.marker
            and documents.is_made_by_hand(file.head.encode())
            and self._destination.erased.held_by(first.text)
        ):
            self._report.outcomes[DELETED] += 1
            self._remark(first.line, DELETED, "it was erased here under another name, and stays so")
            return []
        host = None
        if new_ids:
            host = self._host(path, [known[entry_id] for entry_id in ids if entry_id in known])
            path = host.path if host else self._claimed(path)
        content = file.content(path, set(ids))
        entries = {entry.entry_id: entry for entry in entries_in(path, content)}
        if list(entries) != ids:
            raise InvalidInputError("its lines do not make up a file; export it again")
        if host:
            packed = OpenFile(path, content)
            text, encoding = decode_exactly(contents.get(self._root / path, host.data))
            turns = {entry_id: packed.turn_text(entry_id) for entry_id in new_ids & packed.turns.keys()}
            content = conversation.inserted(text, ids, turns).encode(encoding, "surrogateescape")
        elif new_ids and len(new_ids) < len(ids):
            content = file.content(path, new_ids)
        if new_ids:
            contents[self._root / path] = content
        for memory in file.memories:
            if memory.was_masked:
                self._remark(memory.line, MASKED, "it holds what looks like a credential")
            if old := known.get(memory.entry_id):
                self._count_known(memory.line, old, entries[memory.entry_id])
            elif host and not memory.marker:
                new_ids.remove(memory.entry_id)
                self._remark(
                    memory.line, SKIPPED, f"it stands above the turns of {path}; add it there by hand"
                )
        return [entries[entry_id] for entry_id in ids if entry_id in new_ids]

    def _host(self, path: str, others: list[Entry]) -> OpenFile | None:
        """Return the conversation that has a file's other turns, wherever in its place it lies now."""
        live = next((entry for entry in others if entry.status != vocabulary.DELETED), None)
        opened = OpenFile.read(self._root, live.path) if live else None
        return opened if opened and opened.turns and place_of(opened.path) == place_of(path) else None

    def _count_known(self, line: int, old: Entry, exported: Entry) -> None:
        # Neither a file's own time nor a line that moved in its source makes it another memory.
        exported = replace(
            exported, created_at=old.created_at, updated_at=old.updated_at, source_line=old.source_line
        )
        if old.status == vocabulary.DELETED:
            outcome, reason = DELETED, "it was deleted here, and stays so"
            self._note_erased(old, exported)
        elif (old.body, stored_fields(old)) != (exported.body, stored_fields(exported)):
            outcome, reason = KEPT, "the memory with this id differs here, and stays as it is"
        else:
            outcome, reason = UNCHANGED, ""
        self._report.outcomes[outcome] += 1
        if reason:
            self._remark(line, outcome, reason)

    def _note_erased(self, tombstone: Entry, exported: Entry) -> None:
        """If another machine erased it, only now do we learn which words the sessions must lose."""
        path = Path(tombstone.path).relative_to(self._root).as_posix()
        is_erased = trash.is_erasure(decode(OpenFile.read(self._root, path).data)[0])
        if is_erased and self._destination.editor and not exported.is_chatter:
            ErasedSentences(self._root).add(echoes.quotable(exported), tombstone.updated_at)

    def _remark(self, line: int, action: str, reason: str) -> None:
        self._report.remark(self._package.path, line, action, reason)

    def _path_here(self, file: PackedFile) -> str:
        path, exported = file.path, place_of(file.path).project_id
        if exported and (here := self._project_ids.get(exported)):
            path = path.replace(f"/projects/{exported}/", f"/projects/{here}/", 1)
        if self._for_kit and path.startswith(MEMORY) and not frontmatter.parse(file.head).is_json:
            return path.replace("/entries/", "/imported/", 1)  # the kit fails on what it cannot read
        return path

    def _is_free(self, path: str) -> bool:
        # Many disks ignore case.
        name = path.casefold()
        return not (name in self._taken or name in self._folders or os.path.lexists(self._root / path))

    def _claimed(self, path: str) -> str:
        stem, _, suffix = path.rpartition(".")
        number = 1
        while not self._is_free(path):
            number += 1
            path = f"{stem}-{number}.{suffix}"
        self._taken.add(path.casefold())
        return path


def _same_project(
    registry: Registry, project_id: str, packed: PackedProject, others: Container[str]
) -> Project | None:
    """Return the project here that has this id or, unless it is one of the export's `others`, this place."""
    by_id = (
        project
        for project in registry.projects
        if project_id.casefold() in map(str.casefold, (project.project_id, *project.former_ids))
    )
    by_place = (
        project
        for project in registry.projects
        if project.project_id not in others
        and are_one(packed.keys, packed.folders[:1], project.repository_keys, project.paths)
    )
    found = next(by_id, None) or next(by_place, None)
    # A cloned registry may hold any id, and ids become folders.
    return found if found and stays_inside(found.project_id) else None


def _is_narrow(folder: str) -> bool:
    """Tell a project's folder from one that would swallow every later project, or lead to another host."""
    is_absolute = folder.startswith("/") or PureWindowsPath(folder).is_absolute()
    is_plain = is_absolute and not folder.startswith(("//", "\\", "/\\")) and ".." not in folder.split("/")
    return is_plain and not Path.home().resolve().is_relative_to(folder)
