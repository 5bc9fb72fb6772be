"""Memory files: reading entries from them, rendering new ones, and editing one without harming the rest.

A file holds one entry, or it is a conversation with an entry for each turn.
"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.entry import SCHEMA_VERSION, Entry, digest, has_own_title, match_key, title_from
from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import replace
from uams_hybrid.store import conversations, files, frontmatter, notes, places
from uams_hybrid.store.conversations import Turn
from uams_hybrid.store.frontmatter import Fields, list_field, tags_field, text_field
from uams_hybrid.store.places import TRASH, Place, archived_path, conflict_original, place_of
from uams_hybrid.text.decoding import clean_text, decode, decode_exactly, encode_like
from uams_hybrid.times import why_not_a_time
from uams_hybrid.vocabulary import (
    ALWAYS,
    ARCHIVED,
    CONFIDENCES,
    DELETED,
    NEVER,
    PROJECT_ARCHIVE,
    USELESS,
    WRONG,
)

UNDATED = datetime.fromtimestamp(0, UTC)
CREATED_KEYS = ("createdat", "created", "date")

_ID_NAMESPACE = uuid.UUID("6f1b0d5e-8c3a-4e0b-9a57-2d4c7e91b6a8")
_HEADING = re.compile(r"\s*#{1,6}[ \t]+(\S.{0,199})")
_MAX_INHERITED_LENGTH = 5000
_MAX_LABELS = 1000
_YES = ("true", "yes", "on", "1", "是")
_KIT_FIELD_COUNT = 17  # the first fields of an entry, which the kit writes even when they are empty
_DERIVED_KEYS = ("body", "contentDigest", "supersededBy", "tier", "digestId", "covers", "path", "revision")
# A conversation states the shared keys once, above its turns. The implied ones follow from its path.
_SHARED_KEYS = ("session", "source", "confidence", "aiIdentity")
_IMPLIED_KEYS = ("schemaVersion", "layer", "projectId", "status")


class Located(NamedTuple):
    entry: Entry
    line: int  # of the file, where the body starts


class ParsedFile(NamedTuple):
    memories: list[Located]
    problems: list[str]
    is_conversation: bool = False
    front_matter: str = ""
    is_named_by_path: bool = False  # its one memory has no id of its own


class OpenFile:
    """A memory file that was just read to be edited. `path` is relative to the root."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._text = decode_exactly(data)[0]
        self._matter = frontmatter.parse(self._text)
        self.turns = turns_by_id(path, _turns_in(self._text, self._matter))

    @classmethod
    def read(cls, root: Path, location: str | Path) -> OpenFile:
        """Read the file at `location`, which is absolute or relative to the root."""
        file = root / location
        with files.writing(file):
            return cls(file.relative_to(root).as_posix(), file.read_bytes())

    @property
    def body(self) -> str:
        return self._text[self._matter.body_start :]

    def field(self, key: str) -> str | None:
        return text_field(self._matter.fields, key)

    def turn_text(self, entry_id: str) -> str:
        turn = self.turns[entry_id]
        return self._text[turn.start : turn.end]

    def edited_turn(self, entry_id: str, changes: dict[str, object], body: str | None = None) -> str:
        """Return a turn with these fields set, and perhaps another body."""
        turn = self.turns[entry_id]
        marker = self._text[turn.start : turn.body_start]
        written = marker[marker.index("{") : marker.rindex("}") + 1]
        fields = {conversations.UNREAD: written} if turn.fields is None else json.loads(written)
        kept = {key: value for key, value in (fields | changes).items() if value is not None}
        rest = self._text[turn.body_start : turn.end] if body is None else conversations.rendered_body(body)
        return conversations.marker(kept) + rest

    def with_turns(self, texts: Mapping[str, str], *sources: bytes) -> bytes:
        """Return the file with these turns, markers included, replaced; one that it lacks is added.

        `sources` are the other files that the turns were read from, whose bytes are kept too.
        """
        pieces, done = [], 0
        for entry_id, turn in self.turns.items():
            if entry_id in texts:
                pieces += [self._text[done : turn.start], texts[entry_id]]
                done = turn.end
        added = (text for entry_id, text in texts.items() if entry_id not in self.turns)
        *closed, last = filter(None, [*pieces, self._text[done:], *added])
        text = "".join(piece if piece.endswith("\n") else f"{piece}\n" for piece in closed) + last
        return encode_like(text, self.data, *sources)

    def with_fields(self, entry: Entry, changes: dict[str, object]) -> bytes:
        """Return the file with these fields of `entry` set; None removes one."""
        if entry.entry_id in self.turns:
            return self.with_turns({entry.entry_id: self.edited_turn(entry.entry_id, changes)})
        if text_field(self._matter.fields, *CREATED_KEYS) is None:
            # Until now the file's own time said this, and saving the file changes that.
            changes = changes | {"createdAt": entry.created_at.isoformat()}
        return edit_file(self.data, changes)

    def named(self, entry: Entry) -> bytes:
        """Return a note with the id, title and date that it took from its file written into it."""
        changes: dict[str, object] = {"entryId": entry.entry_id, "title": self.field("title") or entry.title}
        changes |= {"forkOf": entry.fork_of} if entry.fork_of else {}
        if decode(self.data)[1]:
            # The encoding is a guess, so a title that was read in it may be wrong.
            changes = {key: value for key, value in changes.items() if str(value).isascii()}
        return self.with_fields(entry, changes)


