"""Recognising each file of an import, and reading it.

A reader is a function in `READERS`. It returns None for a file that is not of its kind, and the next is
asked. For a file of its kind it returns the records, or raises `SourceError` or `LeftOutError`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes.rules import check_sizes, label
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.imports import discovery, json_lines, markdown
from uams_hybrid.imports.export import is_export_line
from uams_hybrid.imports.histories import formats
from uams_hybrid.imports.histories.reading import Histories
from uams_hybrid.imports.ignoring import Ignored
from uams_hybrid.imports.loop import try_each
from uams_hybrid.imports.records import (
    AGENT_FILE,
    GUESSED,
    JSON_LINES,
    NOTE,
    SKIPPED,
    TRANSCRIPT,
    LeftOutError,
    Report,
    SourceError,
    SourceFile,
    is_ump,
)
from uams_hybrid.imports.unpacking import PackedExport, read_export
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.result import Progress
from uams_hybrid.store import files, scan
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import clean_text, decode, is_binary, without_codes

_DOCUMENT_SUFFIXES = (".pdf", ".docx", ".html", ".htm")
_OWN_RULE_FILES = ("uams.md", "uams.mdc")


class Found(NamedTuple):
    path: Path
    real: Path  # with links resolved
    named: Path  # what the user named: the file itself, or a folder above it

    @property
    def is_named(self) -> bool:
        return self.path == self.named


class Reading:
    """The first step of an import: it holds what the readers need, and collects what they return."""

    def __init__(
        self, root: Root, source: str | None, project_folders: Sequence[str], report: Report
    ) -> None:
        self.files: dict[SourceFile, Path] = {}  # each with the path that was named for it
        self.exports: list[PackedExport] = []
        self.ump_paths: list[Path] = []
        self.source_prefixes: list[str] = []  # one for each named folder: how its files' sources start
        self.root = root.path
        self.exclusions = Exclusions.current(root)
        self.histories = Histories(root, project_folders, report)
        self.is_vault = cache(lambda folder: os.path.isdir(folder / ".obsidian"))
        self.working_folder = cache(discovery.working_folder)
        self.project_of_memories = cache(
            lambda folder: discovery.project_of_memories(folder, project_folders)
        )
        self._source = source
        self._report = report

    def read(self, paths: Iterable[Path], exclude: Sequence[str], progress: Progress) -> None:
        unique: dict[Path, Found] = {}
        self.histories.progress = progress
        for named in paths:
            below: Iterable[Path] = [named]
            if os.path.isdir(named) and not is_ump(named):
                prefix = f"{self._source}/" if self._source else os.path.join(os.path.realpath(named), "")
                self.source_prefixes.append(prefix)
                below = self._files_in(named, Ignored(named, exclude))
            for path in below:
                real = Path(os.path.realpath(path))
                unique.setdefault(real, Found(path, real, named))
        try_each(
            unique.values(),
            self._read,
            lambda found, error: self._report.fail(found.path, error),
            catching=(SourceError,),
            progress=progress,
        )

    def _files_in(self, top: Path, ignored: Ignored) -> Iterator[Path]:
        def why_left_out(folder: Path) -> str | None:
            is_private = self.exclusions.cover(str(folder))
            return discovery.EXCLUDED if is_private else ignored.reason(folder, is_folder=True)

        for path in discovery.walk(top, self.root, why_left_out, self._report):
            if reason := ignored.reason(path, is_folder=False):
                self._report.remark(path, None, SKIPPED, reason)
            else:
                yield path

    def _read(self, found: Found) -> None:
        path = found.path
        if is_ump(path):
            self.ump_paths.append(path)
            return
        try:
            file = next((one for reader in READERS if (one := reader(self, found)) is not None), None)
        except OSError as error:
            self._report.errors.append(NotFoundError(f"cannot read {path}: {error.strerror}; check the path"))
            raise LeftOutError(path, f"it cannot be read ({error.strerror})") from error
        if file is None:
            advice = "; name it to import it" if path.name.lower().endswith((".jsonl", ".txt")) else ""
            raise LeftOutError(path, f"it is not Markdown or a transcript{advice}")
        if isinstance(file, PackedExport):
            self.exports.append(file)
            return
        # The lines of JSON Lines have ids; Markdown is known by its file.
        inner = path.name if found.is_named else path.relative_to(found.named).as_posix()
        for one in file if isinstance(file, list) else [file]:
            given = self._source if one.kind == JSON_LINES else f"{self._source}/{inner}"
            one.source = label(given if self._source else str(found.real)) or ""
            self.files[one] = found.named


def read_markdown(reading: Reading, found: Found) -> SourceFile | None:
    return _as_markdown(reading, found) if discovery.is_markdown(found.path.name) else None


def read_history(reading: Reading, found: Found) -> list[SourceFile] | None:
    is_candidate = (found.is_named or formats.may_be_history(found.path)) and found.real.is_file()
    files = reading.histories.read(found.real, is_named=found.is_named) if is_candidate else None
    return files and [_within_limits(file) for file in files]


def refuse_document(reading: Reading, found: Found) -> None:
    if found.path.name.lower().endswith(_DOCUMENT_SUFFIXES):
        raise SourceError(found.path, None, "it is a document; add it with `uams kb add-file`")


def read_other_named_file(reading: Reading, found: Found) -> SourceFile | PackedExport | None:
    """Read a file that the user named as a plain-text note, an export or JSON Lines."""
    path, real, _ = found
    if not found.is_named:
        return None
    try:
        text, guess = decode(files.read_whole(path))
    except InvalidInputError as error:
        raise SourceError(path, None, error.message) from error
    if path.suffix.lower() == ".txt" and not text.lstrip().startswith(("{", "[{")):
        return _as_markdown(reading, found)
    lines = json_lines.parsed_lines(real, text)
    first = list(islice(lines, 1))
    if first and is_export_line(first[0][1]):
        return read_export(real, chain(first, lines))
    if reading.exclusions.cover(str(path)):
        raise LeftOutError(path, discovery.EXCLUDED)
    file = SourceFile(real, JSON_LINES, json_lines.read_records(real, chain(first, lines)))
    file.folder = reading.working_folder(path.parent)
    json_lines.drop_private(file)
    if not file.records:
        file.remark(None, SKIPPED, "it has no text")
    file.remark(None, GUESSED, guess and f"it {guess}")
    return file


READERS = (read_history, read_markdown, refuse_document, read_other_named_file)


def _as_markdown(reading: Reading, found: Found) -> SourceFile:
    path, real, _ = found
    kind, author = discovery.markdown_kind(path), discovery.native_author(path)
    file = SourceFile(real, kind, modified=_modified(real), author=author)
    if author == formats.CLAUDE:
        file.folder, file.is_workspace = reading.project_of_memories(path.parent), True
    elif kind == AGENT_FILE and not any(map(path.is_relative_to, discovery.agent_homes())):
        file.folder = str(path.parent)
    elif kind == NOTE:
        file.folder = reading.working_folder(path.parent)
    if reason := _reason_to_leave_out(reading, path, file):
        raise LeftOutError(path, reason)
    if real.stat().st_size > scan.MAX_FILE_BYTES:
        raise SourceError(path, None, f"it is over {scan.MAX_FILE_BYTES >> 20} MB; split it")
    text, guess = decode(real.read_bytes())
    if is_binary(text):
        raise SourceError(path, None, "it is not text")
    text = clean_text(without_codes(text))
    file.remark(None, GUESSED, guess and f"it {guess}")
    file.remark(None, SKIPPED, remark_on_private(text))
    public = file.text = without_private(text, keep_lines=True)
    if kind == NOTE or (author == formats.CLAUDE and path.name != "MEMORY.md"):
        markdown.read_note(file, public, in_vault=any(map(reading.is_vault, path.parents)))
    else:
        markdown.read_sections(file, public)
    return _within_limits(file)


def _reason_to_leave_out(reading: Reading, path: Path, file: SourceFile) -> str | None:
    if file.path.is_relative_to(reading.root):
        return "it is part of this memory"
    if any(map(reading.exclusions.cover, [str(path), *filter(discovery.is_local_path, [file.folder or ""])])):
        return discovery.EXCLUDED
    if file.kind == AGENT_FILE and path.name in _OWN_RULE_FILES:
        return "`uams install` wrote it"
    if file.author and path.name == "raw_memories.md" and path.with_name("MEMORY.md").exists():
        return "Codex has merged it into MEMORY.md"
    return "it is a drawing" if path.name.endswith(".excalidraw.md") else None


def _within_limits(file: SourceFile) -> SourceFile:
    """Drop the turns of a transcript that are too large. Any other file is refused whole."""
    kept = []
    for record in file.records:
        names = [("title", record.title), ("subject", record.subject), ("id", record.external_id)]
        try:
            check_sizes(record.text, [*names, *(("name", name) for name in (*record.tags, *record.aliases))])
            kept.append(record)
        except InvalidInputError as error:
            # If only the record were left out, its earlier memory would count as gone from the source.
            if file.kind != TRANSCRIPT:
                raise SourceError(file.path, record.line, error.message) from error
            file.remark(record.line, SKIPPED, error.message.partition(";")[0])
    file.records = kept
    return file


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC)  # Windows refuses times before 1970
