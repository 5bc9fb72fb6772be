"""What other services export: the chats of ChatGPT and Claude.ai, and the memories of three programs.

Editing a prompt or asking for another answer forks a conversation. Only the branch that was kept is read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

from uams_hybrid.changes.rules import public_label, public_labels
from uams_hybrid.imports.histories.session import Log, Session, iso_time, objects_at, parsed, texts_at
from uams_hybrid.imports.json_lines import drop_private
from uams_hybrid.imports.records import JSON_LINES, NATIVE_MEMORY, SKIPPED, Record, SourceFile
from uams_hybrid.sessions.steps import Fields, LoggedStep, content_text, dict_at, first_text, value_at
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import read_time, utc_now

CHATGPT, CLAUDE_AI = "chatgpt", "claude.ai"

_CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"
_CLAUDE_NOTICE = "```\nThis block is not supported on your current device yet.\n```"
# What ChatGPT's page turns into a source's link, a picture or a name with a card.
_WIDGET = "\ue200([^\ue200\ue201]*)\ue201|【[^【】†\n]{0,40}†[^【】\n]{0,200}】|[\ue203-\ue206]"

MEM0, MCP_MEMORY = "mem0", "mcp-memory"

_MEM0_LISTS = ("results", "memories")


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
        parts = parts if isinstance(parts, list) else []
        texts = (one if isinstance(one, str) else first_text(one, "text") for one in parts)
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
        ends = (key for key in reversed(list(parents)) if key not in inner)
        last = max(ends, key=times.__getitem__, default="")
    branch: dict[str, None] = {}
    while last in parents and last not in branch:
        branch[last], last = None, parents[last]
    return list(reversed(branch))


def program_of(value: Fields) -> str | None:
    """Return the program that wrote a file which starts with this value."""
    is_node = value.get("type") in ("entity", "relation") and value.keys() & {"name", "from"}
    if is_node or any(isinstance(value.get(key), list) for key in ("observations", "entities")):
        return MCP_MEMORY
    if value.keys() & {"conversations_memory", "project_memories", "memory_files"}:
        return CLAUDE_AI
    lists = [value[key] for key in _MEM0_LISTS if isinstance(value.get(key), list)]
    is_mem0 = "memory" in value or any(not items or any(map(_mem0_text, items)) for items in lists)
    return MEM0 if is_mem0 else None


def read_memories(path: Path, program: str, values: Iterable[tuple[int, object]]) -> SourceFile:
    # The server's observations have no ids. As with an agent's notes, one that is gone then expires.
    file = SourceFile(path, NATIVE_MEMORY if program == MCP_MEMORY else JSON_LINES, author=program)
    read = {MEM0: _mem0_memories, MCP_MEMORY: _mcp_memories, CLAUDE_AI: _claude_memories}[program]
    for line, value in values:
        records = list(read(line, value)) if isinstance(value, dict) else []
        file.records += (record._replace(text=clean_text(record.text).strip()) for record in records)
        if not records:
            file.remark(line, SKIPPED, "it holds no memory")
        elif blank := sum(not _mem0_text(item) for key in _MEM0_LISTS for item in objects_at(value, key)):
            file.remark(line, SKIPPED, f"{blank} of its memories, which have no text")
    drop_private(file)
    return file


def _mem0_text(item: object) -> str:
    """OpenMemory, which is mem0's local server, calls it content."""
    return first_text(item, "memory") or (first_text(item, "content") if value_at(item, "state") else "")


def _mem0_memories(line: int, value: Fields) -> Iterator[Record]:
    for item in (value, *(item for key in _MEM0_LISTS for item in objects_at(value, key))):
        if (text := _mem0_text(item)) and item.get("state") != "deleted":
            time = _time_at(item, "updated_at", "updatedAt", "created_at", "createdAt")
            end = _time_at(item, "expiration_date")
            yield Record(
                line,
                text,
                public_label(first_text(item, "id")),
                time=time,
                tags=public_labels(texts_at(item, "categories")),
                user_id=public_label(first_text(item, "user_id", "userId")),
                is_outdated=bool(end and end <= utc_now()) or item.get("state") == "archived",
            )
    for relation in objects_at(value, "relations"):
        target = "target" if "target" in relation else "destination"
        yield Record(line, _relation(relation, "source", "relationship", target))


def _time_at(item: Fields, *keys: str) -> datetime | None:
    return read_time(iso_time(text)) if (text := first_text(item, *keys)) else None


def _mcp_memories(line: int, value: Fields) -> Iterator[Record]:
    """Make a memory of each observation, so that each can be found, replaced or deleted by itself."""
    for item in (value, *objects_at(value, "entities"), *objects_at(value, "relations")):
        if name := first_text(item, "name"):
            kind = first_text(item, "entityType")
            for text in texts_at(item, "observations") or [kind]:
                yield Record(line, f"{name}: {text}", public_label(name), tags=public_labels([kind]))
        elif first_text(item, "from"):
            text = _relation(item, "from", "relationType", "to")
            yield Record(line, text, public_label(text))


def _relation(relation: Fields, *keys: str) -> str:
    subject, verb, other = (first_text(relation, key) for key in keys)
    return f"{subject} {verb.replace('_', ' ')} {other}"


def _claude_memories(line: int, value: Fields) -> Iterator[Record]:
    account = first_text(value, "account_uuid")
    texts = {f"memory {account}": value.get("conversations_memory")} | dict_at(value, "project_memories")
    for key, text in texts.items():
        if isinstance(text, str) and text.strip():
            title = "What Claude.ai remembers" + " of a project" * (not key.startswith("memory "))
            yield Record(line, text, public_label(key), title)
    for file in objects_at(value, "memory_files"):
        name, time = first_text(file, "path"), _time_at(file, "updated_at")
        heading = public_label(f"What Claude.ai remembers: {name}")
        yield Record(line, first_text(file, "content"), public_label(name), heading, time)
