"""One step of a session (a prompt, an answer or a tool's call), and the utterances that are stored for it.

Hooks and the readers of transcripts both come through here, so they agree. Of a tool's call little is kept:
the files that it edited, how a command ended, a plan, or the person's answers to a question.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from uams_hybrid.privacy import spans
from uams_hybrid.privacy.exclusions import Exclusions
from uams_hybrid.sessions.turns import (
    ASSISTANT,
    AUTOMATED,
    EDIT,
    FAILED,
    PASSED,
    PLAN,
    USER,
    Utterance,
    sanitize,
    sanitize_all,
    split_by_sender,
    turn_id,
)
from uams_hybrid.store.places import native_path, path_below

Fields = dict[str, Any]
TranscriptLines = Iterable[tuple[int, Fields]]  # each with its number

_SHELL_TOOLS = (
    *("bash", "shell", "powershell", "run_shell_command", "exec_command", "shell_command"),
    *("run_in_terminal", "execute_command", "execute_bash", "execute_pwsh", "exec"),
)
_EDIT_TOOLS = (
    *("edit", "write", "multiedit", "notebookedit", "replace", "write_file", "strreplace", "delete"),
    *("create_file", "replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"),
    *("editfiles", "write_to_file", "replace_in_file", "editor", "post_write_code"),
    *("fs_write", "fs_append", "str_replace", "delete_file"),
)
_PATH_KEYS = ("file_path", "filePath", "notebook_path", "path", "absolutePath", "targetFile")
_READ_TOOLS = ("read", "read_file")
_READ_COMMANDS = ("cat ", "sed ", "nl ", "head ", "tail ", "Get-Content ")
_PATCH_TOOLS = ("apply_patch", "patch")
_PLAN_TOOLS = ("todowrite", "write_todos", "update_plan", "taskcreate", "taskupdate", "exitplanmode")
_QUESTION_TOOLS = ("askuserquestion", "ask_user", "request_user_input", "question")
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_PATCH_MOVE = "*** Move to: "
_EXIT_LINES = ("exit code", "process exited with code")
_ERROR_WORDS = ("error", "fail", "fatal", "exception", "denied", "not found", "no such", "错误", "失败")
_OUTPUT_FLAGS = ("-x", "-q", "-s", "-v", "-vv", "--quiet", "--verbose", "2>&1")
_MAX_COMMAND_LENGTH = 250
_MAX_OUTPUT_LENGTH = 20_000
_MAX_LINES = 150  # that are searched for an error, from each end of the output
_MAX_LINE_LENGTH = 160
_MAX_TASK_LENGTH = 200
_MAX_TASKS = 50


class Call(NamedTuple):
    """A tool's call that has ended."""

    tool: str
    given: object
    response: object = None
    error: str | None = None  # None unless the client says that it failed
    exit_code: int | None = None  # if it is known from elsewhere than the response
    needs_exit_code: bool = False  # this client reports a failed command like any other
    folder: str = ""  # from which its paths start


class Step(NamedTuple):
    """A prompt, a final answer or a tool's call."""

    prompt: str = ""
    answer: str = ""
    call: Call | None = None
    is_from_agent: bool = False  # from a subagent, or sent by another agent
    is_unattended: bool = False  # started by a script or a schedule


class LoggedStep(NamedTuple):
    """A step as a transcript records it."""

    line: int
    step: Step
    name: str  # the same in each import, so the turn's id is derived from it
    key: str  # the id of the event that a hook was given
    time: str
    folder: str
    branch: str = ""


class StepHistory:
    """What a step must know of the steps before it. Hooks store the attributes as JSON."""

    def __init__(self) -> None:
        self.failing: list[str] = []  # hashes of the commands whose last run failed
        self.tasks: dict[str, dict[str, str]] = {}  # the client's to-do list, by id
        self.is_unattended = False  # from an unattended prompt until the person's next
        self.private: list[Sequence[int]] = []  # hashes of what the person has put between private tags


