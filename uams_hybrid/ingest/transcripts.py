"""Transcripts of Claude Code and Codex: the turns that hooks would have captured.

Both makers call their formats unstable, so whatever is not understood is passed over.
"""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from uams_hybrid.credentials import MASK, find_credentials
from uams_hybrid.decoding import clean_text
from uams_hybrid.govern.rules import MAX_BODY_LENGTH, label
from uams_hybrid.ingest.claude_log import claude_steps
from uams_hybrid.ingest.codex_log import codex_steps
from uams_hybrid.ingest.logged import Fields, Lines
from uams_hybrid.ingest.records import Record, SourceError, SourceFile
from uams_hybrid.ingest.report import MASKED, SKIPPED
from uams_hybrid.ingest.steps import Run, lines_of, part_of
from uams_hybrid.ingest.turns import CUT, LIMITS, USER, Line, kept_text
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.privacy.spans import remark_on_private
from uams_hybrid.store.bounded import MAX_LINE_BYTES
from uams_hybrid.store.worktrees import LONGEST_NAME, top_of, worktree_of
from uams_hybrid.times import read_time

CLAUDE, CODEX = "claude", "codex"
COMPRESSED = ".zst"

_OPENING_LINES = 30
_CLAUDE_WORKTREES = "/.claude/worktrees/"


class _EndlessLineError(SourceError):
    pass


class Opening(NamedTuple):
    agent: str
    session: str
    folder: str | None
    is_subagent: bool


def opening_of(path: Path) -> Opening | None:
    """Tell whose transcript a file is, from its first lines."""
    try:
        return _opening_of(path)
    except _EndlessLineError:
        return None  # it may be an array of memories on one line


def _opening_of(path: Path) -> Opening | None:
    found = None
    for _, line in islice(_lines(path, []), _OPENING_LINES):
        payload = part_of(line, "payload")
        if line.get("type") == "session_meta":
            session = _text(payload, "id") or path.name
            is_child = bool(payload.get("parent_thread_id") or part_of(payload, "source").get("subagent"))
            return Opening(CODEX, session, _text(payload, "cwd"), is_child)
        if "text" in line or "uams" in line:
            return None
        if "display" not in line and line.keys() & {"sessionId", "leafUuid", "snapshot"}:
            session = _text(line, "sessionId") or path.stem
            found = Opening(CLAUDE, session, _text(line, "cwd"), line.get("isSidechain") is True)
            if found.folder:
                break
    return found


def read_transcript(
    file: SourceFile, opening: Opening, exclusions: Exclusions, is_ours: Callable[[str], bool]
) -> None:
    """`is_ours` tells a folder of this system, which can be looked at, from one of another."""
    torn: list[int] = []
    read = claude_steps if opening.agent == CLAUDE else codex_steps
    file.author, file.folder, file.is_workspace = opening.agent, opening.folder, True
    run = Run()
    is_excluded = cache(lambda folder: is_ours(folder) and exclusions.cover(folder))
    where = cache(lambda folder: _where(folder) if is_ours(folder) else (folder, None))
    for logged in read(_lines(file.path, torn), opening.session):
        step, folder = logged.step, label(logged.folder) or ""
        file.folder = file.folder or folder or None
        said = clean_text(step.prompt or step.answer)
        if is_excluded(folder):
            if said:
                file.remarks.append(
                    (logged.line, SKIPPED, "it was said in a folder that is excluded from capture")
                )
            continue
        if len(said) > MAX_BODY_LENGTH:
            file.remarks.append((logged.line, SKIPPED, f"it is over {MAX_BODY_LENGTH:,} characters"))
            continue
        top, worktree = where(folder)
        lines = lines_of(step, run, exclusions, top)
        file.remarks += [(logged.line, *remark) for remark in _remarks(said, lines)]
        file.records += [
            Record(
                logged.line,
                f"{role}: {text}",
                (label(logged.name) or "") + (f"/{number}" if number else ""),
                time=read_time(logged.time) if logged.time else None,
                session=opening.session,
                event=logged.key,
                branch=kept_text(logged.branch, LONGEST_NAME) or None,
                worktree=worktree,
                unattended=run.is_unattended,
            )
            for number, (role, text) in enumerate(lines)
        ]
    file.remarks += [(line, SKIPPED, "this line is not a whole JSON object") for line in torn]
    if not (file.records or file.remarks):
        file.remarks.append((None, SKIPPED, "nothing is said in it"))


def _where(folder: str) -> tuple[str, str | None]:
    """Return the top of a folder's worktree and its name. Claude Code removes the worktrees that it made."""
    main, is_claudes, inner = folder.replace("\\", "/").partition(_CLAUDE_WORKTREES)
    if is_claudes and not os.path.isdir(folder):
        name = inner.partition("/")[0]
        return folder[: len(main + is_claudes + name)], name
    return top_of(folder), worktree_of(folder).name


def _remarks(said: str, lines: list[Line]) -> Iterator[tuple[str, str]]:
    kept = "".join(text for _, text in lines)
    if remark := remark_on_private(said):
        yield SKIPPED, remark
    if kept.count(MASK) > said.count(MASK):
        kinds = ", ".join(dict.fromkeys(credential.kind for credential in find_credentials(said)))
        yield MASKED, f"it holds what looks like a credential{f' ({kinds})' if kinds else ''}"
    for role, text in lines:
        if role == USER and CUT in text and CUT not in said:
            yield SKIPPED, f"the middle of this prompt, which is over {LIMITS[USER]:,} characters"


def _text(fields: Fields, key: str) -> str | None:
    value = fields.get(key)
    return label(value) if isinstance(value, str) else None


def _lines(path: Path, torn: list[int]) -> Lines:
    """Yield the objects of a file, which may be far larger than what is said in it."""
    with path.open("rb") as file:
        for number, data in enumerate(_unpacked(path, file), 1):
            if len(data) > MAX_LINE_BYTES:
                raise _EndlessLineError(path, number, f"it is over {MAX_LINE_BYTES >> 20} MB; remove it")
            try:
                line = json.loads(data.decode("utf-8-sig", "replace")) if data.strip() else {}
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict):
                yield number, line
            else:
                torn.append(number)


def _unpacked(path: Path, file: BinaryIO) -> Iterator[bytes]:
    if path.suffix.lower() != COMPRESSED:
        yield from iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
        return
    import zstandard

    stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
    try:
        yield from iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b"")
    except zstandard.ZstdError as error:
        raise SourceError(path, None, "it is not whole zstd data; copy it again") from error
