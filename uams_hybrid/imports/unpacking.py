"""Importing an export: its files come back as they were, and replace nothing.

An export may be a stranger's, so none of its paths, ids or texts is trusted.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from uams_hybrid import vocabulary
from uams_hybrid.changes import erase
from uams_hybrid.entry import Entry, body_key
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports import records
from uams_hybrid.imports.export import KEY, VERSION, is_export_line, masked_fields, masked_file
from uams_hybrid.imports.loop import Destination, store_in_batches, try_each
from uams_hybrid.imports.records import DELETED, IMPORTED, KEPT, MASKED, SKIPPED, Report, SourceError
from uams_hybrid.result import Progress, replace
from uams_hybrid.store import (
    conversations,
    digests,
    files,
    frontmatter,
    knowledge,
    places,
    scan,
    trash,
    usage,
)
from uams_hybrid.store.entries import (
    UNDATED,
    OpenFile,
    edit_file,
    entries_in,
    is_made_by_hand,
    render_entry,
    stored_fields,
)
from uams_hybrid.store.places import DIGESTS, KB, MEMORY, SESSIONS, TASKS, TRASH, place_of, stays_inside
from uams_hybrid.store.project_folders import is_same_project
from uams_hybrid.store.projects import KIT_LOCK, Project, Registry
from uams_hybrid.store.trash import ErasedSentences
from uams_hybrid.text.credentials import mask_credentials
from uams_hybrid.text.decoding import clean_text, decode, decode_exactly, encode_like
from uams_hybrid.times import read_time

_LONGEST_NAME_BYTES = 200
_LONGEST_PATH = 600
_FOREIGN = "this line is not from `uams export`; put it in a file of its own"
_NO_FILE = "its lines do not make up a file; export it again"


class PackedMemory(NamedTuple):
    line: int
    entry_id: str
    text: str
    marker: str | None
    title: str | None
    time: datetime | None
    author: str | None
    was_masked: bool


class PackedProject(NamedTuple):
    folders: list[str]
    keys: tuple[str, ...]
    in_passing: bool


@dataclass
class PackedFile:
    path: str
    line: int
    head: str  # the front matter; of a file without memories, all of it
    memories: list[PackedMemory] = field(default_factory=list)

    @property
    def is_digest(self) -> bool:
        return self.path.startswith(f"{DIGESTS}/")

    @property
    def ids(self) -> list[str]:
        if self.is_digest:
            return [line.entry_id for line in map(digests.parse_line, self.head.split("\n")) if line]
        if self.path.startswith(f"{TRASH}/"):
            return [entry.entry_id for entry in entries_in(self.path, self.head.encode())]
        return [memory.entry_id for memory in self.memories]

    def content(self, path: str, ids: Collection[str]) -> bytes:
        """Render the file with only the memories `ids`, so that they read the same at the new `path`."""
        memories = [memory for memory in self.memories if memory.entry_id in ids]
        body = "".join(memory.text for memory in memories if not memory.marker)
        turns = (f"{it.marker}\n{conversations.rendered_body(it.text)}" for it in memories if it.marker)
        data = f"{self.head}{body}\n{''.join(turns)}".encode()
        found = entries_in(path, data)
        if [entry.body for entry in found] != [memory.text for memory in memories]:
            raise InvalidInputError(_NO_FILE)
        if len(data) > scan.MAX_FILE_BYTES:
            raise InvalidInputError(f"it is over {scan.MAX_FILE_BYTES >> 20} MB")
        file, edited = OpenFile(path, data), {}
        for memory, entry in zip(memories, found, strict=True):
            if memory.marker and (changes := _lost_fields(memory, entry)):
                edited[entry.entry_id] = file.edited_turn(entry.entry_id, changes)
        data = file.with_turns(edited) if edited else data
        return data if memories[0].marker else _with_lost_fields(data, memories[0], found[0])


@dataclass
class PackedExport:
    path: Path
    projects: dict[str, PackedProject] = field(default_factory=dict)
    files: list[PackedFile] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)  # lines of the usage log
    refused: list[tuple[int, str]] = field(default_factory=list)  # line and reason


def read_export(path: Path, lines: Iterable[tuple[int, Any]]) -> PackedExport:
    """Gather the lines of an export into the files that they stand for."""
    export, files = PackedExport(path), {}
    for number, line in lines:
        if not is_export_line(line):
            raise SourceError(path, number, _FOREIGN)
        stored = line[KEY]
        if str(stored["version"]) != str(VERSION):
            raise SourceError(path, number, "a later release wrote this export; upgrade uams-hybrid")
        try:
            if "projectId" in stored:
                export.projects[_project_id(stored)] = _project(stored)
            elif "use" in stored:
                export.uses += _labels(stored, "use", keep="\t")
            elif "content" in stored:
                inside = _checked_path(_text(stored, "path"), (DIGESTS, TRASH, KB))
                content = masked_file(_text(stored, "content"))
                # In format 1, every tombstone of an export looked like an erasure.
                content = trash.without_origin(content) if inside.startswith(f"{TRASH}/") else content
                files[inside] = PackedFile(inside, number, content)
            else:
                inside = _checked_path(_text(stored, "path"), (MEMORY, SESSIONS, TASKS))
                head, memory = masked_fields(_text(stored, "frontMatter")), _memory(number, line)
                # Keyed by the path as given, so that two differing only in forbidden characters stay apart.
                files.setdefault(stored["path"], PackedFile(inside, number, head)).memories.append(memory)
        except InvalidInputError as error:
            export.refused.append((number, str(error)))
    export.files = list(files.values())
    return export


class Unpacker:
    """Stores the projects, files and record of use of one export."""

    def __init__(self, destination: Destination, export: PackedExport, report: Report) -> None:
        self._destination = destination
        self._root = destination.root.path
        self._export = export
        self._report = report
        self._taken: set[str] = set()  # the paths of new files, case-folded since many disks ignore case
        self._folders: set[str] = set()  # and those of their folders
        self._project_ids: dict[str, str] = {}  # from the export's to those here
        self._contents: dict[Path, bytes] = {}  # of the files of one batch

    def run(self, progress: Progress) -> None:
        packed = self._export.files
        for line, reason in self._export.refused:
            self._remark(line, SKIPPED, reason)
        with self._destination.lock(KIT_LOCK):
            self._register_projects()
        counts: Counter[str | None] = Counter()
        for file in packed:
            counts[place_of(self._path_here(file)).project_id] += len(file.memories)
        for project_id, count in counts.items():
            self._report.add_source(self._export.path, records.EXPORT, count, project_id)
        # Digests come last, since each of their lines is checked against the memory as it was stored.
        for are_digests in (False, True):
            some = [file for file in packed if file.is_digest == are_digests]
            store_in_batches(some, self._store, self._destination.lock, progress)
        if self._destination.editor:
            usage.import_events(self._root, self._export.uses)

    def _register_projects(self) -> None:
        registry, editor = self._destination.registry(), self._destination.editor
        used = {place_of(file.path).project_id for file in self._export.files}
        for project_id in sorted({*self._export.projects, *filter(None, used)}):
            packed = self._export.projects.get(project_id) or PackedProject([], (), False)
            packed = packed._replace(folders=list(filter(_may_be_a_project, packed.folders)))
            if here := _same_project(registry, project_id, packed, self._export.projects):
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
        known = self._destination.entries([entry_id for file in batch for entry_id in file.ids])
        imported: list[Entry] = []
        self._contents = {}

        def add(file: PackedFile) -> None:
            path = self._path_here(file)
            self._require_room(path)
            if file.memories:
                imported.extend(self._add_memories(file, path, known))
            else:
                self._add_whole(file, path, known)

        try_each(batch, add, lambda file, error: self._remark(file.line, SKIPPED, f"{file.path}: {error}"))
        self._report.outcomes[IMPORTED] += len(imported)
        self._destination.save(self._contents, [(IMPORTED, entry) for entry in imported])

    def _require_room(self, path: str) -> None:
        self._destination.root.require_unlinked([self._root / path])
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if folder.casefold() in self._taken or os.path.isfile(self._root / folder):
                raise InvalidInputError(f"{folder} is a file")
            self._folders.add(folder.casefold())

    def _add_whole(self, file: PackedFile, path: str, known: Mapping[str, Entry]) -> None:
        """Add a document, a digest or a tombstone, unless its path or its memory is here already."""
        if self._is_free(path):
            text = _fitting_lines(file.head, known) if file.is_digest else file.head
            if text is not None and (file.is_digest or known.keys().isdisjoint(file.ids)):
                self._contents[self._root / self._claim_free_path(path)] = text.encode()
        elif path.startswith(f"{KB}/") and os.path.isfile(self._root / path):
            with files.writing(self._root / path):
                here = clean_text(decode((self._root / path).read_bytes())[0])
            if masked_file(here) != file.head:
                self._remark(file.line, SKIPPED, f"{path} differs here, and stays as it is")

    def _add_memories(self, file: PackedFile, path: str, known: Mapping[str, Entry]) -> list[Entry]:
        """Add those of a file's memories that are not here, and return them."""
        ids = file.ids
        if len(set(ids)) < len(ids):
            raise InvalidInputError("two of its lines have the same id")
        new_ids = set(ids) - known.keys()
        first = file.memories[0]
        is_hand_made = new_ids and not first.marker and is_made_by_hand(file.head.encode())
        if is_hand_made and self._destination.erased.held_by(first.text):
            self._count(first.line, DELETED, "it was erased here under another name, and stays so")
            return []
        existing = None
        if new_ids:
            existing = self._conversation_with(path, [known[i] for i in ids if i in known])
            path = existing.path if existing else self._claim_free_path(path)
        content = file.content(path, set(ids))
        entries = {entry.entry_id: entry for entry in entries_in(path, content)}
        if list(entries) != ids:
            raise InvalidInputError(_NO_FILE)
        if existing:
            packed = OpenFile(path, content)
            data = self._contents.get(self._root / path, existing.data)
            turns = {entry_id: packed.turn_text(entry_id) for entry_id in new_ids & packed.turns.keys()}
            content = encode_like(conversations.inserted(decode_exactly(data)[0], ids, turns), data)
        elif new_ids and len(new_ids) < len(ids):
            content = file.content(path, new_ids)
        if new_ids:
            self._contents[self._root / path] = content
        for memory in file.memories:
            if memory.was_masked:
                self._remark(memory.line, MASKED, "it holds what looks like a credential")
            if old := known.get(memory.entry_id):
                self._count_known(memory.line, old, entries[memory.entry_id])
            elif existing and not memory.marker:
                new_ids.remove(memory.entry_id)
                reason = f"it stands above the turns of {path}; add it there by hand"
                self._remark(memory.line, SKIPPED, reason)
        return [entries[entry_id] for entry_id in ids if entry_id in new_ids]

    def _conversation_with(self, path: str, others: list[Entry]) -> OpenFile | None:
        """Return the stored conversation that has these turns, even if it was moved within its project."""
        live = next((entry for entry in others if entry.status != vocabulary.DELETED), None)
        opened = OpenFile.read(self._root, live.path) if live else None
        return opened if opened and opened.turns and place_of(opened.path) == place_of(path) else None

    def _count_known(self, line: int, old: Entry, exported: Entry) -> None:
        # Neither a file's own time nor a line that moved in its source makes it another memory.
        exported = replace(
            exported, created_at=old.created_at, updated_at=old.updated_at, source_line=old.source_line
        )
        if old.status == vocabulary.DELETED:
            self._note_erased(old, exported)
            self._count(line, DELETED, records.STAYS_DELETED)
        elif (old.body, stored_fields(old)) != (exported.body, stored_fields(exported)):
            self._count(line, KEPT, "the memory with this id differs here, and stays as it is")
        else:
            self._report.outcomes[records.UNCHANGED] += 1

    def _note_erased(self, tombstone: Entry, exported: Entry) -> None:
        """Record the sentences of a memory that another machine erased, so that sessions here lose them."""
        path = Path(tombstone.path).relative_to(self._root).as_posix()
        is_erased = trash.is_erasure(decode(OpenFile.read(self._root, path).data)[0])
        if is_erased and self._destination.editor and not exported.is_chatter:
            ErasedSentences(self._root).add(erase.distinctive_sentences(exported), tombstone.updated_at)

    def _count(self, line: int, outcome: str, reason: str) -> None:
        self._report.outcomes[outcome] += 1
        self._remark(line, outcome, reason)

    def _remark(self, line: int, action: str, reason: str) -> None:
        self._report.remark(self._export.path, line, action, reason)

    def _path_here(self, file: PackedFile) -> str:
        """Return where a file goes in this root, whose projects may have other ids."""
        path, exported = file.path, place_of(file.path).project_id
        if exported and (here := self._project_ids.get(exported)):
            path = path.replace(f"/projects/{exported}/", f"/projects/{here}/", 1)
        for_kit = self._destination.root.made_by_kit and path.startswith(MEMORY)
        if for_kit and not frontmatter.parse(file.head).is_json:
            return path.replace("/entries/", "/imported/", 1)  # the kit fails on what it cannot read
        return path

    def _is_free(self, path: str) -> bool:
        name = path.casefold()
        return not (name in self._taken or name in self._folders or os.path.lexists(self._root / path))

    def _claim_free_path(self, path: str) -> str:
        stem, _, suffix = path.rpartition(".")
        number = 1
        while not self._is_free(path):
            number += 1
            path = f"{stem}-{number}.{suffix}"
        self._taken.add(path.casefold())
        return path


