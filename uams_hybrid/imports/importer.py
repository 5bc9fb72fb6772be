"""An import from start to end: recognise and read all files, plan where their memories go, and store them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes.rules import check_sizes, label
from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.imports import discovery, json_lines, markdown, storing
from uams_hybrid.imports.discovery import EXCLUDED, ImportWalk, is_local_path
from uams_hybrid.imports.export import is_export_line
from uams_hybrid.imports.histories.formats import CLAUDE, HistoryFile, may_be_history
from uams_hybrid.imports.histories.services import MCP_MEMORY
from uams_hybrid.imports.histories.session import Session
from uams_hybrid.imports.loop import Destination, try_each
from uams_hybrid.imports.planning import Plan
from uams_hybrid.imports.records import (
    AGENT_FILE,
    GUESSED,
    JSON_LINES,
    NOTE,
    SKIPPED,
    TRANSCRIPT,
    UMP,
    ImportResult,
    LeftOutError,
    Report,
    SourceError,
    SourceFile,
    UmpImport,
    is_ump,
)
from uams_hybrid.imports.transcripts import read_transcript
from uams_hybrid.imports.unpacking import PackedExport, Unpacker, read_export
from uams_hybrid.messages import option
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.files import read_whole
from uams_hybrid.store.projects import PathLike, ProjectName
from uams_hybrid.store.scan import MAX_FILE_BYTES
from uams_hybrid.text.decoding import clean_text, decode, is_binary, without_codes

_DOCUMENT_SUFFIXES = (".pdf", ".docx", ".html", ".htm")
_OWN_RULE_FILES = ("uams.md", "uams.mdc")
_NO_EXPORT = "it holds no conversations of ChatGPT or Claude.ai; if it holds notes, unzip it and import those"


class Request(NamedTuple):
    paths: Sequence[PathLike]
    discover: bool
    source: str | None
    project: ProjectName
    is_global: bool
    dry_run: bool
    exclude: Sequence[str] = ()


def import_files(context: Context, request: Request, import_ump: Callable[[Path], UmpImport]) -> ImportResult:
    """Import what `request` names. `import_ump` is passed in because the package `ump` builds on this one."""
    destination, report = Destination(context, is_preview=request.dry_run), Report()
    editor, is_placed = destination.editor, request.is_global or request.project != ProjectName()

    def take_ump(path: Path) -> None:
        result = import_ump(path)
        report.outcomes += result.outcomes
        report.warnings += result.warnings
        report.add_source(path, UMP, result.outcomes.total(), place.project_id)
        for reason in result.refused:
            report.skip(path, reason)

    with editor.attempt("import") if editor else nullcontext():
        _check(request)
        place, reading = destination.place(request.project), _Reading(context, request, report)
        reading.read_all()
        if reading.exports and is_placed:
            raise InvalidInputError(
                "an export says itself where its memories belong; name no project or " + option("is_global")
            )
        plan = Plan(destination, place if is_placed else None, report)
        succeeded = plan.add(reading.files, reading.source_prefixes) + len(reading.exports)
        storing.store(plan, destination, report, context.progress)
        for export in reading.exports:
            Unpacker(destination, export, report).run(context.progress)
        succeeded += try_each(
            reading.ump_paths, take_ump, report.fail, catching=(InvalidInputError, NotFoundError)
        )
        if not (succeeded or request.discover):
            if report.errors:
                raise report.errors[0]
            if not report.remarks:
                raise NotFoundError(
                    f"{reading.named[0]} holds no Markdown and no transcripts; check the path"
                )
    report.warnings += editor.warnings if editor else []
    return report.result(place, is_preview=request.dry_run)


def _check(request: Request) -> None:
    if not (request.paths or request.discover):
        raise InvalidInputError(
            "name the files or folders to import, or find them with " + option("discover")
        )
    if any(not os.fspath(path).strip() or "\0" in os.fspath(path) for path in request.paths):
        raise InvalidInputError("a path is blank or malformed; name a file or a folder")
    request.project.refuse_beside(is_global=request.is_global)
    if request.discover and request.source:
        clash = option("source") + " names one source, and " + option("discover") + " finds many"
        raise InvalidInputError(clash + "; give one of them")


class _Found(NamedTuple):
    path: Path
    real: Path  # with links resolved
    named: Path  # what the user named: the file itself, or a folder above it

    @property
    def is_named(self) -> bool:
        return self.path == self.named


class _Reading:
    """The first step of an import, which tells the kind of each file and collects what it holds."""

    def __init__(self, context: Context, request: Request, report: Report) -> None:
        self.named = [Path(os.path.abspath(os.path.expanduser(path))) for path in request.paths]
        self.files: dict[SourceFile, Path] = {}  # each with the path that was named for it
        self.exports: list[PackedExport] = []
        self.ump_paths: list[Path] = []
        self.source_prefixes: list[str] = []  # one for each named folder: how its files' sources start
        self._root, self._progress = context.root.path, context.progress
        self._request, self._report, self._source = request, report, label(request.source)
        self._exclusions = Exclusions.current(context.root)
        self._session_exclusions = _LocalExclusions.current(context.root)
        projects = [folder for project in context.registry().projects for folder in project.paths]
        self._known_folders = projects.copy()
        with suppress(OSError):
            self._known_folders.append(os.getcwd())
        self._is_vault = cache(lambda folder: os.path.isdir(folder / ".obsidian"))
        self._working_folder = cache(discovery.working_folder)
        self._project_of_memories = cache(lambda folder: discovery.project_of_memories(folder, projects))

    def read_all(self) -> None:
        if self._request.discover:
            self.named += discovery.discover(self._known_folders, self._report)
        unique: dict[Path, _Found] = {}
        for named in self.named:
            below: Iterable[Path] = [named]
            if os.path.isdir(named) and not is_ump(named):
                prefix = f"{self._source}/" if self._source else os.path.join(os.path.realpath(named), "")
                self.source_prefixes.append(prefix)
                below = ImportWalk(named, self._exclusions, self._root, self._request.exclude, self._report)
            for path in below:
                real = Path(os.path.realpath(path))
                unique.setdefault(real, _Found(path, real, named))
        for done, found in enumerate(unique.values()):
            self._progress("Reading", done, len(unique))
            try:
                for file in self._read(found):
                    file.source = self._source_of(found, file.kind)
                    self.files[file] = found.named
            except SourceError as error:
                self._report.fail(found.path, error)
            except OSError as error:
                advice = f"cannot read {found.path}: {error.strerror}; check the path"
                self._report.errors.append(NotFoundError(advice))
                self._report.skip(found.path, f"it cannot be read ({error.strerror})")

    def _source_of(self, found: _Found, kind: str) -> str:
        # The lines of JSON Lines have ids; Markdown is known by its file.
        inner = found.path.name if found.is_named else found.path.relative_to(found.named).as_posix()
        given = self._source if kind == JSON_LINES else f"{self._source}/{inner}"
        return label(given if self._source else str(found.real)) or ""

    def _read(self, found: _Found) -> list[SourceFile]:
        """Return the records of a file, or put it aside as an export or as UMP records."""
        path, name = found.path, found.path.name.lower()
        if is_ump(path):
            self.ump_paths.append(path)
            return []
        is_candidate = (found.is_named or may_be_history(path)) and found.real.is_file()
        if is_candidate and (files := self._history(found.real, is_named=found.is_named)) is not None:
            return list(map(_within_limits, files))
        if discovery.is_markdown(path.name):
            return [self._markdown(found)]
        if name.endswith(_DOCUMENT_SUFFIXES):
            raise SourceError(path, None, "it is a document; add it with `uams kb add-file`")
        if not found.is_named:
            advice = "; name it to import it" if name.endswith((".jsonl", ".txt")) else ""
            raise LeftOutError(path, f"it is not Markdown or a transcript{advice}")
        return self._other(found)

    def _other(self, found: _Found) -> list[SourceFile]:
        """Read a file that the user named as a plain-text note, an export or JSON Lines."""
        path, real, _ = found
        try:
            text, guess = decode(read_whole(path))
        except InvalidInputError as error:
            raise SourceError(path, None, error.message) from error
        if path.suffix.lower() == ".txt" and not text.lstrip().startswith(("{", "[{")):
            return [self._markdown(found)]
        lines = json_lines.parsed_lines(real, text)
        first = list(islice(lines, 1))
        if first and is_export_line(first[0][1]):
            self.exports.append(read_export(real, chain(first, lines)))
            return []
        if self._exclusions.cover(str(path)):
            raise LeftOutError(path, EXCLUDED)
        file = SourceFile(real, JSON_LINES, json_lines.read_records(real, chain(first, lines)))
        file.folder = self._working_folder(path.parent)
        json_lines.drop_private(file)
        if not file.records:
            file.remark(None, SKIPPED, "it has no text")
        file.remark(None, GUESSED, guess and f"it {guess}")
        return [file]

    def _markdown(self, found: _Found) -> SourceFile:
        path, real, _ = found
        kind, author = discovery.markdown_kind(path), discovery.native_author(path)
        file = SourceFile(real, kind, modified=_modified(real), author=author)
        if author == CLAUDE:
            file.folder, file.is_workspace = self._project_of_memories(path.parent), True
        elif kind == AGENT_FILE and not any(map(path.is_relative_to, discovery.agent_homes())):
            file.folder = str(path.parent)
        elif kind == NOTE:
            file.folder = self._working_folder(path.parent)
        if reason := self._why_left_out(path, file):
            raise LeftOutError(path, reason)
        if real.stat().st_size > MAX_FILE_BYTES:
            raise SourceError(path, None, f"it is over {MAX_FILE_BYTES >> 20} MB; split it")
        text, guess = decode(real.read_bytes())
        if is_binary(text):
            raise SourceError(path, None, "it is not text")
        text = clean_text(without_codes(text))
        file.remark(None, GUESSED, guess and f"it {guess}")
        file.remark(None, SKIPPED, remark_on_private(text))
        file.text = without_private(text, keep_lines=True)
        if kind == NOTE or (author == CLAUDE and path.name != "MEMORY.md"):
            markdown.read_note(file, file.text, in_vault=any(map(self._is_vault, path.parents)))
        else:
            markdown.read_sections(file, file.text)
        return _within_limits(file)

    def _why_left_out(self, path: Path, file: SourceFile) -> str | None:
        if file.path.is_relative_to(self._root):
            return "it is part of this memory"
        if self._exclusions.cover(str(path)) or self._is_excluded(file.folder):
            return EXCLUDED
        if file.kind == AGENT_FILE and path.name in _OWN_RULE_FILES:
            return "`uams install` wrote it"
        if file.author and path.name == "raw_memories.md" and path.with_name("MEMORY.md").exists():
            return "Codex has merged it into MEMORY.md"
        return "it is a drawing" if path.name.endswith(".excalidraw.md") else None

    def _is_excluded(self, folder: str | None) -> bool:
        return bool(folder and is_local_path(folder) and self._exclusions.cover(folder))

    def _history(self, path: Path, *, is_named: bool) -> list[SourceFile] | None:
        """Return a file for each session, or None if this is no history. What precedes a fault is kept."""
        history = HistoryFile(path, self._known_folders, self._progress)
        files: list[SourceFile] = []
        count = 0
        try:
            for count, found in enumerate(history.read(), 1):
                if count == 1 and self._exclusions.cover(str(path)):
                    raise LeftOutError(path, EXCLUDED)
                if isinstance(found, Session):
                    files += self._session(path, found)
                    continue
                # Outside a repository, MCP's memory is meant for all projects, and not for an unknown one.
                is_global = found.author == MCP_MEMORY and not checkout_of(path.parent)
                found.folder = str(Path.home()) if is_global else self._working_folder(path.parent)
                files.append(found)
        except SourceError as error:
            if not files:
                raise
            self._report.fail(path, error)
            self._report.warnings.append(f"{path.name} was imported only in part: {error.reason}")
        if not count:
            if not path.stat().st_size and (history.is_archive or not is_named):
                raise LeftOutError(path, "it is empty")
            if is_named and history.is_archive:
                raise SourceError(path, None, _NO_EXPORT)
            if path.suffix == ".db":
                raise LeftOutError(path, "it holds no sessions of OpenCode")
            return None
        for file in files:
            file.modified = _modified(path)
        for first in files[:1]:
            first.remarks += [
                (line, SKIPPED, "this line is not a whole JSON object") for line in history.torn
            ]
            first.remark(None, GUESSED, history.guess and f"it {history.guess}")
            if not any(file.records or file.remarks for file in files):
                first.remark(None, SKIPPED, "nothing is said in it")
        return files

    def _session(self, path: Path, session: Session) -> list[SourceFile]:
        # Where a file holds many sessions, a remark must say which one it is about.
        which = "" if ".json" in path.name and session.is_local else f" (session {session.name})"
        if session.is_subagent or self._is_excluded(session.folder):
            reason = "it is the transcript of a subagent" if session.is_subagent else EXCLUDED
            self._report.skip(path, reason + which)
            return []
        file = SourceFile(path, TRANSCRIPT)
        read_transcript(file, session, self._session_exclusions, is_local_path)
        file.remarks = [(line, action, reason + which) for line, action, reason in file.remarks]
        return [file]


class _LocalExclusions(Exclusions):
    """Counts network shares as excluded. Looking at one that a transcript names would contact its host."""

    def cover(self, path: str) -> bool:
        return (os.name == "nt" and path.startswith(("//", "\\\\"))) or super().cover(path)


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
