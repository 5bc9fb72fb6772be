"""The data of an import: the records that readers find in files, and the report of what became of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.errors import InvalidInputError, UamsError
from uams_hybrid.result import Result
from uams_hybrid.store.places import Place
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text

# The kinds of files.
JSON_LINES, EXPORT, UMP = "json-lines", "export", "ump"
AGENT_FILE, NATIVE_MEMORY, NOTE, TRANSCRIPT = "agent-file", "native-memory", "note", "transcript"
# Their records have no ids, and are matched anew with all that came from the file before.
MARKDOWN_KINDS = (AGENT_FILE, NATIVE_MEMORY, NOTE)

# What can become of a record, and the further actions that a remark can name.
IMPORTED, UPDATED, UNCHANGED, KEPT, DELETED = "accepted", "updated", "unchanged", "kept", "deleted"
REMOVED, SKIPPED, MASKED, GUESSED = "removed", "skipped", "masked", "guessed"
STAYS_DELETED = "it was deleted here, and stays so"

_WARNINGS = {MASKED: "credentials were masked", KEPT: "the source changed but a hand edit was kept"}
_NAMED_IN_WARNING = 10


class Record(NamedTuple):
    """One memory as a reader found it."""

    line: int  # 0 where lines mean nothing, as in a database
    text: str
    external_id: str | None = None
    title: str | None = None
    time: datetime | None = None
    session: str | None = None
    tags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    memory_type: str | None = None
    subject: str | None = None
    user_id: str | None = None
    is_outdated: bool = False  # its source says so, and it is stored as expired
    # The rest is only for the turns of a transcript.
    event: str = ""  # the client's id of the event, from which a hook derives the turn's id
    branch: str | None = None
    worktree: str | None = None
    unattended: bool = False

    def masked(self) -> Record:
        return self._replace(
            text=mask_under(self.title, self.text),
            external_id=self.external_id and mask_credentials(self.external_id),
            title=self.title and mask_credentials(self.title),
            session=self.session and mask_credentials(self.session),
            user_id=self.user_id and mask_credentials(self.user_id),
            subject=self.subject and mask_credentials(self.subject),
            tags=tuple(sorted(set(map(mask_credentials, self.tags)))),
            aliases=tuple(sorted(set(map(mask_credentials, self.aliases)))),
        )


@dataclass(eq=False)
class SourceFile:
    """What a reader makes of one file."""

    path: Path  # with links resolved
    kind: str
    records: list[Record] = field(default_factory=list)
    remarks: list[tuple[int | None, str, str]] = field(default_factory=list)  # line, action and reason
    source: str = ""
    text: str = ""  # of a Markdown file, to tell on which line something stands
    modified: datetime | None = None  # dates the records that give no time, when they are first imported
    author: str | None = None
    folder: str | None = None  # of the project that it belongs to
    is_workspace: bool = False  # an agent has worked in `folder`, which makes it a project even without git

    def remark(self, line: int | None, action: str, reason: str | None) -> None:
        """Note something for the report, if there is a `reason`."""
        if reason:
            self.remarks.append((line, action, reason))


class SourceError(InvalidInputError):
    """One file cannot be imported."""

    def __init__(self, path: Path, line: int | None, reason: str) -> None:
        super().__init__(f"{path}{f', line {line}' if line else ''}: " + reason)
        self.path, self.line, self.reason = path, line, reason


class LeftOutError(SourceError):
    """One file is left out on purpose. Even if it is the only one, the import does not fail."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, None, reason)


class Remark(Result):
    path: str
    line: int | None  # None for the whole file
    action: str  # "skipped", "masked", "kept", "deleted", "removed" or "guessed"
    reason: str
    entry_id: str | None = None


class Source(Result):
    """The files of one kind, at or below a path that was named or discovered, that go to one place."""

    path: str
    kind: str
    project_id: str | None
    new_project_path: str | None  # in a preview: the folder that would be registered for them
    file_count: int
    count: int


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


class UmpImport(NamedTuple):
    """What one UMP file adds to the report."""

    outcomes: Counter[str]
    refused: Sequence[str]
    warnings: Sequence[str]


class Report:
    """Collects what an import did, and the reason for all that it did not take as it was."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.remarks: list[Remark] = []
        self.errors: list[UamsError] = []
        self._sources: dict[tuple[str, str, str | None, str | None], Counter[Path]] = {}

    def remark(
        self, path: Path | str, line: int | None, action: str, reason: str, entry_id: str | None = None
    ) -> None:
        self.remarks.append(Remark(shown(str(path)), line or None, action, shown(reason), entry_id))

    def skip(self, path: Path, reason: str, line: int | None = None) -> None:
        self.remark(path, line, SKIPPED, reason)

    def fail(self, path: Path, error: UamsError) -> None:
        """Record that a whole file was not imported."""
        if not isinstance(error, LeftOutError):
            self.errors.append(error)
        if isinstance(error, SourceError):
            self.skip(error.path, error.reason, error.line)
        else:
            self.skip(path, str(error))

    def add_source(
        self,
        path: Path,
        kind: str,
        count: int,
        project_id: str | None,
        new_project: str | None = None,
        file: Path | None = None,
    ) -> None:
        """Count the records of `path`, or of a `file` below it."""
        self._sources.setdefault((str(path), kind, project_id, new_project), Counter())[file or path] += count

    def result(self, place: Place, *, is_preview: bool) -> ImportResult:
        actions = Counter(remark.action for remark in self.remarks)
        sources = [
            Source(shown(path), kind, project_id, folder and shown(folder), len(counts), counts.total())
            for (path, kind, project_id, folder), counts in self._sources.items()
        ]
        summaries = [self._summary(action) for action in _WARNINGS if actions[action]]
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
            warnings=tuple(dict.fromkeys(map(shown, [*self.warnings, *summaries]))),
        )

    def _summary(self, action: str) -> str:
        places = [
            Path(remark.path).name + (f", line {remark.line}" if remark.line else "")
            for remark in self.remarks
            if remark.action == action
        ]
        more = "; …" if len(places) > _NAMED_IN_WARNING else ""
        return f"{_WARNINGS[action]}: {'; '.join(places[:_NAMED_IN_WARNING])}{more}"


def shown(text: str) -> str:
    """Return a path or a reason as it may be printed. A `Message` that needs no change keeps its terms."""
    masked = mask_credentials(clean_text(text))
    return text if masked == text else masked


def remark_on_credentials(text: str) -> str:
    kinds = ", ".join(dict.fromkeys(credential.kind for credential in find_credentials(text)))
    return f"it holds what looks like a credential{f' ({kinds})' if kinds else ''}"


def is_ump(path: Path) -> bool:
    return path.name.lower().endswith((".ump.json", ".ump.md"))