def _fitting_lines(digest: str, known: Mapping[str, Entry]) -> str | None:
    """Return a digest without the lines whose memories were erased, deleted or changed here."""
    keys = {i: body_key(entry.body) for i, entry in known.items() if entry.status != vocabulary.DELETED}
    kept = digests.changed(digest, lambda line: not keys.get(line.entry_id, "").startswith(line.key))
    # The topic may have come from such a memory.
    return kept if kept in (digest, None) else frontmatter.update(kept or "", {"topic": ""})


def _memory(number: int, line: dict[str, Any]) -> PackedMemory:
    text = _text(line, "text")
    entry_id, title, time, author = (_label(line, key) for key in ("id", "title", "time", "aiIdentity"))
    if entry_id is None:
        raise InvalidInputError('it has no "id"')
    marker = masked_fields(_text(line[KEY], "marker")) if "marker" in line[KEY] else None
    masked = mask_credentials(text)
    moment = read_time(time) if time else None
    return PackedMemory(number, entry_id, masked, marker, title, moment, author, masked != text)


def _project_id(stored: dict[str, Any]) -> str:
    project_id = _text(stored, "projectId")
    # The kit allowed a slash in an id.
    is_safe = all(map(places.is_safe_folder_name, project_id.split("/")))
    if not is_safe or mask_credentials(project_id) != project_id:
        raise InvalidInputError("the id of this project cannot be a folder's name")
    return project_id


