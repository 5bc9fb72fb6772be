"""Transcripts of Claude Code and Codex: what the person and the agent said, without tools and thinking.

Both makers call their formats unstable, so whatever is not understood is passed over.
"""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from uams_hybrid.decoding import clean_text
from uams_hybrid.govern.rules import label
from uams_hybrid.ingest.records import Record, SourceError, SourceFile
from uams_hybrid.ingest.report import SKIPPED
from uams_hybrid.ingest.turns import ASSISTANT, USER, typed, without_own_blocks
from uams_hybrid.privacy.spans import PRIVATE, without_private
from uams_hybrid.store.bounded import MAX_LINE_BYTES
from uams_hybrid.times import read_time

CLAUDE, CODEX = "claude", "codex"
COMPRESSED = ".zst"

_OPENING_LINES = 30
_CLAUDE_FLAGS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_CODEX_ROLES = {
    "user_message": USER,
    "UserMessage": USER,
    "agent_message": ASSISTANT,
    "AgentMessage": ASSISTANT,
}

Fields = dict[str, Any]
Lines = Iterator[tuple[int, Fields]]


class _EndlessLineError(SourceError):
    pass


class Opening(NamedTuple):
    agent: str
    session: str
    folder: str | None
    is_subagent: bool


class _Said(NamedTuple):
    line: int
    role: str
    text: str
    time: str | None
    key: str | None = None
    folder: str | None = None


def opening_of(path: Path) -> Opening | None:
    """Tell whose transcript a file is, from its first lines."""
    try:
        return _opening_of(path)
    except _EndlessLineError:
        return None  # it may be an array of memories on one line


def _opening_of(path: Path) -> Opening | None:
    found = None
    for _, line in islice(_lines(path, []), _OPENING_LINES):
        payload = _fields(line, "payload")
        if line.get("type") == "session_meta":
            session = _text(payload, "id") or path.name
            is_child = bool(payload.get("parent_thread_id") or _fields(payload, "source").get("subagent"))
            return Opening(CODEX, session, _text(payload, "cwd"), is_child)
        if "text" in line or "uams" in line:
            return None
        if "display" not in line and line.keys() & {"sessionId", "leafUuid", "snapshot"}:
            session = _text(line, "sessionId") or path.stem
            found = Opening(CLAUDE, session, _text(line, "cwd"), line.get("isSidechain") is True)
            if found.folder:
                break
    return found


def read_transcript(file: SourceFile, opening: Opening, is_excluded: Callable[[str], bool]) -> None:
    torn: list[int] = []
    lines = _lines(file.path, torn)
    turns = _claude_turns(lines) if opening.agent == CLAUDE else _codex_turns(lines)
    file.author, file.folder, file.is_workspace = opening.agent, opening.folder, True
    for number, turn in enumerate(turns, 1):
        file.folder = file.folder or turn.folder
        if turn.folder and is_excluded(turn.folder):
            file.remarks.append((turn.line, SKIPPED, "it was said in a folder that is excluded from capture"))
            continue
        said = clean_text(turn.text)
        text = without_private(said)
        if text != said:
            file.remarks.append((turn.line, SKIPPED, "what stands between <private> tags"))
        text = without_own_blocks(typed(text) if turn.role == USER else text).strip()
        if text.replace(PRIVATE, "").strip():
            key = turn.key or f"{opening.session}:{number}"
            time = read_time(turn.time) if turn.time else None
            file.records.append(Record(turn.line, f"{turn.role}: {text}", key, None, time, opening.session))
    file.remarks += [(line, SKIPPED, "this line is not a whole JSON object") for line in torn]
    if not (file.records or file.remarks):
        file.remarks.append((None, SKIPPED, "nothing is said in it"))


def _claude_turns(lines: Lines) -> Iterator[_Said]:
    for number, line in lines:
        message = _fields(line, "message")
        is_said = not any(map(line.get, _CLAUDE_FLAGS)) and message.get("model") != "<synthetic>"
        if line.get("type") in (USER, ASSISTANT) and is_said and (text := _content(message)):
            time, key, folder = (_text(line, name) for name in ("timestamp", "uuid", "cwd"))
            yield _Said(number, line["type"], text, time, key, folder)


def _codex_turns(lines: Lines) -> Iterator[_Said]:
    events: list[_Said] = []
    responses: list[_Said] = []  # the same again, with injected text; only for files that have no events
    folder = None
    for number, line in lines:
        payload, time = _fields(line, "payload"), _text(line, "timestamp")
        item = _fields(payload, "item") if payload.get("type") == "item_completed" else payload
        if line.get("type") == "turn_context":
            folder = _text(payload, "cwd") or folder
        elif line.get("type") == "event_msg" and (role := _CODEX_ROLES.get(_text(item, "type") or "")):
            text = _text(item, "message") or _content(item)
            # Some releases write a turn in both the old form and the new.
            if not events or (events[-1].role, events[-1].text) != (role, text):
                events.append(_Said(number, role, text, time, None, folder))
        elif line.get("type") == "response_item" and item.get("role") in (USER, ASSISTANT):
            responses.append(_Said(number, item["role"], _content(item), time, None, folder))
    yield from events or responses


def _content(message: Fields) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return content.strip() if isinstance(content, str) else ""
    blocks = (block for block in content if isinstance(block, dict))
    texts = (_text(block, "text") for block in blocks if str(block.get("type")).lower().endswith("text"))
    return "\n\n".join(filter(None, texts))


def _fields(fields: Fields, key: str) -> Fields:
    value = fields.get(key)
    return value if isinstance(value, dict) else {}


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
