"""What is kept of a tool's call: the files that it edited, how a command ended, a plan, or answers."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress

from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.turns import (
    ASSISTANT,
    AUTOMATED,
    EDIT,
    FAILED,
    PASSED,
    PLAN,
    USER,
    Call,
    Line,
    Run,
    Step,
    covering_runs,
    first_text,
    kept_text,
    part_of,
    plain_run,
    turn_id,
)

_SHELLS = ("bash", "shell", "powershell", "run_shell_command", "exec_command", "shell_command")
_EDITORS = ("edit", "write", "multiedit", "notebookedit", "replace", "write_file", "strreplace", "delete")
_PATCHERS = ("apply_patch", "patch")
_PLANNERS = ("todowrite", "write_todos", "update_plan", "taskcreate", "taskupdate", "exitplanmode")
_ASKERS = ("askuserquestion", "ask_user", "request_user_input", "question")
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_PATCH_MOVE = "*** Move to: "
_EXIT_LINES = ("exit code", "process exited with code")
_ERROR_WORDS = ("error", "fail", "fatal", "exception", "denied", "not found", "no such", "错误", "失败")
_LONGEST_COMMAND = 250
_LONGEST_TASK = 200
_MOST_TASKS = 50
_OUTPUT_READ = 20_000


def tool_lines(step: Step, call: Call, run: Run, exclusions: Exclusions, top: str) -> list[Line]:
    tool, given, response = call.tool.lower(), _object(call.given), _object(call.response)
    if tool in _SHELLS:
        command = _command(given)
        if not command or exclusions.cover_any_in(command, call.folder):
            return []
        line = _command_line(" ".join(kept_text(command, _LONGEST_COMMAND).split()), call, response)
        return [line] if line and _is_news(line, run) else []
    if call.error is not None or (isinstance(response, dict) and response.get("error")):
        return []
    if tool in _ASKERS:
        return _answers(given, response, AUTOMATED if step.is_unattended else USER)
    if tool in _PLANNERS:
        # A subagent's list would pass for the plan of the whole session.
        return [] if step.is_from_agent else [(PLAN, _plan(tool, given, response, run))]
    if tool in _PATCHERS and isinstance(response, str) and _reported_by_codex(response)[0]:
        return []
    inside = os.path.join(top, "")
    shown = []
    for names in _edited(tool, given):
        paths = [os.path.join(call.folder, name) for name in names if name]
        if paths and not any(map(exclusions.cover, paths)):
            shown.append(os.path.normpath(paths[-1]).removeprefix(inside))
    return [(EDIT, "\n".join(shown))]


def _object(value: object) -> object:
    """Cursor sends objects as JSON text, and Codex logs them so."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _command(given: object) -> str:
    words = given.get("command") if isinstance(given, dict) else None
    if not isinstance(words, list):
        return first_text(given, "command", "cmd")
    # Codex logs the shell that it starts, too.
    is_wrapped = len(words) > 2 and words[-2] in ("-c", "-lc", "-Command", "/c")
    return " ".join(map(str, words[-1:] if is_wrapped else words))


def _edited(tool: str, given: object) -> list[list[str]]:
    """Return the names of each file, of which one that was moved has two."""
    if tool in _EDITORS:
        return [[first_text(given, "file_path", "filePath", "notebook_path", "path")]]
    if tool not in _PATCHERS:
        return []
    if changes := part_of(given, "changes"):
        return [[path, first_text(change, "move_path")] for path, change in changes.items()]
    patch = given if isinstance(given, str) else first_text(given, "command", "patchText", "input")
    files: list[list[str]] = []
    for line in patch.splitlines():
        if line.startswith(_PATCH_HEADINGS):
            files.append([line.partition(": ")[2].strip()])
        elif line.startswith(_PATCH_MOVE) and files:
            files[-1].append(line.removeprefix(_PATCH_MOVE).strip())
    return files


def _answers(given: object, response: object, role: str) -> list[Line]:
    """The question is the agent's words, so it gets a turn of its own."""
    notes = part_of(response, "annotations") or part_of(given, "annotations")
    reply = _object(first_text(response, "llmContent")) or response
    asked = given.get("questions") if isinstance(given, dict) else None
    # Claude Code names a question by its text, Codex by its id, and the others by its number.
    questions = {
        key: first_text(one, "question")
        for number, one in enumerate(asked if isinstance(asked, list) else ())
        for key in (str(number), first_text(one, "id"))
    }
    lines: list[Line] = []
    for key, answer in (part_of(reply, "answers") or part_of(given, "answers")).items():
        chosen = answer.get("answers") if isinstance(answer, dict) else answer
        choice = ", ".join(map(str, chosen)) if isinstance(chosen, list) else str(chosen or "")
        lines += [
            (ASSISTANT, questions.get(key, key)),
            (role, f"{choice}\n{first_text(notes.get(key), 'notes')}"),
        ]
    return lines