def _project(stored: dict[str, Any]) -> PackedProject:
    folders, keys = _labels(stored, "folders"), _labels(stored, "repositoryKeys")
    return PackedProject(folders, tuple(keys), stored.get("registeredInPassing") is True)


def _label(fields: dict[str, Any], key: str) -> str | None:
    return (mask_credentials(_text(fields, key)).strip() or None) if fields.get(key) else None


def _labels(fields: dict[str, Any], key: str, keep: str = " ") -> list[str]:
    if not isinstance(items := fields.get(key), list):
        return []
    texts = (item for item in items if isinstance(item, str) and item.replace(keep, "").isprintable())
    return [mask_credentials(clean_text(text)) for text in texts]


def _text(fields: dict[str, Any], key: str) -> str:
    if not isinstance(text := fields.get(key), str):
        raise InvalidInputError(f'its "{key}" is not text')
    return clean_text(text)


def _checked_path(path: str, tops: tuple[str, ...]) -> str:
    """Return `path` as every system accepts it, if it is that of a file of ours below one of `tops`."""
    top, *parts = path.split("/")
    is_description = top == KB and parts[1:] == [knowledge.DESCRIPTION]
    is_ours = is_description or path.lower().endswith((".md", ".markdown"))
    if top not in tops or not is_ours or len(path) > _LONGEST_PATH or any(p[:1] in ("", ".") for p in parts):
        raise InvalidInputError(f"its path is not that of a Markdown file below {'/, '.join(tops)}/")
    return "/".join([top, *(_portable(mask_credentials(part)) for part in parts)])


