"""The memories of other programs: mem0's, those of MCP's reference server, and Claude.ai's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from uams_hybrid.changes.rules import public_label, public_labels
from uams_hybrid.imports.histories.chats import CLAUDE_AI
from uams_hybrid.imports.histories.session import iso_time, objects_at
from uams_hybrid.imports.json_lines import drop_private
from uams_hybrid.imports.records import JSON_LINES, NATIVE_MEMORY, SKIPPED, Record, SourceFile
from uams_hybrid.sessions.steps import Fields, dict_at, first_text, value_at
from uams_hybrid.text.decoding import clean_text
from uams_hybrid.times import read_time, utc_now

MEM0, MCP_MEMORY = "mem0", "mcp-memory"

_MEM0_LISTS = ("results", "memories")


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
    read = {MEM0: _mem0, MCP_MEMORY: _graph, CLAUDE_AI: _claude}[program]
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


def _mem0(line: int, value: Fields) -> Iterator[Record]:
    for item in (value, *(item for key in _MEM0_LISTS for item in objects_at(value, key))):
        if (text := _mem0_text(item)) and item.get("state") != "deleted":
            times = (
                first_text(item, "updated_at", "updatedAt", "created_at", "createdAt"),
                first_text(item, "expiration_date"),
            )
            time, end = (read_time(iso_time(one)) if one else None for one in times)
            categories = item.get("categories")
            yield Record(
                line,
                text,
                public_label(first_text(item, "id")),
                time=time,
                tags=public_labels(
                    [one for one in categories if isinstance(one, str)]
                    if isinstance(categories, list)
                    else ()
                ),
                user_id=public_label(first_text(item, "user_id", "userId")),
                is_outdated=bool(end and end <= utc_now()) or item.get("state") == "archived",
            )
    for relation in objects_at(value, "relations"):
        yield Record(
            line,
            _relation(
                relation, "source", "relationship", "target" if "target" in relation else "destination"
            ),
        )


def _graph(line: int, value: Fields) -> Iterator[Record]:
    """Make a memory of each observation, so that each can be found, replaced or deleted by itself."""
    for item in (value, *objects_at(value, "entities"), *objects_at(value, "relations")):
        if name := first_text(item, "name"):
            kind, listed = first_text(item, "entityType"), item.get("observations")
            observations = [one for one in listed if isinstance(one, str)] if isinstance(listed, list) else []
            for text in observations or [kind]:
                yield Record(line, f"{name}: {text}", public_label(name), tags=public_labels([kind]))
        elif first_text(item, "from"):
            text = _relation(item, "from", "relationType", "to")
            yield Record(line, text, public_label(text))


def _relation(relation: Fields, *keys: str) -> str:
    subject, verb, other = (first_text(relation, key) for key in keys)
    return f"{subject} {verb.replace('_', ' ')} {other}"


def _claude(line: int, value: Fields) -> Iterator[Record]:
    account = first_text(value, "account_uuid")
    texts = {f"memory {account}": value.get("conversations_memory")} | dict_at(value, "project_memories")
    for key, text in texts.items():
        if isinstance(text, str) and text.strip():
            title = "What Claude.ai remembers" + " of a project" * (not key.startswith("memory "))
            yield Record(line, text, public_label(key), title)
    for file in objects_at(value, "memory_files"):
        name, time = first_text(file, "path"), read_time(first_text(file, "updated_at"))
        heading = public_label(f"What Claude.ai remembers: {name}")
        yield Record(line, first_text(file, "content"), public_label(name), heading, time)
