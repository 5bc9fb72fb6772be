"""The record of what hooks have told each session: a file of JSON lines in the user's cache.

It holds ids and the codes of reasons, never the text of a memory or a prompt, so an erasure need not reach
it. Failing to write it never fails a hook.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.errors import AmbiguousError, NotFoundError, UamsError
from uams_hybrid.messages import command
from uams_hybrid.store import files

BRIEF, SUBAGENT_BRIEF, REMINDER, ADVICE = "brief", "subagent's brief", "reminder", "advice"

# One thing that was told. Only texts, so that it can be sent to the server that has its memories: kind, time,
# agent, session, memory (a root or a URL), folder, ids and reasons (tabbed), and a prompt's turn and key.
Line = dict[str, str]

_MAX_BYTES = 200_000  # of a session's file, whose older half then goes
_KEPT_SECONDS = 30 * 86400
_LIVE, _DELETED = ".jsonl", ".deleted"


def record(line: Line, ids: Sequence[str], reasons: Sequence[str]) -> None:
    if not ids:
        return
    path = _path(line["memory"], line["session"])
    text = json.dumps(line | {"ids": "\t".join(ids), "reasons": "\t".join(reasons)})
    with suppress(OSError, UamsError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(path, "ab", buffering=0, opener=files.open_log) as file:
            file.write(f"\n{text}".encode())
            is_full = file.tell() > _MAX_BYTES
        if is_full:
            files.write_file(path, path.read_bytes()[-_MAX_BYTES // 2 :].partition(b"\n")[2])


def sessions_of(memories: Sequence[str]) -> list[list[Line]]:
    """Return the lines of each session that these roots or servers have answered, the latest first."""
    found = []
    for path in (path for memory in memories for path in _folder().glob(f"{checksum(memory)}-*{_LIVE}")):
        if lines := list(filter(is_whole, files.read_json_lines(path))):
            found.append(lines)
    return sorted(found, key=lambda lines: lines[-1]["time"], reverse=True)


def record_of(memories: Sequence[str], session: str | None) -> list[Line]:
    """Return the lines of the session named so. With no name, of the latest: in this folder, if one was."""
    found = sessions_of(memories)
    if session is None:
        return next(filter(_was_here, found), found[0] if found else [])
    wanted = session.strip()
    named = [one for one in found if one[0]["session"] in (wanted, wanted.rpartition("@")[0])]
    starting = [one for one in found if wanted and one[0]["session"].lower().startswith(wanted.lower())]
    if not named and len({one[0]["session"] for one in starting}) > 1:
        raise AmbiguousError(f"several sessions start with {wanted[:80]!r}; give more of the id")
    if not (named or starting):
        raise NotFoundError(
            f"no session {wanted[:80]!r} was told anything; " + command("sessions") + " lists ids"
        )
    return (named or starting)[0]


def _was_here(lines: list[Line]) -> bool:
    with suppress(OSError):
        folder = Path(os.path.realpath(lines[-1]["folder"]))
        return Path.cwd().is_relative_to(folder) and not Path.home().is_relative_to(folder)
    return False


def is_whole(line: Line) -> bool:
    return all(
        isinstance(line.get(key), str) for key in ("kind", "time", "session", "memory", "folder", "ids")
    )


def delete(memory: str, session: str, *, hard: bool) -> None:
    """Put a session's record aside or, with `hard`, remove it and the state that holds its to-do list."""
    live = _path(memory, session)
    if hard:
        files.remove([live, live.with_suffix(_DELETED), state_path(memory, session)])
    else:
        _join(live.with_suffix(_DELETED), live, into=live.with_suffix(_DELETED))


def restore(memory: str, session: str) -> None:
    live = _path(memory, session)
    _join(live.with_suffix(_DELETED), live, into=live)


def forget_old() -> None:
    """Remove the records, and the hooks' states, of sessions that have been silent for long."""
    for folder in (_folder(), _folder().with_name("sessions")):
        with suppress(OSError):
            for item in os.scandir(folder):
                if item.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    os.unlink(item.path)


def state_path(memory: str, session: str) -> Path:
    return _folder().with_name("sessions") / f"{checksum(f'{memory} {session}')}.json"


def _join(*parts: Path, into: Path) -> None:
    with suppress(OSError, UamsError):
        if data := b"\n".join(part.read_bytes() for part in parts if part.exists()):
            files.write_file(into, data)
            files.remove([part for part in parts if part != into])


def _path(memory: str, session: str) -> Path:
    return _folder() / f"{checksum(memory)}-{checksum(session)}{_LIVE}"


def checksum(text: str) -> str:
    data = text.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def _folder() -> Path:
    return config.user_cache_folder() / "hooks" / "told"