def parse_file(path: str, data: bytes, modified: datetime) -> ParsedFile:
    """Return all that can be read in the file at `path` (relative to the root). Never raises."""
    text, remark = decode(data)
    text = clean_text(text)
    matter = frontmatter.parse(text)
    reader = _EntryReader(place_of(clean_text(path)), modified, is_from_kit=matter.is_json)
    reader.problems += [problem for problem in (remark and f"it {remark}", matter.problem) if problem]
    if text_field(matter.fields, "schemaversion") not in (None, "1", str(SCHEMA_VERSION)):
        reader.problems.append("its schemaVersion is unknown to this release; the known fields were read")
    is_conversation = matter.fields.get("kind") == conversations.KIND
    turns = _turns_in(text, matter)

    memories = []
    body = text[matter.body_start : turns[0].start if turns else None].removesuffix("\n")
    line = text.count("\n", 0, matter.body_start) + 1
    if body.strip() or (text_field(matter.fields, "title", "entryid") and not is_conversation):
        # Derived from the archived path, so that archiving keeps the id.
        entry_id = text_field(matter.fields, "entryid") or derived_id(archived_path(path))
        title = "" if "entryid" in matter.fields else _note_title(path, body)
        entry = reader.entry(entry_id, matter.fields, body, title)
        entry = entry if is_conversation else _as_fork(entry, matter.fields, path)
        is_note = matter.fields.keys().isdisjoint(("schemaversion", "tasktype", "kind"))
        memories.append(Located(_as_it_says(entry, matter.fields, path) if is_note else entry, line))
    is_named_by_path = bool(memories) and not turns and not text_field(matter.fields, "entryid")

    shared = inherited(matter.fields, reader.problems) if turns else {}
    counted_to = matter.body_start
    for entry_id, turn in turns_by_id(path, turns).items():
        line += text.count("\n", counted_to, turn.body_start)
        counted_to = turn.body_start
        if turn.fields is None:
            reader.problems.append(f"the turn marker on line {line - 1} is not valid JSON")
        if not conversations.is_gap(turn):
            memories.append(Located(reader.entry(entry_id, shared | (turn.fields or {}), turn.body), line))
    if path.startswith(f"{TRASH}/"):
        memories = [Located(replace(entry, status=DELETED), line) for entry, line in memories]
    problems = list(dict.fromkeys(reader.problems))
    return ParsedFile(memories, problems, is_conversation, text[: matter.body_start], is_named_by_path)


def entries_in(path: str, data: bytes) -> list[Entry]:
    """Parse content that is not on disk here. An entry that names no time of its own is `UNDATED`."""
    return [entry for entry, _ in parse_file(path, data, UNDATED).memories]


def is_made_by_hand(data: bytes) -> bool:
    """Tell a person's note, whose id comes or once came from its path, from a file that a program wrote."""
    fields = frontmatter.parse(decode(data)[0]).fields
    return fields.keys().isdisjoint(("schemaversion", "tasktype")) or "entryid" not in fields


