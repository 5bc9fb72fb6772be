"""What a caller expects of a change: that the memories are as it saw them, and to hear what else changes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from uams_hybrid.changes.editor import Editor
from uams_hybrid.changes.rules import labels
from uams_hybrid.entry import Entry, text_of
from uams_hybrid.errors import ChangedError
from uams_hybrid.result import Result
from uams_hybrid.store.trash import as_it_was

PREVIEW = "preview"  # the outcome of a dry run

# What a change can do beside the obvious, and how each is said.
EFFECTS = {
    "deleted": "also deleted",
    "silenced": "no longer handed to agents",
    "revived": "handed to agents again",
    "moved": "moves along",
    "superseded": "superseded",
    "outdated": "stays outdated",
    "archived": "archived",
    "overridden": "stays, and is overridden in this project only",
    "pinned": "becomes pinned",
    "rewarmed": "also hot again",
    "marked": "gets the same feedback",
}
_MOST_SHOWN = 20
_TEXT_LENGTH = 140


class Effect(Result):
    kind: str  # a key of `EFFECTS`
    entry_id: str
    text: str | None  # its start; None if it is erased, or hidden from the caller


class Revised(Protocol):
    @property
    def revision(self) -> str: ...

    def to_json(self) -> dict[str, Any]: ...


class Plan:
    """With `dry_run`, a change makes its checks and notes its effects, and writes nothing."""

    def __init__(self, if_revision: Sequence[str] = (), dry_run: bool = False) -> None:
        self.seen = labels(if_revision)
        self.dry_run = dry_run
        self.effects: tuple[Effect, ...] = ()

    def note(self, kind: str, entries: Iterable[Entry]) -> None:
        self.effects += tuple(Effect(kind, entry.entry_id, _start(entry)) for entry in entries)

    def outcome(self, if_done: str) -> str:
        return PREVIEW if self.dry_run else if_done

    def require_unchanged(self, editor: Editor, entry_ids: Iterable[str]) -> None:
        """Refuse if one of these memories has a revision that the caller did not name. It holds the lock."""
        found = dict.fromkeys(editor.find(one, deleted=True) for one in entry_ids if self.seen)
        self.require_seen(as_it_was(editor.root.path, entry) for entry in found)

    def require_seen(self, present: Iterable[Revised]) -> None:
        seen = set(self.seen)
        if changed := [one for one in present if one.revision not in seen] if seen else []:
            raise has_changed(changed)


def _start(entry: Entry) -> str:
    line = " ".join(text_of(entry)[: 2 * _TEXT_LENGTH].split())
    return line if len(line) <= _TEXT_LENGTH else line[:_TEXT_LENGTH] + "…"


def has_changed(present: Sequence[Revised]) -> ChangedError:
    return ChangedError(
        "it has changed since you saw it, so nothing was done; look at it again",
        tuple(one.to_json() for one in present[:_MOST_SHOWN]),
    )
