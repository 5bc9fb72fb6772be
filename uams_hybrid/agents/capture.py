"""Adding turns to a session's file.

This runs at every event of every agent, so it touches no index and imports little: the next search finds
the changed file by itself.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from uams_hybrid.decoding import decode_exactly
from uams_hybrid.ingest.turns import ASSISTANT, Turn, file_stem, turn_id
from uams_hybrid.privacy.spans import PRIVATE
from uams_hybrid.store import files, markers
from uams_hybrid.store.lock import locked
from uams_hybrid.store.root import Root
from uams_hybrid.vocabulary import CAPTURED

# Past this a session goes on in a further file, which bounds what one event rewrites and a search re-reads.
_PART_BYTES = 256 * 1024


def append(root: Root, folder: str, agent: str, session: str, turns: Sequence[Turn], wait: float) -> int:
    """Add the turns that the session does not have yet, and return their number.

    Each text must come from `kept_text`, which masks credentials.
    """
    wanted = {}
    for turn in turns:
        if turn["text"].replace(PRIVATE, "").strip():
            body = f"{turn['role']}: {turn['text']}"
            wanted[turn_id(session, turn.get("key", ""), body)] = turn["time"], body
    if not wanted:
        return 0
    with locked(root.write_lock, wait):
        path, text, encoding = _last_part(root.path / folder, session, wanted)
        if not wanted:
            return 0
        added = "".join(
            markers.marker({"entryId": entry_id, "createdAt": time}) + markers.rendered_body(body)
            for entry_id, (time, body) in wanted.items()
        )
        head = text or _front_matter(agent, session)
        head += "" if head.endswith("\n") else "\n\n"
        root.require_unlinked([path])
        files.write_file(path, (head + added).encode(encoding, "surrogateescape"))
    if os.path.isdir(root.path / ".git") and any(turn["role"] == ASSISTANT for turn in turns):
        from uams_hybrid.store import git

        git.commit_soon(root.path)
    return len(wanted)


def _last_part(folder: Path, session: str, wanted: dict[str, tuple[str, str]]) -> tuple[Path, str, str]:
    """Return the file to add to, with its text and encoding. Drop from `wanted` what any part holds."""
    stem, part = file_stem(session), 1
    while True:
        path = folder / (f"{stem}.md" if part == 1 else f"{stem}-{part}.md")
        with files.writing(path):
            data = path.read_bytes() if path.exists() else b""
        text, encoding = decode_exactly(data)
        for entry_id in [entry_id for entry_id in wanted if entry_id in text]:
            del wanted[entry_id]
        if len(data) < _PART_BYTES:
            return path, text, encoding
        part += 1


def _front_matter(agent: str, session: str) -> str:
    from uams_hybrid.credentials import mask_credentials
    from uams_hybrid.store.frontmatter import render_yaml

    fields = {"session": mask_credentials(session), "source": CAPTURED, "confidence": "tentative"}
    return render_yaml({"kind": "conversation", **fields, "aiIdentity": agent}) + "\n"
