"""Writing a root out as JSON Lines: a line for each memory, with what it takes to make its file again."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uams_hybrid.credentials import mask_credentials
from uams_hybrid.decoding import clean_text, decode
from uams_hybrid.entry import Entry
from uams_hybrid.errors import InvalidInputError, NotFoundError
from uams_hybrid.index.view import View
from uams_hybrid.ingest.masking import masked_fields, masked_file
from uams_hybrid.ingest.records import is_ump
from uams_hybrid.result import Result
from uams_hybrid.store import bases, bounded, digests, files, frontmatter, trash
from uams_hybrid.store.editing import OpenFile
from uams_hybrid.store.places import KB
from uams_hybrid.store.projects import REGISTRY, PathLike, Project
from uams_hybrid.terminal import harmless
from uams_hybrid.vocabulary import DELETED

KEY = "uams"  # of the part of a line that an import reads besides "text"
VERSION = 1

Line = dict[str, Any]

_RENAMED = {"entryId": "id", "body": "text", "createdAt": "time"}
_LEFT_OUT = ("schemaVersion", "contentDigest", "path")


@dataclass(frozen=True)
class Export(Result):
    count: int  # of memories; other lines hold projects, documents, digests and tombstones
    lines: tuple[Line, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExportResult(Result):
    outcome: str
    path: str
    count: int
    warnings: tuple[str, ...] = ()


def project_lines(root: Path, projects: Sequence[Project], *, with_folders: bool) -> list[Line]:
    records = json.loads((root / REGISTRY).read_bytes()) if projects else []
    records = records["projects"] if isinstance(records, dict) else records
    in_passing = {record["projectId"] for record in records if record.get("registeredInPassing")}
    return [
        {
            KEY: {
                "version": VERSION,
                "projectId": project.project_id,
                "folders": [_shown(path) for path in project.paths if path and with_folders],
                "repositoryKeys": [_shown(key) for key in project.repository_keys],
                "registeredInPassing": project.project_id in in_passing,
            }
        }
        for project in projects
    ]


def export(
    view: View, projects: Sequence[Line], only: str | None, may_leave: Callable[[Entry], bool]
) -> Export:
    """Return all that the view shows; with `only`, one project of it, or for "" what is in none."""
    rows = view.catalog.column(
        "SELECT row FROM memories JOIN files USING (file) WHERE (?1 IS NULL OR project = ?1) "
        "AND shelf NOT LIKE ?2 ORDER BY path, line",
        only,
        f"{KB}/%",
    )
    entries = {row: entry for row, entry in view.entries(rows).items() if may_leave(entry)}
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries.values():
        by_file[entry.path].append(entry)
    lines, warnings = list(projects), []
    if withheld := len(rows) - len(entries):
        warnings.append(f"{withheld} left out, since their UMP records do not allow an export")
    for path, members in by_file.items():
        try:
            lines += _lines_of_file(view, Path(path).relative_to(view.root).as_posix(), members)
        except OSError as error:
            warnings.append(f"{path} cannot be read ({error.strerror}) and was left out")
    live = {row: entry.entry_id for row, entry in entries.items() if entry.status != DELETED}
    lines += _digest_lines(view, live)
    for path in [] if only else _knowledge_files(view):
        try:
            lines.append(_whole_file(path, _text(view, path)))
        except OSError as error:
            warnings.append(f"{path} cannot be read ({error.strerror}) and was left out")
    return Export(sum("text" in line for line in lines), tuple(lines), (*view.warnings, *warnings))


def _lines_of_file(view: View, path: str, entries: list[Entry]) -> Iterator[Line]:
    if entries[0].status == DELETED:
        # Without its text, a tombstone still keeps hidden what the memory superseded.
        yield _whole_file(path, trash.render_tombstone(entries[0], None, entries[0].updated_at).decode())
        return
    text = _text(view, path)
    head = masked_fields(text[: frontmatter.parse(text).body_start])
    file = OpenFile(path, text.encode())
    for entry in entries:
        stored = {"version": VERSION, "path": _shown(path), "frontMatter": head}
        # A limited view leaves out the ids of other projects' entries, which the file names.
        ties: dict[str, object] = {"compatibleWith": entry.compatible_with or None} if view.is_limited else {}
        if entry.entry_id in file.turns:
            turn = file.edited_turn(entry.entry_id, ties) if ties else file.turn_text(entry.entry_id)
            stored["marker"] = masked_fields(turn.partition("\n")[0])
        elif ties and file.field("compatiblewith"):
            stored["frontMatter"] = frontmatter.update(head, ties)
        fields = {key: value for key, value in entry.to_json().items() if value or key == "body"}
        yield {_RENAMED.get(k, k): value for k, value in fields.items() if k not in _LEFT_OUT} | {KEY: stored}


def _digest_lines(view: View, live: Mapping[int, str]) -> Iterator[Line]:
    exported = set(live.values())
    for path in sorted({cooling.path for cooling in view.catalog.coolings(live).values()}):
        try:
            text = _text(view, path)
        except OSError:
            continue  # its memories are hot without it, and nothing is lost
        if kept := digests.changed(text, lambda line: line.entry_id not in exported):
            yield _whole_file(path, kept)


def _knowledge_files(view: View) -> list[str]:
    """Return the documents of all knowledge bases, and what describes each."""
    # "0" follows "/".
    paths = view.catalog.column("SELECT path FROM files WHERE path > ? AND path < ?", b"kb/", b"kb0")
    descriptions = [
        path.relative_to(view.root).as_posix()
        for path in view.root.glob(f"{KB}/[!.]*/{bases.DESCRIPTION}")
        if not (path.is_symlink() or path.parent.is_symlink())
    ]
    return sorted([*map(os.fsdecode, paths), *descriptions])


def _text(view: View, path: str) -> str:
    return clean_text(decode((view.root / path).read_bytes())[0])


def _whole_file(path: str, content: str) -> Line:
    return {KEY: {"version": VERSION, "path": _shown(path), "content": masked_file(content)}}


def _shown(path: str) -> str:
    return mask_credentials(clean_text(path))


def as_text(lines: Iterable[Line]) -> str:
    """Return JSON Lines in which no character can pass for a line end or steer a terminal."""
    return "".join(harmless(frontmatter.quoted(line)) + "\n" for line in lines)


def save(path: PathLike, exported: Mapping[str, Any]) -> ExportResult:
    """Write an `Export`, given as JSON, to a new file or over an earlier export."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if is_ump(Path(path)):
        raise InvalidInputError("UMP files are made only from a root of this machine; end the name in .jsonl")
    if not target.parent.is_dir():
        raise NotFoundError(f"there is no folder {target.parent}; create it, or export somewhere else")
    if os.path.exists(target) and not _may_be_replaced(target):
        raise InvalidInputError(f"{target} exists and is not an export; remove it, or give another name")
    files.write_file(target, as_text(exported["lines"]).encode(errors="backslashreplace"))
    return ExportResult("accepted", str(target), exported["count"], tuple(exported["warnings"]))


def _may_be_replaced(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            first = file.readline(bounded.MAX_LINE_BYTES)
        return not first or is_export_line(json.loads(first))
    except (OSError, ValueError, RecursionError):
        return False


def is_export_line(line: object) -> bool:
    return isinstance(line, dict) and isinstance(line.get(KEY), dict) and "version" in line[KEY]
