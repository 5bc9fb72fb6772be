"""How each client words its events and wants its answers: a row for each, of where it differs from Claude."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from uams_hybrid.sessions.steps import Fields, first_text, value_at

NESTED, PLAIN = "hookSpecificOutput", "plain text"


class Dialect(NamedTuple):
    # For a field of Claude's, the places to try first: a dotted path, a $VARIABLE, or an =value.
    fields: Mapping[str, str] = {}
    context_key: str = NESTED  # under which an answer holds text for the model
    beside: Mapping[str, Fields] = {}  # what an answer holds in any case, by event or for all ("*")
    unheard: tuple[str, ...] = ()  # the events from which it takes no context, in lower case, or "*"
    starts_once: bool = False  # so a second start does not mean that the context is gone
    runs_in_project: bool = True  # or else a hook's own working folder says nothing
    exit_words: tuple[str, ...] = ()  # before the exit code, in the first or last line of a command's output
    needs_exit_code: bool = False  # it reports a failed command like any other
    prompt_tags: tuple[str, ...] = ()  # in which it may wrap what the person typed
    answer_heading: str = ""  # after the last of which the final answer stands
    logs_answer: bool = False  # in a transcript like Copilot's, and not in the event
    # Where `uams install` puts its hooks: a variable, the folder that this replaces, and a file in that.
    installed_in: tuple[str, str, str] | None = None


DIALECTS = {
    "claude": Dialect(installed_in=("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json")),
    "codex": Dialect(needs_exit_code=True, installed_in=("CODEX_HOME", "~/.codex", "hooks.json")),
    "cursor": Dialect(
        {
            "session_id": "conversation_id",
            "tool_response": "tool_output",
            "error": "error_message",
            "last_assistant_message": "text",
            "project_folder": "$CURSOR_PROJECT_DIR",
        },
        "additional_context",
        {"beforeSubmitPrompt": {"continue": True}},
        unheard=("pretooluse", "subagentstart", "posttoolusefailure"),
        starts_once=True,
        runs_in_project=False,
        installed_in=("", "~/.cursor", "hooks.json"),
    ),
    "gemini": Dialect(
        {"last_assistant_message": "prompt_response"},
        installed_in=("GEMINI_CLI_HOME", "~", ".gemini/settings.json"),
    ),
    "opencode": Dialect(),
    "copilot": Dialect(
        {
            # This one event comes without its name.
            "hook_event_name": "hook_event_name =SubagentStart",
            "session_id": "parent_agent_id sessionId",
            "tool_response": "tool_result.text_result_for_llm",
        },
        "additionalContext",
        exit_words=("completed with exit code", "exited with exit code"),
        needs_exit_code=True,
        logs_answer=True,
    ),
    "vscode": Dialect(
        {"hook_event_name": "hookEventName", "session_id": "sessionId"},
        exit_words=("command exited with code",),
        logs_answer=True,
        installed_in=("COPILOT_HOME", "~/.copilot", "hooks/uams.json"),
    ),
    "windsurf": Dialect(
        {
            "hook_event_name": "agent_action_name",
            "session_id": "trajectory_id",
            "prompt": "tool_info.user_prompt",
            "tool_name": "tool_info.mcp_tool_name agent_action_name",
            "tool_input": "tool_info.mcp_tool_arguments tool_info",
            "last_assistant_message": "tool_info.response",
        },
        unheard=("*",),
        answer_heading="### Planner Response",
    ),
    "devin": Dialect(
        {"cwd": "cwd $DEVIN_PROJECT_DIR"},
        exit_words=("exit code",),
        installed_in=("APPDATA" if os.name == "nt" else "", "~/.config", "devin/config.json"),
    ),
    "cline": Dialect(
        {
            "hook_event_name": "hookName",
            "session_id": "sessionContext.rootSessionId taskId",
            # Its command-line program gives the main agent an id too.
            "agent_id": "parent_agent_id =",
            "workspace_roots": "workspaceRoots",
            "prompt": "userPromptSubmit.prompt",
            "tool_name": "postToolUse.parameters.tool_name postToolUse.toolName",
            "tool_input": "postToolUse.parameters",
            "tool_response": "tool_result.output postToolUse.result",
            "success": "postToolUse.success",
            "last_assistant_message": "taskComplete.taskMetadata.result turn.outputText",
        },
        "contextModification",
        {"*": {"cancel": False}},
        unheard=("prompt_submit", "tool_result"),
        starts_once=True,
        runs_in_project=False,
        exit_words=("exit code",),
        needs_exit_code=True,
        prompt_tags=("task", "feedback", "user_message", "user_input"),
    ),
    "kiro": Dialect(
        {"prompt": "prompt $USER_PROMPT", "last_assistant_message": "assistant_response"},
        PLAIN,
        unheard=("pretooluse", "posttooluse"),
        exit_words=("exit code",),
        needs_exit_code=True,
    ),
}


def host_of(payload: Fields, agent: str) -> str:
    """Return the client that sent an event. Some run the hooks that were installed for another."""
    if "cursor_version" in payload:
        return "cursor"
    if "hookEventName" in payload or "copilot-chat" in first_text(payload, "transcript_path").lower():
        return "vscode"
    # A Claude Code that Devin started may inherit the variable, but always names its transcript.
    if agent == "claude" and os.environ.get("DEVIN_PROJECT_DIR") and "transcript_path" not in payload:
        return "devin"
    return agent


def has_installed_hooks(agent: str) -> bool:
    """Tell whether `uams install` gave this client hooks, for which a plugin's or borrowed ones make way."""
    if not (place := DIALECTS[agent].installed_in):
        return False
    folder = os.path.expanduser(os.environ.get(place[0]) or place[1])
    with suppress(OSError), open(os.path.join(folder, place[2]), "rb") as file:
        words = file.read().replace(b"\0", b"").split()  # it may be UTF-16
        return any(pair == (b"--agent", b"--uams-root") for pair in zip(words, words[2:], strict=False))
    return False


def translated(payload: Fields, dialect: Dialect) -> Fields:
    """Return the payload with its fields under Claude's names."""
    fields = dict(payload)
    for name, places in dialect.fields.items():
        values = (_value(payload, place) for place in places.split())
        fields[name] = next((value for value in values if value is not None), payload.get(name))
    return fields


def worded(dialect: Dialect, name: str, context: str) -> str:
    """Return what to print for an event, so that the client adds `context`, if any, to the model's."""
    if dialect.context_key == PLAIN:
        return context
    fields = dict(dialect.beside.get(name) or dialect.beside.get("*", {}))
    if context:
        nested = {"hookEventName": name, "additionalContext": context}
        fields[dialect.context_key] = nested if dialect.context_key == NESTED else context
    # In ASCII, which no shell's code page can spoil.
    return json.dumps(fields) + "\n" if fields else ""


def _value(payload: Fields, place: str) -> object:
    if place.startswith("="):
        return place[1:]
    if place.startswith("$"):
        return os.environ.get(place[1:])
    value: object = payload
    for key in place.split("."):
        value = value_at(value, key)
    return value
