"""Gemini CLI's sessions: a line for each change of a message or, in early releases, one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

from uams_hybrid.imports.histories.session import Log, Session, objects_at
from uams_hybrid.sessions.steps import Call, Fields, LoggedStep, TranscriptLines, dict_at, first_text
from uams_hybrid.text.decoding import decode

_SUMMARY = "<state_snapshot>"
_NOT_TYPED = ("Please continue.", "I ran the following shell command:", "System: ")


def gemini_session(
    path: Path, head: Fields, lines: Callable[[], TranscriptLines], known_folders: Iterable[str]
) -> Session:
    name, folder = (
        first_text(head, "sessionId"),
        _folder(path, first_text(head, "projectHash"), known_folders),
    )
    is_subagent = head.get("kind") == "subagent"
    return Session("gemini", name, lambda: _steps(lines(), Log(name, folder or "")), folder, is_subagent)


def _folder(path: Path, project_hash: str, known_folders: Iterable[str]) -> str | None:
    if (marker := path.parent.parent / ".project_root").is_file():
        return decode(marker.read_bytes())[0].strip()
    # Early releases kept only a hash of the folder.
    hashes = {sha256(str(Path(one)).encode(errors="replace")).hexdigest(): one for one in known_folders}
    return hashes.get(project_hash)


def _messages(lines: TranscriptLines) -> Iterable[tuple[int, Fields]]:
    """Return the last state of each message. Those that compression removed stay; those taken back go."""
    messages: dict[str, tuple[int, Fields]] = {}
    for number, line in lines:
        if (first := first_text(line, "$rewindTo")) in messages:
            while messages.popitem()[0] != first:
                pass
        if "type" in line:
            messages[first_text(line, "id") or f"line {number}"] = number, line
        for message in objects_at(line.get("$set", line), "messages"):
            messages.setdefault(first_text(message, "id") or f"message {len(messages)}", (number, message))
    return messages.values()


def _steps(lines: TranscriptLines, log: Log) -> list[LoggedStep]:
    prompts: set[str] = set()
    is_replayed = False  # after a summary, the latest messages are logged again under new ids
    for place, (number, message) in enumerate(_messages(lines)):
        log.at(first_text(message, "id") or place, message.get("timestamp"), number)
        text = _text(message, "displayContent") or _text(message, "content")
        if message.get("type") == "user":
            is_replayed = is_replayed or _SUMMARY in text
            if _SUMMARY not in text and not (is_replayed and text in prompts):
                log.prompt(text, is_typed=not text.startswith(_NOT_TYPED))
            prompts |= {text, _text(message, "content")}
        elif message.get("type") == "gemini" and not (is_replayed and "model" not in message):
            is_replayed = False
            log.answer(text)
            for call in objects_at(message, "toolCalls"):
                log.call(_call(call), first_text(call, "id"))
    return log.steps


def _text(message: Fields, key: str) -> str:
    """Return a message's words, without thoughts and without what any hook added."""
    parts = (first_text(part, "text") for part in objects_at(message, key) if not part.get("thought"))
    return _without_hook_context(first_text(message, key) or "\n".join(filter(None, parts)))


def _without_hook_context(text: str) -> str:
    first, *others = text.split("<hook_context>")
    return "".join([first, *(other.partition("</hook_context>")[2] for other in others)]).strip()


def _call(call: Fields) -> Call | None:
    if call.get("status") not in ("success", "error"):
        return None
    response = dict_at(dict_at(next(objects_at(call, "result"), {}), "functionResponse"), "response")
    output = _without_hook_context(first_text(response, "output", "error"))
    shown = first_text(call, "resultDisplay")
    error = (shown or output) if call["status"] == "error" else None
    return Call(
        first_text(call, "name"), call.get("args"), {"llmContent": output, "returnDisplay": shown}, error
    )