def derived_id(*parts: str) -> str:
    """Return an id that every machine derives alike from `parts`."""
    return str(uuid.uuid5(_ID_NAMESPACE, clean_text("\0".join(parts))))


def turns_by_id(path: str, turns: list[Turn]) -> dict[str, Turn]:
    """Give each turn an id of its own, also where a person left it out or copied another turn's."""
    found: dict[str, Turn] = {}
    last_copy: dict[str, str] = {}
    for turn in turns:
        named = text_field(turn.fields or {}, "entryid") or derived_id(archived_path(path), turn.body.strip())
        entry_id = last_copy.get(named, named)
        while entry_id in found:
            entry_id = derived_id(entry_id)
        found[entry_id], last_copy[named] = turn, entry_id
    return found


def inherited(fields: Fields, problems: list[str]) -> Fields:
    """Return the fields that a file's turns or sections inherit, cut to a limit: each part gets a copy."""
    shared, room = {}, _MAX_INHERITED_LENGTH
    for key, value in fields.items():
        if key in ("entryid", "title"):
            continue
        if (size := len(key) + len(" ".join(value) if isinstance(value, list) else value or "")) <= room:
            shared[key], room = value, room - size
        else:
            problems.append(
                f"its parts inherit only {_MAX_INHERITED_LENGTH:,} characters of its front matter"
            )
    return shared


def word_field(fields: Fields, *keys: str) -> str:
    """Return a field that holds one of our fixed words, in whatever case or width it was typed."""
    return match_key(text_field(fields, *keys) or "").rstrip(".。")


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


def add_turns(text: str | None, spoken_order: Sequence[str], entries: Mapping[str, Entry]) -> str:
    """Return a conversation's file, or with no `text` a new one, with `entries` added as turns."""
    if text is None:
        first = stored_fields(next(iter(entries.values())))
        shared = {key: first[key] for key in _SHARED_KEYS if key in first}
        text = frontmatter.render_yaml({"kind": conversations.KIND} | shared) + "\n"
    head = frontmatter.parse(text).fields
    rendered = {entry_id: _render_turn(entry, head) for entry_id, entry in entries.items()}
    return conversations.inserted(text, spoken_order, rendered)


def stored_fields(entry: Entry) -> dict[str, object]:
    """Return the fields to write for `entry`: nothing empty, and nothing that reading derives."""
    fields = {key: value for key, value in entry.to_json().items() if value and key not in _DERIVED_KEYS}
    if not has_own_title(entry):
        fields.pop("title", None)
    if entry.external_id is not None:
        fields["importDigest"] = import_digest(entry)
    if entry.supersedes_notes:
        fields["supersedesNotes"] = list(entry.supersedes_notes)
    if entry.ump:
        fields["ump"] = entry.ump
    return fields


def import_digest(entry: Entry) -> str:
    """Hash what an import sets. Kept in the file, it tells a changed source from a hand edit."""
    imported = [entry.title, entry.body, entry.tags, entry.created_at.timestamp(), *entry.aliases]
    return digest(json.dumps(imported))[:12]


def edit_file(data: bytes, changes: dict[str, object], body: str | None = None) -> bytes:
    """Return a file with some fields, and perhaps the body, changed. All else keeps its bytes."""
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