def utterances_of(step: Step, history: StepHistory, exclusions: Exclusions, top: str) -> list[Utterance]:
    """Return what to store for a step, sanitized, and update `history`. Paths are made relative to `top`."""
    said: list[Utterance] = [(ASSISTANT, step.answer)]
    if step.prompt:
        said += split_by_sender(step.prompt, is_automated=step.is_from_agent or step.is_unattended)
    if step.call:
        said += _of_call(step, step.call, history, exclusions, top)
    if step.is_unattended or any(role == USER for role, _ in said):
        history.is_unattended = step.is_unattended
    if not (history.private or "<private" in step.prompt.lower()):
        return sanitize_all(said)
    history.private = [*history.private, *spans.phrase_hashes(step.prompt)][-spans.MAX_PHRASES :]
    return [
        (role, text if role == USER else spans.without_repeats(text, history.private))
        for role, text in sanitize_all(said)
    ]


def touched_files(tool: str, given: object) -> list[str]:
    """Return the files that a call edits or reads, as it names them. Codex reads files through its shell."""
    tool, given = tool.lower(), _decoded(given)
    if tool in _SHELL_TOOLS:
        commands = (one.strip() for one in _shell_command(given)[:_MAX_OUTPUT_LENGTH].split("&&"))
        words = (one.partition("|")[0].split()[1:] for one in commands if one.startswith(_READ_COMMANDS))
        return [word.strip("'\"") for some in words for word in some if "." in word or "/" in word]
    files = _edited_files("edit" if tool in _READ_TOOLS else tool, given)
    return [name for names in files for name in names if name]


def normalize_command(command: str) -> str:
    """Return a command without the flags that only change how much it prints, or how soon it stops."""
    words = (word for word in command.split() if word not in _OUTPUT_FLAGS and not word.startswith("--tb="))
    return " ".join(word.rstrip("/") for word in words)


def covering_commands(command: str) -> list[str]:
    """Return the commands whose passing shows that this one would pass: `pytest` for `pytest tests/a.py`."""
    command = normalize_command(command)
    program, _, target = command.rpartition(" ")
    if program.endswith((" -k", " -t", " -run")):
        return [command, *covering_commands(program.rpartition(" ")[0])]
    if any(word in program for word in ("test", "spec", "check", "lint", "mypy")) and {*"./"} & {*target}:
        cuts = (at for at in range(len(target)) if target.startswith(("/", "::"), at))
        return [command, program, f"{program} .", *(f"{program} {target[:at]}" for at in cuts)]
    return [command]


def is_unattended_entrypoint(entrypoint: str) -> bool:
    """Tell by how Claude Code was started that a program writes its prompts: `-p`, an SDK, or an action."""
    return entrypoint.startswith("sdk") or entrypoint.endswith("github-action")


def value_at(fields: object, key: str) -> object:
    """Look up a key in JSON that may have any shape, as the clients' formats are unstable."""
    return fields.get(key) if isinstance(fields, dict) else None


def dict_at(fields: object, key: str) -> dict[str, object]:
    return value if isinstance(value := value_at(fields, key), dict) else {}


def first_text(fields: object, *keys: str) -> str:
    """Return the first string that is not empty under one of these keys."""
    values = map(fields.get, keys) if isinstance(fields, dict) else ()
    return next((value for value in values if isinstance(value, str) and value), "")


def content_blocks(message: object) -> list[Fields]:
    return [block for block in _as_list(value_at(message, "content")) if isinstance(block, dict)]


