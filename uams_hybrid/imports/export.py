"""Exporting a root as JSON Lines: a line for each memory, with what it takes to make its file again."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import IO, Any, TypeVar

from uams_hybrid.context import Context
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.imports.records import is_ump, shown
from uams_hybrid.index.queries import imports as queries
from uams_hybrid.index.view import View
from uams_hybrid.messages import option
from uams_hybrid.privacy.consent import may_leave
from uams_hybrid.result import Result
from uams_hybrid.store import digests, files, frontmatter, knowledge, scaffold, scan, trash, usage
from uams_hybrid.store.entries import OpenFile
from uams_hybrid.store.frontmatter import text_field
from uams_hybrid.store.places import KB, LIVE_FOLDERS, TEMPLATES, place_of
from uams_hybrid.store.projects import REGISTRY, PathLike, Project, ProjectName
from uams_hybrid.text.credentials import find_credentials, mask_credentials, mask_under
from uams_hybrid.text.decoding import clean_text, decode
from uams_hybrid.text.terminal import harmless
from uams_hybrid.vocabulary import DELETED

KEY = "uams"  # of the part of a line that an import reads besides "text"
VERSION = 1

Line = dict[str, Any]
T = TypeVar("T")

_RENAMED = {"entryId": "id", "body": "text", "createdAt": "time"}
_LEFT_OUT = ("revision", "schemaVersion", "contentDigest", "path")
_USES_IN_A_LINE = 1000
_MOST_NAMED = 50
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


class Export(Result):
    count: int  # of memories; other lines hold projects, documents, digests, tombstones and the record of use
    lines: tuple[Line, ...]
    warnings: tuple[str, ...] = ()


class ExportResult(Result):
    outcome: str
    path: str
    count: int
    warnings: tuple[str, ...] = ()


def export(context: Context, name: ProjectName, *, is_global: bool) -> Export:
    def collect(lines: _Lines) -> Export:
        every = tuple(lines)
        return Export(lines.count, every, lines.warnings)

    return _read(context, name, collect, is_global=is_global)


def export_file(context: Context, name: ProjectName, path: PathLike, *, is_global: bool) -> ExportResult:
    """Write the lines as they come, so that a root of any size takes little memory."""

    def write(lines: _Lines) -> ExportResult:
        return ExportResult("accepted", _write(path, lines), lines.count, lines.warnings)

    return _read(context, name, write, is_global=is_global)


def export_to(context: Context, name: ProjectName, stream: IO[str], *, is_global: bool) -> tuple[str, ...]:
    """Write the lines to a stream, and return the warnings."""

    # A request may be run again, and must not wait for a slow reader. So a nameless file comes first.
    def write(lines: _Lines) -> tuple[str, ...]:
        with files.writing(Path(tempfile.gettempdir())):
            spool.seek(0)
            spool.truncate()
            spool.writelines(as_text([line]) for line in lines)
            spool.seek(0)
        return lines.warnings

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="") as spool:
        warnings = _read(context, name, write, is_global=is_global)
        shutil.copyfileobj(spool, stream)
    return warnings


def _read(context: Context, name: ProjectName, take: Callable[[_Lines], T], *, is_global: bool) -> T:
    name.refuse_beside(is_global=is_global)
    only = "" if is_global else None if name == ProjectName() else context.scope(None, name).project_id
    root = context.root.path
    if not context.exists:
        raise NotFoundError(
            f"there is no root at {root}, so nothing was exported; name yours with " + option("root")
        )
    chosen = [one for one in context.registry().projects if only in (None, one.project_id)]
    # The folders on a server are not its callers' concern.
    projects = _project_lines(root, chosen, with_folders=context.grant is None)
    now = context.clock()
    return context.index.read(
        lambda view: take(_Lines(view, projects, only, now)), scan_files=True, patient=True
    )


class _Lines:
    """All that the view shows; with `only`, one project of it, or for "" what is in none.

    `count` and `warnings` are known once the lines have been read.
    """

    def __init__(self, view: View, projects: Sequence[Line], only: str | None, now: datetime) -> None:
        self._view, self._projects, self._only, self._now = view, projects, only, now
        self.count = 0
        self.warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Line]:
        view, only, warnings = self._view, self._only, list[str]()
        rows = queries.rows_to_export(view.catalog, only)
        # All files are checked first: a session that goes on meanwhile must not restart a long export.
        deque(view.each(queries.first_of_each_file(view.catalog, rows)), maxlen=0)
        yield from self._projects
        live, digest_paths, withheld = set[str](), set[str](), len(rows)
        allowed = ((row, entry) for row, entry in view.each(rows) if may_leave(entry, self._now))
        for path, group in groupby(allowed, key=lambda pair: pair[1].path):
            members = dict(group)
            withheld -= len(members)
            live.update(entry.entry_id for entry in members.values() if entry.status != DELETED)
            digest_paths.update(line.path for line in view.catalog.digest_lines(members).values())
            with _warning_if_unreadable(path, warnings):
                inner = Path(path).relative_to(view.root).as_posix()
                for line in _memory_lines(view, inner, [*members.values()]):
                    self.count += "text" in line
                    yield line
        if withheld:
            warnings.insert(0, f"{withheld} left out, since their UMP records do not allow an export")
        yield from _digest_lines(view, digest_paths, live)
        for path in [] if only else _knowledge_files(view):
            with _warning_if_unreadable(path, warnings):
                yield _file_line(path, _text(view, path))
        uses = [] if view.grant else usage.export_events(view.root, live)
        yield from (_line(use=uses[at : at + _USES_IN_A_LINE]) for at in range(0, len(uses), _USES_IN_A_LINE))
        if left_out := [] if view.grant else _left_out(view, only):
            more = f" and {len(left_out) - _MOST_NAMED:,} more" if len(left_out) > _MOST_NAMED else ""
            named = ", ".join(map(shown, left_out[:_MOST_NAMED]))
            warnings.append(
                f"these files hold no memory or are too large, so copy them yourself: {named}{more}"
            )
        self.warnings = (*view.warnings, *warnings)


def _project_lines(root: Path, projects: Sequence[Project], *, with_folders: bool) -> list[Line]:
    records = json.loads((root / REGISTRY).read_bytes()) if projects else []
    records = records["projects"] if isinstance(records, dict) else records
    in_passing = {record["projectId"] for record in records if record.get("registeredInPassing")}
    return [
        _line(
            projectId=project.project_id,
            folders=[shown(path) for path in project.paths if path and with_folders],
            repositoryKeys=[shown(key) for key in project.repository_keys],
            registeredInPassing=project.project_id in in_passing,
        )
        for project in projects
    ]


def as_text(lines: Iterable[Line]) -> str:
    """Return JSON Lines in which no character can pass for a line end or steer a terminal."""
    return "".join(harmless(frontmatter.quoted(line)) + "\n" for line in lines)


def save(path: PathLike, exported: Mapping[str, Any]) -> ExportResult:
    """Write an `Export` that a server gave as JSON."""
    return ExportResult(
        "accepted", _write(path, exported["lines"]), exported["count"], tuple(exported["warnings"])
    )


def _write(path: PathLike, lines: Iterable[Line]) -> str:
    """Write to a new file or over an earlier export, and return its path."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if is_ump(Path(path)):
        raise InvalidInputError("UMP files are made only from a root of this machine; end the name in .jsonl")
    if not target.parent.is_dir():
        raise NotFoundError(f"there is no folder {target.parent}; create it, or export somewhere else")
    if os.path.exists(target) and not _may_be_replaced(target):
        raise InvalidInputError(f"{target} exists and is not an export; remove it, or give another name")

    def pieces() -> Iterator[bytes]:
        has_memories = False
        for line in lines:
            has_memories = has_memories or "text" in line
            yield as_text([line]).encode(errors="backslashreplace")
        if not has_memories and _holds_memories(target):
            raise InvalidInputError(
                f"there is no memory to export, so {target} stays as it is; "
                "check the root, or give another name"
            )

    files.write_pieces(target, pieces())
    with suppress(OSError):
        target.chmod(0o600)  # an earlier export may have been open to others
    return str(target)


