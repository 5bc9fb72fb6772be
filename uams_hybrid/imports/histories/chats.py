"""The conversations in an export of ChatGPT or Claude.ai.

Editing a prompt or asking for another answer forks a conversation. Only the branch that was kept is read.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial

from uams_hybrid.imports.histories.session import Log, Session, iso_time, objects_at, parsed
from uams_hybrid.sessions.steps import Fields, LoggedStep, content_text, dict_at, first_text, value_at

CHATGPT, CLAUDE_AI = "chatgpt", "claude.ai"

_CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"
_CLAUDE_NOTICE = "```\nThis block is not supported on your current device yet.\n```"
# What ChatGPT's page turns into a source's link, a picture or a name with a card.
_WIDGET = "\ue200([^\ue200\ue201]*)\ue201|【[^【】†\n]{0,40}†[^【】\n]{0,200}】|[\ue203-\ue206]"


def is_chat(value: object) -> bool:
    return isinstance(value_at(value, "mapping"), dict) or isinstance(value_at(value, "chat_messages"), list)


def chat_session(chat: Fields) -> Session:
    agent, read = (CHATGPT, _chatgpt_steps) if dict_at(chat, "mapping") else (CLAUDE_AI, _claude_steps)
    started = iso_time(chat.get("create_time") or chat.get("created_at"))
    title = first_text(chat, "title", "name")
    name = first_text(chat, "conversation_id", "id", "uuid") or f"{agent} {started or title}"
    return Session(agent, name, partial(read, chat, Log(name), started), is_local=False, title=title)


def _chatgpt_steps(chat: Fields, log: Log, time: str) -> list[LoggedStep]:
    messages = {key: dict_at(node, "message") for key, node in chat["mapping"].items()}
    parents = {key: first_text(node, "parent") for key, node in chat["mapping"].items()}
    times = {key: iso_time(message.get("create_time")) for key, message in messages.items()}
    for key in _kept_branch(parents, times, first_text(chat, "current_node")):
        message, time = messages[key], times[key] or time
        is_shown = (
            message.get("recipient") in (None, "all")
            and message.get("channel") in (None, "final")
            and not value_at(message.get("metadata"), "is_visually_hidden_from_conversation")
        )
        parts = value_at(message.get("content"), "parts") if is_shown else None
        # A part is text, a picture, or a recording with its transcription.
        texts = (
            (one if isinstance(one, str) else first_text(one, "text") for one in parts)
            if isinstance(parts, list)
            else ()
        )
        text, role = "\n".join(filter(None, texts)), first_text(message.get("author"), "role")
        log.at(key, time)
        if role == "user":
            log.prompt(text)
        elif role == "assistant":
            log.answer(re.sub(_WIDGET, _widget_text, text))
    return log.steps


def _widget_text(widget: re.Match[str]) -> str:
    kind, _, data = (widget[1] or "").partition("\ue202")
    fields = parsed(data) if kind.endswith("entity") else None
    return str(fields[1]) if isinstance(fields, list) and len(fields) > 1 else ""


def _claude_steps(chat: Fields, log: Log, time: str) -> list[LoggedStep]:
    listed = enumerate(objects_at(chat, "chat_messages"))
    messages = {first_text(message, "uuid") or str(number): message for number, message in listed}
    parents, previous = {}, ""
    for key, message in messages.items():
        # Early exports name no parents, and are in order.
        parent = first_text(message, "parent_message_uuid")
        parents[key], previous = parent if parent in messages or parent == _CLAUDE_ROOT else previous, key
    times = {key: first_text(message, "created_at") for key, message in messages.items()}
    for key in _kept_branch(parents, times, first_text(chat, "current_leaf_message_uuid")):
        message, time = messages[key], times[key] or time
        log.at(key, time)
        if message.get("sender") in ("human", "user"):
            log.prompt(content_text(message) or first_text(message, "text"))
        elif message.get("sender") == "assistant":
            # Its `text` would hold the model's thinking too, and a notice in place of each tool's call.
            plain = first_text(message, "text").replace(_CLAUDE_NOTICE, "")
            log.answer(content_text(message) if message.get("content") else plain)
    return log.steps


def _kept_branch(parents: Mapping[str, str], times: Mapping[str, str], last: str) -> list[str]:
    """Return the messages that lead to `last` or, if the export names none, to the newest end of a branch."""
    if last not in parents:
        inner = set(parents.values())
        last = max(
            (key for key in reversed(list(parents)) if key not in inner), key=times.__getitem__, default=""
        )
    branch: dict[str, None] = {}
    while last in parents and last not in branch:
        branch[last], last = None, parents[last]
    return list(reversed(branch))
