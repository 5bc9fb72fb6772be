"""Appending turns to a session's file, in an order that survives machines whose clocks disagree.

This runs at every event of every agent, so it touches no index and imports little: the next search finds
the changed file by itself.

The order is a hybrid logical clock. A turn or handoff records in `follows` the ranks of the latest work that
its writer had seen. Its own rank is its time in microseconds, or one more than those ranks if that is higher.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from pathlib import Path

from uams_hybrid.privacy.spans import PRIVATE
from uams_hybrid.sessions.turns import ASSISTANT, USER, Turn, captured_id, file_stem
from uams_hybrid.store import conversations, files
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root
from uams_hybrid.text.decoding import decode_exactly
from uams_hybrid.times import utc_now, with_zone
from uams_hybrid.vocabulary import CAPTURED

# Past this a session goes on in a further file, which bounds what one event reads and a search re-reads.
_PART_BYTES = 256 * 1024
# A turn that is older when it is stored did not follow what has arrived in the meantime.
_JUST_NOW = timedelta(minutes=1)
_EPOCH = datetime.fromtimestamp(0, UTC)
_MARKER = b"\n<!-- turn "
_FILES_READ = 20
_FILES_FOLLOWED = 3
_TAIL_BYTES = 512 * 1024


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

    Each text must have been through `sanitize`, which masks credentials.
    """
    said = sorted((turn for turn in turns if turn["text"].replace(PRIVATE, "").strip()), key=_time)
    new = {_id(session, turn, turn["role"]): turn for turn in said}
    if not new:
        return 0
    with locked(root.write_lock, wait):
        paths, last, data = _part_paths(root.path / folder, session), None, b""
        while os.path.lexists(path := next(paths)):
            with files.writing(path):
                last, data = path, path.read_bytes()
            text = decode_exactly(data)[0]
            new = {entry_id: turn for entry_id, turn in new.items() if entry_id not in text}
        if not new:
            return 0
        follows = _follows(path.parent, session, data, list(new.values()), now or utc_now())
        added = "".join(_render(session, entry_id, turn, follows) for entry_id, turn in new.items())
        root.require_unlinked([last or path])
        if not (last and _try_appending(last, data, added)):
            files.write_file(path, (_front_matter(agent, session) + added).encode(errors="surrogateescape"))
    if os.path.isdir(root.path / ".git") and any(turn["role"] == ASSISTANT for turn in turns):
        from uams_hybrid.store import git

        git.commit_soon(root.path)
    return len(new)


def stored_turns(folder: Path, session: str) -> list[tuple[str, str]]:
    """Return the id and time of each turn that a session has, also of those that were deleted."""
    found: list[tuple[str, str]] = []
    for path in takewhile(os.path.lexists, _part_paths(folder, session)):
        with files.writing(path):
            turns = conversations.turns(decode_exactly(path.read_bytes())[0], 0)
        fields = (turn.fields or {} for turn in turns)
        found += ((str(one.get("entryid")), str(one.get("createdat"))) for one in fields)
    return found


def rank(time: datetime, follows: str | None = None) -> int:
    return max([(time - _EPOCH) // timedelta(microseconds=1), *(seen + 1 for seen in parse_ranks(follows))])


def parse_ranks(follows: str | None) -> list[int]:
    return [int(word) for word in (follows or "").split() if word.isdecimal() and len(word) < 20]


def format_ranks(ranks: Iterable[int]) -> str | None:
    return " ".join(map(str, sorted(set(ranks)))) or None


def latest_ranks(folder: Path, now: datetime, *, skipped_stem: str = "\0") -> list[int]:
    """Return the ranks of the files that changed last, and the highest if it is ahead of this clock."""
    changed = []
    with suppress(OSError):
        for item in os.scandir(folder):
            if item.name.endswith(".md") and not item.name.startswith(skipped_stem):
                with suppress(OSError):
                    if item.is_file(follow_symlinks=False):
                        changed.append((item.stat().st_mtime_ns, item.path))
    newest = sorted(changed, reverse=True)[:_FILES_READ]
    ranks = [found for _, path in newest if (found := _last_rank(_read_tail(path)))]
    return [*ranks[:_FILES_FOLLOWED], *(top for top in sorted(ranks)[-1:] if top >= rank(now))]


def _last_rank(data: bytes) -> int:
    """Return the rank of the last turn in a conversation's file, or 0."""
    end = len(data)
    while (start := data.rfind(_MARKER, 0, end)) >= 0:
        line = data[start + len(_MARKER) : end].partition(b" -->")[0]
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            fields = json.loads(line)
            return rank(with_zone(datetime.fromisoformat(fields["createdAt"])), fields.get("follows"))
        end = start
    return 0


def _read_tail(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
        return file.read(_TAIL_BYTES)
    return b""


def _follows(folder: Path, session: str, data: bytes, turns: list[Turn], now: datetime) -> str | None:
    """Return the `follows` of new turns for the file that holds `data`. Mostly only a prompt needs one."""
    if abs(now - _time(turns[-1])) > _JUST_NOW:
        return None
    own = _last_rank(data)
    is_clock_behind = own > rank(now)
    if data and not is_clock_behind and all(turn["role"] != USER for turn in turns):
        return None
    others = latest_ranks(folder, now, skipped_stem=file_stem(session))
    unrecorded = [seen for seen in others if seen >= rank(now) or str(seen).encode() not in data]
    return format_ranks([*unrecorded, own] if is_clock_behind else unrecorded)


def _time(turn: Turn) -> datetime:
    return datetime.fromisoformat(turn["time"])


def _id(session: str, turn: Turn, role: str) -> str:
    return captured_id(session, turn.get("key", ""), f"{role}: {turn['text']}")


def _part_paths(folder: Path, session: str) -> Iterator[Path]:
    stem = file_stem(session)
    return (folder / (f"{stem}.md" if part == 1 else f"{stem}-{part}.md") for part in count(1))


def _try_appending(path: Path, data: bytes, added: str) -> bool:
    """Append, unless the file is full or not as we left it, as when an editor is saving it."""
    is_ours = data.startswith(b"---") and data.endswith(b"\n\n") and decode_exactly(data)[1] == "utf-8"
    has_room = len(data) < _PART_BYTES
    return is_ours and has_room and files.append(path, data, added.encode(errors="surrogateescape"))


def _render(session: str, entry_id: str, turn: Turn, follows: str | None) -> str:
    fields = {
        "entryId": entry_id,
        "createdAt": turn["time"],
        "branch": turn.get("branch"),
        "worktree": turn.get("worktree"),
        "userId": turn.get("userId"),
        "unattended": bool(turn.get("unattended")),
        "supersedes": "corrects" in turn and [_id(session, turn, turn["corrects"])],
        "follows": follows,
    }
    marker = conversations.marker({name: value for name, value in fields.items() if value})
    return marker + conversations.rendered_body(f"{turn['role']}: {turn['text']}")


def _front_matter(agent: str, session: str) -> str:
    from uams_hybrid.store.frontmatter import render_yaml
    from uams_hybrid.text.credentials import mask_credentials

    fields = {"session": mask_credentials(session), "source": CAPTURED, "confidence": "tentative"}
    return render_yaml({"kind": "conversation", **fields, "aiIdentity": agent}) + "\n"