def _plan(tool: str, given: object, response: object, run: Run) -> str:
    if tool == "exitplanmode":
        return first_text(response, "plan") or first_text(given, "plan")
    if tool.startswith("task"):
        items: object = _with_task(given, response, run)
    else:
        items = (given.get("todos") or given.get("plan")) if isinstance(given, dict) else None
    return "\n".join(
        f"- [{'x' if status == 'completed' else ' '}] {' '.join(text.split())}"
        for item in (items if isinstance(items, list) else ())
        if (text := first_text(item, "content", "step", "description"))
        and (status := first_text(item, "status")) not in ("cancelled", "deleted")
    )


def _with_task(given: object, response: object, run: Run) -> list[dict[str, str]]:
    """Claude Code changes one task at a time. Return the whole list, unless it reads as before."""
    key = (
        first_text(given, "taskId") or first_text(part_of(response, "task"), "id") or str(len(run.tasks) + 1)
    )
    old = run.tasks.get(key, {"content": "", "status": ""})
    status = first_text(given, "status") or old["status"]
    new = {
        "content": kept_text(first_text(given, "subject"), _LONGEST_TASK) or old["content"],
        "status": status if status in ("completed", "deleted") else "",
    }
    if new == old or not new["content"]:
        return []
    run.tasks = dict(list((run.tasks | {key: new}).items())[-_MOST_TASKS:])
    return list(run.tasks.values())


def _command_line(command: str, call: Call, response: object) -> Line | None:
    fields = response if isinstance(response, dict) else {}
    keys = ("stderr", "output", "returnDisplay", "stdout", "llmContent")
    output = call.error or (response if isinstance(response, str) else first_text(fields, *keys))
    told = fields.get("exit_code", fields.get("exitCode", part_of(fields, "metadata").get("exit_code")))
    code = told if isinstance(told, int) else None
    if call.needs_exit_code and isinstance(call.response, str) and code is None:
        code, output = _reported_by_codex(call.response)
    elif code is None:
        code = _exit_code(first_text(fields, "llmContent") or (output if isinstance(response, str) else ""))
    code = code if call.exit_code is None else call.exit_code
    if not (code or call.error is not None or fields.get("error")):
        return None if code is None and call.needs_exit_code else (PASSED, command)
    if "\x1b[" in output:
        output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)  # colours, which could also split a secret
    # Masked as a whole, since the lines of a key are not recognised one by one.
    lines = [line.strip() for line in kept_text(output, _OUTPUT_READ).splitlines()]
    said = [line for line in lines if line and not line.lower().startswith(_EXIT_LINES)]
    errors = [line for line in said if any(word in line.lower() for word in _ERROR_WORDS)]
    return FAILED, "\n".join([command, *(errors or said)[-2:]])


def _reported_by_codex(response: str) -> tuple[int | None, str]:
    """Return the exit code in the lines that Codex may put above a command's output, and that output."""
    head, has_head, output = response.partition("\nOutput:")
    code = _exit_code(head) if has_head or response.lower().startswith(_EXIT_LINES) else None
    return code, output if has_head and code is not None else response


def _exit_code(output: str) -> int | None:
    """Read the line in which some clients report how a command ended."""
    for line in (output[:400] + "\n" + output[-400:]).lower().splitlines():
        if line.startswith(_EXIT_LINES) and (number := line.split()[-1]).isdecimal():
            return int(number)
    return None


def _is_news(line: Line, run: Run) -> bool:
    """A command that passes is worth a line only if it had failed, and so is no dead end after all."""
    role, command = line[0], line[1].partition("\n")[0]
    commands = covering_runs(command) if role == FAILED else [plain_run(command)]
    marks = [turn_id(one)[:13] for one in commands]
    had_failed = marks[0] in run.failing
    run.failing = [other for other in run.failing if other not in marks]
    run.failing += marks if role == FAILED else []
    return had_failed or role == FAILED
