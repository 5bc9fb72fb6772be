"""JOINED"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import SCHEMA_VERSION, Entry, digest
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.store import conversation, files, frontmatter, markers, places
from uams_hybrid.store.fields import CREATED_KEYS, FieldReader, stored_fields, text_field
from uams_hybrid.store.places import TRASH, Place, archived_path, place_of
from uams_hybrid.text.decoding import clean_text, decode, decode_exactly, encode_like
from uams_hybrid.vocabulary import DELETED

# JOINED: Reading the memories in a Markdown file, and writing the file of an entry.


UNDATED = datetime.fromtimestamp(0, UTC)

_ID_NAMESPACE = uuid.UUID("6f1b0d5e-8c3a-4e0b-9a57-2d4c7e91b6a8")
_HEADING = re.compile(r"\s*#{1,6}[ \t]+(\S.{0,199})")
_MOST_INHERITED = 5000
_KIT_FIELD_COUNT = 17  # the first fields of an entry, which the kit writes even when they are empty


class Located(NamedTuple):
    entry: Entry
    line: int  # of the file, where the body starts


class Document(NamedTuple):
    memories: list[Located]
    problems: list[str]
    is_conversation: bool = False
    front_matter: str = ""
    is_named_by_path: bool = False  # its one memory has no id of its own


def derived_id(*parts: str) -> str:
    """Return an id that every machine derives alike from `parts`."""
    return str(uuid.uuid5(_ID_NAMESPACE, clean_text("\0".join(parts))))


def read_document(path: str, data: bytes, modified: datetime) -> Document:
    """Return all that can be read in the file at `path` (relative to the root). Never raises."""
    text, remark = decode(data)
    text = clean_text(text)
    matter = frontmatter.parse(text)
    place = place_of(clean_text(path))
    reader = FieldReader(place, modified, "confirmed" if matter.is_json else None)
    reader.problems += [problem for problem in (remark and f"it {remark}", matter.problem) if problem]
    if text_field(matter.fields, "schemaversion") not in (None, "1", str(SCHEMA_VERSION)):
        reader.problems.append("its schemaVersion is unknown to this release; the known fields were read")
    # Derived from the archived path, so that archiving keeps the id.
    fallback_id = derived_id(archived_path(path))
    is_conversation = matter.fields.get("kind") == conversation.KIND
    turns = conversation.turns(text, matter.body_start) if is_conversation else []

    memories = []
    body = text[matter.body_start : turns[0].start if turns else None].removesuffix("\n")
    line = text.count("\n", 0, matter.body_start) + 1
    if body.strip() or (text_field(matter.fields, "title", "entryid") and not is_conversation):
        title = "" if "entryid" in matter.fields else _own_title(path, body)
        entry = reader.entry(matter.fields, body, fallback_id=fallback_id, fallback_title=title)
        memories.append(Located(entry, line))

    shared = inherited(matter.fields, reader.problems) if turns else {}
    counted_to = matter.body_start
    for entry_id, turn in turns_by_id(path, turns).items():
        line += text.count("\n", counted_to, turn.body_start)
        counted_to = turn.body_start
        if turn.fields is None:
            reader.problems.append(f"the turn marker on line {line - 1} is not valid JSON")
        if not conversation.is_gap(turn):
            fields = shared | (turn.fields or {}) | {"entryid": entry_id}
            memories.append(Located(reader.entry(fields, turn.body, fallback_id=entry_id), line))
    if path.startswith(f"{TRASH}/"):
        memories = [Located(replace(entry, status=DELETED), line) for entry, line in memories]
    by_path = len(memories) == 1 and not turns and memories[0].entry.entry_id == fallback_id
    by_path = by_path and not text_field(matter.fields, "entryid")
    problems = list(dict.fromkeys(reader.problems))
    return Document(memories, problems, is_conversation, text[: matter.body_start], by_path)


def inherited(fields: frontmatter.Fields, problems: list[str]) -> frontmatter.Fields:
    """Return what turns or sections inherit. Each gets a copy, so a small file could fill the disk."""
    shared, room = {}, _MOST_INHERITED
    for key, value in fields.items():
        if key in ("entryid", "title"):
            continue
        if (size := len(key) + len(" ".join(value) if isinstance(value, list) else value or "")) <= room:
            shared[key], room = value, room - size
        else:
            problems.append(f"its parts inherit only {_MOST_INHERITED:,} characters of its front matter")
    return shared


def entries_in(path: str, data: bytes) -> list[Entry]:
    """Read content that is not on disk here. An entry that names no time of its own is `UNDATED`."""
    return [entry for entry, _ in read_document(path, data, UNDATED).memories]


def is_made_by_hand(data: bytes) -> bool:
    """Tell a person's note, which has or once had no id but its path, from a file that a program wrote."""
    fields = frontmatter.parse(decode(data)[0]).fields
    return fields.keys().isdisjoint(("schemaversion", "tasktype")) or "entryid" not in fields


def turns_by_id(path: str, turns: list[conversation.Turn]) -> dict[str, conversation.Turn]:
    """Give each turn an id of its own, also where a person left it out or copied another turn's."""
    found: dict[str, conversation.Turn] = {}
    last_copy: dict[str, str] = {}
    for turn in turns:
        named = text_field(turn.fields or {}, "entryid") or derived_id(archived_path(path), turn.body.strip())
        entry_id = last_copy.get(named, named)
        while entry_id in found:
            entry_id = derived_id(entry_id)
        found[entry_id], last_copy[named] = turn, entry_id
    return found