def content_text(message: object) -> str:
    """Return the text of a message or a tool's result, without thinking, pictures and calls."""
    if isinstance(content := value_at(message, "content"), str):
        return content.strip()
    texts = (block for block in content_blocks(message) if str(block.get("type")).lower().endswith("text"))
    return "\n\n".join(filter(None, (first_text(block, "text").strip() for block in texts)))


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _decoded(value: object) -> object:
    """Parse an object that is given as JSON text, as Cursor sends them and Codex logs them."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _of_call(
    step: Step, call: Call, history: StepHistory, exclusions: Exclusions, top: str
) -> list[Utterance]:
    tool, given, response = call.tool.lower(), _decoded(call.given), _decoded(call.response)
    if tool == "run_commands":
        runs = (_clines_run(one)._replace(folder=call.folder) for one in _as_list(response))
        return [said for run in runs for said in _of_call(step, run, history, exclusions, top)]
    if tool in _SHELL_TOOLS:
        command = _shell_command(given)
        if not command or exclusions.cover_any_in(command, call.folder):
            return []
        outcome = _outcome(" ".join(sanitize(command, _MAX_COMMAND_LENGTH).split()), call, response)
        return [outcome] if outcome and _track_failure(outcome, history) else []
    if call.error is not None or value_at(response, "error"):
        return []
    if tool in _QUESTION_TOOLS:
        return _questions_and_answers(given, response, AUTOMATED if step.is_unattended else USER)
    if tool in _PLAN_TOOLS:
        # A subagent's list would pass for the plan of the whole session.
        return [] if step.is_from_agent else [(PLAN, _plan(tool, given, response, history))]
    if tool in _PATCH_TOOLS and isinstance(response, str) and _split_codex_output(response)[0]:
        return []
    edited = []
    for names in _edited_files(tool, given):
        paths = [os.path.join(call.folder, native_path(name)) for name in names if name]
        if paths and not any(map(exclusions.cover, paths)):
            edited.append(path_below(top, paths[-1]) or os.path.normpath(paths[-1]).replace(os.sep, "/"))
    return [(EDIT, "\n".join(edited))]


def _clines_run(result: object) -> Call:
    """Return one of the commands that Cline runs in a single call."""
    output = re.sub(
        r"(?m)^\[(?:Command exited with code \d+|stderr)\]$", "", first_text(result, "result", "error")
    )
    code = int(value_at(result, "success") is False)
    return Call("shell", {"command": value_at(result, "query")}, {"output": output}, exit_code=code)


def _edited_files(tool: str, given: object) -> list[list[str]]:
    """Return the names of each edited file. One that was moved has two, the new one last."""
    if tool in _EDIT_TOOLS:
        several = _as_list(value_at(given, "files") or value_at(given, "replacements"))
        names = (one if isinstance(one, str) else first_text(one, *_PATH_KEYS) for one in (given, *several))
        # Copilot CLI calls a patch an edit.
        if not (isinstance(given, str) or first_text(given, "input").startswith("*** ")):
            return [[name] for name in dict.fromkeys(names) if name]
    elif tool not in _PATCH_TOOLS:
        return []
    if changes := dict_at(given, "changes"):
        return [[path, first_text(change, "move_path")] for path, change in changes.items()]
    patch = given if isinstance(given, str) else first_text(given, "command", "patchText", "input")
    files: list[list[str]] = []
    for line in patch.splitlines():
        if line.startswith(_PATCH_HEADINGS):
            files.append([line.partition(": ")[2].strip()])
        elif line.startswith(_PATCH_MOVE) and files:
            files[-1].append(line.removeprefix(_PATCH_MOVE).strip())
    return files


def _questions_and_answers(given: object, response: object, role: str) -> list[Utterance]:
    """Return each question as the agent's turn, and its answer as a turn of `role`."""
    notes = dict_at(response, "annotations") or dict_at(given, "annotations")
    reply = _decoded(first_text(response, "llmContent")) or response
    # Claude Code names a question by its text, Codex by its id, and the others by its number.
    questions = {
        key: first_text(one, "question")
        for number, one in enumerate(_as_list(value_at(given, "questions")))
        for key in (str(number), first_text(one, "id"))
    }
    said: list[Utterance] = []
    for key, answer in (dict_at(reply, "answers") or dict_at(given, "answers")).items():
        chosen = answer.get("answers") if isinstance(answer, dict) else answer
        choice = ", ".join(map(str, chosen)) if isinstance(chosen, list) else str(chosen or "")
        said.append((ASSISTANT, questions.get(key, key)))
        said.append((role, f"{choice}\n{first_text(notes.get(key), 'notes')}"))
    return said


def _plan(tool: str, given: object, response: object, history: StepHistory) -> str:
    """Return an approved plan as it is, or a to-do list as Markdown with boxes."""
    if tool == "exitplanmode":
        return first_text(response, "plan") or first_text(given, "plan")
    if tool.startswith("task"):
        items: object = _update_tasks(given, response, history)
    else:
        items = value_at(given, "todos") or value_at(given, "plan")
    return "\n".join(
        f"- [{'x' if status == 'completed' else ' '}] {' '.join(text.split())}"
        for item in _as_list(items)
        if (text := first_text(item, "content", "step", "description"))
        and (status := first_text(item, "status")) not in ("cancelled", "deleted")
    )


