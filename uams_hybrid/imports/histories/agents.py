"""The sessions of Aider, Copilot CLI, Gemini CLI and OpenCode.

Cline's reader has a module of its own, since a hook loads it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from hashlib import sha256
from itertools import groupby
from pathlib import Path

from uams_hybrid.imports.histories.session import Log, Session, iso_time, objects_at, parsed
from uams_hybrid.index.queries import opencode as queries
from uams_hybrid.result import Progress
from uams_hybrid.sessions.steps import (
    Call,
    Fields,
    LoggedStep,
    TranscriptLines,
    content_text,
    dict_at,
    first_text,
    value_at,
)
from uams_hybrid.store.checkouts import checkout_of, git_link
from uams_hybrid.store.files import read_json
from uams_hybrid.text.decoding import decode
from uams_hybrid.text.fences import code_blocks, without_code_blocks
from uams_hybrid.times import read_time

AIDER_HISTORY, AIDER_START = ".aider.chat.history.md", "# aider chat started at "

_PROMPT, _NOTICE, _REPLY = "####", ">", ""  # how each kind of Aider's lines starts
_AIDER_ONE_MESSAGE = r"(?m)^> \S*aider\S* (?:.* )?(?:-m|-f|--msg|--message|--message-file)[ =]"
_AIDER_MODES = ("/ask ", "/code ", "/architect ", "/context ")
_AIDER_EDITED = "Applied edit to "

_COPILOT_UNATTENDED = "You are running in non-interactive mode"
_COPILOT_EXIT = r"<[^<>\n]{0,60}(?:completed|exited) with exit code (-?\d{1,9})>"
_COPILOT_ANSWERED = ("User selected: ", "User responded: ")

_GEMINI_SUMMARY = "<state_snapshot>"
_GEMINI_NOT_TYPED = ("Please continue.", "I ran the following shell command:", "System: ")

OPENCODE_FILES = "storage/session/*/ses_*.json"

_OpenCodeMessage = tuple[Fields, list[Fields]]  # with its parts


def aider_sessions(path: Path, text: str) -> Iterator[Session]:
    """Read the Markdown file in a repository to which Aider appends each of its sessions."""
    before, *sessions = f"\n{text}".split(f"\n{AIDER_START}")
    line, seen, is_own = before.count("\n") + 1, Counter[str](), not _is_committed(path)
    for session in sessions:
        # It has no ids, and its folder may move.
        name = "aider-" + re.sub(r"\D", "", session[:20].partition("\n")[0])
        seen[name] += 1
        name += f"-{seen[name]}" * (seen[name] > 1)
        log = Log(name, str(path.parent), is_unattended=bool(re.search(_AIDER_ONE_MESSAGE, session[:5000])))
        yield log.session("aider", partial(_aider_steps, session, line, log, is_own=is_own))
        line += session.count("\n") + 1


def _is_committed(path: Path) -> bool:
    """Tell a history that came with a clone, and so may be anyone's. Git's index holds each path as text."""
    if not (checkout := checkout_of(path.parent)):
        return False
    # A linked worktree and a submodule each have their own index.
    index = checkout.top / (git_link(checkout.top) or ".git") / "index"
    # Version 4 of the index leaves out the start that a path shares with the one before it.
    return index.is_file() and path.name.removeprefix(".aider.").encode() in index.read_bytes()


def _aider_steps(session: str, first_line: int, log: Log, *, is_own: bool) -> list[LoggedStep]:
    started = read_time(session.partition("\n")[0])
    prompt, reply, edited, reply_line = "", "", list[str](), 0

    def at(number: int) -> None:
        # Only the start has a time, so a millisecond for each line keeps the order.
        log.at(
            number, started and (started + timedelta(milliseconds=number)).isoformat(), first_line + number
        )

    for kind, number, text in [*_aider_blocks(session), (_PROMPT, 0, "")]:
        if kind == _REPLY and prompt:
            reply, reply_line = f"{reply}\n\n{text}", reply_line or number
        elif kind == _NOTICE:
            edited += (
                one.removeprefix(_AIDER_EDITED) for one in text.split("\n") if one.startswith(_AIDER_EDITED)
            )
        elif kind == _PROMPT:
            text = text.partition(" ")[2] if text.startswith(_AIDER_MODES) else text
            if text == prompt and not reply:
                continue  # such a command logs its words again
            at(reply_line)
            if edited:
                log.call(Call("edit", {"files": edited}), "edit")
            # A reply spells its edits out, and no hook keeps the contents of files.
            log.answer(without_code_blocks(reply) if edited or "<<<<<<< SEARCH" in reply else reply)
            prompt, reply, edited, reply_line = text, "", [], 0
            at(number)
            if not re.match(r"/[a-z-]+(?!\S)|!", text):
                log.prompt(text, is_typed=is_own)
    return log.steps


def _aider_blocks(session: str) -> Iterator[tuple[str, int, str]]:
    """Yield each run of lines of one kind, with the number of its first line and without the marks."""
    lines = session.split("\n")
    for kind, run in groupby(
        zip(_aider_kinds(session, lines), enumerate(lines), strict=True), lambda pair: pair[0]
    ):
        numbers, texts = zip(*(numbered for _, numbered in run), strict=True)
        if kind:
            texts = tuple(text[len(kind) + 1 :].rstrip() for text in texts)
        if text := "\n".join(texts).strip().removeprefix("<blank>"):
            yield kind, numbers[0], text


def _aider_kinds(session: str, lines: list[str]) -> Iterator[str]:
    """Tell Aider's own lines from a model's headings and quotes, which start alike."""
    # Its own end in two spaces, unless an editor has trimmed them; and it counts tokens after each reply.
    is_trimmed, counts_tokens = "  \n" not in session, "\n> Tokens: " in session
    code = iter(code_blocks(session) if is_trimmed else ())
    block, offset, last, previous = next(code, None), 0, _NOTICE, _NOTICE
    for line in lines:
        while block and block.end <= offset:
            block = next(code, None)
        is_own = not (block and block.start < offset) if is_trimmed else line.endswith("  ")
        mark = line.replace("\xa0", " ").partition(" ")[0]
        kind = mark if is_own and mark in (_PROMPT, _NOTICE) else _REPLY
        if kind == _PROMPT and counts_tokens and last == _REPLY:
            kind = _REPLY
        elif not offset or (kind == _REPLY and previous == _NOTICE and line):
            kind = _NOTICE  # of several lines, only the first is marked
        offset, previous, last = offset + len(line) + 1, kind, kind if line.strip() else last
        yield kind


def copilot_session(head: Fields, lines: Callable[[], TranscriptLines]) -> Session:
    name, folder = first_text(head["data"], "sessionId"), first_text(dict_at(head["data"], "context"), "cwd")
    log = Log(name, folder)
    return log.session("copilot", lambda: _copilot_steps(lines(), log))


def _copilot_steps(lines: TranscriptLines, log: Log) -> list[LoggedStep]:
    started: dict[str, Fields] = {}
    for number, line in lines:
        kind, data = line.get("type"), dict_at(line, "data")
        if line.get("agentId") or data.get("parentToolCallId"):
            continue
        log.at(first_text(line, "id") or number, line.get("timestamp"), number)
        text, key = first_text(data, "content"), first_text(data, "toolCallId")
        if kind in ("session.start", "session.resume", "session.context_changed"):
            where = dict_at(data, "context") or data
            log.folder, log.branch = first_text(where, "cwd") or log.folder, first_text(where, "branch")
        elif kind == "system.message":
            log.set_unattended(_COPILOT_UNATTENDED in text)
        elif kind == "user.message" and not first_text(data, "source").startswith("skill"):
            log.prompt(text, is_typed=first_text(data, "source") in ("", "user"))
        elif kind == "assistant.message" and not data.get("toolRequests"):
            log.answer(text)
        elif kind == "tool.execution_start":
            started[key] = data
        elif kind == "tool.execution_complete" and key in started:
            log.call(_copilot_call(started.pop(key), data), key)
    return log.steps


def _copilot_call(start: Fields, end: Fields) -> Call | None:
    tool, given = first_text(start, "toolName"), start.get("arguments")
    output = first_text(end.get("result"), "content")
    if end.get("success") is False:
        return None  # it was refused, or could not start; a command that fails counts as a success
    if tool == "ask_user" and output.startswith(_COPILOT_ANSWERED):
        answers = {first_text(given, "question"): output.partition(": ")[2].partition('\n\nTool "')[0]}
        return Call(tool, None, {"answers": answers})
    if tool == "create" or (tool == "str_replace_editor" and first_text(given, "command") != "view"):
        tool = "write"
    ending = next(reversed(list(re.finditer(_COPILOT_EXIT, output))), None)
    code, output = (int(ending[1]), output[: ending.start()]) if ending else (None, output)
    return Call(tool, given, {"output": output}, exit_code=code, needs_exit_code=True)


def is_gemini(head: Fields) -> bool:
    return bool(first_text(head, "sessionId")) and bool(head.keys() & {"projectHash", "startTime"})


def gemini_session(
    path: Path, head: Fields, lines: Callable[[], TranscriptLines], known_folders: Iterable[str]
) -> Session:
    """Read a line for each change of a message or, from early releases of Gemini CLI, one object."""
    if (marker := path.parent.parent / ".project_root").is_file():
        folder = decode(marker.read_bytes())[0].strip()
    else:  # early releases kept only a hash of the folder
        hashes = {sha256(str(Path(one)).encode(errors="replace")).hexdigest(): one for one in known_folders}
        folder = hashes.get(first_text(head, "projectHash"), "")
    log = Log(first_text(head, "sessionId"), folder)
    return log.session(
        "gemini", lambda: _gemini_steps(lines(), log), is_subagent=head.get("kind") == "subagent"
    )


def _gemini_messages(lines: TranscriptLines) -> Iterable[tuple[int, Fields]]:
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


def _gemini_steps(lines: TranscriptLines, log: Log) -> list[LoggedStep]:
    prompts: set[str] = set()
    is_replayed = False  # after a summary, the latest messages are logged again under new ids
    for place, (number, message) in enumerate(_gemini_messages(lines)):
        log.at(first_text(message, "id") or place, message.get("timestamp"), number)
        text = _gemini_text(message, "displayContent") or _gemini_text(message, "content")
        if message.get("type") == "user":
            is_replayed = is_replayed or _GEMINI_SUMMARY in text
            if _GEMINI_SUMMARY not in text and not (is_replayed and text in prompts):
                log.prompt(text, is_typed=not text.startswith(_GEMINI_NOT_TYPED))
            prompts |= {text, _gemini_text(message, "content")}
        elif message.get("type") == "gemini" and not (is_replayed and "model" not in message):
            is_replayed = False
            log.answer(text)
            for call in objects_at(message, "toolCalls"):
                log.call(_gemini_call(call), first_text(call, "id"))
    return log.steps


def _gemini_text(message: Fields, key: str) -> str:
    """Return a message's words, without thoughts and without what any hook added."""
    parts = (first_text(part, "text") for part in objects_at(message, key) if not part.get("thought"))
    return _without_hook_context(first_text(message, key) or "\n".join(filter(None, parts)))


