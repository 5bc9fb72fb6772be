"""JOINED"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from uams_hybrid.privacy.spans import PRIVATE
from uams_hybrid.sessions.turns import ASSISTANT, USER, Turn, captured_id, file_stem
from uams_hybrid.store import files, markers
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode_exactly
from uams_hybrid.times import utc_now, with_zone
from uams_hybrid.vocabulary import CAPTURED

# JOINED: What came after what, when the clocks of machines disagree.
#
# A turn or handoff records in `follows` the ranks of the latest work that its writer had. Its own rank is its
# time in microseconds or, if that is no higher than those, one more than they: a hybrid logical clock.
# Hooks write turns, so this touches no index.


_EPOCH = datetime.fromtimestamp(0, UTC)
_MARKER = b"\n<!-- turn "
_FILES_READ = 20
_FILES_NAMED = 3
_MOST_READ = 512 * 1024


def rank(time: datetime, follows: str | None = None) -> int:
    return max([(time - _EPOCH) // timedelta(microseconds=1), *(seen + 1 for seen in ranks_in(follows))])


def ranks_in(follows: str | None) -> list[int]:
    return [int(word) for word in (follows or "").split() if word.isdecimal() and len(word) < 20]


def spelled(ranks: Iterable[int]) -> str | None:
    return " ".join(map(str, sorted(set(ranks)))) or None


def latest_in(folder: Path, now: datetime, *, without: str = "\0") -> list[int]:
    """Return the ranks of the files that changed last, and the highest if that is ahead of this clock."""
    changed = []
    with suppress(OSError):
        for item in os.scandir(folder):
            if item.name.endswith(".md") and not item.name.startswith(without):
                with suppress(OSError):
                    if item.is_file(follow_symlinks=False):
                        changed.append((item.stat().st_mtime_ns, item.path))
    ranks = [found for _, path in sorted(changed)[::-1][:_FILES_READ] if (found := last_rank(_end_of(path)))]
    return [*ranks[:_FILES_NAMED], *(top for top in sorted(ranks)[-1:] if top >= rank(now))]


def last_rank(data: bytes) -> int:
    """Return the rank of the last turn in a conversation's file, or 0."""
    end = len(data)
    while (start := data.rfind(_MARKER, 0, end)) >= 0:
        line = data[start + len(_MARKER) : end].partition(b" -->")[0]
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            fields = json.loads(line)
            return rank(with_zone(datetime.fromisoformat(fields["createdAt"])), fields.get("follows"))
        end = start
    return 0


def _end_of(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _MOST_READ, 0))
        return file.read(_MOST_READ)
    return b""


# JOINED: Adding turns to a session's file.
#
# This runs at every event of every agent, so it touches no index and imports little: the next search finds
# the changed file by itself.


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
    return files.append(path, data, added.encode(errors="surrogateescape"))


def _follows(folder: Path, session: str, data: bytes, turns: list[Turn], now: datetime) -> str | None:
    """Return what the turns come after. Most events need not look: the session's prompt did."""
    if abs(now - _time(turns[-1])) > _JUST_NOW:
        return None
    own = last_rank(data)
    is_behind = own > rank(now)
    if data and not is_behind and all(turn["role"] != USER for turn in turns):
        return None
    others = latest_in(folder, now, without=file_stem(session))
    new = [seen for seen in others if seen >= rank(now) or str(seen).encode() not in data]
    return spelled([*new, own] if is_behind else new)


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
    from uams_hybrid.store.frontmatter import render_yaml
    from uams_hybrid.text.credentials import mask_credentials

    fields = {"session": mask_credentials(session), "source": CAPTURED, "confidence": "tentative"}
    return render_yaml({"kind": "conversation", **fields, "aiIdentity": agent}) + "\n"
