"""Cline's sessions: those of its command-line program and SDK, and the tasks of its earlier extension."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from uams_hybrid.imports.histories.session import Log, Session, objects_at, parsed
from uams_hybrid.sessions.steps import Call, Fields, LoggedStep, content_blocks, dict_at, first_text, value_at
from uams_hybrid.store.files import read_json

MESSAGES, TASK = ".messages.json", "ui_messages.json"

_PROMPT_TAGS = ("user_input", "user_command", "task", "user_message", "feedback")
_EDITS = ("editedExistingFile", "newFileCreated", "fileDeleted")


def cline_session(path: Path, stored: Fields) -> Session:
    name = first_text(stored, "sessionId") or path.name.removesuffix(MESSAGES)
    manifest = _manifest(path)
    folder = first_text(manifest, "cwd", "workspace_root")
    is_typed = first_text(stored.get("origin"), "mode") in ("", "user")
    is_unattended = manifest.get("interactive") is False or not is_typed
    log, is_subagent = Log(name, folder, is_unattended=is_unattended), stored.get("agent", "lead") != "lead"
    messages = list(objects_at(stored, "messages"))
    return log.session("cline", lambda: _steps(messages, log), is_subagent=is_subagent)


def logged_prompts(path: Path) -> list[LoggedStep]:
    """Return the prompts of a session that is running. At first, only its manifest has one."""
    stored, manifest = read_json(path), _manifest(path)
    first = {"role": "user", "content": manifest.get("prompt"), "ts": manifest.get("started_at")}
    session = cline_session(path, stored | {"messages": stored.get("messages") or [first]})
    return [logged for logged in session.steps() if logged.step.prompt]


def _manifest(path: Path) -> Fields:
    return read_json(path.with_name(path.name.removesuffix(MESSAGES) + ".json"))


def cline_task(path: Path, messages: Callable[[], Iterable[tuple[int, object]]]) -> Session:
    name, history = path.parent.name, path.parent.parent.parent / "state/taskHistory.json"
    tasks = objects_at({"tasks": parsed(history.read_bytes()) if history.is_file() else None}, "tasks")
    task = next((task for task in tasks if task.get("id") == name), None)
    log = Log(name, first_text(task, "cwdOnTaskInitialization"))
    return log.session("cline", lambda: _task_steps([one for _, one in messages()], log))


def _steps(messages: list[Fields], log: Log) -> list[LoggedStep]:
    # Cline wraps what was typed. Its reminders to the model, and mentioned files, stand outside.
    is_wrapped = any(_typed(text) for one in messages for text in _texts(one))
    started: dict[str, Fields] = {}
    for number, message in enumerate(messages):
        log.at(first_text(message, "id") or number, message.get("ts"))
        if dict_at(message, "metadata").keys() & {"kind", "displayOnly"}:
            continue
        if message.get("role") == "user":
            log.prompt("\n".join(map(_typed, _texts(message)) if is_wrapped else _texts(message)))
        elif message.get("role") == "assistant":
            log.answer("\n\n".join(_texts(message)))
        for block in content_blocks(message):
            if block.get("type") == "tool_use":
                started[first_text(block, "id")] = block
                log.call()
            elif (key := first_text(block, "tool_use_id")) in started and not block.get("is_error"):
                log.call(_call(started.pop(key), block.get("content")), key)
    return log.steps


def _texts(message: Fields) -> list[str]:
    blocks = (first_text(block, "text") for block in content_blocks(message) if block.get("type") == "text")
    return list(filter(None, [first_text(message, "content"), *blocks]))


def _typed(text: str) -> str:
    text = _after_notice(text)
    tag = next((tag for tag in _PROMPT_TAGS if text.startswith((f"<{tag}>", f"<{tag} "))), None)
    return _after_notice(text.partition(">")[2].partition(f"</{tag}>")[0]) if tag else ""


def _after_notice(text: str) -> str:
    text = text.strip()
    return text.partition("</mode_notice>")[2].strip() if text.startswith("<mode_notice>") else text


def _call(use: Fields, content: object) -> Call | None:
    tool, given, result = first_text(use, "name"), use.get("input"), parsed(content) or content
    if tool == "ask_question" and isinstance(content, str):
        return Call("question", None, {"answers": {first_text(given, "question"): content}})
    return None if value_at(result, "success") is False else Call(tool, given, result)


def _task_steps(messages: list[object], log: Log) -> list[LoggedStep]:
    """Read what the extension showed. That tells the person's words from files, but has no exit codes."""
    for number, message in enumerate(messages):
        log.at(f"{value_at(message, 'ts')}:{number}", value_at(message, "ts"))
        kind, text = first_text(message, "say", "ask"), first_text(message, "text")
        if kind in ("task", "user_feedback") or (kind == "text" and number == 0):
            log.prompt(text)
        elif kind == "text":
            log.answer(text)
        elif kind in ("completion_result", "followup", "plan_mode_respond") and text:
            log.call()
            log.answer(first_text(parsed(text), "question", "response") or text.removesuffix("HAS_CHANGES"))
        elif kind in ("tool", "command", "use_mcp_server", "browser_action_launch"):
            is_edit = first_text(given := parsed(text), "tool") in _EDITS
            # A refusal is not logged, but the words that came with one are.
            is_refused = (
                number + 1 < len(messages) and value_at(messages[number + 1], "say") == "user_feedback"
            )
            log.call(Call("edit", given) if is_edit and not is_refused else None)
    return log.steps
