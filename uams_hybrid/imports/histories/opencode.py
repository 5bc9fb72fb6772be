"""OpenCode's sessions: in the database of versions 1 and 2, in their exports, and in its earlier folders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from uams_hybrid.imports.histories.session import Log, Session, iso_time, objects_at, parsed
from uams_hybrid.index.queries import opencode as queries
from uams_hybrid.result import Progress
from uams_hybrid.sessions.steps import Call, Fields, LoggedStep, content_text, dict_at, first_text, value_at
from uams_hybrid.store.files import read_json

STORED = "storage/session/*/ses_*.json"

Message = tuple[Fields, list[Fields]]  # with its parts


def opencode_sessions(path: Path, progress: Progress) -> Iterator[Session]:
    with queries.opened(path) as database:
        rows = database.sessions()
        for done, row in enumerate(rows):
            progress(f"Reading {path.name}", done, len(rows))
            info = row | {key: parsed(row.get(key)) for key in ("permission", "revert")}
            yield _session(info | {"parentID": row.get("parent_id")}, _stored_messages(database, row))


def exported_session(export: Fields) -> Session:
    return _session(export["info"], map(_with_parts, objects_at(export, "messages")))


def stored_session(path: Path, info: Fields) -> Session:
    """Read a session from before version 1.2, which has a file for each message and for each part."""

    def read(kind: str, owner: Path) -> Iterator[tuple[Path, Fields]]:
        files = sorted((path.parents[2] / kind / owner.stem).glob("*.json"))
        return ((file, read_json(file)) for file in files)

    def messages() -> Iterator[Message]:
        # Their ids hold a time that wraps around.
        for file, message in sorted(read("message", path), key=lambda found: iso_time(_time(found[1]))):
            yield message, [part for _, part in read("part", file)]

    return _session(info, messages())


def _session(info: Fields, messages: Iterable[Message]) -> Session:
    name, folder = first_text(info, "id"), first_text(info.get("location", info), "directory")
    # `opencode run` takes away the tool for questions, since nobody is there to answer.
    rules = ((rule.get("permission"), rule.get("action")) for rule in objects_at(info, "permission"))
    log = Log(name, folder, is_unattended=("question", "deny") in rules)
    steps = partial(_steps, messages, log, first_text(info.get("revert"), "messageID"))
    return Session("opencode", name, steps, folder or None, is_subagent=bool(info.get("parentID")))


def _stored_messages(database: queries.Database, session: Fields) -> Iterator[Message]:
    for message_id, time, data, kind in database.messages(session):
        fields = value if isinstance(value := parsed(data), dict) else {}
        message = {"id": message_id, "type": kind, "time": {"created": time}} | fields
        parts = [] if kind else list(map(parsed, database.parts(message_id)))
        yield _with_parts(message if kind else {"info": message, "parts": parts})


def _with_parts(message: Fields) -> Message:
    """Version 1 keeps a message's parts beside it, and version 2 inside."""
    if "info" in message:
        return dict_at(message, "info"), list(objects_at(message, "parts"))
    parts = [{"type": "text", "text": message.get("text")}, *objects_at(message, "content")]
    return message | {"role": message.get("type")}, parts


def _time(message: Fields) -> object:
    return value_at(message.get("time"), "created")


def _steps(messages: Iterable[Message], log: Log, first_undone: str) -> list[LoggedStep]:
    for message, parts in messages:
        if first_undone and message.get("id") == first_undone:
            break
        log.at(message.get("id"), _time(message))
        own = [part for part in parts if not (part.get("synthetic") or part.get("ignored"))]
        if message.get("role") == "user":
            log.prompt("\n".join(first_text(part, "text") for part in own if part.get("type") == "text"))
        elif message.get("role") == "assistant" and message.get("summary") is not True:
            log.answer(content_text({"content": own}))
            for part in (part for part in own if part.get("type") == "tool"):
                log.call(_call(part), first_text(part, "callID", "id"))
    return log.steps


def _call(part: Fields) -> Call | None:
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