def _without_hook_context(text: str) -> str:
    first, *others = text.split("<hook_context>")
    return "".join([first, *(other.partition("</hook_context>")[2] for other in others)]).strip()


def _gemini_call(call: Fields) -> Call | None:
    if call.get("status") not in ("success", "error"):
        return None
    response = dict_at(dict_at(next(objects_at(call, "result"), {}), "functionResponse"), "response")
    output = _without_hook_context(first_text(response, "output", "error"))
    shown = first_text(call, "resultDisplay")
    error = (shown or output) if call["status"] == "error" else None
    return Call(
        first_text(call, "name"), call.get("args"), {"llmContent": output, "returnDisplay": shown}, error
    )


def opencode_database(path: Path, progress: Progress) -> Iterator[Session]:
    with queries.opened(path) as database:
        rows = database.sessions()
        for done, row in enumerate(rows):
            progress(f"Reading {path.name}", done, len(rows))
            info = row | {key: parsed(row.get(key)) for key in ("permission", "revert")}
            yield _opencode_session(
                info | {"parentID": row.get("parent_id")}, _messages_in_database(database, row)
            )


def opencode_export(export: Fields) -> Session:
    return _opencode_session(export["info"], map(_with_parts, objects_at(export, "messages")))


def opencode_files(path: Path, info: Fields) -> Session:
    """Read a session from before version 1.2, which has a file for each message and for each part."""

    def read(kind: str, owner: Path) -> Iterator[tuple[Path, Fields]]:
        files = sorted((path.parents[2] / kind / owner.stem).glob("*.json"))
        return ((file, read_json(file)) for file in files)

    def messages() -> Iterator[_OpenCodeMessage]:
        # Their ids hold a time that wraps around.
        for file, message in sorted(read("message", path), key=lambda found: iso_time(_created(found[1]))):
            yield message, [part for _, part in read("part", file)]

    return _opencode_session(info, messages())


