"""Copilot CLI's sessions, which have a line for each event."""

from __future__ import annotations

import re
from collections.abc import Callable

from uams_hybrid.imports.histories.session import Log, Session
from uams_hybrid.sessions.steps import Call, Fields, LoggedStep, TranscriptLines, dict_at, first_text

_UNATTENDED = "You are running in non-interactive mode"
_EXIT = r"<[^<>\n]{0,60}(?:completed|exited) with exit code (-?\d{1,9})>"
_ANSWERED = ("User selected: ", "User responded: ")


def copilot_session(head: Fields, lines: Callable[[], TranscriptLines]) -> Session:
    name, folder = first_text(head["data"], "sessionId"), first_text(dict_at(head["data"], "context"), "cwd")
    return Session("copilot", name, lambda: _steps(lines(), Log(name, folder)), folder or None)


def _steps(lines: TranscriptLines, log: Log) -> list[LoggedStep]:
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
            log.set_unattended(_UNATTENDED in text)
        elif kind == "user.message" and not first_text(data, "source").startswith("skill"):
            log.prompt(text, is_typed=first_text(data, "source") in ("", "user"))
        elif kind == "assistant.message" and not data.get("toolRequests"):
            log.answer(text)
        elif kind == "tool.execution_start":
            started[key] = data
        elif kind == "tool.execution_complete" and key in started:
            log.call(_call(started.pop(key), data), key)
    return log.steps


def _call(start: Fields, end: Fields) -> Call | None:
    tool, given = first_text(start, "toolName"), start.get("arguments")
    output = first_text(end.get("result"), "content")
    if end.get("success") is False:
        return None  # it was refused, or could not start; a command that fails counts as a success
    if tool == "ask_user" and output.startswith(_ANSWERED):
        answers = {first_text(given, "question"): output.partition(": ")[2].partition('\n\nTool "')[0]}
        return Call(tool, None, {"answers": answers})
    if tool == "create" or (tool == "str_replace_editor" and first_text(given, "command") != "view"):
        tool = "write"
    ending = next(reversed(list(re.finditer(_EXIT, output))), None)
    code, output = (int(ending[1]), output[: ending.start()]) if ending else (None, output)
    return Call(tool, given, {"output": output}, exit_code=code, needs_exit_code=True)
