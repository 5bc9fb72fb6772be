"""The short line that is kept of a tool's call: which files it edited, or how a command ended."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress

from uams_hybrid.hooks.events import TOOL_FAILURE, Event, first_text
from uams_hybrid.ingest.turns import EDIT, FAILED, PASSED, PLAN, kept_text
from uams_hybrid.privacy.exclusions import Exclusions

_SHELLS = ("bash", "shell", "powershell", "run_shell_command", "exec_command", "shell_command")
_EDITORS = ("edit", "write", "multiedit", "notebookedit", "replace", "write_file", "strreplace", "delete")
_PATCHERS = ("apply_patch", "patch")
_PLANNERS = ("todowrite", "write_todos", "update_plan")
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_EXIT_LINES = ("exit code", "process exited with code")
_ERROR_WORDS = ("error", "fail", "fatal", "exception", "denied", "not found", "no such", "错误", "失败")
_LONGEST_COMMAND = 250
_OUTPUT_READ = 20_000
_TRANSCRIPT_READ = 4 * 2**20


def line_of(event: Event, exclusions: Exclusions) -> tuple[str, str] | None:
    """Return the role and text of the turn that a tool's event makes, if it makes one."""
    tool, given = event.text("tool_name").lower(), _object(event.payload.get("tool_input"))
    if event.payload.get("is_interrupt"):
        return None
    response = _object(event.payload.get("tool_response", event.payload.get("tool_output")))
    if tool in _SHELLS:
        command = first_text(given, "command", "cmd")
        if not command or exclusions.cover_any_in(command, event.text("cwd") or event.folder):
            return None
        return _command_line(" ".join(kept_text(command, _LONGEST_COMMAND).split()), event, response)
    if event.kind == TOOL_FAILURE or (isinstance(response, dict) and response.get("error")):
        return None
    if tool in _PLANNERS:
        # A subagent's list would pass for the plan of the whole session.
        return None if event.text("agent_id") else (PLAN, _plan(given))
    paths = [os.path.join(event.text("cwd") or event.folder, path) for path in _edited(tool, given) if path]
    inside = os.path.join(_top_of(event.folder), "")
    shown = [os.path.normpath(path).removeprefix(inside) for path in paths if not exclusions.cover(path)]
    return (EDIT, "\n".join(shown)) if shown else None


def _top_of(folder: str) -> str:
    """Return the top of the repository, so that a file keeps its name when the agent changes folder."""
    top = folder
    while not os.path.lexists(os.path.join(top, ".git")):
        if os.path.dirname(top) == top:
            return folder
        top = os.path.dirname(top)
    return top


def _object(value: object) -> object:
    """Cursor sends objects as JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _edited(tool: str, given: object) -> list[str]:
    if tool in _PATCHERS:
        patch = given if isinstance(given, str) else first_text(given, "command", "patchText", "input")
        return [
            line.partition(": ")[2].strip() for line in patch.splitlines() if line.startswith(_PATCH_HEADINGS)
        ]
    return [first_text(given, "file_path", "filePath", "notebook_path", "path")] if tool in _EDITORS else []


def _plan(given: object) -> str:
    steps = (given.get("todos") or given.get("plan")) if isinstance(given, dict) else None
    return "\n".join(
        f"- [{'x' if status == 'completed' else ' '}] {' '.join(text.split())}"
        for step in (steps if isinstance(steps, list) else ())
        if (text := first_text(step, "content", "step", "description"))
        and (status := first_text(step, "status")) != "cancelled"
    )


def _command_line(command: str, event: Event, response: object) -> tuple[str, str] | None:
    fields = response if isinstance(response, dict) else {}
    output = event.text("error", "error_message") or (
        response
        if isinstance(response, str)
        else first_text(fields, "stderr", "output", "returnDisplay", "stdout", "llmContent")
    )
    code = fields.get("exit_code", fields.get("exitCode"))
    if event.agent == "codex" and event.text("transcript_path"):
        code = _logged_exit_code(event)
        if code is None:
            return None
    elif not isinstance(code, int):
        code = _exit_code(first_text(fields, "llmContent") or (output if isinstance(response, str) else ""))
    if not (code or event.kind == TOOL_FAILURE or fields.get("error")):
        return PASSED, command
    if "\x1b[" in output:
        output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)  # colours, which could also split a secret
    # Masked as a whole, since the lines of a key are not recognised one by one.
    lines = [line.strip() for line in kept_text(output, _OUTPUT_READ).splitlines()]
    said = [line for line in lines if line and not line.lower().startswith(_EXIT_LINES)]
    errors = [line for line in said if any(word in line.lower() for word in _ERROR_WORDS)]
    return FAILED, "\n".join([command, *(errors or said)[-2:]])


def _logged_exit_code(event: Event) -> int | None:
    """Codex tells how a command ended only in its transcript."""
    path, call = event.text("transcript_path"), event.text("tool_use_id")
    if not call or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _TRANSCRIPT_READ, 0))
        lines = file.read(_TRANSCRIPT_READ).splitlines()
    for line in reversed(lines):
        if b'"exit_code"' in line and call.encode(errors="replace") in line:
            with suppress(ValueError, KeyError, TypeError):
                return int(json.loads(line)["payload"]["item"]["exit_code"])
    return None


def _exit_code(output: str) -> int:
    """Read the line in which some clients report how a command ended."""
    for line in (output[:400] + "\n" + output[-400:]).lower().splitlines():
        if line.startswith(_EXIT_LINES) and (number := line.split()[-1]).isdecimal():
            return int(number)
    return 0
