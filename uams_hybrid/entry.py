"""`Entry`, one memory as every layer sees it, and the keys by which entries are compared."""

from __future__ import annotations

import zlib
from datetime import datetime
from typing import Any

from uams_hybrid.result import Result
from uams_hybrid.text.decoding import normalized
from uams_hybrid.vocabulary import ALWAYS, DELETED, GLOBAL, HOT, WRONG

SCHEMA_VERSION = 2

_DERIVED_TITLE_LENGTH = 60


class Entry(Result, kw_only=True):
    """A memory. The fields up to `supersedes` are those of the UAMS kit, in its order."""

    schema_version: int = SCHEMA_VERSION
    entry_id: str
    layer: str = GLOBAL
    project_id: str | None = None
    title: str
    body: str
    status: str = "active"
    created_at: datetime
    updated_at: datetime
    content_digest: str = ""
    memory_type: str = "note"
    subject: str | None = None
    tags: tuple[str, ...] = ()
    source: str | None = None
    confidence: str = "tentative"
    valid_until: datetime | None = None
    supersedes: tuple[str, ...] = ()
    superseded_by: tuple[str, ...] = ()
    compatible_with: tuple[str, ...] = ()  # entries that seem to disagree with this one, yet hold too
    fork_of: str | None = None  # the entry of which this is another version, kept by a sync
    ai_identity: str | None = None
    external_id: str | None = None
    source_line: int | None = None  # where it stands in the file that it was imported from
    aliases: tuple[str, ...] = ()  # further names, by which searches and [[links]] find it
    session: str | None = None
    subject_guessed: bool = False  # `add` took it from the text
    branch: str | None = None  # on which a turn was said, or a handoff written
    worktree: str | None = None  # git's name for a linked worktree; None in the main one
    unattended: bool = False  # a turn of a run that a script or a schedule started
    follows: str | None = None  # the earlier work that its writer had been shown; see `sessions/capture.py`
    user_id: str | None = None  # the person that it is about
    pinned: bool = False
    inject: str | None = None  # "always" or "never"; see `is_injectable`
    feedback: str | None = None  # "wrong" or "useless", if someone said so
    tier: str = HOT
    digest_id: str | None = None  # of the digest that makes it warm or cold
    covers: tuple[str, ...] = ()  # only for a digest: the memories that it stands for
    supersedes_notes: tuple[str, ...] = ()  # those of `supersedes` that were made by hand
    ump: str | None = None  # the signed record, as JSON, of what came over UMP
    project_name: str | None = None  # only in the results of a request for all projects
    path: str = ""

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        del fields["ump"], fields["supersedesNotes"]
        if self.project_name is None:
            del fields["projectName"]
        return fields | {"revision": self.revision}

    def __hash__(self) -> int:
        return hash(self.entry_id)

    @property
    def revision(self) -> str:
        """Name this state of the memory, so that a change can say which one it was meant for."""
        state = (self.entry_id, self.project_id, self.status, self.updated_at, sorted(self.superseded_by))
        if self.status == DELETED:
            return revision_of(*state)
        text = (self.title, self.content_digest, self.memory_type, self.subject, self.source, self.confidence)
        labels = map(sorted, (self.tags, self.aliases, self.supersedes, self.compatible_with))
        marks = (self.valid_until, self.user_id, self.pinned, self.inject, self.feedback, self.tier)
        return revision_of(*state, *text, *labels, *marks)

    @property
    def is_chatter(self) -> bool:
        """Tell what was merely said in a working session from what someone chose to save."""
        return self.session is not None and self.confidence == "tentative" and not self.pinned

    @property
    def is_injectable(self) -> bool:
        """Tell whether briefs and reminders may hand this over unasked. A search finds it either way."""
        if self.feedback == WRONG:
            return False
        if self.inject:
            return self.inject == ALWAYS
        # An imported note has its file's name for an id. One that is in no project may well be a diary.
        is_note = self.external_id and f"/{self.source}".replace("\\", "/").endswith(f"/{self.external_id}")
        return self.pinned or bool(self.project_id) or not is_note

    def is_current(self, now: datetime) -> bool:
        has_expired = self.valid_until is not None and self.valid_until <= now
        return self.status == "active" and not self.superseded_by and not has_expired


def digest(text: str) -> str:
    import hashlib  # loads OpenSSL, which a search does not need

    return hashlib.sha256(text.encode()).hexdigest()


def revision_of(*state: object) -> str:
    parts = [part.timestamp() if isinstance(part, datetime) else part for part in state]
    return f"{zlib.crc32(ascii(parts).encode()):08x}"


def body_key(body: str) -> str:
    """Return the hash by which duplicate bodies are found."""
    return digest(body.strip())[:32]


def match_key(text: str) -> str:
    """Return a subject, tag or source in the form in which it is compared."""
    return normalized("NFKC", text).strip().casefold()


def title_from(body: str) -> str:
    """Return the title of a memory that was given none: the start of its first line."""
    line = body.lstrip().partition("\n")[0].strip()
    return line if len(line) <= _DERIVED_TITLE_LENGTH else line[:_DERIVED_TITLE_LENGTH].rstrip() + "…"


def has_own_title(entry: Entry) -> bool:
    """Tell a title that says something from one that only repeats the start of the body."""
    return entry.title != title_from(entry.body)


def text_of(entry: Entry) -> str:
    """Return the body, after the title if that adds anything."""
    adds_something = has_own_title(entry) and entry.title not in entry.body
    return f"{entry.title}: {entry.body}" if adds_something else entry.body