def _update_tasks(given: object, response: object, history: StepHistory) -> list[dict[str, str]]:
    """Apply Claude Code's change of one task. Return the whole list, or nothing if it reads as before."""
    key = first_text(given, "taskId") or first_text(dict_at(response, "task"), "id")
    key = key or str(len(history.tasks) + 1)
    old = history.tasks.get(key, {"content": "", "status": ""})
    status = first_text(given, "status") or old["status"]
    new = {
        "content": sanitize(first_text(given, "subject"), _MAX_TASK_LENGTH) or old["content"],
        "status": status if status in ("completed", "deleted") else "",
    }
    if new == old or not new["content"]:
        return []
    history.tasks = dict(list((history.tasks | {key: new}).items())[-_MAX_TASKS:])
    return list(history.tasks.values())


def _shell_command(given: object) -> str:
    if not isinstance(words := value_at(given, "command"), list):
        return first_text(given, "command", "cmd")
    # Codex logs the shell that it starts, too.
    is_wrapped = len(words) > 2 and words[-2] in ("-c", "-lc", "-Command", "/c")
    return " ".join(map(str, words[-1:] if is_wrapped else words))


def _outcome(command: str, call: Call, response: object) -> Utterance | None:
    """Return that a command passed, or that it failed and how. None if the client does not say."""
    fields = response if isinstance(response, dict) else {}
    keys = ("stderr", "output", "returnDisplay", "stdout", "llmContent")
    output = call.error or (response if isinstance(response, str) else first_text(fields, *keys))
    reported = fields.get("exit_code", fields.get("exitCode", dict_at(fields, "metadata").get("exit_code")))
    code = reported if isinstance(reported, int) else None
    if call.needs_exit_code and isinstance(call.response, str) and code is None:
        code, output = _split_codex_output(call.response)
    elif code is None:
        code = _exit_code(first_text(fields, "llmContent") or (output if isinstance(response, str) else ""))
    code = code if call.exit_code is None else call.exit_code
    if not (code or call.error is not None or fields.get("error")):
        return None if code is None and call.needs_exit_code else (PASSED, command)
    if "\x1b[" in output:
        output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)  # colours, which could also split a secret
    # Masked as a whole, since the lines of a key are not recognised one by one.
    lines = [line.strip() for line in sanitize(output, _MAX_OUTPUT_LENGTH).splitlines()]
    printed = [line for line in lines if line and not line.lower().startswith(_EXIT_LINES)]
    errors = [line for line in printed if any(word in line.lower() for word in _ERROR_WORDS)]
    last = (errors or printed)[-2:]
    return FAILED, "\n".join([command, *_telling_lines(printed, last), *last])


def _telling_lines(printed: list[str], last: list[str]) -> list[str]:
    """Return the first and the last line that tell this error from others, unless they are among `last`.

    Runners end with a count of failures, by which nobody could know the error again.
    """
    from uams_hybrid.sessions.triggers import error_words

    ends = (next(filter(error_words, lines[:_MAX_LINES]), "") for lines in (printed, printed[::-1]))
    return [line[:_MAX_LINE_LENGTH] for line in dict.fromkeys(ends) if line and line not in last]


def _split_codex_output(response: str) -> tuple[int | None, str]:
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


def _track_failure(outcome: Utterance, history: StepHistory) -> bool:
    """Update the failing commands. Tell whether to store the outcome: a failure, or a pass after one."""
    has_failed, command = outcome[0] == FAILED, outcome[1].partition("\n")[0]
    commands = covering_commands(command) if has_failed else [normalize_command(command)]
    hashes = [turn_id(one)[:13] for one in commands]
    had_failed = hashes[0] in history.failing
    history.failing = [other for other in history.failing if other not in hashes]
    history.failing += hashes if has_failed else []
    return had_failed or has_failed