def _opencode_session(info: Fields, messages: Iterable[_OpenCodeMessage]) -> Session:
    name, folder = first_text(info, "id"), first_text(info.get("location", info), "directory")
    # `opencode run` takes away the tool for questions, since nobody is there to answer.
    rules = ((rule.get("permission"), rule.get("action")) for rule in objects_at(info, "permission"))
    log = Log(name, folder, is_unattended=("question", "deny") in rules)
    steps = partial(_opencode_steps, messages, log, first_text(info.get("revert"), "messageID"))
    return log.session("opencode", steps, is_subagent=bool(info.get("parentID")))


def _messages_in_database(database: queries.Database, session: Fields) -> Iterator[_OpenCodeMessage]:
    for message_id, time, data, kind in database.messages(session):
        fields = value if isinstance(value := parsed(data), dict) else {}
        message = {"id": message_id, "type": kind, "time": {"created": time}} | fields
        parts = [] if kind else list(map(parsed, database.parts(message_id)))
        yield _with_parts(message if kind else {"info": message, "parts": parts})


def _with_parts(message: Fields) -> _OpenCodeMessage:
    """Version 1 of OpenCode keeps a message's parts beside it, and version 2 inside."""
    if "info" in message:
        return dict_at(message, "info"), list(objects_at(message, "parts"))
    parts = [{"type": "text", "text": message.get("text")}, *objects_at(message, "content")]
    return message | {"role": message.get("type")}, parts