def is_export_line(line: object) -> bool:
    return isinstance(line, dict) and isinstance(line.get(KEY), dict) and "version" in line[KEY]


def masked_fields(text: str) -> str:
    """Mask front matter or a turn's marker. Quoted values are decoded, since escapes can hide a secret."""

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


def _line(**stored: Any) -> Line:
    return {KEY: {"version": VERSION, **stored}}


@contextmanager
def _warning_if_unreadable(path: str, warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        warnings.append(f"{path} cannot be read ({error.strerror}) and was left out")


def _left_out(view: View, only: str | None) -> list[str]:
    """Return the files that a person keeps among their memories, and that no line holds."""
    known = queries.paths_with_content(view.catalog)
    found = (
        Path(folder, name).relative_to(view.root).as_posix()
        for top in (*LIVE_FOLDERS, KB, TEMPLATES)
        for folder, _, names in os.walk(view.root / top)
        for name in names
    )
    return sorted(
        path
        for path in found
        if path not in known and only in (None, place_of(path).project_id or "") and not _is_ours(view, path)
    )


def _is_ours(view: View, path: str) -> bool:
    """Tell whether every root has this file, or whether it holds only the markers of deleted turns."""
    if "/." in path or (path.startswith(f"{KB}/") and path.endswith(f"/{knowledge.DESCRIPTION}")):
        return True
    file = view.root / path
    with suppress(OSError):
        if path.endswith(".md") and not file.is_symlink() and file.stat().st_size < scan.MAX_FILE_BYTES:
            data = file.read_bytes()
            return data == scaffold.preferences_template() or bool(OpenFile(path, data).turns)
    return False


def _memory_lines(view: View, path: str, entries: list[Entry]) -> Iterator[Line]:
    text = _text(view, path)
    if entries[0].status == DELETED:
        # Even without its text, a tombstone keeps hidden what the memory superseded.
        yield _file_line(path, trash.without_origin(text))
        return
    head = masked_fields(text[: frontmatter.parse(text).body_start])
    file = OpenFile(path, text.encode())
    for entry in entries:
        stored = {"version": VERSION, "path": shown(path), "frontMatter": head}
        # A limited view leaves out the ids of other projects' entries, which the file names.
        ties: dict[str, object] = {"compatibleWith": entry.compatible_with or None} if view.is_limited else {}
        if entry.entry_id in file.turns:
            turn = file.edited_turn(entry.entry_id, ties) if ties else file.turn_text(entry.entry_id)
            stored["marker"] = masked_fields(turn.partition("\n")[0])
        elif ties and file.field("compatiblewith"):
            stored["frontMatter"] = frontmatter.update(head, ties)
        fields = {key: value for key, value in entry.to_json().items() if value or key == "body"}
        yield {_RENAMED.get(k, k): value for k, value in fields.items() if k not in _LEFT_OUT} | {KEY: stored}


def _digest_lines(view: View, paths: set[str], exported: set[str]) -> Iterator[Line]:
    for path in sorted(paths):
        try:
            text = _text(view, path)
        except OSError:
            continue  # its memories are hot without it, and nothing is lost
        if kept := digests.changed(text, lambda line: line.entry_id not in exported):
            yield _file_line(path, kept)


def _knowledge_files(view: View) -> list[str]:
    """Return the documents of all knowledge bases, and what describes each."""
    descriptions = [
        path.relative_to(view.root).as_posix()
        for path in view.root.glob(f"{KB}/[!.]*/{knowledge.DESCRIPTION}")
        if not (path.is_symlink() or path.parent.is_symlink())
    ]
    return sorted([*queries.knowledge_paths(view.catalog), *descriptions])


def _text(view: View, path: str) -> str:
    return clean_text(decode((view.root / path).read_bytes())[0])


def _file_line(path: str, content: str) -> Line:
    return _line(path=shown(path), content=masked_file(content))


def _holds_memories(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return any(b'"text": ' in line for line in file)
    return False


def _may_be_replaced(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            first = file.readline(files.MAX_LINE_BYTES)
        return not first or is_export_line(json.loads(first))
    except (OSError, ValueError, RecursionError):
        return False
