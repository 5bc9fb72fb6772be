"""Changing one memory inside a person's file, be it the whole file or a turn, and keeping all else."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from uams_hybrid.decoding import decode, decode_exactly
from uams_hybrid.entry import Entry
from uams_hybrid.store import conversation, documents, files, frontmatter, markers
from uams_hybrid.store.fields import CREATED_KEYS, text_field


class OpenFile:
    """A memory file as it was just read. `path` is relative to the root."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self._text, self._encoding = decode_exactly(data)
        self._matter = frontmatter.parse(self._text)
        is_conversation = self._matter.fields.get("kind") == conversation.KIND
        turns = conversation.turns(self._text, self._matter.body_start) if is_conversation else []
        self.turns = documents.turns_by_id(path, turns)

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
        return text.encode(self._encoding, "surrogateescape")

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
        if decode(self.data)[1] is None:
            return documents.edit_file(self.data, changes)
        # Its encoding is a guess, so no byte of it changes, and only ASCII is added.
        plain = {key: value for key, value in changes.items() if str(value).isascii()}
        return documents.edit_file(self.data.decode("latin-1").encode(), plain).decode().encode("latin-1")

    def with_fields(self, entry: Entry, changes: dict[str, object]) -> bytes:
        """Return the file with these fields of `entry` set; None removes one."""
        if entry.entry_id in self.turns:
            return self.with_turns({entry.entry_id: self.edited_turn(entry.entry_id, changes)})
        if text_field(self._matter.fields, *CREATED_KEYS) is None:
            # Until now the file's own time said this, and saving the file changes that.
            changes = changes | {"createdAt": entry.created_at.isoformat()}
        return documents.edit_file(self.data, changes)