def _created(message: Fields) -> object:
    return value_at(message.get("time"), "created")


def _opencode_steps(messages: Iterable[_OpenCodeMessage], log: Log, first_undone: str) -> list[LoggedStep]:
    for message, parts in messages:
        if first_undone and message.get("id") == first_undone:
            break
        log.at(message.get("id"), _created(message))
        own = [part for part in parts if not (part.get("synthetic") or part.get("ignored"))]
        if message.get("role") == "user":
            log.prompt("\n".join(first_text(part, "text") for part in own if part.get("type") == "text"))
        elif message.get("role") == "assistant" and message.get("summary") is not True:
            log.answer(content_text({"content": own}))
            for part in (part for part in own if part.get("type") == "tool"):
                log.call(_opencode_call(part), first_text(part, "callID", "id"))
    return log.steps


def _opencode_call(part: Fields) -> Call | None:
    state = dict_at(part, "state")
    if state.get("status") != "completed":
        return None
    metadata = dict_at(state, "metadata")
    output = first_text(metadata, "output") or first_text(state, "output")
    response = {
        "output": output or first_text(next(objects_at(state, "content"), None), "text"),
        "exit_code": parsed(str(metadata.get("exit"))),  # an export's numbers are read as text
    }
    if isinstance(answers := metadata.get("answers"), list):
        response["answers"] = {str(number): answer for number, answer in enumerate(answers)}
    return Call(first_text(part, "tool", "name"), state.get("input"), response)
