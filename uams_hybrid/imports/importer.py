"""An import from start to end: read all files, plan where their memories go, and store them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from uams_hybrid.changes.editor import editor_for
from uams_hybrid.changes.rules import label
from uams_hybrid.context import Context
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.imports import discovery, storing
from uams_hybrid.imports.loop import Destination, try_each
from uams_hybrid.imports.planning import Plan
from uams_hybrid.imports.readers import Reading
from uams_hybrid.imports.records import SKIPPED, UMP, ImportResult, Report, UmpImport
from uams_hybrid.imports.unpacking import Unpacker
from uams_hybrid.messages import option
from uams_hybrid.result import Progress
from uams_hybrid.store.projects import PathLike, ProjectName


class Request(NamedTuple):
    paths: Sequence[PathLike]
    discover: bool
    source: str | None
    project: ProjectName
    is_global: bool
    dry_run: bool
    exclude: Sequence[str] = ()


def import_files(context: Context, request: Request, import_ump: Callable[[Path], UmpImport]) -> ImportResult:
    """Import what `request` names. `import_ump` is passed in because the package `ump` builds on this one."""
    editor = None if request.dry_run else editor_for(context)
    index = context.index if context.exists else None
    now = editor.now if editor else context.clock()
    destination = Destination(context.root, index, context.registry, context.identity, now, editor)
    with editor.attempt("import") if editor else nullcontext():
        return _import(destination, request, import_ump, context.progress)


def _import(
    destination: Destination, request: Request, import_ump: Callable[[Path], UmpImport], progress: Progress
) -> ImportResult:
    _check(request)
    report, place = Report(), destination.place(request.project)
    is_placed = request.is_global or request.project != ProjectName()
    project_folders = [folder for project in destination.registry().projects for folder in project.paths]
    paths = [Path(os.path.abspath(os.path.expanduser(path))) for path in request.paths]
    paths += discovery.discover(project_folders, report) if request.discover else []

    def take_ump(path: Path) -> None:
        result = import_ump(path)
        report.outcomes += result.outcomes
        report.warnings += result.warnings
        report.add_source(path, UMP, result.outcomes.total(), place.project_id)
        for reason in result.refused:
            report.remark(path, None, SKIPPED, reason)

    reading = Reading(destination.root, label(request.source), project_folders, report)
    reading.read(paths, request.exclude, progress)
    if reading.exports and is_placed:
        raise InvalidInputError(
            "an export says itself where its memories belong; name no project or " + option("is_global")
        )
    plan = Plan(destination, place if is_placed else None, report)
    succeeded = plan.add(reading.files, reading.source_prefixes) + len(reading.exports)
    storing.store(plan, destination, report, progress)
    for export in reading.exports:
        Unpacker(destination, export, report).run(progress)
    succeeded += try_each(
        reading.ump_paths, take_ump, report.fail, catching=(InvalidInputError, NotFoundError)
    )

    if not (succeeded or request.discover):
        if report.errors:
            raise report.errors[0]
        if not report.remarks:
            raise NotFoundError(f"{paths[0]} holds no Markdown and no transcripts; check the path")
    report.warnings += destination.editor.warnings if destination.editor else []
    return report.result(place, is_preview=destination.editor is None)


def _check(request: Request) -> None:
    if not (request.paths or request.discover):
        raise InvalidInputError(
            "name the files or folders to import, or find them with " + option("discover")
        )
    if any(not os.fspath(path).strip() or "\0" in os.fspath(path) for path in request.paths):
        raise InvalidInputError("a path is blank or malformed; name a file or a folder")
    request.project.refuse_beside(is_global=request.is_global)
    if request.discover and request.source:
        raise InvalidInputError(
            option("source")
            + " names one source, and "
            + option("discover")
            + " finds many; give one of them"
        )
