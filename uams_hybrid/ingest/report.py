"""What an import did or would do, and the reason for all that it did not take as it was."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text
from uams_hybrid.result import Result
from uams_hybrid.store.places import Place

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
