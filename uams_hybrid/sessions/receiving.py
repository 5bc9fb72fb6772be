"""`Memory.capture`: checking, sanitizing and storing the turns that a program or a remote hook sends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.projects import place_or_register
from uams_hybrid.changes.rules import label
from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Result
from uams_hybrid.sessions import caller, capture
from uams_hybrid.sessions.steps import content_text
from uams_hybrid.sessions.turns import (
    AUTOMATED,
    LIMITS,
    USER,
    Turn,
    make_turns,
    sanitize,
    sanitize_all,
    split_by_sender,
    text_tag,
)
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.root import LOCK_WAIT_SECONDS
from uams_hybrid.times import parse_time

_MAX_TURNS = 1000
_MAX_SESSION_LENGTH = 200
_UNSAID_ROLES = ("system", "developer", "tool", "function")  # a chat's messages that are nobody's words
_FIELDS = ("role", "time", "key", "branch", "worktree", "unattended")


class CaptureResult(Result):
    captured: int  # replays and turns with nothing left to keep do not count
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


def receive(
    context: Context,
    identity: str | None,
    session: str,
    turns: Sequence[Mapping[str, Any]],
    name: ProjectName,
    user_id: str | None,
) -> CaptureResult:
    has_folder = name.project_path or name.workspace_path
    here = caller.current_worktree(context, name, Worktree()) if has_folder else Worktree()
    editor = editor_for(context, identity)
    with editor.attempt("capture"):
        session = label(caller.own_session(context, session, user_id)) or ""
        if not 0 < len(session) <= _MAX_SESSION_LENGTH:
            raise InvalidInputError(f"give the session an id of up to {_MAX_SESSION_LENGTH} characters")
        if len(turns) > _MAX_TURNS:
            raise InvalidInputError(f"send at most {_MAX_TURNS} turns at a time")
        checked = [part for turn in turns for part in _check(editor, turn, here)]
        place = place_or_register(editor, name)
        author, folder = editor.identity.lower(), place.folder(SESSIONS)
        if user_id is not None:
            checked = [turn | {"userId": sanitize(user_id, _MAX_SESSION_LENGTH)} for turn in checked]
        with editor.root.changing():
            if not any("key" in turn for turn in checked):
                checked = _new_messages(
                    session, checked, capture.stored_turns(editor.root.path / folder, session)
                )
            count = capture.append(
                editor.root, folder, author, session, checked, LOCK_WAIT_SECONDS, editor.now
            )
        if count:
            editor.log(
                editor.event("capture", "accepted", target_layer=place.layer, project_id=place.project_id)
            )
    return CaptureResult(count, place.project_id, tuple(editor.warnings))


def _check(editor: Editor, turn: Mapping[str, Any], here: Worktree) -> list[Turn]:
    """Return what is stored for a caller's turn: nothing, one turn, or two for a prompt with two senders."""
    if isinstance(turn, Mapping) and turn.get("role") in _UNSAID_ROLES:
        return []
    if isinstance(turn, Mapping) and "content" in turn and "text" not in turn:
        turn = {name: turn[name] for name in _FIELDS if turn.get(name) is not None} | {
            "text": content_text(dict(turn))
        }
    is_texts = isinstance(turn, Mapping) and all(isinstance(value, str) for value in turn.values())
    if not is_texts or turn.get("role") not in LIMITS or "text" not in turn:
        raise InvalidInputError(f"each turn needs a text or content, and a role, one of {', '.join(LIMITS)}")
    time = parse_time(turn.get("time"), "a turn's time") or editor.now
    if editor.grant:
        time = min(time, editor.now)  # a caller's clock may be fast
    if "branch" in turn or "worktree" in turn:
        here = Worktree(turn.get("worktree"), turn.get("branch"))
    role, text = turn["role"], turn["text"]
    is_unattended = turn.get("unattended", "").lower() == "true"
    is_automated = is_unattended or role == AUTOMATED
    said = split_by_sender(text, is_automated=is_automated) if role in (USER, AUTOMATED) else [(role, text)]
    corrects = USER if turn.get("corrects") == USER and is_automated else None
    return make_turns(sanitize_all(said), time, turn.get("key"), here, is_unattended, corrects)


def _new_messages(session: str, turns: list[Turn], stored: list[tuple[str, str]]) -> list[Turn]:
    """Of turns that have no keys, drop those that are sent again, and give a key to one that is said again.

    A program may send only the latest messages, or a window of them, or all of the chat each time. So the
    turns are sent again as far as they continue from the session's end, or if they are how it began.
    """
    tags = [text_tag(session, f"{turn['role']}: {turn['text']}") for turn in turns]
    known = [entry_id[-len(tags[0]) :] for entry_id, _ in stored] if tags else []
    if len(tags) > 1 and known[: len(tags)] == tags:
        return []
    overlap = next(
        (size for size in range(min(len(tags), len(known)), 0, -1) if known[-size:] == tags[:size]), 0
    )
    timed, counts = {(tag, time) for tag, (_, time) in zip(known, stored, strict=False)}, Counter(known)
    new = []
    for tag, turn in list(zip(tags, turns, strict=True))[overlap:]:
        if (tag, turn["time"]) not in timed:
            new.append(turn | {"key": f"again {counts[tag]}"} if counts[tag] else turn)
            counts[tag] += 1
    return new
