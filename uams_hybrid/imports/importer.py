"""An import from start to end: read all files, plan, and store in batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uams_hybrid.changes.rules import label
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.imports import discovery
from uams_hybrid.imports.destination import BATCH, Destination
from uams_hybrid.imports.planning import Item, Plan
from uams_hybrid.imports.readers import Reader
from uams_hybrid.imports.records import (
    DELETED,
    IMPORTED,
    KEPT,
    SKIPPED,
    UMP,
    UNCHANGED,
    UPDATED,
    ImportResult,
    Report,
)
from uams_hybrid.imports.storing import Batch
from uams_hybrid.imports.unpacking import Unpacker
from uams_hybrid.result import Progress
from uams_hybrid.store.projects import PathLike, ProjectName


class Request(NamedTuple):
    paths: Sequence[PathLike]
    discover: bool
    source: str | None
    project: ProjectName
    is_global: bool


def import_files(
    destination: Destination, request: Request, import_ump: Callable[[Path], Any], progress: Progress
) -> ImportResult:
    _check(request)
    report, place = Report(), destination.place(request.project)
    is_placed = request.is_global or request.project != ProjectName()
    project_folders = [folder for project in destination.registry().projects for folder in project.paths]
    paths = [Path(os.path.abspath(os.path.expanduser(path))) for path in request.paths]
    paths += discovery.discover(project_folders, report) if request.discover else []

    reader = Reader(destination.root, label(request.source), project_folders, report)
    reader.read(paths, progress)
    if reader.packages and is_placed:
        raise InvalidInputError(
            "an export says itself where its memories belong; name no project or --global"
        )
    plan = Plan(destination, place if is_placed else None, report)
    plan.add(reader.files, reader.folders)
    errors = [*reader.errors, *plan.errors]
    succeeded = len(reader.files) - len(plan.errors) + len(reader.packages)

    for batch in _batches(plan.groups()):
        progress("Importing", report.outcomes.total(), len(plan.items))
        with destination.changing():
            Batch(destination, report).store(batch)
    for start in range(0, len(plan.gone), BATCH):
        with destination.changing():
            Batch(destination, report).expire(plan.gone[start : start + BATCH])
    for package in reader.packages:
        Unpacker(destination, package, report).run(progress)
    for path in reader.ump_paths:
        try:
            _count_ump(report, path, import_ump(path), place.project_id)
            succeeded += 1
        except (InvalidInputError, NotFoundError) as error:
            errors.append(error)
            report.remark(path, None, SKIPPED, str(error))

    if not (succeeded or request.discover):
        if errors:
            raise errors[0]
        if not report.remarks:
            raise NotFoundError(f"{paths[0]} holds no Markdown and no transcripts; check the path")
    report.warnings += destination.editor.warnings if destination.editor else []
    return report.result(place, is_preview=destination.editor is None)


def _check(request: Request) -> None:
    if not (request.paths or request.discover):
        raise InvalidInputError("name the files or folders to import, or find them with --discover")
    if any(not os.fspath(path).strip() or "\0" in os.fspath(path) for path in request.paths):
        raise InvalidInputError("a path is blank or malformed; name a file or a folder")
    request.project.refuse_beside(is_global=request.is_global)
    if request.discover and request.source:
        raise InvalidInputError("--source names one source, and --discover finds many; give one of them")


def _count_ump(report: Report, path: Path, result: Any, project_id: str | None) -> None:
    counts = (result.imported, result.updated, result.unchanged, result.kept, result.deleted)
    report.outcomes.update(dict(zip((IMPORTED, UPDATED, UNCHANGED, KEPT, DELETED), counts, strict=True)))
    report.found(path, UMP, sum(counts), project_id)
    report.warnings += result.warnings
    for reason in result.refused:
        report.remark(path, None, SKIPPED, reason)


def _batches(groups: list[list[Item]]) -> Iterator[list[list[Item]]]:
    batch: list[list[Item]] = []
    size = 0
    for group in groups:
        batch.append(group)
        size += len(group)
        if size >= BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
