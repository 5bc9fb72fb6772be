"""Two versions of a file that holds one memory: merging them, or else keeping one as a fork of the other."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from datetime import datetime

from uams_hybrid import likeness
from uams_hybrid.decoding import decode_exactly
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import documents, frontmatter
from uams_hybrid.store.documents import UNDATED, entries_in
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.fields import text_field
from uams_hybrid.store.places import TASKS, TRASH
from uams_hybrid.store.trash import HOMES
from uams_hybrid.sync import fields
from uams_hybrid.sync.fields import DisagreementError, Text
from uams_hybrid.sync.paths import is_markdown
from uams_hybrid.vocabulary import ARCHIVED

_STEM_BYTES = 150


def holds_memories(path: str) -> bool:
    return path.partition("/")[0] in (*HOMES, TRASH) and is_markdown(path)


def is_live(path: str) -> bool:
    return path.partition("/")[0] in HOMES and is_markdown(path)


def holds_text(path: str) -> bool:
    """Tell whether this is the file of a memory, or what the trash keeps of one."""
    return is_live(path) or (path.startswith(f"{TRASH}/") and path.endswith(".deleted"))


def remains_path(tombstone: str) -> str:
    return tombstone.removesuffix(".md") + ".deleted"


def tombstone_path(remains: str) -> str:
    return remains.removesuffix(".deleted") + ".md"


def field(data: bytes, key: str) -> str | None:
    return text_field(frontmatter.parse(decode_exactly(data)[0]).fields, key)


def are_unrelated(first: bytes, second: bytes) -> bool:
    """Tell whether two files have little of their text in common."""
    own, other = (likeness.pieces(OpenFile("", data).body) for data in (first, second))
    return len(own & other) < likeness.ALIKE * min(len(own), len(other))


def merge(path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
    text, encoding = decode_exactly(theirs)
    old = None if base is None else decode_exactly(base)[0]
    return merge_text(path, old, decode_exactly(ours)[0], text).encode(encoding, "surrogateescape")


def merge_text(path: str, base: str | None, ours: str, theirs: str) -> str:
    """Return the text with the changes of both sides, or raise `DisagreementError`."""
    if "\r\n" in theirs:
        return merge_text(path, base, ours, theirs.replace("\r", "")).replace("\n", "\r\n")
    # Line ends alone are no edit.
    base, ours = base and base.replace("\r\n", "\n"), ours.replace("\r\n", "\n")
    with suppress(DisagreementError):
        return fields.three_way(base, ours, theirs) or ""
    matters = [frontmatter.parse(text) for text in (ours, theirs)]
    if any(matter.problem for matter in matters) or len({m.is_json for m in matters if m.fields}) > 1:
        raise DisagreementError
    old = None if base is None else _split(base)
    parts, body = fields.merge(old, _split(ours), _split(theirs), is_task=path.startswith(f"{TASKS}/"))
    if any(matter.is_json for matter in matters):
        return frontmatter.render_json(fields.json_of(parts)) + body
    merged = f"---\n{''.join(parts.values())}---\n{body}" if parts else body
    if frontmatter.parse(merged).problem:
        raise DisagreementError
    return merged


def fork(path: str, ours: bytes, theirs: bytes, mark: str, modified: datetime | None) -> tuple[str, bytes]:
    """Return the path and content of our version as a memory of its own. `mark` tells it from other forks."""
    mine, other = (next(iter(entries_in(path, data)), None) for data in (ours, theirs))
    if mine is None or other is None or mine.entry_id != other.entry_id:
        return sibling(path, mark), ours
    fork_id = documents.derived_id(mine.entry_id, "fork", mark)
    changes = identity(mine, ours, modified) | {"entryId": fork_id, "forkOf": mine.fork_of or mine.entry_id}
    folder, name = posixpath.split(path)
    # The kit finds an entry by the id in its name.
    is_kits = name.startswith(mine.entry_id)
    new_path = f"{folder}/{name.replace(mine.entry_id, fork_id)}" if is_kits else sibling(path, fork_id)
    try:
        return new_path, documents.edit_file(ours, changes)
    except InvalidInputError:
        # Front matter that cannot be edited becomes part of the text.
        return new_path, _with_head(changes, ours)


def as_archived(active: bytes, archived: bytes) -> bytes:
    """Return an entry with the layer and status of its archived copy, unless the status is a person's own."""
    with suppress(InvalidInputError):
        if field(active, "status") in (None, "active") and field(archived, "status") == ARCHIVED:
            return documents.edit_file(active, {key: field(archived, key) for key in ("layer", "status")})
    return active


def _with_head(changes: dict[str, object], data: bytes) -> bytes:
    return (frontmatter.render_yaml(changes) + decode_exactly(data)[0]).encode(errors="surrogateescape")


def identity(entry: Entry, data: bytes, modified: datetime | None) -> dict[str, object]:
    """Return the fields that a note made by hand took from its file, and would lose in another."""
    named = {} if field(data, "entryid") else {"entryId": entry.entry_id, "title": entry.title}
    return {
        **named,
        **({"createdAt": modified.isoformat()} if modified and entry.created_at == UNDATED else {}),
    }


def sibling(path: str, mark: str) -> str:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    stem = re.sub(r"--fork-[0-9a-f]{8}$", "", stem).encode()[:_STEM_BYTES].decode(errors="ignore")
    return posixpath.join(folder, f"{stem}--fork-{mark[:8]}{suffix[:20]}")


def _split(text: str) -> Text:
    start = frontmatter.parse(text).body_start
    block = "".join(re.findall(r".*\n?", text[:start].strip())[1:-2])
    return Text(fields.parts_of(block) if block else {}, text[start:])
