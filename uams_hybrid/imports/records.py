"""JOINED"""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.result import Result
from uams_hybrid.store import frontmatter
from uams_hybrid.store.fields import text_field
from uams_hybrid.store.places import Place
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text

# JOINED: What a reader makes of a file: the memories in it, and what it has to say about the rest.


JSON_LINES, EXPORT, UMP = "json-lines", "export", "ump"
AGENT_FILE, NATIVE_MEMORY, NOTE, TRANSCRIPT = "agent-file", "native-memory", "note", "transcript"
# These kinds have no ids of their own, and a file stands for all that came from it.
MARKDOWN_KINDS = (AGENT_FILE, NATIVE_MEMORY, NOTE)


def is_ump(path: Path) -> bool:
    return path.name.lower().endswith((".ump.json", ".ump.md"))


class Record(NamedTuple):
    line: int
    text: str
    external_id: str | None = None
    title: str | None = None
    time: datetime | None = None
    session: str | None = None
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    memory_type: str | None = None
    subject: str | None = None
    # Only of a transcript's turn.
    event: str = ""  # the client's id of the event, from which a hook derives the turn's
    branch: str | None = None
    worktree: str | None = None
    unattended: bool = False


@dataclass(eq=False)
class SourceFile:
    path: Path  # the real one
    kind: str
    records: list[Record] = field(default_factory=list)
    remarks: list[tuple[int | None, str, str]] = field(default_factory=list)  # line, action and reason
    source: str = ""
    modified: datetime | None = None  # dates the records that give no time, when they are first imported
    author: str | None = None
    folder: str | None = None  # of the project that it belongs to
    is_workspace: bool = False  # an agent has worked in `folder`, which makes it a project even without git


class SourceError(InvalidInputError):
    """One file cannot be imported."""

    def __init__(self, path: Path, line: int | None, reason: str) -> None:
        super().__init__(f"{path}{f', line {line}' if line else ''}: {reason}")
        self.path, self.line, self.reason = path, line, reason


# JOINED: What an import did or would do, and the reason for all that it did not take as it was.


IMPORTED, UPDATED, UNCHANGED, KEPT, DELETED = "accepted", "updated", "unchanged", "kept", "deleted"
REMOVED, SKIPPED, MASKED, GUESSED = "removed", "skipped", "masked", "guessed"

_NAMED_IN_WARNING = 10
_WARNINGS = {MASKED: "credentials were masked", KEPT: "the source changed but a hand edit was kept"}


@dataclass(frozen=True)
class Remark(Result):
    path: str
    line: int | None  # None for the whole file
    action: str  # "skipped", "masked", "kept", "deleted", "removed" or "guessed"
    reason: str
    entry_id: str | None = None


@dataclass(frozen=True)
class Source(Result):
    """The files of one kind, at or below a path that was named or discovered, that go to one place."""

    path: str
    kind: str
    project_id: str | None
    new_project_path: str | None  # in a preview: the folder that would be registered for them
    file_count: int
    count: int


@dataclass(frozen=True)
class ImportResult(Result):
    outcome: str  # "accepted" or "preview"
    target_layer: str
    resolved_project_id: str | None
    count: int
    imported: int
    updated: int
    unchanged: int
    kept: int  # changed both in the source and by hand; the hand edit stays
    deleted: int  # since an earlier import; they stay so
    masked: int
    removed: int = 0  # gone from their source, and so expired
    skipped: int = 0
    sources: tuple[Source, ...] = ()
    remarks: tuple[Remark, ...] = ()
    warnings: tuple[str, ...] = ()


class Report:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.remarks: list[Remark] = []
        self._sources: dict[tuple[str, str, str | None, str | None], list[int]] = {}

    def remark(
        self, path: Path | str, line: int | None, action: str, reason: str, entry_id: str | None = None
    ) -> None:
        self.remarks.append(Remark(_shown(path), line, action, _shown(reason), entry_id))

    def found(
        self, path: Path, kind: str, count: int, project_id: str | None, new_project: str | None = None
    ) -> None:
        self._sources.setdefault((str(path), kind, project_id, new_project), []).append(count)

    def result(self, place: Place, *, is_preview: bool) -> ImportResult:
        actions = Counter(remark.action for remark in self.remarks)
        sources = [
            Source(_shown(path), kind, project_id, folder and _shown(folder), len(counts), sum(counts))
            for (path, kind, project_id, folder), counts in self._sources.items()
        ]
        return ImportResult(
            outcome="preview" if is_preview else "accepted",
            target_layer=place.layer,
            resolved_project_id=place.project_id,
            count=self.outcomes.total(),
            imported=self.outcomes[IMPORTED],
            updated=self.outcomes[UPDATED],
            unchanged=self.outcomes[UNCHANGED],
            kept=self.outcomes[KEPT],
            deleted=self.outcomes[DELETED],
            masked=actions[MASKED],
            removed=actions[REMOVED],
            skipped=actions[SKIPPED],
            sources=tuple(sources),
            remarks=tuple(self.remarks),
            warnings=tuple(dict.fromkeys(map(_shown, [*self.warnings, *self._summaries()]))),
        )

    def _summaries(self) -> list[str]:
        summaries = []
        for action, said in _WARNINGS.items():
            places = [
                Path(remark.path).name + (f", line {remark.line}" if remark.line else "")
                for remark in self.remarks
                if remark.action == action
            ]
            if places:
                more = "; …" if len(places) > _NAMED_IN_WARNING else ""
                summaries.append(f"{said}: {'; '.join(places[:_NAMED_IN_WARNING])}{more}")
        return summaries


def _shown(text: Path | str) -> str:
    return mask_credentials(clean_text(str(text)))


# JOINED: Taking credentials out of what is imported or exported.


_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


def masked_record(record: Record) -> tuple[Record, str | None]:
    """Return `record` without credentials and, if it held any, what to say of that."""
    masked = record._replace(
        text=mask_under(record.title, record.text),
        external_id=record.external_id and mask_credentials(record.external_id),
        title=record.title and mask_credentials(record.title),
        session=record.session and mask_credentials(record.session),
        subject=record.subject and mask_credentials(record.subject),
        tags=tuple(sorted({mask_credentials(tag) for tag in record.tags})),
        aliases=record.aliases and tuple(sorted({mask_credentials(alias) for alias in record.aliases})),
    )
    if masked == record:
        return record, None
    kinds = ", ".join(dict.fromkeys(credential.kind for credential in find_credentials(record.text)))
    return masked, f"it holds what looks like a credential{f' ({kinds})' if kinds else ''}"


def masked_fields(text: str) -> str:
    """Mask front matter or a turn's marker, where escapes may hide a secret, and keep it readable."""

    def masked(match: re.Match[str]) -> str:
        try:
            value = json.loads(match[0])
        except ValueError:
            return match[0]
        is_clean = not find_credentials(value)
        return match[0] if is_clean else frontmatter.quoted(mask_credentials(value)).replace(">", "\\u003e")

    return mask_credentials(_QUOTED.sub(masked, text))


def masked_file(text: str) -> str:
    fields, body_start, *_ = frontmatter.parse(text)
    return masked_fields(text[:body_start]) + mask_under(text_field(fields, "title"), text[body_start:])
