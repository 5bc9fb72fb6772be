"""Reading the lines of an export back into files. Nothing in them is trusted."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.ingest.exporting import KEY, VERSION, is_export_line
from uams_hybrid.ingest.masking import masked_fields, masked_file
from uams_hybrid.ingest.records import SourceError
from uams_hybrid.store import bases, documents, markers, names, scan, trash
from uams_hybrid.store.documents import UNDATED, entries_in
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import DIGESTS, KB, MEMORY, SESSIONS, TASKS, TRASH
from uams_hybrid.times import read_time

_LONGEST_NAME_BYTES = 200
_LONGEST_PATH = 600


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
    def ids(self) -> list[str]:
        if self.path.startswith(f"{TRASH}/"):
            return [entry.entry_id for entry in entries_in(self.path, self.head.encode())]
        return [memory.entry_id for memory in self.memories]

    def content(self, path: str, ids: Collection[str]) -> bytes:
        """Return the file with these of its memories, as it must be to read the same at `path`."""
        memories = [memory for memory in self.memories if memory.entry_id in ids]
        body = "".join(memory.text for memory in memories if not memory.marker)
        turns = (
            f"{memory.marker}\n{markers.rendered_body(memory.text)}" for memory in memories if memory.marker
        )
        data = f"{self.head}{body}\n{''.join(turns)}".encode()
        found = entries_in(path, data)
        if [entry.body for entry in found] != [memory.text for memory in memories]:
            raise InvalidInputError("its lines do not make up a file; export it again")
        if len(data) > scan.MAX_FILE_BYTES:
            raise InvalidInputError(f"it is over {scan.MAX_FILE_BYTES >> 20} MB")
        file, edited = OpenFile(path, data), {}
        for memory, entry in zip(memories, found, strict=True):
            if memory.marker and (changes := _lost_fields(memory, entry)):
                edited[entry.entry_id] = file.edited_turn(entry.entry_id, changes)
        data = file.with_turns(edited) if edited else data
        return data if memories[0].marker else _with_lost_fields(data, memories[0], found[0])


@dataclass
class Package:
    path: Path
    projects: dict[str, PackedProject] = field(default_factory=dict)
    files: list[PackedFile] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)  # lines of the usage log
    refused: list[tuple[int, str]] = field(default_factory=list)  # line and reason


def _lost_fields(memory: PackedMemory, entry: Entry) -> dict[str, object]:
    """Return what the old file's path or time, or the kit's log, said of a memory and its text does not."""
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
        return documents.edit_file(data, changes)
    except InvalidInputError:
        if len(entries_in(f"{MEMORY}/file.md", data)) > 1:
            raise
    # Its front matter is beyond editing, so it gets a new one.
    time = memory.time or entry.created_at
    whole = replace(entry, entry_id=memory.entry_id, title=memory.title or entry.title)
    return documents.render_entry(replace(whole, created_at=time, updated_at=time), for_kit=False)


def read_package(path: Path, lines: Iterable[tuple[int, Any]]) -> Package:
    package, files = Package(path), {}
    for number, line in lines:
        if not is_export_line(line):
            raise SourceError(
                path, number, "this line is not from `uams export`; put it in a file of its own"
            )
        stored = line[KEY]
        if str(stored["version"]) != str(VERSION):
            raise SourceError(path, number, "a later release wrote this export; upgrade uams-hybrid")
        try:
            if "projectId" in stored:
                package.projects[_project_id(stored)] = _project(stored)
            elif "use" in stored:
                package.uses += _labels(stored, "use", keep="\t")
            elif "content" in stored:
                inside = _inside(_text(stored, "path"), (DIGESTS, TRASH, KB))
                content = masked_file(_text(stored, "content"))
                # In format 1, every tombstone of an export looked like an erasure.
                content = trash.bare(content) if inside.startswith(f"{TRASH}/") else content
                files[inside] = PackedFile(inside, number, content)
            else:
                inside = _inside(_text(stored, "path"), (MEMORY, SESSIONS, TASKS))
                head, memory = masked_fields(_text(stored, "frontMatter")), _memory(number, line)
                # By its path as given: two that differ only in forbidden characters stay apart.
                files.setdefault(stored["path"], PackedFile(inside, number, head)).memories.append(memory)
        except InvalidInputError as error:
            package.refused.append((number, str(error)))
    package.files = list(files.values())
    return package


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
    if mask_credentials(project_id) != project_id or not all(
        map(names.is_safe_folder_name, project_id.split("/"))
    ):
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


def _inside(path: str, tops: tuple[str, ...]) -> str:
    """Return `path` as every system accepts it, if it is that of a file of ours below one of `tops`."""
    top, *parts = path.split("/")
    is_ours = path.lower().endswith((".md", ".markdown")) or (top == KB and parts[1:] == [bases.DESCRIPTION])
    if top not in tops or not is_ours or len(path) > _LONGEST_PATH or any(p[:1] in ("", ".") for p in parts):
        raise InvalidInputError(f"its path is not that of a Markdown file below {'/, '.join(tops)}/")
    return "/".join([top, *(_portable(mask_credentials(part)) for part in parts)])


def _portable(name: str) -> str:
    name = re.sub(r'[\\:*?"<>|\x00-\x1f]|[ .]$', "-", name)
    if len(name.encode()) > _LONGEST_NAME_BYTES:
        name = name.encode()[: _LONGEST_NAME_BYTES - 40].decode(errors="ignore") + name[-10:]
    # What is still unsafe in its first letters is a name that Windows reserves.
    return name if names.is_safe_folder_name(name.partition(".")[0][:5].strip() or "_") else f"_{name}"
