"""Telling which program wrote a file, and finding the folders in which programs keep their sessions."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO

from uams_hybrid.changes.rules import label
from uams_hybrid.config import applications, cline_data, cline_sessions, env_path
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.imports import json_lines
from uams_hybrid.imports.histories import agents, cline, services
from uams_hybrid.imports.histories.session import Session, objects_at
from uams_hybrid.imports.records import SourceError, SourceFile
from uams_hybrid.result import Progress, no_progress
from uams_hybrid.sessions.steps import Fields, TranscriptLines, dict_at, first_text
from uams_hybrid.sessions.transcripts import claude_steps, codex_steps
from uams_hybrid.store.files import read_whole
from uams_hybrid.text.decoding import clean_text, decode

CLAUDE, CODEX = "claude", "codex"

_Contents = Iterator[Session | SourceFile]  # a file's sessions, or its memories

_OPENING_LINES = 30
_IN_AN_EXPORT = (
    *("conversations*.json", "conversations*.zip"),
    *("memories*.json", "memories*.zip", "memories/[!.]*.json"),
)
_WHOLE_JSON = (
    *(*_IN_AN_EXPORT, "memory.json", "chats/session-*.json"),
    *(cline.TASK, f"*{cline.MESSAGES}", agents.OPENCODE_FILES),
)
_IN_A_FOLDER = (*_WHOLE_JSON, "*.jsonl*", "*.zip", "opencode*.db", agents.AIDER_HISTORY)
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def session_stores() -> dict[Path, list[str]]:
    """Return the folders in which agents keep sessions among other files, with the sessions' patterns."""
    gemini_home = env_path("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    data = env_path("XDG_DATA_HOME", Path.home() / ".local/share")
    extensions = [applications() / name / "User/globalStorage/saoudrizwan.claude-dev" for name in _EDITORS]
    return {
        gemini_home / "tmp": ["*/chats/session-*.json*"],
        env_path("COPILOT_HOME", Path.home() / ".copilot") / "session-state": ["**/*.jsonl"],
        data / "opencode": ["opencode*.db", agents.OPENCODE_FILES],
        cline_sessions(): [f"*/*{cline.MESSAGES}"],
        **{folder / "tasks": [f"*/{cline.TASK}"] for folder in (cline_data(), *extensions)},
    }


def may_be_history(path: Path) -> bool:
    """Tell by its name whether a file in a folder is worth a look."""
    return _matches(path.as_posix(), _IN_A_FOLDER)


class HistoryFile:
    """A file that may hold sessions or memories."""

    def __init__(
        self, path: Path, known_folders: Sequence[str] = (), progress: Progress = no_progress
    ) -> None:
        self.torn: list[int] = []  # the numbers of the broken lines that were met
        self.guess: str | None = None  # a remark on its encoding
        self.is_archive = False
        self._path, self._known_folders, self._progress = path, known_folders, progress

    def read(self) -> _Contents:
        """Yield what it holds, which is nothing if it is of another kind. A fault raises `SourceError`."""
        path, task = self._path, self._path.with_name(cline.TASK)
        with path.open("rb") as file:
            start = file.read(200)
        suffix = path.suffix.lower()
        # A browser may save an archive under any name.
        self.is_archive = suffix == ".zip" or (start.startswith(b"PK\3\4") and suffix != ".docx")
        if not start:
            return
        try:
            if self.is_archive:
                with path.open("rb") as file:
                    yield from self._archive(file, may_nest=True)
            elif start.startswith(b"SQLite format 3\0"):
                yield from agents.opencode_database(path, self._progress)
            elif decode(start)[0].lstrip().startswith(agents.AIDER_START):
                text, self.guess = decode(read_whole(path))
                yield from agents.aider_sessions(path, clean_text(text))
            elif suffix in (".md", ".markdown", ".mdc"):
                return
            elif path.name in (cline.TASK, "api_conversation_history.json") and task.exists():
                yield cline.cline_task(
                    task, lambda: json_lines.parsed_lines(task, decode(read_whole(task))[0])
                )
            elif ".jsonl" in path.name.lower() and (session := self._transcript()):
                yield session
            else:
                with path.open("rb") as file:
                    found = self._json(file, path.name, os.path.getsize(path))
                    first = next(found, None) or self._transcript()
                    yield from chain([first], found) if first else ()
        except SourceError:
            raise
        except InvalidInputError as error:
            raise SourceError(path, None, error.message) from error

    def _transcript(self) -> Session | None:
        """Read a file with a line for each event."""
        path, found = self._path, None
        lines = partial(json_lines.whole_lines, path, self.torn)
        with suppress(json_lines.EndlessLineError):  # it may be an array of memories on one line
            for _, line in islice(json_lines.whole_lines(path, []), _OPENING_LINES):
                if line.get("type") == "session_meta":
                    return _codex(dict_at(line, "payload"), path, lines)
                if line.get("type") == "session.start" and first_text(line.get("data"), "sessionId"):
                    return agents.copilot_session(line, lines)
                if agents.is_gemini(line):
                    return agents.gemini_session(path, line, lines, self._known_folders)
                if "text" in line or "uams" in line:
                    return None
                if "display" not in line and line.keys() & {"sessionId", "leafUuid", "snapshot"}:
                    found = _claude(line, path, lines)
                    if found.folder:
                        break
        return found

    def _archive(self, file: IO[bytes], *, may_nest: bool) -> _Contents:
        """Read each part of an export. A damaged one is named after the others have been read."""
        faults = []
        with _unpacking(), zipfile.ZipFile(file) as archive:
            members = {one.filename.replace("\\", "/"): one for one in archive.infolist()}
            parts = [name for name in members if _matches(name, _IN_AN_EXPORT)]
            for name in parts or [name for name in members if _matches(name, ["[!.]*.zip"])]:
                try:
                    with _unpacking(), archive.open(members[name]) as inner:
                        if not name.lower().endswith(".zip"):
                            yield from self._json(inner, name, members[name].file_size, is_in_export=True)
                        elif may_nest:
                            yield from self._archive(inner, may_nest=False)
                except InvalidInputError as error:
                    faults.append(error)
        if faults:
            raise faults[0]

    def _json(self, file: IO[bytes], name: str, size: int, *, is_in_export: bool = False) -> _Contents:
        """Read JSON that may be huge: an array, or a value on each line, is taken a value at a time."""
        path, name = self._path, name.rpartition("/")[2]
        stream, self.guess = json_lines.as_text(file)

        def more(length: int) -> str:
            self._progress(f"Reading {name}", file.tell(), size)
            return stream.read(length)

        values, first = json_lines.parsed_lines(path, "", more), None
        try:
            first = next(values, None)
            line, head = first or (0, None)
            if not isinstance(head, dict) or head.keys() & {"text", "uams"}:
                return
            whole = chain([(line, head)], values)
            if any(map(services.is_chat, wrapped := list(objects_at(head, "conversations")))):
                yield from map(services.chat_session, filter(services.is_chat, wrapped))
            elif services.is_chat(head):
                yield from (services.chat_session(chat) for _, chat in whole if services.is_chat(chat))
            elif program := services.program_of(head):
                yield services.read_memories(path, program, whole)
            elif isinstance(head.get("messages"), list):
                yield from filter(None, [self._single_session(head)])
            elif _matches(path.as_posix(), [agents.OPENCODE_FILES]):
                yield agents.opencode_files(path, head)
            elif isinstance(head.get("data_files"), list):
                raise InvalidInputError("it only lists the archives of an export; download and import those")
        except json_lines.JsonError as error:
            if first or is_in_export or _matches(path.as_posix(), _WHOLE_JSON):
                advice = f"{name} is not valid JSON ({error.cause}); mend it, or copy or download it again"
                raise SourceError(path, error.line, advice) from error
        finally:
            stream.close()

    def _single_session(self, value: Fields) -> Session | None:
        if agents.is_gemini(value):
            return agents.gemini_session(self._path, value, lambda: [(0, value)], self._known_folders)
        if first_text(value.get("info"), "id"):
            return agents.opencode_export(value)
        is_clines = value.keys() >= {"sessionId", "agent"} or self._path.name.endswith(cline.MESSAGES)
        return cline.cline_session(self._path, value) if is_clines else None


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InvalidInputError("the archive is damaged or cut off; download it again") from error
    except RuntimeError as error:
        raise InvalidInputError("the archive has a password or a rare compression; unzip it first") from error


def _matches(path: str, patterns: Sequence[str]) -> bool:
    return any(map(PurePosixPath(path.lower()).match, patterns))


def _claude(line: Fields, path: Path, lines: Callable[[], TranscriptLines]) -> Session:
    name, folder = label(first_text(line, "sessionId")) or path.stem, label(first_text(line, "cwd"))
    return Session(CLAUDE, name, lambda: claude_steps(lines(), name), folder, line.get("isSidechain") is True)


def _codex(meta: Fields, path: Path, lines: Callable[[], TranscriptLines]) -> Session:
    name, folder = label(first_text(meta, "id")) or path.name, label(first_text(meta, "cwd"))
    is_subagent = bool(meta.get("parent_thread_id") or dict_at(meta, "source").get("subagent"))
    return Session(CODEX, name, lambda: codex_steps(lines(), name), folder, is_subagent)