def _own_title(path: str, body: str) -> str:
    """Return what a person's note is called: its opening heading, or else its file name."""
    heading = _HEADING.match(body)
    return heading[1].strip() if heading else clean_text(path.rpartition("/")[2].rpartition(".")[0])


def entry_path(entry: Entry, *, for_kit: bool) -> str:
    name = (places.kit_file_name if for_kit else places.file_name)(entry.title, entry.entry_id)
    return f"{Place(entry.layer, entry.project_id).folder()}/{name}"


def render_entry(entry: Entry, *, for_kit: bool) -> bytes:
    if for_kit:
        kit_fields = dict(list(entry.to_json().items())[:_KIT_FIELD_COUNT])
        head = frontmatter.render_json(kit_fields | stored_fields(entry))
    else:
        head = frontmatter.render_yaml(stored_fields(entry))
    return f"{head}{entry.body}\n".encode()


def edit_file(data: bytes, changes: dict[str, object], body: str | None = None) -> bytes:
    """Return a file with some fields, and perhaps the body, changed; comments and line ends stay."""
    text, encoding = decode_exactly(data)
    matter = frontmatter.parse(text)
    if body is not None:
        text = f"{text[: matter.body_start]}{body}\n"
        if matter.is_json:
            changes = changes | {"body": body, "contentDigest": digest(body)}
    edited = frontmatter.update(text, changes)
    saved = encode_like(edited, data)
    # Without a byte order mark, an edit can make UTF-16 look like UTF-8, or the other way round.
    is_legible = not encoding.startswith("utf") or decode_exactly(saved)[0] == edited
    if not (is_legible and frontmatter.differs_only_in(changes, clean_text(text), clean_text(edited))):
        raise InvalidInputError(
            f"the front matter of this entry's file cannot be changed safely; set {', '.join(changes)} "
            "in it by hand, or rewrite it as plain `key: value` lines between two lines of ---"
        )
    return saved


# JOINED: Changing one memory inside a person's file, be it the whole file or a turn, and keeping all else.


class OpenFile:
    """A memory file as it was just read. `path` is relative to the root."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._text = decode_exactly(data)[0]
        self._matter = frontmatter.parse(self._text)
        is_conversation = self._matter.fields.get("kind") == conversation.KIND
        turns = conversation.turns(self._text, self._matter.body_start) if is_conversation else []
        self.turns = turns_by_id(path, turns)

    @classmethod
    def read(cls, root: Path, location: str | Path) -> OpenFile:
        """Read the file at `location`, which is absolute or relative to the root."""
        file = root / location
        with files.writing(file):
            return cls(file.relative_to(root).as_posix(), file.read_bytes())

    @property
    def body(self) -> str:
        return self._text[self._matter.body_start :]

    def turn_text(self, entry_id: str) -> str:
        turn = self.turns[entry_id]
        return self._text[turn.start : turn.end]

    def with_turns(self, texts: Mapping[str, str]) -> bytes:
        """Return the file with these turns, markers included, replaced; one that it lacks is added."""
        pieces, done = [], 0
        for entry_id, turn in sorted(self.turns.items(), key=lambda pair: pair[1].start):
            if entry_id in texts:
                pieces += [self._text[done : turn.start], texts[entry_id]]
                done = turn.end
        pieces += [
            self._text[done:],
            *(text for entry_id, text in texts.items() if entry_id not in self.turns),
        ]
        *closed, last = filter(None, pieces)
        text = "".join(piece if piece.endswith("\n") else f"{piece}\n" for piece in closed) + last
        return encode_like(text, self.data)

    def field(self, key: str) -> str | None:
        return text_field(self._matter.fields, key)

    def edited_turn(self, entry_id: str, changes: dict[str, object], body: str | None = None) -> str:
        """Return a turn with these fields set, and perhaps another body."""
        turn = self.turns[entry_id]
        marker = self._text[turn.start : turn.body_start]
        fields = json.loads(marker[marker.index("{") : marker.rindex("}") + 1]) if turn.fields else {}
        kept = {key: value for key, value in (fields | changes).items() if value is not None}
        rest = self._text[turn.body_start : turn.end] if body is None else markers.rendered_body(body)
        return markers.marker(kept) + rest

    def named(self, entry: Entry) -> bytes:
        """Return a note with what it took from its path and its time written into it."""
        changes: dict[str, object] = {"entryId": entry.entry_id, "title": self.field("title") or entry.title}
        if text_field(self._matter.fields, *CREATED_KEYS) is None:
            changes["createdAt"] = entry.created_at.isoformat()
        if decode(self.data)[1]:
            # The encoding is a guess, so a title that was read in it may be wrong.
            changes = {key: value for key, value in changes.items() if str(value).isascii()}
        return edit_file(self.data, changes)

    def with_fields(self, entry: Entry, changes: dict[str, object]) -> bytes:
        """Return the file with these fields of `entry` set; None removes one."""
        if entry.entry_id in self.turns:
            return self.with_turns({entry.entry_id: self.edited_turn(entry.entry_id, changes)})
        if text_field(self._matter.fields, *CREATED_KEYS) is None:
            # Until now the file's own time said this, and saving the file changes that.
            changes = changes | {"createdAt": entry.created_at.isoformat()}
        return edit_file(self.data, changes)
