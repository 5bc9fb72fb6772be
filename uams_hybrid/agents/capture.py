"""Adding turns to a session's file.

This runs at every event of every agent, so it touches no index and imports little: the next search finds
the changed file by itself.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from uams_hybrid.agents import ordering
from uams_hybrid.decoding import decode_exactly
from uams_hybrid.ingest.turns import ASSISTANT, USER, Turn, captured_id, file_stem
from uams_hybrid.privacy.spans import PRIVATE
from uams_hybrid.store import appending, files, markers
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root
from uams_hybrid.times import utc_now
from uams_hybrid.vocabulary import CAPTURED

# Past this a session goes on in a further file, which bounds what one event reads and a search re-reads.
_PART_BYTES = 256 * 1024
# A turn from longer ago was said before whatever has arrived since.
_JUST_NOW = timedelta(minutes=1)


def append(
    root: Root,
    folder: str,
    agent: str,
    session: str,
    turns: Sequence[Turn],
    wait: float,
    now: datetime | None = None,
) -> int:
    """Add the turns that the session does not have yet, in the order of their times, and return their number.

    Each text must come from `kept_text`, which masks credentials.
    """
    said = sorted((turn for turn in turns if turn["text"].replace(PRIVATE, "").strip()), key=_time)
    wanted = {_id(session, turn, turn["role"]): turn for turn in said}
    if not wanted:
        return 0
    with locked(root.write_lock, wait):
        paths, data = _parts(root.path / folder, session), b""
        last = None
        while os.path.lexists(path := next(paths)):
            with files.writing(path):
                last, data = path, path.read_bytes()
            text = decode_exactly(data)[0]
            wanted = {entry_id: turn for entry_id, turn in wanted.items() if entry_id not in text}
        if not wanted:
            return 0
        follows = _follows(path.parent, session, data, list(wanted.values()), now or utc_now())
        added = "".join(_rendered(session, entry_id, turn, follows) for entry_id, turn in wanted.items())
        root.require_unlinked([last or path])
        if not (last and _add_to(last, data, added)):
            files.write_file(path, (_front_matter(agent, session) + added).encode(errors="surrogateescape"))
    if os.path.isdir(root.path / ".git") and any(turn["role"] == ASSISTANT for turn in turns):
        from uams_hybrid.store import git

        git.commit_soon(root.path)
    return len(wanted)


def _time(turn: Turn) -> datetime:
    return datetime.fromisoformat(turn["time"])


def _id(session: str, turn: Turn, role: str) -> str:
    return captured_id(session, turn.get("key", ""), f"{role}: {turn['text']}")


def _parts(folder: Path, session: str) -> Iterator[Path]:
    stem = file_stem(session)
    return (folder / (f"{stem}.md" if part == 1 else f"{stem}-{part}.md") for part in count(1))


def _add_to(path: Path, data: bytes, added: str) -> bool:
    """Tell whether the file took the turns. One that does not end as we leave it may be half saved."""
    is_ours = data.startswith(b"---") and data.endswith(b"\n\n") and decode_exactly(data)[1] == "utf-8"
    if not is_ours or len(data) >= _PART_BYTES:
        return False
    return appending.append(path, data, added.encode(errors="surrogateescape"))


def _follows(folder: Path, session: str, data: bytes, turns: list[Turn], now: datetime) -> str | None:
    """Return what the turns come after. Most events need not look: the session's prompt did."""
    if abs(now - _time(turns[-1])) > _JUST_NOW:
        return None
    own = ordering.last_rank(data)
    is_behind = own > ordering.rank(now)
    if data and not is_behind and all(turn["role"] != USER for turn in turns):
        return None
    others = ordering.latest_in(folder, now, without=file_stem(session))
    new = [seen for seen in others if seen >= ordering.rank(now) or str(seen).encode() not in data]
    return ordering.spelled([*new, own] if is_behind else new)


def _rendered(session: str, entry_id: str, turn: Turn, follows: str | None) -> str:
    fields = {
        "entryId": entry_id,
        "createdAt": turn["time"],
        "branch": turn.get("branch"),
        "worktree": turn.get("worktree"),
        "unattended": bool(turn.get("unattended")),
        "supersedes": "corrects" in turn and [_id(session, turn, turn["corrects"])],
        "follows": follows,
    }
    marker = markers.marker({name: value for name, value in fields.items() if value})
    return marker + markers.rendered_body(f"{turn['role']}: {turn['text']}")


def _front_matter(agent: str, session: str) -> str:
    from uams_hybrid.credentials import mask_credentials
    from uams_hybrid.store.frontmatter import render_yaml

    fields = {"session": mask_credentials(session), "source": CAPTURED, "confidence": "tentative"}
    return render_yaml({"kind": "conversation", **fields, "aiIdentity": agent}) + "\n"