def _portable(name: str) -> str:
    name = re.sub(r'[\\:*?"<>|\x00-\x1f]|[ .]$', "-", name)
    if len(name.encode()) > _LONGEST_NAME_BYTES:
        name = name.encode()[: _LONGEST_NAME_BYTES - 40].decode(errors="ignore") + name[-10:]
    # Windows reserves a few names, such as "aux".
    return name if places.is_safe_folder_name(name.partition(".")[0][:5].strip() or "_") else f"_{name}"


def _lost_fields(memory: PackedMemory, entry: Entry) -> dict[str, object]:
    """Return the fields that a memory had only from its old file's path or time, or from the kit's log."""
    lost: dict[str, object] = {}
    if entry.entry_id != memory.entry_id:
        lost |= {"entryId": memory.entry_id, "title": memory.title}
    if entry.created_at == UNDATED and memory.time:
        lost["createdAt"] = memory.time.isoformat()
    if memory.author and not entry.ai_identity:
        lost["aiIdentity"] = memory.author
    return lost


def _with_lost_fields(data: bytes, memory: PackedMemory, entry: Entry) -> bytes:
    if not (changes := _lost_fields(memory, entry)):
        return data
    try:
        return edit_file(data, changes)
    except InvalidInputError:
        if len(entries_in(f"{MEMORY}/file.md", data)) > 1:
            raise
    # Its front matter is beyond editing, so it gets a new one.
    time = memory.time or entry.created_at
    whole = replace(entry, entry_id=memory.entry_id, title=memory.title or entry.title)
    return render_entry(replace(whole, created_at=time, updated_at=time), for_kit=False)


def _same_project(
    registry: Registry, project_id: str, packed: PackedProject, others: Container[str]
) -> Project | None:
    """Return the project here that has this id or, unless it is one of the export's `others`, this place."""
    wanted = project_id.casefold()
    by_id = [it for it in registry.projects if wanted in map(str.casefold, (it.project_id, *it.former_ids))]
    free = (it for it in registry.projects if it.project_id not in others)
    by_place = (
        it for it in free if is_same_project(packed.keys, packed.folders[:1], it.repository_keys, it.paths)
    )
    found = by_id[0] if by_id else next(by_place, None)
    # A cloned registry may hold any id, and ids become folders.
    return found if found and stays_inside(found.project_id) else None


def _may_be_a_project(folder: str) -> bool:
    """Rule out a folder that is relative, on another host, or above the home folder and so all projects."""
    is_absolute = folder.startswith("/") or PureWindowsPath(folder).is_absolute()
    is_plain = is_absolute and not folder.startswith(("//", "\\", "/\\")) and ".." not in folder.split("/")
    return is_plain and not Path.home().resolve().is_relative_to(folder)
