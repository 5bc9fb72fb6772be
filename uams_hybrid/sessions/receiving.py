"""`Memory.capture`: checking, sanitizing and storing the turns that a program or a remote hook sends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.projects import place_or_register
from uams_hybrid.changes.rules import label
from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Result
from uams_hybrid.sessions import caller, capture
from uams_hybrid.sessions.turns import (
    AUTOMATED,
    LIMITS,
    USER,
    Turn,
    make_turns,
    sanitize_all,
    split_by_sender,
)
from uams_hybrid.store.checkouts import Worktree
from uams_hybrid.store.places import SESSIONS
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.store.root import LOCK_WAIT_SECONDS
from uams_hybrid.times import parse_time

_MAX_TURNS = 1000
_MAX_SESSION_LENGTH = 200


@dataclass(frozen=True)
class CaptureResult(Result):
    captured: int  # replays and turns with nothing left to keep do not count
    resolved_project_id: str | None
    warnings: tuple[str, ...] = ()


def receive(
    context: Context,
    identity: str | None,
    session: str,
    turns: Sequence[Mapping[str, str]],
    name: ProjectName,
) -> CaptureResult:
    has_folder = name.project_path or name.workspace_path
    here = caller.current_worktree(context, name, Worktree()) if has_folder else Worktree()
    editor = editor_for(context, identity)
    with editor.attempt("capture"):
        session = label(caller.own_session(context, session)) or ""
        if not 0 < len(session) <= _MAX_SESSION_LENGTH:
            raise InvalidInputError(f"give the session an id of up to {_MAX_SESSION_LENGTH} characters")
        if len(turns) > _MAX_TURNS:
            raise InvalidInputError(f"send at most {_MAX_TURNS} turns at a time")
        checked = [part for turn in turns for part in _check(editor, turn, here)]
        place = place_or_register(editor, name)
        author, folder = editor.identity.lower(), place.folder(SESSIONS)
        count = capture.append(editor.root, folder, author, session, checked, LOCK_WAIT_SECONDS, editor.now)
        if count:
            editor.log(
                editor.event("capture", "accepted", target_layer=place.layer, project_id=place.project_id)
            )
    return CaptureResult(count, place.project_id, tuple(editor.warnings))


def _check(editor: Editor, turn: Mapping[str, str], here: Worktree) -> list[Turn]:
    """Return what is stored for a caller's turn: nothing, one turn, or two for a prompt with two senders."""
    is_texts = isinstance(turn, Mapping) and all(isinstance(value, str) for value in turn.values())
    if not is_texts or turn.get("role") not in LIMITS or "text" not in turn:
        raise InvalidInputError(f"each turn needs a text and a role, one of {', '.join(LIMITS)}")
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
