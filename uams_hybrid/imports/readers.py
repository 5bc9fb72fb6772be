"""JOINED"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path

from uams_hybrid.changes.rules import check_sizes, label
from uams_hybrid.errors import InvalidInputError, NotFoundError, UamsError
from uams_hybrid.imports import discovery, json_lines, markdown, transcripts
from uams_hybrid.imports.export import is_export_line
from uams_hybrid.imports.records import (
    AGENT_FILE,
    GUESSED,
    JSON_LINES,
    NATIVE_MEMORY,
    NOTE,
    SKIPPED,
    TRANSCRIPT,
    Record,
    Report,
    SourceError,
    SourceFile,
    is_ump,
)
from uams_hybrid.imports.unpacking import Package, read_package
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private, without_private
from uams_hybrid.result import Progress
from uams_hybrid.store import files, scan
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.root import CONFIG_NAME, Root
from uams_hybrid.text.decoding import clean_text, decode

# JOINED: The files below a folder that is imported, and what each Markdown file is to us.


EXCLUDED = "it is excluded by a .no-uams file or by `exclude` in [capture]"

_SUFFIXES = (".md", ".markdown", ".mdc")
_AGENT_FOLDERS = (".claude", ".codex", ".cursor", ".gemini", ".windsurf", ".kiro", ".clinerules", ".github")
_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_NOT_THE_USERS = ("plugins", "worktrees", "extensions", "skills")  # in an agent's folder
_CLAUDE_MEMORY = re.compile(r"/projects/(?:-|[A-Za-z]--)[^/]*/memory/[^/]+$")
_CODEX_MEMORY = re.compile(r"/\.codex/memories(?:_v2)?/")


def is_markdown(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or name.endswith(discovery.AGENT_FILE_NAMES)


def markdown_kind(path: Path) -> str:
    if native_author(path):
        return NATIVE_MEMORY
    is_rule = (
        path.name in discovery.AGENT_FILE_NAMES
        or path.suffix.lower() == ".mdc"
        or any(f"/{folder}/" in path.as_posix() for folder in discovery.RULE_FOLDERS)
        or path.is_relative_to(discovery.claude_home() / "rules")
    )
    return AGENT_FILE if is_rule else NOTE


def native_author(path: Path) -> str | None:
    """Return the agent whose own memory this file is."""
    if _CLAUDE_MEMORY.search(path.as_posix()):
        return "claude"
    in_home = path.is_relative_to(discovery.codex_home()) and path.parent.name.startswith("memories")
    return "codex" if in_home or _CODEX_MEMORY.search(path.as_posix()) else None


def walk(top: Path, root: Path, is_excluded: Callable[[str], bool], report: Report) -> Iterator[Path]:
    """Yield the files below `top` in order, and report what is left out. Hidden names go unmentioned."""
    real_top = Path(os.path.realpath(top))
    is_home = top.name in _AGENT_FOLDERS or top in discovery.agent_homes()
    waiting = [(top, is_home or any(map(top.is_relative_to, discovery.session_folders())))]
    templates: set[Path] = set()
    while waiting:
        folder, is_an_agents = waiting.pop()
        reason = "it holds Obsidian's templates" if folder in templates else None
        reason = reason or _why_not(folder, root, is_excluded, is_an_agents=is_an_agents)
        try:
            items = [] if reason else sorted(os.scandir(folder), key=lambda item: item.name)
        except OSError as error:
            items, reason = [], f"it cannot be read ({error.strerror})"
        if reason:
            report.remark(folder, None, SKIPPED, reason)
        subfolders = []
        for item in items:
            path = folder / item.name
            if item.name == ".obsidian" and (
                named := discovery.json_table(path / "templates.json").get("folder")
            ):
                templates.add(folder / str(named).strip("/"))
            if item.name[0] == "." and item.name not in (*_AGENT_FOLDERS, *discovery.AGENT_FILE_NAMES):
                continue
            if item.is_dir(follow_symlinks=False):
                subfolders.append((path, is_an_agents or item.name in _AGENT_FOLDERS))
            elif item.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(real_top):
                report.remark(path, None, SKIPPED, discovery.LEADS_OUT)
            elif is_an_agents and is_markdown(item.name) and markdown_kind(path) == NOTE:
                report.remark(path, None, SKIPPED, "it is neither a rule nor a memory; name it to import it")
            elif os.path.isfile(path):
                yield path
        waiting += reversed(subfolders)


def _why_not(
    folder: Path, root: Path, is_excluded: Callable[[str], bool], *, is_an_agents: bool
) -> str | None:
    if Path(os.path.realpath(folder)).is_relative_to(root):
        return "it is part of this memory"
    if os.path.exists(folder / CONFIG_NAME) and os.path.isdir(folder / "memory"):
        return "it is a memory root; run `uams export` there, and import that"
    is_installed = folder.name in _INSTALLED or os.path.exists(folder / "pyvenv.cfg")
    if is_installed or (is_an_agents and folder.name in _NOT_THE_USERS):
        return "it holds installed software"
    return EXCLUDED if is_excluded(str(folder)) else None


# JOINED: Recognising each file of an import, and handing it to its reader. One bad file never stops the rest.


_DOCUMENT_SUFFIXES = (".pdf", ".docx", ".html", ".htm")
_VAULT_MARKS = (".obsidian", "logseq/config.edn")
_OWN_RULE_FILES = ("uams.md", "uams.mdc")


class _OfTranscripts(Exclusions):
    def cover(self, path: str) -> bool:
        # To look at a share that a transcript names would reach another host.
        return (os.name == "nt" and path.startswith(("//", "\\\\"))) or super().cover(path)


class Reader:
    def __init__(
        self, root: Root, source: str | None, project_folders: Sequence[str], report: Report
    ) -> None:
        self.files: dict[SourceFile, Path] = {}  # each with the path that was named for it
        self.packages: list[Package] = []
        self.ump_paths: list[Path] = []
        self.folders: list[str] = []  # how the sources start of all that lies in the folders that were named
        self.errors: list[UamsError] = []
        self._root = root.path
        self._source = source
        self._report = report
        self._seen: set[Path] = set()
        self._exclusions = Exclusions.current(root)
        self._of_transcripts = _OfTranscripts.current(root)
        self._is_vault = cache(lambda folder: os.path.isdir(folder / ".obsidian"))
        self._working_folder = cache(_working_folder)
        self._project_of = cache(lambda folder: discovery.project_of_memories(folder, project_folders))

    def read(self, paths: Iterable[Path], progress: Progress) -> None:
        found = []
        for named in paths:
            if os.path.isdir(named) and not is_ump(named):
                self.folders.append(f"{self._source}/" if self._source else os.path.join(_real(named), ""))
                found += [
                    (path, named) for path in walk(named, self._root, self._exclusions.cover, self._report)
                ]
            else:
                found.append((named, named))
        for done, (path, named) in enumerate(found):
            progress("Reading", done, len(found))
            try:
                self._read(path, named)
            except OSError as error:
                self.errors.append(NotFoundError(f"cannot read {path}: {error.strerror}; check the path"))
                self._report.remark(path, None, SKIPPED, f"it cannot be read ({error.strerror})")
            except SourceError as error:
                self.errors.append(error)
                self._report.remark(error.path, error.line, SKIPPED, error.reason)

    def _read(self, path: Path, named: Path) -> None:
        real, name = _real(path), path.name.lower()
        if real in self._seen:
            return
        self._seen.add(real)
        file = None
        if is_ump(path):
            self.ump_paths.append(path)
        elif is_markdown(path.name):
            file = self._markdown(path, real)
        elif (
            (path == named or ".jsonl" in name)
            and real.is_file()
            and (opening := transcripts.opening_of(real))
        ):
            file = self._transcript(real, opening)
        elif name.endswith(_DOCUMENT_SUFFIXES):
            raise SourceError(path, None, "it is a document; add it with `uams kb add-file`")
        elif path == named:
            file = self._named(path, real)
        else:
            advice = "; name it to import it" if name.endswith((".jsonl", ".txt")) else ""
            self._report.remark(path, None, SKIPPED, f"it is not Markdown or a transcript{advice}")
        if file:
            # The lines of JSON Lines have ids; Markdown is known by its file.
            inner = path.relative_to(named).as_posix() if path != named else path.name
            own = self._source if file.kind == JSON_LINES else f"{self._source}/{inner}"
            file.source = label(own if self._source else str(real)) or ""
            self.files[file] = named

    def _named(self, path: Path, real: Path) -> SourceFile | None:
        try:
            text, remark = decode(files.read_whole(path))
        except InvalidInputError as error:
            raise SourceError(path, None, str(error)) from error
        if path.suffix.lower() == ".txt" and not text.lstrip().startswith(("{", "[{")):
            return self._markdown(path, real)
        lines = json_lines.parsed_lines(real, text)
        first = list(islice(lines, 1))
        if first and is_export_line(first[0][1]):
            self.packages.append(read_package(real, chain(first, lines)))
            return None
        if self._exclusions.cover(str(path)):
            return self._skipped(path, EXCLUDED)
        file = SourceFile(real, JSON_LINES, json_lines.read_records(real, chain(first, lines)))
        file.folder = self._working_folder(path.parent)
        json_lines.drop_private(file)
        if not file.records:
            file.remarks.append((None, SKIPPED, "it has no text"))
        if remark:
            file.remarks.append((None, GUESSED, f"it {remark}"))
        return file

    def _transcript(self, real: Path, opening: transcripts.Opening) -> SourceFile | None:
        is_excluded = cache(
            lambda folder: discovery.is_folder_name(folder) and self._exclusions.cover(folder)
        )
        if opening.is_subagent:
            return self._skipped(real, "it is the transcript of a subagent")
        if is_excluded(opening.folder or "") or is_excluded(str(real)):
            return self._skipped(real, EXCLUDED)
        file = SourceFile(real, TRANSCRIPT, modified=_modified(real))
        transcripts.read_transcript(file, opening, self._of_transcripts, discovery.is_folder_name)
        # Leaves room for the markers of its turns.
        if sum(len(record.text.encode()) + 500 for record in file.records) > scan.MAX_FILE_BYTES:
            raise SourceError(real, None, f"over {scan.MAX_FILE_BYTES >> 20} MB is said in it; split it")
        return _within_limits(file)

    def _markdown(self, path: Path, real: Path) -> SourceFile | None:
        kind, author = markdown_kind(path), native_author(path)
        file = SourceFile(real, kind, modified=_modified(real), author=author)
        if author == transcripts.CLAUDE:
            file.folder, file.is_workspace = self._project_of(path.parent), True
        elif kind == AGENT_FILE and not any(map(path.is_relative_to, discovery.agent_homes())):
            file.folder = str(path.parent)
        elif kind == NOTE:
            file.folder = self._working_folder(path.parent)
        if reason := self._why_not(path, file):
            return self._skipped(path, reason)
        if real.stat().st_size > scan.MAX_FILE_BYTES:
            raise SourceError(path, None, f"it is over {scan.MAX_FILE_BYTES >> 20} MB; split it")
        text, remark = decode(real.read_bytes())
        if text.count("\0") > 1 + len(text) // 100:
            raise SourceError(path, None, "it is not text")
        if remark:
            file.remarks.append((None, GUESSED, f"it {remark}"))
        whole = clean_text(text)
        text = without_private(whole, keep_lines=True)
        if remark := remark_on_private(whole):
            file.remarks.append((None, SKIPPED, remark))
        if kind == NOTE or (author == transcripts.CLAUDE and path.name != "MEMORY.md"):
            markdown.read_note(file, text, in_vault=any(map(self._is_vault, path.parents)))
        else:
            from uams_hybrid.imports.markdown import read_sections

            read_sections(file, text)
        return _within_limits(file)

    def _why_not(self, path: Path, file: SourceFile) -> str | None:
        if file.path.is_relative_to(self._root):
            return "it is part of this memory"
        folders = [file.folder] if file.folder and discovery.is_folder_name(file.folder) else []
        if any(map(self._exclusions.cover, [str(path), *folders])):
            return EXCLUDED
        if file.kind == AGENT_FILE and path.name in _OWN_RULE_FILES:
            return "`uams install` wrote it"
        if file.author and path.name == "raw_memories.md" and path.with_name("MEMORY.md").exists():
            return "Codex has merged it into MEMORY.md"
        return "it is a drawing" if path.name.endswith(".excalidraw.md") else None

    def _skipped(self, path: Path, reason: str) -> SourceFile | None:
        self._report.remark(path, None, SKIPPED, reason)
        return None


def _working_folder(folder: Path) -> str | None:
    """Return the folder by which a file finds its project. A vault has none, even if git backs it up."""
    checkout = checkout_of(folder)
    above = (checkout.top, *checkout.top.parents) if checkout else (folder, *folder.parents)
    is_vault = any(os.path.exists(top / mark) for top in above for mark in _VAULT_MARKS)
    return None if is_vault else str(folder)


def _within_limits(file: SourceFile) -> SourceFile:
    kept: list[Record] = []
    for record in file.records:
        names = [("title", record.title), ("subject", record.subject), ("id", record.external_id)]
        try:
            check_sizes(record.text, [*names, *(("name", name) for name in (*record.tags, *record.aliases))])
            kept.append(record)
        except InvalidInputError as error:
            # Were only the record left out, its earlier memory would count as gone from the source.
            if file.kind != TRANSCRIPT:
                raise SourceError(file.path, record.line, str(error)) from error
            file.remarks.append((record.line, SKIPPED, str(error).partition(";")[0]))
    file.records = kept
    return file


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC)  # Windows refuses earlier ones
