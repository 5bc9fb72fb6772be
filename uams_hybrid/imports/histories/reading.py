"""Turning what a history holds into the files of an import: one for each session, or for all memories."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from uams_hybrid.imports import discovery, transcripts
from uams_hybrid.imports.histories.formats import HistoryFile
from uams_hybrid.imports.histories.memories import MCP_MEMORY
from uams_hybrid.imports.histories.session import Session
from uams_hybrid.imports.records import (
    GUESSED,
    SKIPPED,
    TRANSCRIPT,
    LeftOutError,
    Report,
    SourceError,
    SourceFile,
)
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.store import scan
from uams_hybrid.store.checkouts import checkout_of
from uams_hybrid.store.root import Root

_MARKER_BYTES = 500  # the room that a turn's marker takes in the stored file
_NO_EXPORT = "it holds no conversations of ChatGPT or Claude.ai; if it holds notes, unzip it and import those"


class Histories:
    def __init__(self, root: Root, project_folders: Sequence[str], report: Report) -> None:
        self.progress: Progress = no_progress
        self._exclusions = _LocalExclusions.current(root)
        self._known_folders = list(project_folders)
        with suppress(OSError):
            self._known_folders.append(os.getcwd())
        self._report = report

    def read(self, path: Path, *, is_named: bool) -> list[SourceFile] | None:
        """Return None if the file is no history. What comes before a fault in it is kept."""
        history = HistoryFile(path, self._known_folders, self.progress)
        files: list[SourceFile] = []
        count = 0
        try:
            for count, found in enumerate(history.read(), 1):
                if count == 1 and self._exclusions.cover(str(path)):
                    raise LeftOutError(path, discovery.EXCLUDED)
                files += self._of_session(path, found) if isinstance(found, Session) else [_placed(found)]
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
        if not files:
            return []
        for file in files:
            file.modified = datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC)
        files[0].remarks += [(line, SKIPPED, "this line is not a whole JSON object") for line in history.torn]
        files[0].remark(None, GUESSED, history.guess and f"it {history.guess}")
        if not any(file.records or file.remarks for file in files):
            files[0].remark(None, SKIPPED, "nothing is said in it")
        return files

    def _of_session(self, path: Path, session: Session) -> list[SourceFile]:
        file, folder = SourceFile(path, TRANSCRIPT), session.folder or ""
        # Where a file holds many sessions, a remark must say which one it is about.
        which = "" if ".json" in path.name and session.is_local else f" (session {session.name})"
        if session.is_subagent:
            self._report.fail(path, LeftOutError(path, f"it is the transcript of a subagent{which}"))
            return []
        if discovery.is_local_path(folder) and self._exclusions.cover(folder):
            self._report.fail(path, LeftOutError(path, discovery.EXCLUDED + which))
            return []
        transcripts.read_transcript(file, session, self._exclusions, discovery.is_local_path)
        if sum(len(record.text.encode()) + _MARKER_BYTES for record in file.records) > scan.MAX_FILE_BYTES:
            reason = f"over {scan.MAX_FILE_BYTES >> 20} MB is said in it{which}; split it"
            self._report.fail(path, SourceError(path, None, reason))
            return []
        file.remarks = [(line, action, reason + which) for line, action, reason in file.remarks]
        return [file]


def _placed(memories: SourceFile) -> SourceFile:
    """Outside a repository, the server's memory is meant for all projects, and not for an unknown one."""
    is_global = memories.author == MCP_MEMORY and not checkout_of(memories.path.parent)
    memories.folder = str(Path.home()) if is_global else discovery.working_folder(memories.path.parent)
    return memories


class _LocalExclusions(Exclusions):
    """Counts network shares as excluded. Looking at one that a transcript names would contact its host."""

    def cover(self, path: str) -> bool:
        return (os.name == "nt" and path.startswith(("//", "\\\\"))) or super().cover(path)