class _EntryReader:
    """Builds a file's entries from fields as people write them, and collects what it could not use."""

    def __init__(self, place: Place, modified: datetime, *, is_from_kit: bool) -> None:
        self.problems: list[str] = []
        self._place = place
        self._modified = modified
        self._is_from_kit = is_from_kit

    def entry(self, entry_id: str, fields: Fields, body: str, fallback_title: str = "") -> Entry:
        created = self._time(fields, *CREATED_KEYS) or self._modified
        source = text_field(fields, "source")
        confidence = word_field(fields, "confidence")
        if confidence not in CONFIDENCES:
            confidence = "confirmed" if source or self._is_from_kit else "tentative"
        # The kit took its digest before it dropped the body's final newline.
        stored_digest = text_field(fields, "contentdigest")
        had_newline = stored_digest is not None and stored_digest == digest(body + "\n")
        inject = word_field(fields, "inject") or None
        line = text_field(fields, "sourceline") or ""
        return Entry(
            entry_id=entry_id,
            layer=self._place.layer,
            project_id=self._place.project_id,
            title=text_field(fields, "title") or fallback_title or title_from(body),
            body=body,
            status=ARCHIVED if self._place.layer == PROJECT_ARCHIVE else "active",
            created_at=created,
            updated_at=self._time(fields, "updatedat", "updated", "modified") or created,
            content_digest=digest(body + "\n" if had_newline else body),
            memory_type=word_field(fields, "memorytype", "type") or "note",
            subject=text_field(fields, "subject"),
            tags=self._limited("tags", tags_field(fields)),
            source=source,
            confidence=confidence,
            valid_until=self._time(fields, "validuntil"),
            supersedes=list_field(fields, "supersedes"),
            supersedes_notes=list_field(fields, "supersedesnotes"),
            compatible_with=list_field(fields, "compatiblewith"),
            fork_of=text_field(fields, "forkof"),
            ai_identity=text_field(fields, "aiidentity", "author"),
            external_id=text_field(fields, "externalid"),
            source_line=int(line) if line.isdecimal() and len(line) < 12 else None,
            aliases=self._limited("aliases", list_field(fields, "aliases", "alias")),
            session=text_field(fields, "session"),
            subject_guessed=word_field(fields, "subjectguessed") in _YES,
            branch=text_field(fields, "branch"),
            worktree=text_field(fields, "worktree"),
            unattended=word_field(fields, "unattended") in _YES,
            follows=text_field(fields, "follows"),
            user_id=text_field(fields, "userid"),
            pinned=word_field(fields, "pinned") in _YES,
            inject=inject and (ALWAYS if inject in (ALWAYS, *_YES) else NEVER),
            feedback=said if (said := word_field(fields, "feedback")) in (WRONG, USELESS) else None,
            ump=text_field(fields, "ump"),
        )

    def _limited(self, name: str, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len(labels) > _MAX_LABELS:
            self.problems.append(f"only {_MAX_LABELS:,} of its {name} were read")
        return labels[:_MAX_LABELS]

    def _time(self, fields: Fields, *keys: str) -> datetime | None:
        text = text_field(fields, *keys)
        moment = notes.stated_time(text)
        if text and moment is None:
            self.problems.append(f"its {keys[0]} was ignored, since it {why_not_a_time(text)}")
        return moment


def _turns_in(text: str, matter: frontmatter.FrontMatter) -> list[Turn]:
    is_conversation = matter.fields.get("kind") == conversations.KIND
    return conversations.turns(text, matter.body_start) if is_conversation else []


def _as_it_says(entry: Entry, fields: Fields, path: str) -> Entry:
    """Give a person's note the date and the status that its name or its own properties state."""
    opening = notes.properties(entry.body)
    if created := notes.written_at(fields, opening, clean_text(path), entry.created_at):
        updated = created if entry.updated_at == entry.created_at else entry.updated_at
        entry = replace(entry, created_at=created, updated_at=updated)
    has_expired = not entry.valid_until and notes.is_outdated(fields, opening)
    return replace(entry, valid_until=entry.updated_at) if has_expired else entry


def _as_fork(entry: Entry, fields: Fields, path: str) -> Entry:
    """Make a sync tool's conflict copy a version of its original, with an id of its own."""
    original = None if entry.fork_of or path.startswith(f"{TRASH}/") else conflict_original(path)
    if original is None:
        return entry
    if not text_field(fields, "entryid"):
        return replace(entry, fork_of=derived_id(archived_path(original)))
    return replace(
        entry, entry_id=derived_id(entry.entry_id, path.rpartition("/")[2]), fork_of=entry.entry_id
    )


def _note_title(path: str, body: str) -> str:
    """Return the title of a person's note: its opening heading, or else its file name."""
    heading = _HEADING.match(body)
    return heading[1].strip() if heading else clean_text(path.rpartition("/")[2].rpartition(".")[0])


def _render_turn(entry: Entry, head: Fields) -> str:
    """Render a turn with only those fields that reading would not fill in by itself."""
    defaults = {"memorytype": "note", "updatedat": entry.created_at.isoformat(), **head}
    fields = {
        key: value
        for key, value in stored_fields(entry).items()
        if key not in _IMPLIED_KEYS and defaults.get(frontmatter.field_key(key)) != value
    }
    return conversations.marker(fields) + conversations.rendered_body(entry.body)
